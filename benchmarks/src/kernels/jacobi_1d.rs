//! A three-point average, two sweeps a step.

use crate::arrays::Array;
use crate::inputs::Inputs;
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn jacobi_1d(steps: usize, n: usize, a: &mut Array<f64>, b: &mut Array<f64>) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            b[i] = 0.33333 * (a[i - 1] + a[i] + a[i + 1]);
        }
        for i in 1..n - 1 {
            a[i] = 0.33333 * (b[i - 1] + b[i] + b[i + 1]);
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [steps, n] = size.pick([40, 120], [500, 2000], [251, 1001]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n), inputs.f64s(n));
    Problem::new(&[steps, n], 6 * steps * n, arrays, move |(a, b)| jacobi_1d(steps, n, a, b))
}
