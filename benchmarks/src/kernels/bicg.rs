//! The two products of a BiCGStab step: `s = A' r`, `q = A p`

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn bicg(m: usize, n: usize, a: &Array<f64>, s: &mut Array<f64>, q: &mut Array<f64>, p: &Array<f64>, r: &Array<f64>) {
    for j in 0..m {
        s[j] = 0.0;
    }
    for i in 0..n {
        q[i] = 0.0;
        for j in 0..m {
            s[j] += r[i] * a[i * m + j];
            q[i] += a[i * m + j] * p[j];
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([116, 124], [1900, 2100], [951, 1053]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n * m), zeros(m), zeros(n), inputs.f64s(m), inputs.f64s(n));
    Problem::new(&[m, n], 4 * m * n, arrays, move |(a, s, q, p, r)| bicg(m, n, a, s, q, p, r))
}
