//! Solves `A x = b` by LU decomposition and two substitutions.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn ludcmp(n: usize, a: &mut Array<f64>, b: &Array<f64>, x: &mut Array<f64>, y: &mut Array<f64>) {
    for i in 0..n {
        for j in 0..i {
            let mut w = a[i * n + j];
            for k in 0..j {
                w -= a[i * n + k] * a[k * n + j];
            }
            a[i * n + j] = w / a[j * n + j];
        }
        for j in i..n {
            let mut w = a[i * n + j];
            for k in 0..i {
                w -= a[i * n + k] * a[k * n + j];
            }
            a[i * n + j] = w;
        }
    }
    for i in 0..n {
        let mut w = b[i];
        for j in 0..i {
            w -= a[i * n + j] * y[j];
        }
        y[i] = w;
    }
    for i in (0..n).rev() {
        let mut w = y[i];
        for j in i + 1..n {
            w -= a[i * n + j] * x[j];
        }
        x[i] = w / a[i * n + i];
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([120], [2000], [801]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.well_conditioned(n, n), inputs.f64s(n), zeros(n), zeros(n));
    Problem::new(&[n], 2 * n * n * n / 3, arrays, move |(a, b, x, y)| ludcmp(n, a, b, x, y))
}
