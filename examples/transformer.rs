//! One block of a transformer the size of GPT-2's, on 256 tokens: causal attention and a feed-forward layer.
//!
//! `cargo run --release --example transformer`

#![allow(clippy::needless_range_loop)]

use offload_rt::offload;
use offload_suite::{Random, race};

const TOKENS: usize = 256;
const HEADS: usize = 12;
const HEAD: usize = 64;
const WIDTH: usize = HEADS * HEAD;

#[offload(reassociate)]
fn normalise(x: &[f32]) -> Vec<f32> {
    let mut out = vec![0.0; x.len()];
    for (out, x) in out.chunks_exact_mut(WIDTH).zip(x.chunks_exact(WIDTH)) {
        let scale = 1.0 / (x.iter().map(|x| x * x).sum::<f32>() / WIDTH as f32 + 1e-5).sqrt();
        for (out, x) in out.iter_mut().zip(x) {
            *out = x * scale;
        }
    }
    out
}

/// Adds the product of `x` and the weights to `out`.
#[offload(reassociate)]
fn project(inputs: usize, outputs: usize, x: &[f32], weights: &[f32], out: &mut [f32]) {
    for t in 0..TOKENS {
        for o in 0..outputs {
            for i in 0..inputs {
                out[t * outputs + o] += x[t * inputs + i] * weights[o * inputs + i];
            }
        }
    }
}

/// Each token's row of `qkv` has its queries, its keys and its values.
#[offload(reassociate)]
fn attend(qkv: &[f32]) -> Vec<f32> {
    let mut out = vec![0.0; TOKENS * WIDTH];
    for t in 0..TOKENS {
        for head in 0..HEADS {
            let mut scores = [0.0f32; TOKENS];
            let mut largest = f32::NEG_INFINITY;
            for s in 0..=t {
                for d in 0..HEAD {
                    scores[s] += qkv[3 * t * WIDTH + head * HEAD + d] * qkv[(3 * s + 1) * WIDTH + head * HEAD + d];
                }
                largest = largest.max(scores[s]);
            }
            let mut total = 0.0;
            for s in 0..=t {
                scores[s] = ((scores[s] - largest) / (HEAD as f32).sqrt()).exp();
                total += scores[s];
            }
            for s in 0..=t {
                for d in 0..HEAD {
                    out[t * WIDTH + head * HEAD + d] += scores[s] / total * qkv[(3 * s + 2) * WIDTH + head * HEAD + d];
                }
            }
        }
    }
    out
}

#[offload(reassociate)]
fn gelu(x: &mut [f32]) {
    for x in x.iter_mut() {
        *x *= 0.5 + 0.5 * (0.797_884_6 * (*x + 0.044_715 * *x * *x * *x)).tanh();
    }
}

fn block(x: &mut [f32], [to_qkv, from_heads, widen, narrow]: &[Vec<f32>; 4]) {
    let mut qkv = vec![0.0; TOKENS * 3 * WIDTH];
    project(WIDTH, 3 * WIDTH, &normalise(x), to_qkv, &mut qkv);
    project(WIDTH, WIDTH, &attend(&qkv), from_heads, x);
    let mut hidden = vec![0.0; TOKENS * 4 * WIDTH];
    project(WIDTH, 4 * WIDTH, &normalise(x), widen, &mut hidden);
    gelu(&mut hidden);
    project(4 * WIDTH, WIDTH, &hidden, narrow, x);
}

fn main() {
    let mut random = Random(1);
    let weights = [3, 1, 4, 4].map(|factor| random.floats(factor * WIDTH * WIDTH, -0.05, 0.05));
    let tokens = random.floats(TOKENS * WIDTH, -1.0, 1.0);

    println!("{TOKENS} tokens, {HEADS} heads, width {WIDTH}");
    let (plain, offloaded) = race(|| {
        let mut x = tokens.clone();
        block(&mut x, &weights);
        x
    });
    let difference = plain.iter().zip(&offloaded).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap_or(0.0);
    assert!(difference < 1e-3, "the results differ by {difference}");
    println!("With the sums reordered, the results differ by {difference:.1e} at most.");
}
