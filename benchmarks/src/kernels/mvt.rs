//! `x1 += A y1`, `x2 += A' y2`

use crate::arrays::Array;
use crate::inputs::Inputs;
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn mvt(n: usize, x1: &mut Array<f64>, x2: &mut Array<f64>, y1: &Array<f64>, y2: &Array<f64>, a: &Array<f64>) {
    for i in 0..n {
        for j in 0..n {
            x1[i] += a[i * n + j] * y1[j];
        }
    }
    for i in 0..n {
        for j in 0..n {
            x2[i] += a[j * n + i] * y2[j];
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([120], [2000], [1001]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n), inputs.f64s(n), inputs.f64s(n), inputs.f64s(n), inputs.f64s(n * n));
    Problem::new(&[n], 4 * n * n, arrays, move |(x1, x2, y1, y2, a)| mvt(n, x1, x2, y1, y2, a))
}
