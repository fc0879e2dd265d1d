//! The running totals of an array.

use offload_suite::with_rayon;

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn prefix_sum(n: usize, x: &Array<u32>, totals: &mut Array<u32>) {
    let mut total = 0;
    for i in 0..n {
        total += x[i];
        totals[i] = total;
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([10_000], [1 << 25], [3_000_017]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(n, 100), zeros(n));
    Problem::new(&[n], n, arrays, move |(x, totals)| prefix_sum(n, x, totals))
        .rayon(move |(x, totals)| with_rayon::prefix_sum(x, totals))
}
