//! Half precision, random numbers and generic arithmetic.

use half::{bf16, f16};
use num_traits::{Float, PrimInt};
use offload_rt::offload;
use offload_suite::matches_plain;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

#[test]
fn half_precision() {
    #[offload]
    fn layer(weights: &[bf16], x: &[f16], out: &mut [(f16, bf16)]) {
        #[parallel]
        for (o, row) in out.iter_mut().zip(weights.chunks_exact(x.len())) {
            let sum: f32 = row.iter().zip(x).map(|(w, v)| w.to_f32() * v.to_f32()).sum();
            *o = (f16::from_f32(sum) * x[0], bf16::from_f32(sum));
        }
    }
    let weights = Vec::from_iter((0..50 * 41).map(|i| bf16::from_f32((i % 17) as f32 * 0.013 - 0.1)));
    matches_plain(|| {
        let mut out = vec![(f16::ZERO, bf16::ZERO); 41];
        layer(&weights, &Vec::from_iter((1..51).map(|i| f16::from_f32(i as f32 * 0.37))), &mut out);
        out
    });
}

#[test]
fn every_half_and_the_floats_between() {
    #[offload]
    fn run(out: &mut [(f32, [f16; 3])]) {
        #[parallel]
        for (bits, o) in out.iter_mut().enumerate() {
            let [low, high] = [bits, bits + 1].map(|it| f16::from_bits(it as u16).to_f32());
            let middle = ((low + high) / 2.0).min(1e9).to_bits();
            *o = (
                low,
                [middle.wrapping_sub(1), middle, middle.wrapping_add(1)].map(|it| f16::from_f32(f32::from_bits(it))),
            );
        }
    }
    matches_plain(|| {
        let mut out = vec![(0.0, [f16::ZERO; 3]); 1 << 16];
        run(&mut out);
        out
    });
}

#[test]
fn a_generator_for_each_iteration() {
    #[offload]
    fn walks(seed: u64, steps: usize, ends: &mut [f64]) {
        #[parallel]
        for (path, end) in ends.iter_mut().enumerate() {
            let mut rng = SmallRng::seed_from_u64(seed + path as u64);
            *end = 100.0;
            for _ in 0..steps {
                *end *= rng.random_range(0.99..1.01) + f64::from(rng.random::<f32>()) * 1e-3;
                if rng.random_bool(0.05) {
                    *end += f64::from(rng.random_range(-3..=3));
                }
            }
        }
    }
    matches_plain(|| {
        let mut ends = vec![0.0; 71];
        walks(7, 20, &mut ends);
        ends
    });
}

#[test]
fn numeric_traits() {
    #[offload]
    fn run<F: Float, I: PrimInt>(xs: &[I], shape: impl Fn(F) -> F) -> Vec<F> {
        xs.iter().map(|x| shape(F::from(x.count_ones()).unwrap().sqrt().max(F::one()) + F::from(*x).unwrap())).collect()
    }
    let xs = Vec::from_iter(0..71u16);
    matches_plain(|| (run(&xs, |x: f32| x * x), run(&[-5i64; 40], f64::recip)));
}

#[test]
fn halves_side_by_side() {
    #[offload]
    fn run(xs: &[f16], wide: &mut [f32], narrow: &mut [f16]) {
        (0..xs.len()).for_each(|i| wide[i] = xs[i].to_f32() * 1.3);
        (0..xs.len()).for_each(|i| narrow[i] = f16::from_f32(wide[xs.len() - 1 - i]));
    }
    matches_plain(|| {
        let (mut wide, mut narrow) = ([0.0; 99], [f16::ZERO; 99]);
        run(&Vec::from_iter((0..99).map(|i| f16::from_bits(i * 301))), &mut wide, &mut narrow);
        (wide, narrow)
    });
}

#[test]
fn the_functions_of_libm() {
    #[offload]
    fn run(xs: &[f32]) -> Vec<(f32, f64)> {
        xs.iter().map(|&x| (libm::expf(x) + libm::sqrtf(x.abs()), libm::sqrt(libm::tanh(x.into()) + 2.0))).collect()
    }
    matches_plain(|| run(&Vec::from_iter((-60..60).map(|i| i as f32 * 1.7))));
}
