//! `y = A' A x`

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn atax(m: usize, n: usize, a: &Array<f64>, x: &Array<f64>, y: &mut Array<f64>, ax: &mut Array<f64>) {
    for j in 0..n {
        y[j] = 0.0;
    }
    for i in 0..m {
        ax[i] = 0.0;
        for j in 0..n {
            ax[i] += a[i * n + j] * x[j];
        }
        for j in 0..n {
            y[j] += a[i * n + j] * ax[i];
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([116, 124], [1900, 2100], [951, 1053]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(m * n), inputs.f64s(n), zeros(n), zeros(m));
    Problem::new(&[m, n], 4 * m * n, arrays, move |(a, x, y, ax)| atax(m, n, a, x, y, ax))
}
