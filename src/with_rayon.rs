//! What a careful programmer would write with rayon: the peers that `cargo bench` and the large suite share.

use rayon::prelude::*;

/// `y += a x`
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    y.par_chunks_mut(1 << 15)
        .zip(x.par_chunks(1 << 15))
        .for_each(|(y, x)| y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x));
}

/// Sums in sixteen lanes, so that the compiler can vectorise.
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    let partial = |(x, y): (&[f64], &[f64])| {
        let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<16>(), y.as_chunks::<16>());
        let mut lanes = [0.0; 16];
        for (x, y) in x.iter().zip(y) {
            (0..16).for_each(|lane| lanes[lane] += x[lane] * y[lane]);
        }
        lanes.iter().sum::<f64>() + x_rest.iter().zip(y_rest).map(|(x, y)| x * y).sum::<f64>()
    };
    x.par_chunks(1 << 15).zip(y.par_chunks(1 << 15)).map(partial).sum()
}

/// Adds to `counts` the number of each value.
pub fn histogram(bytes: &[u8], counts: &mut [u32]) {
    let count = |chunk: &[u8]| {
        let mut own = [0u32; 256];
        chunk.iter().for_each(|&byte| own[usize::from(byte)] += 1);
        own
    };
    let total =
        bytes.par_chunks(1 << 17).map(count).reduce(|| [0; 256], |a, b| std::array::from_fn(|at| a[at] + b[at]));
    counts.iter_mut().zip(total).for_each(|(count, more)| *count += more);
}

/// Sums each chunk, and then scans each chunk from its start.
pub fn prefix_sum(x: &[u32], totals: &mut [u32]) {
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
