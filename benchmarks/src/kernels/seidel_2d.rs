//! A nine-point average in place, so that each point sees its updated neighbours.

use crate::arrays::Array;
use crate::inputs::Inputs;
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn seidel_2d(steps: usize, n: usize, a: &mut Array<f64>) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                a[i * n + j] = (a[(i - 1) * n + j - 1]
                    + a[(i - 1) * n + j]
                    + a[(i - 1) * n + j + 1]
                    + a[i * n + j - 1]
                    + a[i * n + j]
                    + a[i * n + j + 1]
                    + a[(i + 1) * n + j - 1]
                    + a[(i + 1) * n + j]
                    + a[(i + 1) * n + j + 1])
                    / 9.0;
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [steps, n] = size.pick([40, 120], [500, 2000], [51, 701]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n * n),);
    Problem::new(&[steps, n], 9 * steps * n * n, arrays, move |(a,)| seidel_2d(steps, n, a))
}
