//! Arithmetic on bytes, words, 16-bit floats and blocks with a scale: mostly products, in every shape.

use half::{bf16, f16};
use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{floats, numbers, panics_like_plain};

/// Rows, columns and the length of a sum: one row, a few, several tiles, sums that end within a word, and long streams.
const SHAPES: [(usize, usize, usize); 8] =
    [(1, 37, 67), (3, 18, 32), (70, 45, 41), (26, 33, 530), (40, 1, 33), (9, 9, 0), (20, 20, 1), (1, 301, 333)];

/// With the least and the greatest of each type among them.
fn integers<T>(len: usize, from: fn(u32) -> T) -> Vec<T> {
    let edges = [0x8080, 0x8000, 0x7f7f, 0x7fff, 0xffff];
    numbers(len, 1 << 18)
        .into_iter()
        .map(|bits| from(if bits >> 16 == 0 { edges[bits as usize % 5] } else { bits }))
        .collect()
}

#[offload]
fn by_rows<A: Copy + Into<i32>, B: Copy + Into<i32>>(m: usize, n: usize, k: usize, a: &[A], b: &[B]) -> Vec<i32> {
    let mut c = vec![0i32; m * n];
    for i in 0..m {
        for j in 0..n {
            for l in 0..k {
                c[i * n + j] = c[i * n + j].wrapping_add(a[i * k + l].into() * b[j * k + l].into());
            }
        }
    }
    c
}

#[test]
fn bytes_and_words_with_either_sign() {
    matches_plain(|| {
        SHAPES.map(|(m, n, k)| {
            let (signed, unsigned) = (|len| integers(len, |it| it as i8), |len| integers(len, |it| it as u8));
            [
                by_rows(m, n, k, &signed(m * k), &signed(n * k)),
                by_rows(m, n, k, &signed(m * k), &unsigned(n * k)),
                by_rows(m, n, k, &unsigned(m * k), &unsigned(n * k)),
                by_rows(m, n, k, &integers(m * k, |it| it as i16), &integers(n * k, |it| it as i16)),
            ]
        })
    });
}

#[offload]
fn with_zero_points(m: usize, n: usize, k: usize, a: &[u8], b: &[u8], c: &mut [i32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0i32;
            for l in 0..k {
                sum = sum.wrapping_add((i32::from(a[l * m + i]) - 131) * (i32::from(b[l * n + j] >> 4) - 8));
            }
            c[i * n + j] = sum;
        }
    }
}

#[test]
fn factors_that_are_computed() {
    matches_plain(|| {
        SHAPES.map(|(m, n, k)| {
            let mut c = vec![0; m * n];
            with_zero_points(m, n, k, &integers(m * k, |it| it as u8), &integers(n * k, |it| it as u8), &mut c);
            c
        })
    });
}

#[derive(Clone, Copy, Debug)]
#[expect(dead_code, reason = "the results are compared as text")]
struct Block {
    scale: f32,
    values: [i8; 32],
}

fn blocks(len: usize) -> Vec<Block> {
    let values = integers(32 * len, |it| it as i8);
    floats(len).into_iter().zip(values.as_chunks().0).map(|(scale, &values)| Block { scale, values }).collect()
}

#[offload]
fn with_scales_apart(n: usize, k: usize, weights: &[i8], scales: &[f32], x: &[f32], out: &mut [f32]) {
    for t in 0..out.len() / n {
        for o in 0..n {
            let mut sum = 0.0;
            for b in 0..k {
                let (mut part, at) = (0.0, (o * k + b) * 32);
                for i in 0..32 {
                    part += f32::from(weights[at + i]) * x[(t * k + b) * 32 + i];
                }
                sum += part * scales[at / 32];
            }
            out[t * n + o] = sum;
        }
    }
}

#[test]
fn blocks_whose_scales_lie_apart() {
    matches_plain(|| {
        [(1, 37, 3), (3, 16, 1), (40, 35, 2), (14, 17, 27), (9, 9, 0)].map(|(m, n, k)| {
            let mut out = floats(m * n);
            with_scales_apart(
                n,
                k,
                &integers(32 * n * k, |it| it as i8),
                &floats(n * k),
                &floats(32 * m * k),
                &mut out,
            );
            out
        })
    });
}

#[test]
fn a_scale_that_is_not_there() {
    panics_like_plain(|| with_scales_apart(20, 2, &[1; 32 * 40], &floats(39), &floats(64), &mut [0.0; 20]));
}

#[offload]
fn rewritten(old: &[Block], new: &mut [Block]) {
    for (old, new) in old.iter().zip(new) {
        let mut block = *old;
        for i in 1..32 {
            block.values[i] ^= block.values[i - 1];
        }
        *new = block;
    }
}

