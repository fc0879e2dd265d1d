//! Overwrites `A` with `L` and `U`, where `A = L U`, without pivoting.

use crate::arrays::Array;
use crate::inputs::Inputs;
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn lu(n: usize, a: &mut Array<f64>) {
    for i in 0..n {
        for j in 0..i {
            for k in 0..j {
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
            }
            a[i * n + j] /= a[j * n + j];
        }
        for j in i..n {
            for k in 0..i {
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([120], [2000], [801]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.well_conditioned(n, n),);
    Problem::new(&[n], 2 * n * n * n / 3, arrays, move |(a,)| lu(n, a))
}
