//! What the attribute adds to a small call, with the default settings.

use std::hint::black_box;

use offload_rt::Device;

use crate::kernels::saxpy;
use crate::{header, row, time, time_on};

fn bare_saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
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
}
