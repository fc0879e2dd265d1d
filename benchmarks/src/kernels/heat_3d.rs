//! The heat equation in a cube, two sweeps a step.

use crate::arrays::Array;
use crate::inputs::Inputs;
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn heat_3d(steps: usize, n: usize, a: &mut Array<f64>, b: &mut Array<f64>) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                for k in 1..n - 1 {
                    let centre = a[(i * n + j) * n + k];
                    b[(i * n + j) * n + k] = 0.125
                        * (a[((i + 1) * n + j) * n + k] - 2.0 * centre + a[((i - 1) * n + j) * n + k])
                        + 0.125 * (a[(i * n + j + 1) * n + k] - 2.0 * centre + a[(i * n + j - 1) * n + k])
                        + 0.125 * (a[(i * n + j) * n + k + 1] - 2.0 * centre + a[(i * n + j) * n + k - 1])
                        + centre;
                }
            }
        }
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                for k in 1..n - 1 {
                    let centre = b[(i * n + j) * n + k];
                    a[(i * n + j) * n + k] = 0.125
                        * (b[((i + 1) * n + j) * n + k] - 2.0 * centre + b[((i - 1) * n + j) * n + k])
                        + 0.125 * (b[(i * n + j + 1) * n + k] - 2.0 * centre + b[(i * n + j - 1) * n + k])
                        + 0.125 * (b[(i * n + j) * n + k + 1] - 2.0 * centre + b[(i * n + j) * n + k - 1])
                        + centre;
                }
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [steps, n] = size.pick([40, 20], [500, 120], [51, 83]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n * n * n), inputs.f64s(n * n * n));
    Problem::new(&[steps, n], 30 * steps * n * n * n, arrays, move |(a, b)| heat_3d(steps, n, a, b))
}
