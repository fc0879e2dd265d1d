//! The correlations between the `m` columns of `n` observations.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn correlation(
    m: usize,
    n: usize,
    data: &mut Array<f64>,
    corr: &mut Array<f64>,
    mean: &mut Array<f64>,
    deviation: &mut Array<f64>,
) {
    let count = n as f64;
    for j in 0..m {
        mean[j] = 0.0;
        for i in 0..n {
            mean[j] += data[i * m + j];
        }
        mean[j] /= count;
    }
    for j in 0..m {
        deviation[j] = 0.0;
        for i in 0..n {
            deviation[j] += (data[i * m + j] - mean[j]) * (data[i * m + j] - mean[j]);
        }
        deviation[j] = (deviation[j] / count).sqrt();
        deviation[j] = if deviation[j] <= 0.1 { 1.0 } else { deviation[j] };
    }
    for i in 0..n {
        for j in 0..m {
            data[i * m + j] = (data[i * m + j] - mean[j]) / (count.sqrt() * deviation[j]);
        }
    }
    for i in 0..m {
        corr[i * m + i] = 1.0;
        for j in i + 1..m {
            corr[i * m + j] = 0.0;
            for k in 0..n {
                corr[i * m + j] += data[k * m + i] * data[k * m + j];
            }
            corr[j * m + i] = corr[i * m + j];
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([80, 100], [1200, 1400], [501, 603]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n * m), zeros(m * m), zeros(m), zeros(m));
    Problem::new(&[m, n], m * m * n, arrays, move |(data, corr, mean, deviation)| {
        correlation(m, n, data, corr, mean, deviation)
    })
}
