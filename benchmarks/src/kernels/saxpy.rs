//! `y += a x`

use offload_suite::with_rayon;

use crate::arrays::Array;
use crate::inputs::Inputs;
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn saxpy(n: usize, a: f32, x: &Array<f32>, y: &mut Array<f32>) {
    for i in 0..n {
        y[i] += a * x[i];
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([10_000], [1 << 25], [3_000_017]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f32s(n), inputs.f32s(n));
    Problem::new(&[n], 2 * n, arrays, move |(x, y)| saxpy(n, 1.5, x, y))
        .rayon(move |(x, y)| with_rayon::saxpy(1.5, x, y))
        .bytes(12 * n)
        .tolerance(1e-6)
}
