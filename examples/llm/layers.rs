//! The layers of a Llama-style model, as the papers give them. Each token is one row of an array.

#![allow(clippy::needless_range_loop)]

use offload_rt::{Buffer, offload};

use crate::weights::Weight;

/// How attention splits a row. Several heads may share their keys and values.
#[derive(Clone, Copy)]
pub struct Heads {
    pub count: usize,
    pub shared: usize,
    pub size: usize,
}

/// Row `t` of `x` becomes the token's row of the table.
#[offload]
pub fn embed<W: Weight>(width: usize, token: usize, table: &Buffer<W>, t: usize, x: &mut Buffer<f32>) {
    let items = width / W::LEN;
    for item in 0..items {
        for i in 0..W::LEN {
            x[t * width + item * W::LEN + i] = table[token * items + item].get(i);
        }
    }
}

/// Scales the rows from `first` on to a mean square of one, and then by `gain`.
#[offload(reassociate)]
pub fn normalise(epsilon: f32, gain: &Buffer<f32>, first: usize, x: &Buffer<f32>, out: &mut Buffer<f32>) {
    let width = gain.len();
    for t in 0..out.len() / width {
        let mut squares = 0.0;
        for i in 0..width {
            squares += x[(first + t) * width + i] * x[(first + t) * width + i];
        }
        let scale = 1.0 / (squares / width as f32 + epsilon).sqrt();
        for i in 0..width {
            out[t * width + i] = gain[i] * (x[(first + t) * width + i] * scale);
        }
    }
}

#[offload]
pub fn quantise<W: Weight>(x: &Buffer<f32>, items: &mut Buffer<W>) {
    for (item, values) in items.iter_mut().zip(x.chunks_exact(W::LEN)) {
        *item = W::from_floats(values);
    }
}

/// Multiplies each token by the weights, which have a row for each output.
#[offload(fast_math)]
pub fn product<W: Weight>(tokens: usize, weights: &Buffer<W>, x: &Buffer<W>, out: &mut Buffer<f32>) {
    let (inputs, outputs) = (x.len() / tokens, out.len() / tokens);
    for t in 0..tokens {
        for o in 0..outputs {
            let mut sum = 0.0;
            for i in 0..inputs {
                sum += weights[o * inputs + i].times(&x[t * inputs + i]);
            }
            out[t * outputs + o] = sum;
        }
    }
}

/// Turns each pair of a head's elements by an angle that grows with the position. `turns` has their cosines and sines.
#[offload]
pub fn rotate(tokens: usize, size: usize, turns: &Buffer<[f32; 2]>, x: &mut Buffer<f32>) {
    let (heads, half) = (x.len() / tokens / size, size / 2);
    for t in 0..tokens {
        for head in 0..heads {
            for i in 0..half {
                let at = (t * heads + head) * size + i;
                let ([cos, sin], a, b) = (turns[t * half + i], x[at], x[at + half]);
                x[at] = a * cos - b * sin;
                x[at + half] = b * cos + a * sin;
            }
        }
    }
}

#[offload]
pub fn remember(start: usize, new: &Buffer<f32>, cache: &mut Buffer<f32>) {
    for i in 0..new.len() {
        cache[start + i] = new[i];
    }
}

/// Each head of each token takes a weighted mean of the values up to its own. `past` tokens precede the first.
#[offload(reassociate)]
pub fn attend(
    heads: Heads,
    past: usize,
    queries: &Buffer<f32>,
    keys: &Buffer<f32>,
    values: &Buffer<f32>,
    out: &mut Buffer<f32>,
) {
    let Heads { count, shared, size } = heads;
    let (tokens, group, scale) = (out.len() / (count * size), count / shared, 1.0 / (size as f32).sqrt());
    for t in 0..tokens {
        for head in 0..count {
            let (own, other, seen) = ((t * count + head) * size, head / group, past + t + 1);
            let mut scores = vec![0.0f32; past + tokens];
            let mut largest = f32::NEG_INFINITY;
            for s in 0..seen {
                let mut score = 0.0;
                for i in 0..size {
                    score += queries[own + i] * keys[(s * shared + other) * size + i];
                }
                scores[s] = score * scale;
                largest = largest.max(scores[s]);
            }
            let mut total = 0.0;
            for s in 0..seen {
                scores[s] = (scores[s] - largest).exp();
                total += scores[s];
            }
            for i in 0..size {
                let mut sum = 0.0;
                for s in 0..seen {
                    sum += scores[s] * values[(s * shared + other) * size + i];
                }
                out[own + i] = sum / total;
            }
        }
    }
}

/// SwiGLU.
#[offload]
pub fn gate(gates: &Buffer<f32>, x: &mut Buffer<f32>) {
    for (x, &gate) in x.iter_mut().zip(gates.iter()) {
        *x *= gate / (1.0 + (-gate).exp());
    }
}

#[offload]
pub fn add(change: &Buffer<f32>, x: &mut Buffer<f32>) {
    for (x, change) in x.iter_mut().zip(change.iter()) {
        *x += change;
    }
}

#[offload]
pub fn likeliest(logits: &Buffer<f32>) -> usize {
    let (mut best, mut largest) = (0, f32::NEG_INFINITY);
    for (token, &logit) in logits.iter().enumerate() {
        if logit > largest {
            (best, largest) = (token, logit);
        }
    }
    best
}
