//! Iterations that each have a row: recurrences along it, and repeated readings of it.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{counted, doubles, floats, numbers, total};

/// Solves along each row for a right side that lies in a column.
#[offload]
fn tridiagonal(rows: usize, n: usize, right: &[f64], p: &mut [f64], x: &mut [f64]) {
    for i in 1..rows {
        let first = right[i];
        p[i * n] = first;
        for j in 1..n {
            p[i * n + j] = right[j * rows + i] / (3.0 - p[i * n + j - 1]);
        }
        let mut next = first;
        for j in (2..n).rev() {
            next = p[i * n + j] * next + x[i * n + j];
            x[i * n + j] = next;
        }
    }
}

#[offload]
fn smooth(planes: usize, rows: usize, n: usize, x: &[u32], marks: &mut [u8], y: &mut [f32]) {
    for plane in 0..planes {
        for i in 0..rows {
            let (mut level, mut sum) = (0.0, 0);
            for j in 0..n {
                let at = (plane * rows + i) * n + j;
                sum = (sum * 3 + x[at]) % 1000;
                level = 0.5 * level + sum as f32;
                y[at] = level;
                if sum > 500 {
                    marks[at] = 1;
                }
            }
        }
    }
}

#[test]
fn rows_of_any_length_in_either_direction() {
    matches_plain(|| {
        [(2, 1), (2, 3), (33, 32), (70, 41), (5, 100)].map(|(rows, n)| {
            let (mut p, mut x) = (doubles(rows * n), doubles(rows * n + 1));
            tridiagonal(rows, n, &doubles(rows * n + 2), &mut p, &mut x);
            let (mut marks, mut y) = (vec![7; 2 * rows * n], floats(2 * rows * n));
            smooth(2, rows, n, &numbers(2 * rows * n, 99), &mut marks, &mut y);
            (p, x, marks, y)
        })
    });
}

#[offload]
fn reset_and_follow(rows: usize, n: usize, x: &mut [f32]) {
    for i in 0..rows {
        let mut level = 0.0;
        for j in 0..n {
            if level > 0.5 {
                x[i * n + j] = 0.0;
            }
            level = 0.5 * level + x[i * n + j];
            x[i * n + j] = level;
        }
    }
}

#[test]
fn a_store_that_may_not_happen_leaves_the_old_element() {
    matches_plain(|| {
        let mut x = floats(40 * 50);
        reset_and_follow(40, 50, &mut x);
        x
    });
}

#[offload]
fn resonate(rows: usize, n: usize, x: &[f32], y: &mut [f32]) {
    for i in 0..rows {
        for j in 3..n {
            y[i * n + j] = x[i * n + j] + 0.5 * y[i * n + j - 2] - 0.25 * y[i * n + j - 3];
        }
    }
}

#[offload]
fn substitute_rows(rows: usize, n: usize, upper: &[f64], x: &mut [[f64; 50]]) {
    for i in 0..rows {
        for j in 0..n {
            let mut sum = x[i][j];
            for k in 0..=j {
                sum -= 0.1 * x[i][k] * upper[k * n + j];
            }
            x[i][j] = sum + x[i][n - 1];
        }
    }
}

#[test]
fn a_walk_looks_back_at_what_it_has_stored() {
    matches_plain(|| {
        [(3, 4), (35, 33), (4, 50)].map(|(rows, n)| {
            let (mut y, mut x) = (floats(rows * n + 1), doubles(rows * 50).as_chunks().0.to_vec());
            resonate(rows, n, &floats(rows * n), &mut y);
            substitute_rows(rows, n, &doubles(n * n), &mut x);
            (y, x)
        })
    });
}

#[test]
fn a_gpu_moves_whole_sectors() {
    let (rows, n) = (96, 128);
    counted(
        || tridiagonal(rows, n, &doubles(rows * n), &mut doubles(rows * n), &mut doubles(rows * n)),
        |launches| {
            for traffic in ["global_loads", "global_stores"] {
                let [used, moved] = ["used", "moved"].map(|kind| total(launches, &format!("{traffic}.bytes_{kind}")));
                assert!(used * 10 >= moved * 9, "{traffic}: {used} of {moved}");
            }
        },
    );
}

