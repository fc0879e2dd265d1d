//! What the attribute adds to a small call, with the default settings.

use std::hint::black_box;

use offload_rt::{Device, offload};
use offload_suite::Seconds;

use crate::kernels::saxpy;
use crate::{header, row, time, time_on};

fn bare_saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

/// Each sweep is a launch, since the test for the end keeps them apart.
#[offload]
fn sweeps(rounds: usize, x: &mut [u32]) {
    for _ in 0..rounds {
        for x in x.iter_mut() {
            *x = x.wrapping_mul(*x).wrapping_add(3).rotate_left(5);
        }
        if x[0] == 1 {
            break;
        }
    }
}

/// Two threads with a part each, beside one thread with one part.
fn hand_over() {
    const ROUNDS: usize = 1000;
    let [alone, shared] = [1, 2].map(|threads| {
        let (pool, mut x) =
            (rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap(), vec![2; threads << 14]);
        pool.install(|| time_on(Device::Cpu, || sweeps(ROUNDS, &mut x))).0 / ROUNDS as f64
    });
    println!(
        "\nHanding half of a launch of {} to a waiting thread adds {}.",
        Seconds(2.0 * alone),
        Seconds(shared - alone)
    );
}

pub fn run() {
    header("saxpy", &["no attribute", "auto", "added"]);
    for len in [1, 64, 4096] {
        let (x, mut y) = (vec![1.0; len], vec![0.0; len]);
        // Through a pointer, so that neither is inlined into the timing loop.
        let mut call = |function: fn(f32, &[f32], &mut [f32])| black_box(function)(0.5, &x, &mut y);
        let (bare, auto) = (time(|| call(bare_saxpy)), time_on(Device::Auto, || call(saxpy)));
        row(&format!("{len} elements"), &[&bare, &auto, &format!("{:+.1} ns", (auto.0 - bare.0) * 1e9)]);
    }
    hand_over();
}
