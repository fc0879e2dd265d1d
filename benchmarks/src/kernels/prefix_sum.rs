//! The running totals of an array.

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

fn with_rayon(x: &[u32], totals: &mut [u32]) {
    use rayon::prelude::*;

    const CHUNK: usize = 1 << 16;
    let mut starts: Vec<u32> = x.par_chunks(CHUNK).map(|chunk| chunk.iter().sum()).collect();
    starts.iter_mut().fold(0, |before, start| before + std::mem::replace(start, before));
    totals.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK)).zip(starts).for_each(|((totals, x), mut total)| {
        for (to, x) in totals.iter_mut().zip(x) {
            total += x;
            *to = total;
        }
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([10_000], [1 << 25], [3_000_017]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(n, 100), zeros(n));
    Problem::new(&[n], n, arrays, move |(x, totals)| prefix_sum(n, x, totals))
        .rayon(move |(x, totals)| with_rayon(x, totals))
}