#[offload]
fn nearest(d: usize, points: &[f32], centres: &[f32], labels: &mut [usize]) -> u32 {
    let mut changes = 0;
    for i in 0..labels.len() {
        let (mut least, mut best) = (f32::MAX, 0);
        for c in 0..centres.len() / d {
            let distance: f32 = (0..d).map(|l| (points[i * d + l] - centres[c * d + l]).abs()).sum();
            if distance < least {
                (least, best) = (distance, c);
            }
        }
        changes += u32::from(labels[i] != best);
        labels[i] = best;
    }
    changes
}

#[offload]
fn least_overlap(n: usize, k: usize, d: usize, a: &[u32], b: &[u32], out: &mut [u32]) {
    for i in 0..n {
        let mut least = u32::MAX;
        for c in 0..k {
            let mut sum = 0;
            for l in 1..d {
                sum += a[i * d + l] & b[c * d + l];
            }
            least = least.min(sum);
        }
        out[i] = least;
    }
}

#[test]
fn a_row_that_is_read_again_and_again() {
    matches_plain(|| {
        [(4100, 4, 3), (4100, 2, 5), (50, 5, 128), (50, 5, 130), (9, 6, 1), (20, 0, 4)].map(|(n, k, d)| {
            let (mut labels, mut out) = (vec![1; n], vec![0; n]);
            let changes = nearest(d, &floats(n * d), &floats(k * d), &mut labels);
            least_overlap(n, k, d, &numbers(n * d, 99), &numbers(k * d, 99), &mut out);
            (changes, labels, out)
        })
    });
}

#[test]
fn costly_terms_are_added_in_order() {
    #[offload]
    fn run(n: usize, x: &[f32], y: &mut [f32], totals: &mut [(f32, f32)]) {
        for i in 0..totals.len() {
            let (mut sum, mut product) = (-0.0, 1.0);
            for j in 0..n {
                let v = x[i * n + j];
                y[i * n + j] = (v * v + 1.0).sqrt() / (3.0 + v) - v / (v * v + 0.5) + (2.0 + v).sqrt();
                if v > 0.25 {
                    sum -= y[i * n + j] / 7.0;
                }
                product *= 1.0 + v / 64.0;
            }
            totals[i] = (sum, product);
        }
    }
    matches_plain(|| {
        [0, 1, 16, 203].map(|n| {
            let (mut y, mut totals) = (vec![0.0; 5 * n], vec![(0.0, 0.0); 5]);
            run(n, &floats(5 * n), &mut y, &mut totals);
            (y, totals)
        })
    });
}

#[test]
fn rows_that_are_summed_in_order_side_by_side() {
    #[offload]
    fn run(n: usize, a: &[f32], b: &[f64], marks: &[u32], out: &mut [(f32, f64)]) {
        for i in 0..out.len() {
            let (mut single, mut double) = (0.0, 0.0);
            for j in 1..n {
                single += a[i * n + j] * a[j];
                double += b[i * n + j - 1] * f64::from(a[3 * i + j]);
            }
            if marks[i] > 2 {
                for j in 0..n {
                    single += a[i * n + j];
                }
            }
            out[i] = (single, double);
        }
    }
    matches_plain(|| {
        [(70, 23), (33, 4), (40, 0), (5, 9)].map(|(rows, n)| {
            let mut out = vec![(0.0, 0.0); rows];
            run(n, &floats(rows * n), &doubles(rows * n), &numbers(rows, 9), &mut out);
            out
        })
    });
}

#[test]
fn rows_that_are_summed_and_then_rewritten() {
    #[offload]
    fn run(n: usize, x: &mut [f32]) {
        for row in x.chunks_exact_mut(n) {
            let mean = row.iter().sum::<f32>() / n as f32;
            let spread = row.iter().map(|v| (v - mean) * (v - mean)).sum::<f32>();
            let is_flat = spread < 1e-3;
            for v in row {
                *v = if is_flat { 0.0 } else { (*v - mean) / spread.sqrt() };
            }
        }
    }
    matches_plain(|| {
        [(70, 45), (16, 1), (3, 100), (0, 5)].map(|(rows, n)| {
            let mut x = floats(rows * n);
            run(n, &mut x);
            x
        })
    });
}
