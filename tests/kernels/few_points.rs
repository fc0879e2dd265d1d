//! Long reductions within a few iterations, which are cut into chunks.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{counted, cpu_launches, numbers, panics_like_plain, with_threads};

/// Small whole numbers, whose sums are the same in any order.
fn whole(len: usize) -> Vec<f32> {
    numbers(len, 7).into_iter().map(|number| number as f32 - 3.0).collect()
}

#[offload(reassociate)]
fn moments(columns: usize, data: &[f32], out: &mut [f32]) {
    for i in 0..columns {
        for j in i..columns {
            let mut sum = 1.0;
            for row in 0..data.len() / columns {
                sum += data[row * columns + i] * data[row * columns + j];
            }
            out[i * columns + j] = sum / 2.0;
        }
    }
}

#[offload]
fn peaks(frames: usize, samples: &[u32], out: &mut [(u32, usize)]) {
    for channel in 0..out.len() {
        let mut best = (0, usize::MAX);
        for frame in 0..frames {
            if samples[frame * out.len() + channel] > best.0 {
                best = (samples[frame * out.len() + channel], frame);
            }
        }
        out[channel] = best;
    }
}

#[offload]
fn row_sums(len: usize, rows: &[u32], out: &mut [u32]) {
    for (row, out) in rows.chunks_exact(len).zip(out) {
        *out = row.iter().sum();
    }
}

#[offload(reassociate)]
fn vector_times_matrix(x: &[f32], matrix: &[f32], out: &mut [f32]) {
    for j in 0..out.len() {
        out[j] = (0..x.len()).map(|i| x[i] * matrix[i * out.len() + j]).sum();
    }
}

fn of<T: Clone + Default>(len: usize, fill: impl FnOnce(&mut [T])) -> Vec<T> {
    let mut out = vec![T::default(); len];
    fill(&mut out);
    out
}

#[test]
fn chunks_give_the_plain_results() {
    matches_plain(|| {
        [(5, 3001), (1, 700), (3, 20)].map(|(n, rows)| of(n * n, |out| moments(n, &whole(n * rows), out)))
    });
    matches_plain(|| {
        [(8, 20_011), (3, 257), (2, 0)].map(|(n, len)| of(n, |out| peaks(len, &numbers(n * len, 5000), out)))
    });
    matches_plain(|| [(2, 140_003), (5, 4097)].map(|(n, len)| of(n, |out| row_sums(len, &numbers(n * len, 99), out))));
    matches_plain(|| of(301, |out| vector_times_matrix(&whole(777), &whole(777 * 301), out)));
}

#[test]
fn a_total_that_overflows_still_panics() {
    if cfg!(debug_assertions) {
        panics_like_plain(|| row_sums(140_003, &vec![40_000; 280_006], &mut [0; 2]));
    }
}

#[test]
fn a_cpu_has_the_same_chunks_on_any_number_of_threads() {
    let (x, matrix) = (crate::floats(2000), crate::floats(2000 * 301));
    let product = || of(301, |out| vector_times_matrix(&x, &matrix, out));
    assert_eq!(cpu_launches(|| drop(product())), 2);
    assert_eq!(with_threads(1, product), with_threads(5, product));
    assert_eq!(cpu_launches(|| row_sums(140_003, &numbers(280_006, 99), &mut [0; 2])), 2);
}

#[test]
fn a_gpu_gets_many_threads_for_few_results() {
    let calls = || {
        moments(5, &whole(5 * 64_000), &mut [0.0; 25]);
        row_sums(140_003, &numbers(280_006, 99), &mut [0; 2]);
    };
    counted(calls, |launches| {
        assert_eq!(launches.len(), 4);
        assert!(launches[0].threads() > 32_000 && launches[2].threads() > 32_000, "{launches:#?}");
    });
}
