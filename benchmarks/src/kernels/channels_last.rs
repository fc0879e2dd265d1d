//! Turns a batch of images from channel, row, column order into row, column, channel order.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn channels_last(batch: usize, c: usize, pixels: usize, a: &Array<f32>, b: &mut Array<f32>) {
    for i in 0..batch {
        for j in 0..c {
            for p in 0..pixels {
                b[(i * pixels + p) * c + j] = a[(i * c + j) * pixels + p];
            }
        }
    }
}

fn with_rayon(c: usize, pixels: usize, a: &[f32], b: &mut [f32]) {
    use rayon::prelude::*;

    const TILE: usize = 64;
    b.par_chunks_mut(c * pixels).zip(a.par_chunks(c * pixels)).for_each(|(b, a)| {
        b.par_chunks_mut(TILE * c).enumerate().with_min_len(8).for_each(|(tile, b)| {
            for (j, plane) in a.chunks_exact(pixels).enumerate() {
                b[j..].iter_mut().step_by(c).zip(&plane[tile * TILE..]).for_each(|(to, from)| *to = *from);
            }
        });
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [batch, c, pixels] = size.pick([2, 16, 400], [16, 64, 16_384], [7, 37, 10_007]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f32s(batch * c * pixels), zeros(batch * c * pixels));
    Problem::new(&[batch, c, pixels], batch * c * pixels, arrays, move |(a, b)| channels_last(batch, c, pixels, a, b))
        .rayon(move |(a, b)| with_rayon(c, pixels, a, b))
}
