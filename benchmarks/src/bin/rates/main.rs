//! Measures the costs and rates by which `auto` chooses a device. See `docs/benchmarks.md`.

// The loops are those of the textbooks.
#![allow(clippy::needless_range_loop)]

mod copies;
mod driver;
mod kernels;
mod loading;

use std::process::ExitCode;
use std::time::Duration;

use offload_rt::Device::{self, Cpu, Gpu as OnGpu};
use offload_rt::{Gpu, record, with_device};
use offload_suite::{Seconds, device_of};

const USAGE: &str = "\
usage: rates [--list] [--tiny] [QUANTITY ...]

Prints each quantity's name, value and unit, with tabs between them. --tiny is for the simulator: it only tries the code.";

/// A name, a unit, and the measurement. `work` is counted as the compiler counts it.
type Quantity = (&'static str, &'static str, fn(&Bench) -> f64);

const QUANTITIES: &[Quantity] = &[
    ("start_cuda", "s", |bench| bench.start.0),
    ("first_call", "s", |bench| bench.first_call.0),
    ("load_small_module", "s", loading::small),
    ("load_product_module", "s", loading::product),
    ("gpu_cycles", "cycles/s", driver::cycles),
    ("gpu_peak_memory", "bytes/s", driver::peak_memory),
    ("gpu_memory", "bytes/s", |bench| kernels::memory(bench, OnGpu)),
    ("gpu_parallel", "work/s", |bench| kernels::parallel_f32(bench, OnGpu)),
    ("gpu_parallel_f64", "work/s", |bench| kernels::parallel_f64(bench, OnGpu)),
    ("gpu_arithmetic", "work/s", |bench| kernels::arithmetic(bench, OnGpu)),
    ("gpu_serial", "work/s", |bench| kernels::serial(bench, OnGpu)),
    ("gpu_launch", "s", |bench| kernels::launch(bench, OnGpu)),
    ("gpu_launch_in_loop", "s", |bench| kernels::launch_in_loop(bench, OnGpu)),
    ("driver_launch", "s", driver::launch),
    ("upload", "bytes/s", |bench| copies::rate(bench, copies::up)),
    ("download", "bytes/s", |bench| copies::rate(bench, copies::down)),
    ("upload_latency", "s", |bench| copies::up(bench, 1).0),
    ("download_latency", "s", |bench| copies::down(bench, 1).0),
    ("round_trip", "bytes/s", |bench| 2.0 * copies::rate(bench, copies::call_on_slice)),
    ("driver_round_trip", "bytes/s", |bench| 2.0 * copies::rate(bench, driver::round_trip)),
    ("cpu_threads", "threads", |_| rayon::current_num_threads() as f64),
    ("cpu_memory", "bytes/s", |bench| kernels::memory(bench, Cpu)),
    ("cpu_memory_one_thread", "bytes/s", |bench| on_one_thread(|| kernels::memory(bench, Cpu))),
    ("cpu_parallel", "work/s", |bench| kernels::parallel_f32(bench, Cpu)),
    ("cpu_serial", "work/s", |bench| kernels::serial(bench, Cpu)),
    ("cpu_launch", "s", |bench| kernels::launch_in_loop(bench, Cpu)),
];

struct Bench {
    gpu: &'static Gpu,
    is_tiny: bool,
    /// These two happen once in a process, so they are measured before all else.
    start: Seconds,
    first_call: Seconds,
}

impl Bench {
    fn size(&self, full: usize) -> usize {
        if self.is_tiny { full.isqrt() } else { full }
    }

    /// The shortest of the times that `attempt` returns.
    fn least(&self, attempt: impl FnMut() -> Seconds) -> Seconds {
        Seconds::least(Duration::from_millis(if self.is_tiny { 0 } else { 500 }), attempt)
    }

    /// How long `body` takes, with the work that it leaves to the GPU.
    fn once(&self, body: impl FnOnce()) -> Seconds {
        let wait = || self.gpu.synchronize().expect("the GPU works");
        wait();
        let (time, ()) = Seconds::of(|| {
            body();
            wait();
        });
        time
    }

    /// The shortest time of `body` after a first run, and the kernels that it launches. They must run on `device`.
    fn time_on(&self, device: Device, mut body: impl FnMut()) -> (Seconds, u64) {
        with_device(device, || {
            let ((), reports) = record(&mut body);
            assert_eq!(device_of(&reports), device, "{reports:?}");
            (self.least(|| self.once(&mut body)), reports.iter().map(|report| report.kernels).sum())
        })
    }
}

fn on_one_thread(body: impl FnOnce() -> f64 + Send) -> f64 {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be started").install(body)
}

fn main() -> ExitCode {
    // SAFETY: there is no other thread yet. With its cache, the driver would compile nothing in a second run.
    unsafe { std::env::set_var("CUDA_CACHE_DISABLE", "1") };
    match run(std::env::args().skip(1)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::from(2)
        }
    }
}

fn run(arguments: impl Iterator<Item = String>) -> Result<(), String> {
    let (mut list, mut is_tiny, mut wanted) = (false, false, Vec::new());
    for argument in arguments {
        match (argument.as_str(), QUANTITIES.iter().find(|(name, ..)| *name == argument)) {
            ("--list", _) => list = true,
            ("--tiny", _) => is_tiny = true,
            (_, Some(quantity)) => wanted.push(quantity),
            (_, None) => return Err(format!("there is no option or quantity {argument}\n\n{USAGE}")),
        }
    }
    if wanted.is_empty() {
        wanted.extend(QUANTITIES);
    }
    if list {
        wanted.iter().for_each(|(name, unit, _)| println!("{name}\t{unit}"));
        return Ok(());
    }

    let (start, gpu) = Seconds::of(Gpu::current);
    let gpu = gpu.map_err(|cause| cause.to_string())?;
    let bench = Bench { gpu, is_tiny, start, first_call: loading::first_call() };
    for (name, unit, measure) in wanted {
        println!("{name}\t{:.3e}\t{unit}", measure(&bench));
    }
    Ok(())
}
