//! `y = alpha A x + beta B x`

use crate::arrays::Array;
use crate::inputs::{ALPHA, BETA, Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn gesummv(
    n: usize,
    alpha: f64,
    beta: f64,
    a: &Array<f64>,
    b: &Array<f64>,
    ax: &mut Array<f64>,
    x: &Array<f64>,
    y: &mut Array<f64>,
) {
    for i in 0..n {
        ax[i] = 0.0;
        y[i] = 0.0;
        for j in 0..n {
            ax[i] += a[i * n + j] * x[j];
            y[i] += b[i * n + j] * x[j];
        }
        y[i] = alpha * ax[i] + beta * y[i];
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([90], [1300], [1001]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n * n), inputs.f64s(n * n), zeros(n), inputs.f64s(n), zeros(n));
    Problem::new(&[n], 4 * n * n, arrays, move |(a, b, ax, x, y)| gesummv(n, ALPHA, BETA, a, b, ax, x, y))
}
