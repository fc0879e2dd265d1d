//! `B = alpha A' B`, where `A` is lower triangular with a unit diagonal.

use crate::arrays::Array;
use crate::inputs::{ALPHA, Inputs};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn trmm(m: usize, n: usize, alpha: f64, a: &Array<f64>, b: &mut Array<f64>) {
    for i in 0..m {
        for j in 0..n {
            for k in i + 1..m {
                b[i * n + j] += a[k * m + i] * b[k * n + j];
            }
            b[i * n + j] *= alpha;
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([60, 80], [1000, 1200], [501, 603]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(m * m), inputs.f64s(m * n));
    Problem::new(&[m, n], m * m * n, arrays, move |(a, b)| trmm(m, n, ALPHA, a, b))
}
