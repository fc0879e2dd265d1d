//! The sum of `x[i] y[i]`. It is in `f64`, since a plain `f32` sum of this many terms stops growing.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn dot(n: usize, x: &Array<f64>, y: &Array<f64>, result: &mut Array<f64>) {
    let mut sum = 0.0;
    for i in 0..n {
        sum += x[i] * y[i];
    }
    result[0] = sum;
}

fn with_rayon(x: &[f64], y: &[f64], result: &mut [f64]) {
    use rayon::prelude::*;

    let partial = |(x, y): (&[f64], &[f64])| {
        let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<16>(), y.as_chunks::<16>());
        let mut lanes = [0.0; 16];
        for (x, y) in x.iter().zip(y) {
            (0..16).for_each(|lane| lanes[lane] += x[lane] * y[lane]);
        }
        lanes.iter().sum::<f64>() + x_rest.iter().zip(y_rest).map(|(x, y)| x * y).sum::<f64>()
    };
    result[0] = x.par_chunks(1 << 15).zip(y.par_chunks(1 << 15)).map(partial).sum();
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([10_000], [1 << 24], [3_000_017]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n), inputs.f64s(n), zeros(1));
    Problem::new(&[n], 2 * n, arrays, move |(x, y, result)| dot(n, x, y, result))
        .rayon(move |(x, y, result)| with_rayon(x, y, result))
}
