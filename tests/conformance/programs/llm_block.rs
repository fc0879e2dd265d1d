//! Llama-style rmsnorm, matvec, softmax and gated activation in iterator idiom
//! tolerance: 1e-4

use offload_rt::offload;

const EPS: f32 = 1e-5;

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(x, y)| x * y).sum()
}

#[offload(reassociate)]
fn rms_norm(out: &mut [f32], x: &[f32], gain: &[f32]) {
    let mean_sq = x.iter().fold(0.0, |s, v| s + v * v) / x.len() as f32;
    let inv = (mean_sq + EPS).sqrt().recip();
    for ((o, &v), &g) in out.iter_mut().zip(x).zip(gain) {
        *o = g * (inv * v);
    }
}

#[offload(reassociate)]
fn project(out: &mut [f32], weights: &[f32], x: &[f32]) {
    debug_assert_eq!(weights.len(), out.len() * x.len());
    let n = x.len();
    out.iter_mut().enumerate().for_each(|(row, o)| *o = dot(&weights[row * n..(row + 1) * n], x));
}

#[offload]
fn gate(hidden: &mut [f32], up: &[f32]) {
    for i in 0..hidden.len() {
        hidden[i] *= up[i] / (1.0 + (-hidden[i]).exp());
    }
}

#[offload(reassociate)]
fn softmax_rows(scores: &mut [f32], width: usize) {
    for row in scores.chunks_mut(width) {
        let top = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let mut total = 0.0;
        for s in row.iter_mut() {
            *s = (*s - top).exp();
            total += *s;
        }
        row.iter_mut().for_each(|s| *s /= total);
    }
}

pub fn run() -> Vec<f64> {
    // Positive inputs keep every output away from zero, so a relative tolerance is meaningful.
    let fill = |n: usize, seed: usize, k: f32| -> Vec<f32> {
        (0..n).map(|i| k * (0.1 + ((i * i + seed * i + seed) % 997) as f32 / 997.0)).collect()
    };
    let mut r = Vec::new();
    for (dim, hidden, width) in [(1usize, 3usize, 3usize), (48, 128, 32), (287, 769, 100)] {
        let (mut xn, mut h, mut up) = (vec![0.0; dim], vec![0.0; hidden], vec![0.0; hidden]);
        rms_norm(&mut xn, &fill(dim, 3, 2.0), &fill(dim, 5, 1.0));
        project(&mut h, &fill(dim * hidden, 7, 4.0 / dim as f32), &xn);
        project(&mut up, &fill(dim * hidden, 11, 4.0 / dim as f32), &xn);
        gate(&mut h, &up);
        r.extend(xn.iter().chain(&h).map(|&v| v as f64));
        softmax_rows(&mut h, width);
        r.extend(h.iter().map(|&v| v as f64));
    }
    r
}
