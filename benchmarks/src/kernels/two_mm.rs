//! PolyBench's 2mm: `D = alpha A B C + beta D`

use crate::arrays::Array;
use crate::inputs::{ALPHA, BETA, Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn two_mm(
    ni: usize,
    nj: usize,
    nk: usize,
    nl: usize,
    alpha: f64,
    beta: f64,
    ab: &mut Array<f64>,
    a: &Array<f64>,
    b: &Array<f64>,
    c: &Array<f64>,
    d: &mut Array<f64>,
) {
    for i in 0..ni {
        for j in 0..nj {
            ab[i * nj + j] = 0.0;
            for k in 0..nk {
                ab[i * nj + j] += alpha * a[i * nk + k] * b[k * nj + j];
            }
        }
    }
    for i in 0..ni {
        for j in 0..nl {
            d[i * nl + j] *= beta;
            for k in 0..nj {
                d[i * nl + j] += ab[i * nj + k] * c[k * nl + j];
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [ni, nj, nk, nl] = size.pick([40, 50, 70, 80], [800, 900, 1100, 1200], [401, 453, 551, 607]);
    let mut inputs = Inputs::new();
    let arrays =
        (zeros(ni * nj), inputs.f64s(ni * nk), inputs.f64s(nk * nj), inputs.f64s(nj * nl), inputs.f64s(ni * nl));
    Problem::new(&[ni, nj, nk, nl], 2 * ni * nj * (nk + nl), arrays, move |(ab, a, b, c, d)| {
        two_mm(ni, nj, nk, nl, ALPHA, BETA, ab, a, b, c, d)
    })
}
