//! `B = A'`

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn transpose(m: usize, n: usize, a: &Array<f32>, b: &mut Array<f32>) {
    for i in 0..m {
        for j in 0..n {
            b[j * m + i] = a[i * n + j];
        }
    }
}

fn with_rayon(m: usize, n: usize, a: &[f32], b: &mut [f32]) {
    use rayon::prelude::*;

    const TILE: usize = 32;
    b.par_chunks_mut(TILE * m).enumerate().for_each(|(band, rows)| {
        for first in (0..m).step_by(TILE) {
            for (j, row) in rows.chunks_exact_mut(m).enumerate() {
                let column = a[first * n + band * TILE + j..].iter().step_by(n);
                row[first..m.min(first + TILE)].iter_mut().zip(column).for_each(|(to, from)| *to = *from);
            }
        }
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([100, 120], [4096, 4096], [1501, 2003]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f32s(m * n), zeros(n * m));
    Problem::new(&[m, n], m * n, arrays, move |(a, b)| transpose(m, n, a, b))
        .rayon(move |(a, b)| with_rayon(m, n, a, b))
}
