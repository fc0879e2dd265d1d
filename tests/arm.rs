//! What is particular to aarch64: its float instructions, its dot products, and NEON's intrinsics.

#![cfg(target_arch = "aarch64")]
#![allow(clippy::missing_transmute_annotations, clippy::type_complexity)]

use std::arch::aarch64::*;
use std::mem::transmute;

use offload_rt::offload;
use offload_suite::{Random, everywhere, matches_plain, on_cpu, panic_message};

const SIGNALLING: f32 = f32::from_bits(0x7f80_0001);
const EDGES: [f32; 13] =
    [0.0, -0.0, 1.5, -2.5, 1e-40, -3e-39, 255.9, -129.0, 3e9, -1e19, f32::MAX, f32::INFINITY, f32::NAN];

/// Every two of the edges.
fn pairs() -> Vec<[f32; 2]> {
    EDGES.into_iter().flat_map(|a| EDGES.map(|b| [a, b])).collect()
}

fn numbers<T>(len: usize, narrow: impl Fn(u64) -> T) -> Vec<T> {
    let mut random = Random(len as u64);
    (0..len).map(|_| narrow(random.bits())).collect()
}

#[test]
fn nothing_is_fused_or_flushed_and_casts_saturate() {
    #[offload]
    fn run(x: &[[f32; 2]]) -> Vec<(f32, f32, u8, i16, i32, u64, i64)> {
        x.iter()
            .map(|&[a, b]| (a * 1.1 + b, a * b, a as u8, a as i16, a as i32, a as u64, f64::from(b) as i64))
            .collect()
    }
    matches_plain(|| run(&pairs()));
}

#[test]
fn min_and_max_ignore_a_signalling_nan() {
    #[offload]
    fn run(x: &[f32], y: &mut [f32]) -> f32 {
        y.iter_mut().zip(x).for_each(|(y, x)| *y = x.min(*y));
        x.iter().fold(0.0, |most, x| x.max(most))
    }
    everywhere(|_| {
        let (mut x, mut y) = ([SIGNALLING; 99], [2.0; 99]);
        x[5] = 7.0;
        assert_eq!((run(&x, &mut y), y), (7.0, [2.0; 99]));
    });
}

macro_rules! for_types {
    ($check:ident: $([$($ty:ty),*])*) => { $($check!($($ty),*);)* };
}

#[test]
fn lanes_overflow_where_single_numbers_do() {
    macro_rules! check {
        ($ty:ty) => {{
            #[offload]
            fn run(x: &[$ty], y: &[$ty], out: &mut [[bool; 3]]) {
                for ((out, &a), &b) in out.iter_mut().zip(x).zip(y) {
                    *out = [a.overflowing_add(b).1, a.overflowing_sub(b).1, a.overflowing_mul(b).1];
                }
            }
            let (x, y) =
                (numbers(300, |it| it as $ty), numbers(301, |it| it as $ty >> (it >> 58) as u32 % <$ty>::BITS));
            matches_plain(|| {
                let mut out = [[false; 3]; 300];
                run(&x, &y, &mut out);
                out
            });
        }};
    }
    for_types!(check: [u8] [i16] [i64]);

    #[offload]
    fn raise(x: &mut [u8]) {
        x.iter_mut().for_each(|x| *x = x.checked_add(100).expect("too much"));
    }
    on_cpu(|| {
        let mut x = [33; 200];
        raise(&mut x);
        assert_eq!((x, &*panic_message(|| raise(&mut [156; 200]))), ([133; 200], "too much"));
    });
}

#[test]
fn products_of_bytes_of_either_sign() {
    macro_rules! check {
        ($a:ty, $b:ty) => {{
            #[offload]
            fn run(n: usize, k: usize, a: &[$a], b: &[$b], c: &mut [i32]) {
                for (at, c) in c.iter_mut().enumerate() {
                    let terms = (0..k).map(|l| i32::from(a[at / n * k + l]) * i32::from(b[at % n * k + l]));
                    *c = terms.fold(0, i32::wrapping_add);
                }
            }
            matches_plain(|| {
                [(1, 19, 131), (33, 35, 70)].map(|(m, n, k)| {
                    let mut c = vec![0; m * n];
                    run(n, k, &numbers(m * k, |it| it as $a), &numbers(n * k, |it| it as $b), &mut c);
                    c
                })
            });
        }};
    }
    for_types!(check: [i8, u8] [u8, u8]);
}

#[test]
fn intrinsics_on_floats() {
    #[offload]
    fn run(x: &[[f32; 2]]) -> Vec<([[f32; 4]; 5], [f32; 3], [i32; 4])> {
        // SAFETY: every aarch64 processor has NEON, and any bits are a number.
        let each = |&[p, q]: &[f32; 2]| unsafe {
            let [a, b]: [float32x4_t; 2] = transmute([p, q, 0.1, q, q, 2.5, p, p]);
            let vectors = [vminq_f32(a, b), vmaxq_f32(a, b), vminnmq_f32(a, b), vmaxnmq_f32(a, b), vpaddq_f32(a, b)];
            (
                transmute(vectors),
                [vaddvq_f32(a), vminnmvq_f32(vmulq_f32(a, a)), vmaxvq_f32(b)],
                transmute(vcvtnq_s32_f32(a)),
            )
        };
        x.iter().map(each).collect()
    }
    matches_plain(|| run(&pairs()));
}

#[test]
fn intrinsics_on_integers() {
    #[offload]
    fn run(x: &[[[i16; 8]; 2]]) -> Vec<([[i16; 8]; 8], [i16; 3])> {
        // SAFETY: as above.
        let each = |&pair: &[[i16; 8]; 2]| unsafe {
            let [a, b]: [int16x8_t; 2] = transmute(pair);
            let (bytes, by) = (vreinterpretq_u8_s16, vshrq_n_s16::<10>(b));
            let vectors = [
                vqrdmulhq_s16(a, b),
                vshlq_s16(a, by),
                transmute(vshlq_u16(vreinterpretq_u16_s16(a), by)),
                vqaddq_s16(vabsq_s16(a), b),
                vpaddq_s16(a, b),
                transmute(vmull_high_s16(a, b)),
                transmute((vqmovn_s16(vshrq_n_s16::<7>(a)), vqmovun_s16(vshrq_n_s16::<6>(a)))),
                transmute(vqtbl1q_u8(bytes(a), vshrq_n_u8::<3>(bytes(b)))),
            ];
            (transmute(vectors), [vaddvq_s16(a), vminvq_s16(a), vmaxvq_u8(bytes(b)).into()])
        };
        x.iter().map(each).collect()
    }
    let mut x = numbers(1600, |it| it as i16);
    x[..16].fill(i16::MIN);
    matches_plain(|| run(x.as_chunks().0.as_chunks().0));
}
