//! `C = alpha A B + beta C`, where `A` is symmetric and only its lower triangle is read.

use crate::arrays::Array;
use crate::inputs::{ALPHA, BETA, Inputs};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn symm(m: usize, n: usize, alpha: f64, beta: f64, c: &mut Array<f64>, a: &Array<f64>, b: &Array<f64>) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..i {
                c[k * n + j] += alpha * b[i * n + j] * a[i * m + k];
                sum += b[k * n + j] * a[i * m + k];
            }
            c[i * n + j] = beta * c[i * n + j] + alpha * b[i * n + j] * a[i * m + i] + alpha * sum;
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([60, 80], [1000, 1200], [501, 603]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(m * n), inputs.f64s(m * m), inputs.f64s(m * n));
    Problem::new(&[m, n], 2 * m * m * n, arrays, move |(c, a, b)| symm(m, n, ALPHA, BETA, c, a, b))
}
