//! `A = Q R` by modified Gram-Schmidt.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn gramschmidt(m: usize, n: usize, a: &mut Array<f64>, r: &mut Array<f64>, q: &mut Array<f64>) {
    for k in 0..n {
        let mut norm = 0.0;
        for i in 0..m {
            norm += a[i * n + k] * a[i * n + k];
        }
        r[k * n + k] = f64::sqrt(norm);
        for i in 0..m {
            q[i * n + k] = a[i * n + k] / r[k * n + k];
        }
        for j in k + 1..n {
            r[k * n + j] = 0.0;
            for i in 0..m {
                r[k * n + j] += q[i * n + k] * a[i * n + j];
            }
            for i in 0..m {
                a[i * n + j] -= q[i * n + k] * r[k * n + j];
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    // PolyBench's two sizes are swapped: with more columns than rows, the last columns of `Q` would be rounding noise.
    let [m, n] = size.pick([80, 60], [1200, 1000], [503, 401]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.well_conditioned(m, n), zeros(n * n), zeros(m * n));
    Problem::new(&[m, n], 2 * m * n * n, arrays, move |(a, r, q)| gramschmidt(m, n, a, r, q))
}
