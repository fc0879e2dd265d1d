//! What the first call of a function costs. Nothing else calls these functions.

use offload_rt::{Device, offload, with_device};
use offload_suite::Seconds;

use crate::Bench;

const N: usize = 16;

#[offload]
fn negate(x: &mut [f32]) {
    x.iter_mut().for_each(|x| *x = -*x);
}

#[offload]
fn saxpy(x: &[f32], y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] += 1.5 * x[i];
    }
}

#[offload]
fn matmul(n: usize, a: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * a[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

/// The first call of a process also starts the driver's compiler, and pins the memory for copies.
pub fn first_call() -> Seconds {
    Seconds::of(|| with_device(Device::Gpu, || negate(&mut [1.0; N]))).0
}

pub fn small(bench: &Bench) -> f64 {
    first_beyond_second(bench, saxpy)
}

pub fn product(bench: &Bench) -> f64 {
    first_beyond_second(bench, |a, c| matmul(N, a, c))
}

fn first_beyond_second(bench: &Bench, call: fn(&[f32], &mut [f32])) -> f64 {
    let time = || bench.once(|| with_device(Device::Gpu, || call(&[1.0; N * N], &mut [1.0; N * N]))).0;
    time() - time()
}
