//! Deriche's recursive smoothing filter: forwards and backwards along each axis of an image.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

// The coefficients for a smoothing parameter of 0.25. `peers/constants.h` has the same.
const A1: f32 = 0.062_5;
const A2: f32 = -0.036_5;
const A3: f32 = 0.060_8;
const A4: f32 = -0.037_9;
const B1: f32 = 1.557_6;
const B2: f32 = -0.606_5;

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn deriche(
    w: usize,
    h: usize,
    image: &Array<f32>,
    out: &mut Array<f32>,
    forward: &mut Array<f32>,
    backward: &mut Array<f32>,
) {
    for i in 0..w {
        let (mut x1, mut y1, mut y2) = (0.0, 0.0, 0.0);
        for j in 0..h {
            forward[i * h + j] = A1 * image[i * h + j] + A2 * x1 + B1 * y1 + B2 * y2;
            x1 = image[i * h + j];
            y2 = y1;
            y1 = forward[i * h + j];
        }
    }
    for i in 0..w {
        let (mut x1, mut x2, mut y1, mut y2) = (0.0, 0.0, 0.0, 0.0);
        for j in (0..h).rev() {
            backward[i * h + j] = A3 * x1 + A4 * x2 + B1 * y1 + B2 * y2;
            x2 = x1;
            x1 = image[i * h + j];
            y2 = y1;
            y1 = backward[i * h + j];
        }
    }
    for i in 0..w {
        for j in 0..h {
            out[i * h + j] = forward[i * h + j] + backward[i * h + j];
        }
    }
    for j in 0..h {
        let (mut x1, mut y1, mut y2) = (0.0, 0.0, 0.0);
        for i in 0..w {
            forward[i * h + j] = A1 * out[i * h + j] + A2 * x1 + B1 * y1 + B2 * y2;
            x1 = out[i * h + j];
            y2 = y1;
            y1 = forward[i * h + j];
        }
    }
    for j in 0..h {
        let (mut x1, mut x2, mut y1, mut y2) = (0.0, 0.0, 0.0, 0.0);
        for i in (0..w).rev() {
            backward[i * h + j] = A3 * x1 + A4 * x2 + B1 * y1 + B2 * y2;
            x2 = x1;
            x1 = out[i * h + j];
            y2 = y1;
            y1 = backward[i * h + j];
        }
    }
    for i in 0..w {
        for j in 0..h {
            out[i * h + j] = forward[i * h + j] + backward[i * h + j];
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [w, h] = size.pick([192, 128], [4096, 2160], [1501, 1003]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f32s(w * h), zeros(w * h), zeros(w * h), zeros(w * h));
    Problem::new(&[w, h], 30 * w * h, arrays, move |(image, out, forward, backward)| {
        deriche(w, h, image, out, forward, backward)
    })
    .tolerance(1e-4)
}
