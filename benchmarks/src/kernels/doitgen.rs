//! Multiplies the last axis of a three-dimensional array by a matrix, in place, through a scratch row.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn doitgen(nr: usize, nq: usize, np: usize, a: &mut Array<f64>, c: &Array<f64>, sum: &mut Array<f64>) {
    for r in 0..nr {
        for q in 0..nq {
            for p in 0..np {
                sum[p] = 0.0;
                for s in 0..np {
                    sum[p] += a[(r * nq + q) * np + s] * c[s * np + p];
                }
            }
            for p in 0..np {
                a[(r * nq + q) * np + p] = sum[p];
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [nr, nq, np] = size.pick([25, 20, 30], [150, 140, 160], [75, 71, 83]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(nr * nq * np), inputs.f64s(np * np), zeros(np));
    Problem::new(&[nr, nq, np], 2 * nr * nq * np * np, arrays, move |(a, c, sum)| doitgen(nr, nq, np, a, c, sum))
}
