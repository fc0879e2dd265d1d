//! `reassociate` fuses a product into a sum, but never into the inside of an exact operation.

use offload_rt::offload;
use offload_suite::{launches_everywhere, matches_plain};

use crate::{counted, total};

#[offload(reassociate)]
fn exact_operations(xs: &[f32], scales: &[f32], out: &mut [[f32; 6]]) {
    for i in 0..xs.len() {
        out[i] = [
            (xs[i] * scales[i]).round(),
            (xs[i] * scales[i]).fract(),
            (xs[i] * scales[i]) % 0.5,
            200.0 % (xs[i] * scales[i]),
            (xs[i] * -scales[i]).rem_euclid(scales[i] * 0.3),
            (xs[i] * -scales[i]).div_euclid(0.5),
        ];
    }
}

#[offload(reassociate)]
fn fraction_of_a_sum(xs: &[f32], scales: &[f32], out: &mut [[f32; 2]]) {
    for i in 0..xs.len() {
        let sum = xs[i] * scales[i] + xs[i] * 0.25;
        out[i] = [sum, sum.fract()];
    }
}

/// Each product is within an ulp of a multiple of a half.
fn factors() -> (Vec<f32>, Vec<f32>) {
    let scales = Vec::from_iter((0..2000).map(|i| 127.0 / (0.37 + i as f32 * 0.0013)));
    (scales.iter().enumerate().map(|(i, scale)| (1 + i % 254) as f32 * 0.5 / scale).collect(), scales)
}

#[test]
fn an_exact_operation_sees_one_value() {
    let (xs, scales) = factors();
    matches_plain(|| {
        let mut out = vec![[0.0; 6]; xs.len()];
        exact_operations(&xs, &scales, &mut out);
        out
    });
    launches_everywhere(|| {
        let mut out = vec![[0.0; 2]; xs.len()];
        fraction_of_a_sum(&xs, &scales, &mut out);
        out.iter().for_each(|[sum, fraction]| assert_eq!(sum.fract(), *fraction));
    });
}

#[offload(reassociate)]
fn sum_and_difference(xs: &[f32], scales: &[f32], out: &mut [[f32; 2]]) {
    for i in 0..xs.len() {
        let product = xs[i] * scales[i];
        out[i] = [product + 3.0, 5.0 - product];
    }
}

#[test]
fn a_product_that_is_only_added_is_fused_into_each_sum() {
    let (xs, scales) = factors();
    let run = || sum_and_difference(&xs, &scales, &mut vec![[0.0; 2]; xs.len()]);
    counted(run, |launches| assert_eq!(total(launches, "instructions.fma"), 2 * xs.len() as u64));
}
