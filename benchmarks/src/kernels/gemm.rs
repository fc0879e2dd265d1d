//! `C = alpha A B + beta C`

use crate::arrays::Array;
use crate::inputs::{ALPHA, BETA, Inputs};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn gemm(ni: usize, nj: usize, nk: usize, alpha: f64, beta: f64, c: &mut Array<f64>, a: &Array<f64>, b: &Array<f64>) {
    for i in 0..ni {
        for j in 0..nj {
            c[i * nj + j] *= beta;
        }
        for k in 0..nk {
            for j in 0..nj {
                c[i * nj + j] += alpha * a[i * nk + k] * b[k * nj + j];
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [ni, nj, nk] = size.pick([60, 70, 80], [1000, 1100, 1200], [501, 603, 707]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(ni * nj), inputs.f64s(ni * nk), inputs.f64s(nk * nj));
    Problem::new(&[ni, nj, nk], 2 * ni * nj * nk, arrays, move |(c, a, b)| gemm(ni, nj, nk, ALPHA, BETA, c, a, b))
}
