//! Neighbouring elements that SIMD lanes load and store in whole registers.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{floats, numbers};

const COUNTS: [usize; 7] = [0, 1, 7, 32, 33, 64, 203];

fn bytes(len: usize) -> Vec<u8> {
    numbers(len, 256).into_iter().map(|v| v as u8).collect()
}

#[test]
fn pixels() {
    #[offload]
    fn over(rgba: &[u8], rgb: &mut [u8]) {
        for (from, to) in rgba.chunks_exact(4).zip(rgb.chunks_exact_mut(3)) {
            for c in 0..3 {
                to[c] = (from[c] & from[3]) | (to[c] & !from[3]);
            }
        }
    }
    #[offload]
    fn swap_and_keep_green(rgb: &mut [u8]) {
        for i in 0..rgb.len() / 3 {
            rgb.swap(3 * i + 2, 3 * i);
        }
    }
    #[offload]
    fn brighten(rgba: &mut [u8]) {
        for i in 0..rgba.len().div_ceil(4) {
            for c in 0..3 {
                rgba[4 * i + c] = rgba[4 * i + c].saturating_add(40);
            }
        }
    }
    matches_plain(|| {
        COUNTS.map(|n| {
            let (mut rgb, mut rgba) = (bytes(3 * n), bytes(4 * n + 8));
            over(&rgba, &mut rgb);
            swap_and_keep_green(&mut rgb);
            brighten(&mut rgba[..4 * n + 3]);
            (rgb, rgba)
        })
    });
}

#[test]
fn a_field_that_is_read_after_it_is_written() {
    #[offload]
    fn run(points: &mut [[f32; 3]], pairs: &mut [f32]) {
        for i in 0..points.len() {
            points[i][1] += points[i][2];
            pairs[2 * i + 1] = points[i][0];
            points[i][0] = points[i][1] * 3.0;
            pairs[2 * i] -= points[i][2];
            points[i][2] = points[i][0] - pairs[2 * i + 1];
            points[i][1] = 2.0;
        }
    }
    matches_plain(|| {
        COUNTS.map(|n| {
            let (mut points, mut pairs) = (floats(3 * n), floats(2 * n));
            run(points.as_chunks_mut().0, &mut pairs);
            (points, pairs)
        })
    });
}

#[test]
fn a_small_matrix_times_each_vector() {
    #[offload]
    fn run(matrix: &[f32], vectors: &[f32], out: &mut [f32]) {
        for i in 0..vectors.len() / 4 {
            for row in 0..4 {
                out[4 * i + row] = (0..4).map(|c| matrix[4 * row + c] * vectors[4 * i + c]).sum();
            }
        }
    }
    matches_plain(|| {
        COUNTS.map(|n| {
            let mut out = vec![0.0; 4 * n];
            run(&floats(16), &floats(4 * n), &mut out);
            out
        })
    });
}

#[test]
fn every_few_elements_up_to_the_last() {
    #[offload]
    fn run(xs: &[u8], out: &mut [u8]) {
        let end = xs.len() - 1;
        for i in 0..out.len() {
            let back = out.len() - 1 - i;
            out[i] = xs[end - 2 * back] ^ (xs[end - 3 * back] >> 1) ^ (xs[end - 4 * back] >> 2);
        }
    }
    matches_plain(|| {
        COUNTS.map(|n| {
            let mut out = vec![0; n];
            run(&bytes(4 * n + 1), &mut out);
            out
        })
    });
}

#[test]
fn neighbours_forwards_and_backwards() {
    #[offload]
    fn run(xs: &[f32], out: &mut [f32]) {
        let n = out.len();
        for i in 0..n {
            out[i] = (xs[i] - xs[i + 1] * xs[i + 4]) / (xs[n - i] - xs[n - i + 2]);
        }
    }
    matches_plain(|| {
        COUNTS.map(|n| {
            let mut out = vec![0.0; n];
            run(&floats(n + 4), &mut out);
            out
        })
    });
}
