//! The softmax of each row.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn softmax(m: usize, n: usize, x: &Array<f32>, y: &mut Array<f32>) {
    for i in 0..m {
        let mut largest = f32::NEG_INFINITY;
        for j in 0..n {
            largest = largest.max(x[i * n + j]);
        }
        let mut sum = 0.0;
        for j in 0..n {
            y[i * n + j] = (x[i * n + j] - largest).exp();
            sum += y[i * n + j];
        }
        for j in 0..n {
            y[i * n + j] /= sum;
        }
    }
}

fn with_rayon(n: usize, x: &[f32], y: &mut [f32]) {
    use rayon::prelude::*;

    y.par_chunks_mut(n).zip(x.par_chunks(n)).for_each(|(y, x)| {
        let largest = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let mut sum = 0.0;
        for (y, x) in y.iter_mut().zip(x) {
            *y = (x - largest).exp();
            sum += *y;
        }
        let scale = 1.0 / sum;
        y.iter_mut().for_each(|y| *y *= scale);
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([60, 200], [4096, 4096], [1501, 2003]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.between(m * n, -4.0, 4.0), zeros(m * n));
    Problem::new(&[m, n], 5 * m * n, arrays, move |(x, y)| softmax(m, n, x, y))
        .rayon(move |(x, y)| with_rayon(n, x, y))
        .tolerance(1e-4)
        .transcendental()
}
