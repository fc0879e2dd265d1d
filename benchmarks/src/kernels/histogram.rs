//! Counts each of the 256 values of a byte.

use offload_suite::with_rayon;

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn histogram(n: usize, bytes: &Array<u8>, counts: &mut Array<u32>) {
    for i in 0..n {
        counts[bytes[i] as usize] += 1;
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([10_000], [1 << 26], [3_000_017]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(n, 256), zeros(256));
    Problem::new(&[n], n, arrays, move |(bytes, counts)| histogram(n, bytes, counts))
        .rayon(move |(bytes, counts)| with_rayon::histogram(bytes, counts))
}
