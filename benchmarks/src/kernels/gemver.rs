//! `A += u1 v1' + u2 v2'`, `x += beta A' y + z`, `w += alpha A x`

use crate::arrays::Array;
use crate::inputs::{ALPHA, BETA, Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn gemver(
    n: usize,
    alpha: f64,
    beta: f64,
    a: &mut Array<f64>,
    u1: &Array<f64>,
    v1: &Array<f64>,
    u2: &Array<f64>,
    v2: &Array<f64>,
    w: &mut Array<f64>,
    x: &mut Array<f64>,
    y: &Array<f64>,
    z: &Array<f64>,
) {
    for i in 0..n {
        for j in 0..n {
            a[i * n + j] = a[i * n + j] + u1[i] * v1[j] + u2[i] * v2[j];
        }
    }
    for i in 0..n {
        for j in 0..n {
            x[i] += beta * a[j * n + i] * y[j];
        }
    }
    for i in 0..n {
        x[i] += z[i];
    }
    for i in 0..n {
        for j in 0..n {
            w[i] += alpha * a[i * n + j] * x[j];
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([120], [2000], [1001]);
    let mut inputs = Inputs::new();
    let arrays = (
        inputs.f64s(n * n),
        inputs.f64s(n),
        inputs.f64s(n),
        inputs.f64s(n),
        inputs.f64s(n),
        zeros(n),
        zeros(n),
        inputs.f64s(n),
        inputs.f64s(n),
    );
    Problem::new(&[n], 10 * n * n, arrays, move |(a, u1, v1, u2, v2, w, x, y, z)| {
        gemver(n, ALPHA, BETA, a, u1, v1, u2, v2, w, x, y, z)
    })
}
