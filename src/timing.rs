//! Times code, for the examples and the benchmarks.

use std::fmt;
use std::time::{Duration, Instant};

use offload_rt::{Device, Gpu, Report, record, with_device};

/// A time, which displays with three digits and a unit.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Seconds(pub f64);

impl Seconds {
    /// How long `body` takes, and its result.
    pub fn of<R>(body: impl FnOnce() -> R) -> (Seconds, R) {
        let start = Instant::now();
        let result = std::hint::black_box(body());
        (Seconds(start.elapsed().as_secs_f64()), result)
    }

    /// The shortest time that `attempt` returns when it is called, at least once, until `budget` is spent.
    pub fn least(budget: Duration, mut attempt: impl FnMut() -> Seconds) -> Seconds {
        let start = Instant::now();
        let mut least = attempt().0;
        while start.elapsed() < budget {
            least = least.min(attempt().0);
        }
        Seconds(least)
    }

    /// The time of one call of `body`, in the fastest of many batches. A batch is long enough for the clock.
    pub fn per_call<R>(budget: Duration, mut body: impl FnMut() -> R) -> Seconds {
        let mut batch = |calls: u32| Seconds::of(|| (0..calls).for_each(|_| drop(std::hint::black_box(body())))).0;
        let mut calls = 1;
        while batch(calls).0 < 2e-4 && calls < 1 << 24 {
            calls *= 2;
        }
        Seconds(Seconds::least(budget, || batch(calls)).0 / f64::from(calls))
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")];
        let (scale, unit) = units.into_iter().find(|(scale, _)| self.0 >= *scale).unwrap_or((1e-9, "ns"));
        let value = self.0 / scale;
        let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
        f.pad(&format!("{value:.decimals$} {unit}"))
    }
}

/// Where these calls ran: on the GPU if any did, else on the CPU's kernels if any did, else as plain code.
pub fn device_of(reports: &[Report]) -> Device {
    let used = |device: &Device| reports.iter().any(|report| report.device == *device);
    [Device::Gpu, Device::Cpu].into_iter().find(used).unwrap_or(Device::Plain)
}

/// Runs `body` as plain code and then offloaded, and prints the device and both times. Returns the plain result and the
/// offloaded one.
///
/// The offloaded time is that of a second run, since the first may start CUDA or the threads.
pub fn race<R>(mut body: impl FnMut() -> R) -> (R, R) {
    let (plain_time, plain) = Seconds::of(|| with_device(Device::Plain, &mut body));
    body();
    let ((time, offloaded), reports) = record(|| Seconds::of(&mut body));
    match (device_of(&reports), reports.first()) {
        (Device::Gpu, _) => println!("device:    gpu ({})", Gpu::current().map_or("lost", Gpu::name)),
        (Device::Cpu, _) => println!("device:    cpu ({} threads)", rayon::current_num_threads()),
        (_, report) => println!("device:    plain ({})", report.map_or("nothing was called", |report| &report.reason)),
    }
    println!("plain:     {plain_time}{}", if cfg!(debug_assertions) { " (unoptimised: try --release)" } else { "" });
    println!("offloaded: {time} ({:.1}x)", plain_time.0 / time.0);
    (plain, offloaded)
}
