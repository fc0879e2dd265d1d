//! Slides a `k` by `k` filter over an image, for an `h` by `w` result.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn convolution(h: usize, w: usize, k: usize, image: &Array<f32>, filter: &Array<f32>, out: &mut Array<f32>) {
    let stride = w + k - 1;
    for y in 0..h {
        for x in 0..w {
            let mut sum = 0.0;
            for i in 0..k {
                for j in 0..k {
                    sum += image[(y + i) * stride + x + j] * filter[i * k + j];
                }
            }
            out[y * w + x] = sum;
        }
    }
}

fn with_rayon(w: usize, k: usize, image: &[f32], filter: &[f32], out: &mut [f32]) {
    use rayon::prelude::*;

    out.par_chunks_mut(w).enumerate().for_each(|(y, row)| {
        row.fill(0.0);
        for (at, weight) in filter.iter().enumerate() {
            let pixels = &image[(y + at / k) * (w + k - 1) + at % k..];
            row.iter_mut().zip(pixels).for_each(|(sum, pixel)| *sum += pixel * weight);
        }
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [h, w, k] = size.pick([90, 110, 7], [3000, 4000, 7], [1001, 1203, 5]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f32s((h + k - 1) * (w + k - 1)), inputs.f32s(k * k), zeros(h * w));
    Problem::new(&[h, w, k], 2 * h * w * k * k, arrays, move |(image, filter, out)| {
        convolution(h, w, k, image, filter, out)
    })
    .rayon(move |(image, filter, out)| with_rayon(w, k, image, filter, out))
    .tolerance(1e-5)
}
