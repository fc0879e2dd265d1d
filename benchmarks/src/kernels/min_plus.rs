//! The matrix product with `min` for the sum and `+` for the product.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn min_plus(m: usize, n: usize, k: usize, a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>) {
    for i in 0..m {
        for j in 0..n {
            let mut least = f32::INFINITY;
            for l in 0..k {
                least = least.min(a[i * k + l] + b[l * n + j]);
            }
            c[i * n + j] = least;
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n, k] = size.pick([60, 70, 80], [1000, 1100, 1200], [501, 603, 707]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f32s(m * k), inputs.f32s(k * n), zeros(m * n));
    Problem::new(&[m, n, k], 2 * m * n * k, arrays, move |(a, b, c)| min_plus(m, n, k, a, b, c))
}
