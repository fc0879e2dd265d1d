//! Each way in which the compiler rearranges loops, against the plain code, at sizes that give it several tiles and
//! partial ones.

#![allow(clippy::needless_range_loop, clippy::manual_memcpy)]

mod crews;
mod endless;
mod factorisations;
mod failures;
mod few_points;
mod fills;
mod fusing;
mod interleaved;
mod lanes;
mod narrow;
mod neighbours;
mod pivots;
mod plans;
mod products;
mod records;
mod reductions;
mod room;
mod rows;
mod single_precision;
mod stencils;
mod temporaries;
mod uneven;
mod walks;

use offload_rt::{Device, record, with_device};
use offload_suite::{Event, Process, Random, everywhere, launches, panic_message};

fn floats(len: usize) -> Vec<f32> {
    Random(len as u64).floats(len, -1.0, 1.0)
}

fn doubles(len: usize) -> Vec<f64> {
    floats(len).into_iter().map(f64::from).collect()
}

fn numbers(len: usize, end: usize) -> Vec<u32> {
    let mut random = Random(len as u64);
    (0..len).map(|_| random.below(end) as u32).collect()
}

#[track_caller]
fn panics_like_plain(body: impl Fn()) {
    let expected = with_device(Device::Plain, || panic_message(&body));
    everywhere(|_| assert_eq!(panic_message(&body), expected));
}

/// Runs `body` on the simulator, and hands `check` the counts of its launches.
#[track_caller]
fn counted(body: impl FnOnce(), check: impl FnOnce(&[Event])) {
    Process::simulator().counted().run(|| {
        body();
        check(&launches());
    });
}

fn total(launches: &[Event], path: &str) -> u64 {
    launches.iter().map(|launch| launch.count(path)).sum()
}

/// The share of the bytes that the launches move which they ask for.
fn share_used(launches: &[Event]) -> f64 {
    let [used, moved] = ["used", "moved"].map(|kind| {
        total(launches, &format!("global_loads.bytes_{kind}")) + total(launches, &format!("global_stores.bytes_{kind}"))
    });
    used as f64 / moved as f64
}

fn cpu_launches(body: impl FnOnce()) -> u64 {
    with_device(Device::Cpu, || record(body)).1.iter().map(|report| report.parallel_kernels).sum()
}

/// Runs `body` on the CPU with that many threads.
fn with_threads<R: Send>(threads: usize, body: impl FnOnce() -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    pool.install(|| with_device(Device::Cpu, body))
}
