//! The same matrix product, written in the ways that people write it.

use offload_rt::offload;

use crate::harness::{Family, Job, Scale, data};

#[offload(reassociate)]
fn textbook(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn chosen_rows(n: usize, rows: &[usize], a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        let row = rows[i];
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[row * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn tiled_by_hand(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c.fill(0.0);
    for i0 in (0..n).step_by(32) {
        for k0 in (0..n).step_by(32) {
            for i in i0..n.min(i0 + 32) {
                for k in k0..n.min(k0 + 32) {
                    for j in 0..n {
                        c[i * n + j] += a[i * n + k] * b[k * n + j];
                    }
                }
            }
        }
    }
}

#[offload(reassociate)]
fn skipping_zeros(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for (out, left) in c.chunks_exact_mut(n).zip(a.chunks_exact(n)) {
        out.fill(0.0);
        for (&weight, right) in left.iter().zip(b.chunks_exact(n)) {
            if weight == 0.0 {
                continue;
            }
            for (o, v) in out.iter_mut().zip(right) {
                *o += weight * v;
            }
        }
    }
}

#[offload(reassociate)]
fn unrolled_by_hand(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let (mut even, mut odd) = (0.0, 0.0);
            for k in (0..n - 1).step_by(2) {
                even += a[i * n + k] * b[k * n + j];
                odd += a[i * n + k + 1] * b[(k + 1) * n + j];
            }
            c[i * n + j] = even + odd;
        }
    }
}

#[offload(reassociate)]
fn hint_on_j(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        #[unroll(2)]
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn hint_on_i(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[unroll(4)]
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn hint_on_k(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            #[unroll(4)]
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn ikj(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c.fill(0.0);
    for i in 0..n {
        for k in 0..n {
            let left = a[i * n + k];
            for j in 0..n {
                c[i * n + j] += left * b[k * n + j];
            }
        }
    }
}

#[offload(reassociate)]
fn kji(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c.fill(0.0);
    for k in 0..n {
        for j in 0..n {
            for i in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

#[offload(reassociate)]
fn transposed_iterators(n: usize, a: &[f32], b_transposed: &[f32], c: &mut [f32]) {
    for (out, row) in c.chunks_mut(n).zip(a.chunks(n)) {
        for (o, column) in out.iter_mut().zip(b_transposed.chunks(n)) {
            *o = row.iter().zip(column).map(|(x, y)| x * y).sum();
        }
    }
}

#[offload(reassociate)]
fn chosen_columns(n: usize, columns: &[usize], a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + columns[j]];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn permuted_k(n: usize, order: &[usize], a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[order[k] * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn i8_weights(n: usize, a: &[f32], weights: &[i8], scales: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * (weights[k * n + j] as f32 * scales[j]);
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn masked(n: usize, keep: &[bool], a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                if keep[k * n + j] {
                    sum += a[i * n + k] * b[k * n + j];
                }
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn flat(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for (at, out) in c.iter_mut().enumerate() {
        let (i, j) = (at / n, at % n);
        *out = (0..n).map(|k| a[i * n + k] * b[k * n + j]).sum();
    }
}

fn strided_dot(x: &[f32], y: &[f32], stride: usize) -> f32 {
    let mut sum = 0.0;
    for k in 0..x.len() {
        sum += x[k] * y[k * stride];
    }
    sum
}

#[offload(reassociate)]
fn with_helper(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            c[i * n + j] = strided_dot(&a[i * n..(i + 1) * n], &b[j..], n);
        }
    }
}

fn side(scale: Scale) -> usize {
    scale.pick(512, 128)
}

fn job(scale: Scale, product: impl Fn(usize, &[f32], &[f32], &mut [f32]) + 'static) -> Job {
    let n = side(scale);
    let (a, b) = (data(n * n, 1), data(n * n, 2));
    Job::new([vec![1.0; n * n]], move |[c]| product(n, &a, &b, c))
}

type Indexed = fn(usize, &[usize], &[f32], &[f32], &mut [f32]);

fn indexed_job(scale: Scale, product: Indexed) -> Job {
    let order: Vec<usize> = (0..side(scale)).map(|i| i * 37 % side(scale)).collect();
    job(scale, move |n, a, b, c| product(n, &order, a, b, c))
}

fn half_zeros_job(scale: Scale) -> Job {
    let a: Vec<f32> = data(side(scale).pow(2), 1).into_iter().map(|x| if x < 1.0 { 0.0 } else { x }).collect();
    job(scale, move |n, _, b, c| skipping_zeros(n, &a, b, c))
}

fn i8_job(scale: Scale) -> Job {
    let weights: Vec<i8> = data(side(scale).pow(2), 2).into_iter().map(|x| ((x - 0.75) * 160.0) as i8).collect();
    let scales = data(side(scale), 3);
    job(scale, move |n, a, _, c| i8_weights(n, a, &weights, &scales, c))
}

fn masked_job(scale: Scale) -> Job {
    let keep: Vec<bool> = data(side(scale).pow(2), 3).into_iter().map(|x| x > 0.6).collect();
    job(scale, move |n, a, b, c| masked(n, &keep, a, b, c))
}

pub fn families() -> Vec<Family> {
    vec![Family {
        name: "product",
        tolerance: 1e-5,
        spellings: vec![
            ("textbook", |s| job(s, textbook)),
            ("ikj", |s| job(s, ikj)),
            ("kji", |s| job(s, kji)),
            ("transposed_iterators", |s| job(s, transposed_iterators)),
            ("flat", |s| job(s, flat)),
            ("with_helper", |s| job(s, with_helper)),
            ("tiled_by_hand", |s| job(s, tiled_by_hand)),
            ("unrolled_by_hand", |s| job(s, unrolled_by_hand)),
            ("hint_on_i", |s| job(s, hint_on_i)),
            ("hint_on_j", |s| job(s, hint_on_j)),
            ("hint_on_k", |s| job(s, hint_on_k)),
            ("chosen_rows", |s| indexed_job(s, chosen_rows)),
            ("chosen_columns", |s| indexed_job(s, chosen_columns)),
            ("permuted_k", |s| indexed_job(s, permuted_k)),
            ("i8_weights", i8_job),
            ("masked", masked_job),
            ("skipping_zeros", |s| job(s, skipping_zeros)),
            ("skipping_real_zeros", half_zeros_job),
        ],
    }]
}
