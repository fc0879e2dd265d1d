//! A layer applied to one token: the general loops must match loops that were written for one row.

use offload_rt::offload;

use crate::harness::{Family, Job, Scale, data};

#[offload(reassociate)]
fn textbook(x: &[f32], w: &[f32], out: &mut [f32]) {
    for (o, row) in out.iter_mut().zip(w.chunks_exact(x.len())) {
        *o = row.iter().zip(x).map(|(a, b)| a * b).sum();
    }
}

#[offload(reassociate)]
fn any_tokens(tokens: usize, inputs: usize, outputs: usize, x: &[f32], w: &[f32], out: &mut [f32]) {
    for t in 0..tokens {
        for o in 0..outputs {
            let mut sum = 0.0;
            for i in 0..inputs {
                sum += x[t * inputs + i] * w[o * inputs + i];
            }
            out[t * outputs + o] = sum;
        }
    }
}

#[offload(reassociate)]
fn by_columns(tokens: usize, inputs: usize, outputs: usize, x: &[f32], w: &[f32], out: &mut [f32]) {
    for t in 0..tokens {
        for o in 0..outputs {
            let mut sum = 0.0;
            for i in 0..inputs {
                sum += x[t * inputs + i] * w[i * outputs + o];
            }
            out[t * outputs + o] = sum;
        }
    }
}

#[offload(reassociate)]
fn any_product(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for l in 0..k {
                sum += a[i * k + l] * b[l * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload(reassociate)]
fn u8_weights(x: &[f32], w: &[u8], scales: &[f32], out: &mut [f32]) {
    let inputs = x.len();
    for o in 0..out.len() {
        let mut sum = 0.0;
        for i in 0..inputs {
            sum += x[i] * (f32::from(w[o * inputs + i]) - 128.0);
        }
        out[o] = sum * scales[o];
    }
}

/// The numbers of inputs and outputs.
fn shape(scale: Scale) -> (usize, usize) {
    scale.pick((1536, 6144), (384, 1024))
}

fn job(scale: Scale, layer: impl Fn(&[f32], &[f32], &mut [f32]) + 'static) -> Job {
    let (inputs, outputs) = shape(scale);
    let (x, w) = (data(inputs, 1), data(inputs * outputs, 2));
    Job::new([vec![0.0; outputs]], move |[out]| layer(&x, &w, out))
}

fn u8_job(scale: Scale) -> Job {
    let (inputs, outputs) = shape(scale);
    let w: Vec<u8> = data(inputs * outputs, 2).into_iter().map(|x| (x * 170.0) as u8).collect();
    let (x, scales) = (data(inputs, 1), data(outputs, 3));
    Job::new([vec![0.0; outputs]], move |[out]| u8_weights(&x, &w, &scales, out))
}

pub fn families() -> Vec<Family> {
    vec![Family {
        name: "one_row",
        tolerance: 1e-5,
        spellings: vec![
            ("textbook", |s| job(s, textbook)),
            ("any_tokens", |s| job(s, |x, w, out| any_tokens(1, x.len(), out.len(), x, w, out))),
            ("by_columns", |s| job(s, |x, w, out| by_columns(1, x.len(), out.len(), x, w, out))),
            ("one_column", |s| job(s, |x, w, out| any_product(out.len(), 1, x.len(), w, x, out))),
            ("u8_weights", u8_job),
        ],
    }]
}
