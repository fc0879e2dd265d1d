//! Iterations that each reduce a row, several rows at a time. The floats are small integers, so any order gives the same sum.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{floats, numbers, with_threads};

fn whole(len: usize) -> Vec<f32> {
    numbers(len, 9).into_iter().map(|it| it as f32 - 4.0).collect()
}

/// The last is large enough to be read as streams.
const SHAPES: [(usize, usize, usize); 7] =
    [(1, 37, 67), (3, 16, 32), (2, 7, 100), (1, 70, 5), (2, 19, 0), (1, 133, 16), (1, 403, 259)];

#[offload(reassociate)]
fn spreads(m: usize, n: usize, k: usize, a: &[f32], means: &[f32], x: &[f32], out: &mut [f64]) {
    for t in 0..m {
        for row in 0..n {
            let (mean, mut sum, mut largest) = (means[row] * 2.0, 1.0f64, -9.0f32);
            for i in 0..k {
                let value = (a[row * k + i] - mean) * x[t * k + i];
                sum += f64::from(value);
                largest = largest.max(value + 0.5);
            }
            out[t * n + row] += sum * 100.0 + f64::from(largest);
        }
    }
}

#[test]
fn two_results_and_a_value_for_each_row() {
    matches_plain(|| {
        SHAPES.map(|(m, n, k)| {
            let mut out = vec![1.0; m * n];
            spreads(m, n, k, &whole(n * k), &whole(n), &whole(m * k), &mut out);
            out
        })
    });
}

#[offload]
fn nearer_than_the_diagonal(n: usize, k: usize, rows: &[u32], out: &mut [u32]) {
    for i in 0..n {
        for j in i / 2..i {
            let mut bits = 0u32;
            for l in 0..k {
                bits = bits.wrapping_add((rows[i * k + l] ^ rows[j * k + l]).count_ones());
            }
            out[i * n + j] ^= bits;
        }
    }
}

#[test]
fn a_band_of_pairs() {
    matches_plain(|| {
        [(5, 40), (45, 19), (70, 3)].map(|(n, k)| {
            let mut out = numbers(n * n, 99);
            nearer_than_the_diagonal(n, k, &numbers(n * k, 1 << 32), &mut out);
            out
        })
    });
}

#[offload(reassociate)]
fn best_scores(k: usize, queries: &[f32], keys: &[f32], out: &mut [(f32, usize)]) {
    for (t, out) in out.iter_mut().enumerate() {
        let mut best = (f32::MIN, 0);
        for s in 0..=t {
            let score: f32 = (0..k).map(|i| queries[t * k + i] * keys[s * k + i]).sum::<f32>() + 0.5;
            if score > best.0 {
                best = (score, s);
            }
        }
        *out = best;
    }
}

#[test]
fn the_rows_of_an_inner_loop() {
    matches_plain(|| {
        [(41, 64), (20, 13)].map(|(n, k)| {
            let mut out = vec![(0.0, 0); n];
            best_scores(k, &whole(n * k), &whole(n * k + 1), &mut out);
            out
        })
    });
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let (n, k) = (1003, 1100);
    let [one, three] = [1, 3].map(|threads| {
        let mut out = vec![0.0; 2 * n];
        with_threads(threads, || spreads(2, n, k, &floats(n * k), &floats(n), &floats(2 * k), &mut out));
        out
    });
    assert_eq!(one, three);
}

#[offload]
fn chosen_rows_of_blocks(chosen: &[u32], scales: &[i32], a: &[[i8; 32]], x: &[[i8; 32]], out: &mut [i32]) {
    for (out, &row) in out.iter_mut().zip(chosen) {
        let (row, mut sum) = (row as usize, 0i32);
        for block in 0..x.len() {
            let pairs = a[row * x.len() + block].iter().zip(&x[block]);
            let whole = pairs.fold(0i32, |sum, (&a, &x)| sum.wrapping_add(i32::from(a) * i32::from(x)));
            sum = sum.wrapping_add(whole.wrapping_mul(scales[block]));
        }
        *out = sum;
    }
}

#[test]
fn rows_that_the_data_chooses() {
    let blocks =
        |len: usize| Vec::from_iter(numbers(32 * len, 256).chunks(32).map(|it| std::array::from_fn(|i| it[i] as i8)));
    matches_plain(|| {
        [5, 32, 700].map(|n| {
            let mut out = vec![0; n];
            chosen_rows_of_blocks(&numbers(n, 40), &[3, -2, 7], &blocks(120), &blocks(3), &mut out);
            out
        })
    });
}
