//! The covariances between the `m` columns of `n` observations.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn covariance(m: usize, n: usize, data: &mut Array<f64>, cov: &mut Array<f64>, mean: &mut Array<f64>) {
    let count = n as f64;
    for j in 0..m {
        mean[j] = 0.0;
        for i in 0..n {
            mean[j] += data[i * m + j];
        }
        mean[j] /= count;
    }
    for i in 0..n {
        for j in 0..m {
            data[i * m + j] -= mean[j];
        }
    }
    for i in 0..m {
        for j in i..m {
            cov[i * m + j] = 0.0;
            for k in 0..n {
                cov[i * m + j] += data[k * m + i] * data[k * m + j];
            }
            cov[i * m + j] /= count - 1.0;
            cov[j * m + i] = cov[i * m + j];
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([80, 100], [1200, 1400], [501, 603]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n * m), zeros(m * m), zeros(m));
    Problem::new(&[m, n], m * m * n, arrays, move |(data, cov, mean)| covariance(m, n, data, cov, mean))
}
