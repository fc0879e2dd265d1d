//! Solves the Yule-Walker equations of a Toeplitz matrix by Durbin's recursion.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn durbin(n: usize, r: &Array<f64>, y: &mut Array<f64>, z: &mut Array<f64>) {
    y[0] = -r[0];
    let mut beta = 1.0;
    let mut alpha = -r[0];
    for k in 1..n {
        beta *= 1.0 - alpha * alpha;
        let mut sum = 0.0;
        for i in 0..k {
            sum += r[k - i - 1] * y[i];
        }
        alpha = -(r[k] + sum) / beta;
        for i in 0..k {
            z[i] = y[i] + alpha * y[k - i - 1];
        }
        for i in 0..k {
            y[i] = z[i];
        }
        y[k] = alpha;
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([120], [2000], [1001]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n).iter().map(|r| 0.4 * r / n as f64).collect(), zeros(n), zeros(n));
    Problem::new(&[n], 2 * n * n, arrays, move |(r, y, z)| durbin(n, r, y, z))
}
