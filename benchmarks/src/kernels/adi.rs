//! Heat diffusion by alternating directions: each half step solves a tridiagonal system along every column or row.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn adi(steps: usize, n: usize, u: &mut Array<f64>, v: &mut Array<f64>, p: &mut Array<f64>, q: &mut Array<f64>) {
    let ratio = (n * n) as f64 / steps as f64;
    let (a, b, d, e) = (-ratio, 1.0 + 2.0 * ratio, -0.5 * ratio, 1.0 + ratio);
    for _ in 0..steps {
        for i in 1..n - 1 {
            v[i] = 1.0;
            p[i * n] = 0.0;
            q[i * n] = 1.0;
            for j in 1..n - 1 {
                let pivot = a * p[i * n + j - 1] + b;
                let right = (1.0 + 2.0 * d) * u[j * n + i] - d * u[j * n + i - 1] - d * u[j * n + i + 1];
                p[i * n + j] = -a / pivot;
                q[i * n + j] = (right - a * q[i * n + j - 1]) / pivot;
            }
            v[(n - 1) * n + i] = 1.0;
            for j in (1..n - 1).rev() {
                v[j * n + i] = p[i * n + j] * v[(j + 1) * n + i] + q[i * n + j];
            }
        }
        for i in 1..n - 1 {
            u[i * n] = 1.0;
            p[i * n] = 0.0;
            q[i * n] = 1.0;
            for j in 1..n - 1 {
                let pivot = d * p[i * n + j - 1] + e;
                let right = (1.0 + 2.0 * a) * v[i * n + j] - a * v[(i - 1) * n + j] - a * v[(i + 1) * n + j];
                p[i * n + j] = -d / pivot;
                q[i * n + j] = (right - d * q[i * n + j - 1]) / pivot;
            }
            u[i * n + n - 1] = 1.0;
            for j in (1..n - 1).rev() {
                u[i * n + j] = p[i * n + j] * u[i * n + j + 1] + q[i * n + j];
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [steps, n] = size.pick([40, 60], [500, 1000], [51, 401]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n * n), zeros(n * n), zeros(n * n), zeros(n * n));
    Problem::new(&[steps, n], 30 * steps * n * n, arrays, move |(u, v, p, q)| adi(steps, n, u, v, p, q)).tolerance(1e-6)
}
