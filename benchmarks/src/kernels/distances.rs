//! The squared distance between each of `m` points and each of `n` others, in `k` dimensions.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn distances(m: usize, n: usize, k: usize, a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for l in 0..k {
                let difference = a[i * k + l] - b[j * k + l];
                sum += difference * difference;
            }
            c[i * n + j] = sum;
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n, k] = size.pick([60, 70, 80], [2000, 2200, 256], [1001, 1103, 131]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f32s(m * k), inputs.f32s(n * k), zeros(m * n));
    Problem::new(&[m, n, k], 3 * m * n * k, arrays, move |(a, b, c)| distances(m, n, k, a, b, c)).tolerance(1e-4)
}
