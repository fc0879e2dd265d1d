//! A five-point average, two sweeps a step.

use crate::arrays::Array;
use crate::inputs::Inputs;
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn jacobi_2d(steps: usize, n: usize, a: &mut Array<f64>, b: &mut Array<f64>) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                b[i * n + j] = 0.2
                    * (a[i * n + j] + a[i * n + j - 1] + a[i * n + j + 1] + a[(i + 1) * n + j] + a[(i - 1) * n + j]);
            }
        }
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                a[i * n + j] = 0.2
                    * (b[i * n + j] + b[i * n + j - 1] + b[i * n + j + 1] + b[(i + 1) * n + j] + b[(i - 1) * n + j]);
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [steps, n] = size.pick([40, 90], [500, 1300], [101, 701]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n * n), inputs.f64s(n * n));
    Problem::new(&[steps, n], 10 * steps * n * n, arrays, move |(a, b)| jacobi_2d(steps, n, a, b))
}
