//! The step of k-means that assigns each of `n` points in `d` dimensions to one of `k` centres.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn nearest_centre(n: usize, k: usize, d: usize, points: &Array<i32>, centres: &Array<i32>, nearest: &mut Array<u32>) {
    for i in 0..n {
        let (mut least, mut best) = (i32::MAX, 0);
        for c in 0..k {
            let mut sum = 0;
            for l in 0..d {
                let difference = points[i * d + l] - centres[c * d + l];
                sum += difference * difference;
            }
            if sum < least {
                least = sum;
                best = c;
            }
        }
        nearest[i] = best as u32;
    }
}

fn with_rayon(k: usize, d: usize, points: &[i32], centres: &[i32], nearest: &mut [u32]) {
    use rayon::prelude::*;

    let by_axis: Vec<i32> = (0..d * k).map(|at| centres[at % k * d + at / k]).collect();
    nearest.par_iter_mut().zip(points.par_chunks(d)).with_min_len(256).for_each_init(
        || vec![0; k],
        |sums, (nearest, point)| {
            sums.fill(0);
            for (x, axis) in point.iter().zip(by_axis.chunks_exact(k)) {
                sums.iter_mut().zip(axis).for_each(|(sum, centre)| *sum += (x - centre) * (x - centre));
            }
            let least = sums.iter().copied().fold(i32::MAX, i32::min);
            *nearest = sums.iter().position(|&sum| sum == least).unwrap_or(0) as u32;
        },
    );
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n, k, d] = size.pick([500, 8, 8], [1 << 18, 64, 16], [50_021, 37, 11]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(n * d, 1000), inputs.integers(k * d, 1000), zeros(n));
    Problem::new(&[n, k, d], 3 * n * k * d, arrays, move |(points, centres, nearest)| {
        nearest_centre(n, k, d, points, centres, nearest)
    })
    .rayon(move |(points, centres, nearest)| with_rayon(k, d, points, centres, nearest))
}
