//! Min and max over NaN, infinities and ties follow the exact form that was written
//! tolerance: 0

use offload_rt::offload;

#[offload]
fn by_method(xs: &[f32]) -> (f32, f32) {
    let mut lo = f32::INFINITY;
    let mut hi = f32::NAN;
    for i in 0..xs.len() {
        lo = lo.min(xs[i]);
        hi = hi.max(xs[i]);
    }
    (lo, hi)
}

// A NaN in front sticks; a NaN anywhere else is skipped.
#[offload]
fn by_comparison(xs: &[f32]) -> f32 {
    let mut hi = xs[0];
    for i in 1..xs.len() {
        if xs[i] > hi {
            hi = xs[i];
        }
    }
    hi
}

#[offload]
fn first_and_last_argmin(xs: &[f32]) -> (usize, usize) {
    let (mut a, mut b) = (f32::INFINITY, f32::INFINITY);
    let (mut first, mut last) = (0, 0);
    for i in 0..xs.len() {
        if xs[i] < a {
            a = xs[i];
            first = i;
        }
        if xs[i] <= b {
            b = xs[i];
            last = i;
        }
    }
    (first, last)
}

#[offload]
fn elementwise(xs: &[f32], out: &mut [f32]) {
    for i in 0..xs.len() {
        out[3 * i] = xs[i].clamp(-2.0, 2.0);
        out[3 * i + 1] = xs[i].max(-2.0).min(2.0);
        out[3 * i + 2] = if !(xs[i] < 1.0) { xs[i].signum() } else { 5.0 };
    }
}

// Rust does not fix NaN payloads, so special values are reported as plain numbers.
fn plain(v: f32) -> f64 {
    if v.is_nan() { -1e300 } else { (v as f64).clamp(-1e200, 1e200) }
}

pub fn run() -> Vec<f64> {
    let mut r = Vec::new();
    for n in [1usize, 5, 257, 3001] {
        for case in 0..6 {
            let xs: Vec<f32> = (0..n)
                .map(|i| match case {
                    0 => f32::INFINITY,
                    1 => f32::NEG_INFINITY,
                    2 => f32::NAN,
                    3 if i == 0 => f32::NAN,
                    4 if i > 0 && (i % 32 == 0 || i == n - 1) => f32::NAN,
                    _ => ((i + 3) * 11 % 23) as f32 - 11.5,
                })
                .collect();
            let (lo, hi) = by_method(&xs);
            let (first, last) = first_and_last_argmin(&xs);
            r.extend([plain(lo), plain(hi), plain(by_comparison(&xs)), first as f64, last as f64]);
            let mut out = vec![0.0; 3 * n];
            elementwise(&xs, &mut out);
            r.extend(out.iter().map(|&v| plain(v)));
        }
    }
    r
}
