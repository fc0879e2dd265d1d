//! Filters a signal with `k` taps, and keeps every fourth sample.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn decimate(n: usize, k: usize, x: &Array<f64>, taps: &Array<f64>, y: &mut Array<f64>) {
    for i in 0..n {
        let mut sum = 0.0;
        for j in 0..k {
            sum += taps[j] * x[4 * i + j];
        }
        y[i] = sum;
    }
}

fn with_rayon(k: usize, x: &[f64], taps: &[f64], y: &mut [f64]) {
    use rayon::prelude::*;

    y.par_iter_mut().enumerate().with_min_len(1 << 10).for_each(|(i, y)| {
        let ((window, window_rest), (taps, taps_rest)) = (x[4 * i..][..k].as_chunks::<8>(), taps.as_chunks::<8>());
        let mut lanes = [0.0; 8];
        for (x, tap) in window.iter().zip(taps) {
            (0..8).for_each(|lane| lanes[lane] += x[lane] * tap[lane]);
        }
        *y = lanes.iter().sum::<f64>() + window_rest.iter().zip(taps_rest).map(|(x, tap)| x * tap).sum::<f64>();
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n, k] = size.pick([2500, 16], [1 << 21, 64], [300_007, 37]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(4 * n + k), inputs.f64s(k), zeros(n));
    Problem::new(&[n, k], 2 * n * k, arrays, move |(x, taps, y)| decimate(n, k, x, taps, y))
        .rayon(move |(x, taps, y)| with_rayon(k, x, taps, y))
}