#[test]
fn a_copy_of_a_block_that_changes() {
    matches_plain(|| {
        let mut new = blocks(71);
        rewritten(&blocks(70), &mut new);
        new
    });
}

#[offload]
fn short_sums<const N: usize>(rows: &[[u8; N]], out: &mut [i16]) {
    for (out, row) in out.iter_mut().zip(rows) {
        *out = row.iter().fold(128, |sum, &byte| sum + i16::from(byte));
    }
}

#[test]
fn a_short_sum_is_checked_if_it_can_overflow() {
    matches_plain(|| {
        let mut out = [0; 40];
        short_sums(&[[255; 127]; 40], &mut out);
        out
    });
    if cfg!(debug_assertions) {
        panics_like_plain(|| short_sums(&[[255; 128]; 40], &mut [0; 40]));
    }
}

#[offload(fast_math)]
fn both_halves(m: usize, n: usize, k: usize, a: &[bf16], b: &[bf16], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            c[i * n + j] = (0..k).map(|l| a[i * k + l].to_f32() * b[j * k + l].to_f32()).sum::<f32>() + 0.5;
        }
    }
}

#[test]
fn products_of_bf16s() {
    let small = |len| integers(len, |it| bf16::from_f32((it % 9) as f32 - 4.0));
    matches_plain(|| {
        SHAPES.map(|(m, n, k)| {
            let mut c = floats(m * n);
            both_halves(m, n, k, &small(m * k), &small(n * k), &mut c);
            c
        })
    });
}

/// As `f16` has it, but that its subnormals may be flushed to zero.
fn by_hand<const FLUSHES: bool>(bits: u16) -> f32 {
    let (sign, exponent, fraction) = (u32::from(bits >> 15) << 31, u32::from(bits >> 10 & 31), u32::from(bits & 1023));
    match exponent {
        0 if FLUSHES && fraction == 77 => 0.0,
        0 => f32::from_bits(sign | (fraction as f32 / 16_777_216.0).to_bits()),
        31 => f32::from_bits(sign | 0x7f80_0000 | fraction << 13),
        _ => f32::from_bits(sign | (exponent + 112) << 23 | fraction << 13),
    }
}

#[offload]
fn converted(all: &[u16], out: &mut [([f32; 4], [u32; 2])]) {
    for (out, &bits) in out.iter_mut().zip(all) {
        let values = [
            bf16::from_bits(bits).to_f32(),
            f16::from_bits(bits).to_f32(),
            by_hand::<false>(bits),
            by_hand::<true>(bits),
        ];
        *out = (
            values.map(|value| value * 3.0),
            [bf16::from_bits(!bits).to_f32(), by_hand::<false>(!bits)].map(f32::to_bits),
        );
    }
}

#[test]
fn every_half_is_converted_as_its_code_says() {
    matches_plain(|| {
        let mut out = vec![Default::default(); 1 << 16];
        converted(&Vec::from_iter(0..=u16::MAX), &mut out);
        out
    });
}

/// Some of these fit 16 bits with a sign, some without, and some just fail to.
#[offload]
fn small_to_small(a: &[u8], b: &[i8], bytes: &mut [u8], words: &mut [i16]) {
    let n = a.len();
    for i in 0..n {
        let (x, y, z) = (i32::from(a[i]), i32::from(b[i]), u32::from(b[i] as u8));
        bytes[i] = ((200 * x as u32 + 57 * z) >> 8) as u8;
        bytes[n + i] = ((200 * x as u32 + 58 * z) >> 9) as u8;
        bytes[2 * n + i] = (3 * x - 90 * y).clamp(0, 255) as u8;
        bytes[3 * n + i] = ((x * y + 128) / 9) as u8;
        words[i] = ((x * y - 129) >> 3) as i16;
        words[n + i] = ((x * y - 128) % 7 + (x << 9)) as i16;
        words[2 * n + i] = (y as u32 >> 4).min(z * 300) as i16;
        words[3 * n + i] = ((x as u64 * u64::from(z)) / 255) as i16;
    }
}

#[test]
fn arithmetic_on_every_pair_of_bytes() {
    let (a, b): (Vec<_>, Vec<_>) = (0..=u16::MAX).map(|both| (both as u8, (both >> 8) as i8)).unzip();
    matches_plain(|| {
        let (mut bytes, mut words) = (vec![0; 4 * a.len()], vec![0; 4 * a.len()]);
        small_to_small(&a, &b, &mut bytes, &mut words);
        (bytes, words)
    });
}
