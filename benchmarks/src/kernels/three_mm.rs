//! PolyBench's 3mm: `G = (A B) (C D)`

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn three_mm(
    ni: usize,
    nj: usize,
    nk: usize,
    nl: usize,
    nm: usize,
    e: &mut Array<f64>,
    a: &Array<f64>,
    b: &Array<f64>,
    f: &mut Array<f64>,
    c: &Array<f64>,
    d: &Array<f64>,
    g: &mut Array<f64>,
) {
    for i in 0..ni {
        for j in 0..nj {
            e[i * nj + j] = 0.0;
            for k in 0..nk {
                e[i * nj + j] += a[i * nk + k] * b[k * nj + j];
            }
        }
    }
    for i in 0..nj {
        for j in 0..nl {
            f[i * nl + j] = 0.0;
            for k in 0..nm {
                f[i * nl + j] += c[i * nm + k] * d[k * nl + j];
            }
        }
    }
    for i in 0..ni {
        for j in 0..nl {
            g[i * nl + j] = 0.0;
            for k in 0..nj {
                g[i * nl + j] += e[i * nj + k] * f[k * nl + j];
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [ni, nj, nk, nl, nm] = size.pick([40, 50, 60, 70, 80], [800, 900, 1000, 1100, 1200], [401, 453, 501, 551, 607]);
    let mut inputs = Inputs::new();
    let arrays = (
        zeros(ni * nj),
        inputs.f64s(ni * nk),
        inputs.f64s(nk * nj),
        zeros(nj * nl),
        inputs.f64s(nj * nm),
        inputs.f64s(nm * nl),
        zeros(ni * nl),
    );
    Problem::new(&[ni, nj, nk, nl, nm], 2 * nj * (ni * nk + nl * nm + ni * nl), arrays, move |(e, a, b, f, c, d, g)| {
        three_mm(ni, nj, nk, nl, nm, e, a, b, f, c, d, g)
    })
}
