//! The sum of `x[i] y[i]`. It is in `f64`, since a plain `f32` sum of this many terms stops growing.

use offload_suite::with_rayon;

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn dot(n: usize, x: &Array<f64>, y: &Array<f64>, result: &mut Array<f64>) {
    let mut sum = 0.0;
    for i in 0..n {
        sum += x[i] * y[i];
    }
    result[0] = sum;
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([10_000], [1 << 24], [3_000_017]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n), inputs.f64s(n), zeros(1));
    Problem::new(&[n], 2 * n, arrays, move |(x, y, result)| dot(n, x, y, result))
        .rayon(move |(x, y, result)| result[0] = with_rayon::dot(x, y))
}
