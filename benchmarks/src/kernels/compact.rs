//! Keeps the numbers above a half, in order.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn compact(n: usize, x: &Array<f32>, kept: &mut Array<f32>) {
    let mut count = 0;
    for i in 0..n {
        if x[i] > 0.5 {
            kept[count] = x[i];
            count += 1;
        }
    }
}

fn with_rayon(x: &[f32], kept: &mut [f32]) {
    use rayon::prelude::*;

    const CHUNK: usize = 1 << 15;
    let counts: Vec<usize> = x.par_chunks(CHUNK).map(|chunk| chunk.iter().filter(|&&x| x > 0.5).count()).collect();
    let mut rest = kept;
    let parts: Vec<_> = counts.iter().filter_map(|&count| rest.split_off_mut(..count)).collect();
    parts.into_par_iter().zip(x.par_chunks(CHUNK)).for_each(|(part, chunk)| {
        let mut at = 0;
        // Writing every number, and moving on only after a kept one, leaves no branch to mispredict.
        for &x in chunk {
            if let Some(to) = part.get_mut(at) {
                *to = x;
            }
            at += usize::from(x > 0.5);
        }
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([10_000], [1 << 24], [3_000_017]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f32s(n), zeros(n));
    Problem::new(&[n], n, arrays, move |(x, kept)| compact(n, x, kept)).rayon(move |(x, kept)| with_rayon(x, kept))
}
