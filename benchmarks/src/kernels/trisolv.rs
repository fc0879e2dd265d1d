//! Solves `L x = b` by forward substitution.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn trisolv(n: usize, l: &Array<f64>, x: &mut Array<f64>, b: &Array<f64>) {
    for i in 0..n {
        x[i] = b[i];
        for j in 0..i {
            x[i] -= l[i * n + j] * x[j];
        }
        x[i] /= l[i * n + i];
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([120], [2000], [1001]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.well_conditioned(n, n), zeros(n), inputs.f64s(n));
    Problem::new(&[n], n * n, arrays, move |(l, x, b)| trisolv(n, l, x, b)).bytes(4 * n * n)
}
