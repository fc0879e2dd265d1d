//! Kernels that each meet one limit of a device, on arrays that are there already.
//!
//! Their work is counted as in `offload-core/src/model/work.rs`: one for each load, store and operator.

use offload_rt::{Buffer, Device, offload};

use crate::Bench;

pub const LAUNCHES: usize = 1000;

fn ones<T: Copy + From<f32>>(len: usize) -> Buffer<T> {
    vec![T::from(1.0); len].into()
}

#[offload]
fn halve(x: &Buffer<f32>, y: &mut Buffer<f32>) {
    for i in 0..y.len() {
        y[i] = 0.5 * x[i];
    }
}

/// Counts the bytes read and those written.
pub fn memory(bench: &Bench, device: Device) -> f64 {
    let len = bench.size(1 << 27);
    let (x, mut y) = (ones(len), ones(len));
    (8 * len) as f64 / bench.time_on(device, || halve(&x, &mut y)).0.0
}

/// The usual mix of loads and arithmetic, on data that stays in the cache.
macro_rules! parallel {
    ($($name:ident: $float:ty),*) => {$(
        pub fn $name(bench: &Bench, device: Device) -> f64 {
            #[offload]
            fn filter(taps: &Buffer<$float>, x: &Buffer<$float>, y: &mut Buffer<$float>) {
                for i in 0..y.len() {
                    let mut sum = 0.0;
                    for k in 0..taps.len() {
                        sum += taps[k] * x[i + k];
                    }
                    y[i] = sum;
                }
            }

            let (len, count) = (bench.size(1 << 22), bench.size(1 << 10));
            let (taps, x, mut y) = (ones(count), ones(len + count), ones(len));
            (4 * len * count) as f64 / bench.time_on(device, || filter(&taps, &x, &mut y)).0.0
        }
    )*};
}

parallel!(parallel_f32: f32, parallel_f64: f64);

#[offload]
fn iterate(rounds: usize, x: &mut Buffer<f32>) {
    for i in 0..x.len() {
        let mut value = x[i];
        for _ in 0..rounds {
            value = value * 0.75 + 0.25;
        }
        x[i] = value;
    }
}

/// With no loads: the most that the device can do.
pub fn arithmetic(bench: &Bench, device: Device) -> f64 {
    let (mut x, rounds) = (ones(bench.size(1 << 22)), bench.size(1 << 12));
    (2 * x.len() * rounds) as f64 / bench.time_on(device, || iterate(rounds, &mut x)).0.0
}

/// The loop around the two keeps the sequential one on the device.
#[offload]
fn smooth(rounds: usize, x: &mut Buffer<f32>) {
    for _ in 0..rounds {
        for i in 1..x.len() {
            x[i] += 0.5 * x[i - 1];
        }
        for i in 0..x.len() {
            x[i] *= 0.5;
        }
    }
}

pub fn serial(bench: &Bench, device: Device) -> f64 {
    let (mut x, rounds) = (ones(bench.size(1 << 18)), 2);
    (5 * x.len() * rounds) as f64 / bench.time_on(device, || smooth(rounds, &mut x)).0.0
}

/// Each launch is a call of its own.
pub fn launch(bench: &Bench, device: Device) -> f64 {
    let (x, mut y, calls) = (ones(32), ones(32), bench.size(LAUNCHES));
    bench.time_on(device, || (0..calls).for_each(|_| halve(&x, &mut y))).0.0 / calls as f64
}

/// Each sweep reads from afar, so no two can share a launch.
#[offload]
fn mirror(rounds: usize, x: &mut Buffer<f32>, y: &mut Buffer<f32>) {
    let n = x.len();
    for _ in 0..rounds {
        for i in 0..n {
            y[i] = x[n - 1 - i];
        }
        for i in 0..n {
            x[i] = y[n - 1 - i];
        }
    }
}

/// All launches come from one call. With shorter arrays, one kernel would run the whole loop.
pub fn launch_in_loop(bench: &Bench, device: Device) -> f64 {
    let (mut x, mut y, rounds) = (ones(1 << 13), ones(1 << 13), bench.size(LAUNCHES));
    let (time, launches) = bench.time_on(device, || mirror(rounds, &mut x, &mut y));
    assert!(launches >= rounds as u64, "{rounds} rounds took only {launches} launches");
    time.0 / launches as f64
}
