//! Logarithms, from x = 2^k (1 + f) with 1 + f between the roots of 1/2 and 2.
//!
//! With s = f / (2 + f), ln(1 + f) is 2 atanh(s) = 2 s + s^3 (2/3 + s^2 P(s^2)).

use super::exp::*;
use super::wide::*;

/// ln(1 + f) - f. A longer polynomial is cheaper than the division in s.
fn beyond_linear_f32(f: f32) -> f32 {
    // (ln(1 + f) - f) / f^2
    let p = f
        .mul_add(-0.0762317, 0.12914729)
        .mul_add(f, -0.132475)
        .mul_add(f, 0.14180596)
        .mul_add(f, -0.1660843)
        .mul_add(f, 0.20002013)
        .mul_add(f, -0.2500161)
        .mul_add(f, 0.33333325)
        .mul_add(f, -0.49999988);
    f * f * p
}

fn beyond_linear_f64(f: f64) -> f64 {
    // 2 s is f - h + s h, of which only the smallest term feels the rounding of s.
    let (s, h) = (f / (2.0 + f), 0.5 * f * f);
    let z = s * s;
    s.mul_add(z.mul_add(z.mul_add(series_f64(z), TWO_THIRDS_F64.0), h), -h)
}

const TWO_THIRDS_F32: (f32, f32) = (0.6666667, -1.9868216e-8);
const LOG10_E_F32: (f32, f32) = (0.4342945, -1.010305e-8);

/// P.
fn series_f32(z: f32) -> f32 {
    z.mul_add(0.2341939, 0.28547096).mul_add(z, 0.40000153)
}

/// (k, f), for a positive and finite x.
fn split_f32(x: f32) -> (f32, f32) {
    let is_subnormal = x < f32::MIN_POSITIVE;
    let normal = if is_subnormal { x * 8388608.0 } else { x };
    // Less the bits of the root of 1/2, the exponent field is k.
    let k = (normal.to_bits().wrapping_sub(0x3f35_04f3) as i32) >> 23;
    let f = f32::from_bits(normal.to_bits().wrapping_sub((k as u32) << 23)) - 1.0;
    (k as f32 - if is_subnormal { 23.0 } else { 0.0 }, f)
}

/// The logarithm of x in a base above 1, given what it is if x is positive and finite.
pub(super) fn at_edges_f32(x: f32, ordinary: f32) -> f32 {
    let positive = if x < f32::INFINITY { ordinary } else { x };
    let other = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if x > 0.0 { positive } else { other }
}

/// ln(x) as two terms, the second up to a fifth of the first.
fn ln_terms_f32(x: f32) -> (f32, f32) {
    let (k, f) = split_f32(x);
    let whole = product_f32(k, LN_2_F32.0);
    let sum = ordered_sum_f32(whole.0, f);
    (sum.0, k.mul_add(LN_2_F32.1, sum.1 + whole.1) + beyond_linear_f32(f))
}

/// ln(x) with about ten more bits than a float has, for a positive and finite x.
pub(super) fn wide_ln_f32(x: f32) -> (f32, f32) {
    let (k, f) = split_f32(x);
    let s = wide_div_f32((f, 0.0), ordered_sum_f32(2.0, f));
    let z = wide_mul_f32(s, s);
    let factor = ordered_sum_f32(TWO_THIRDS_F32.0, narrow_f32(z).mul_add(series_f32(z.0), TWO_THIRDS_F32.1));
    let of_fraction = wide_add_f32((2.0 * s.0, 2.0 * s.1), wide_mul_f32(wide_mul_f32(z, s), factor));
    wide_add_f32(wide_mul_f32((k, 0.0), LN_2_F32), of_fraction)
}

pub(super) fn ln_of_wide_f32(x: (f32, f32)) -> f32 {
    let terms = ln_terms_f32(x.0);
    at_edges_f32(x.0, terms.0 + (terms.1 + x.1 / x.0))
}

fn ln_times_f32(x: f32, factor: (f32, f32)) -> f32 {
    let terms = ln_terms_f32(x);
    at_edges_f32(x, narrow_f32(wide_mul_f32(ordered_sum_f32(terms.0, terms.1), factor)))
}

pub fn ln_f32(x: f32) -> f32 {
    let (k, f) = split_f32(x);
    at_edges_f32(x, k.mul_add(LN_2_F32.0, f) + k.mul_add(LN_2_F32.1, beyond_linear_f32(f)))
}

pub fn log2_f32(x: f32) -> f32 {
    ln_times_f32(x, LOG2_E_F32)
}

pub fn log10_f32(x: f32) -> f32 {
    ln_times_f32(x, LOG10_E_F32)
}

pub fn ln_1p_f32(x: f32) -> f32 {
    let ordinary = ln_of_wide_f32(sum_f32(1.0, x));
    if x == 0.0 { x } else { ordinary }
}

pub fn log_f32(x: f32, base: f32) -> f32 {
    let (above, below) = (wide_ln_f32(x), wide_ln_f32(base));
    let rough = at_edges_f32(x, above.0) / at_edges_f32(base, below.0);
    let fine = narrow_f32(wide_div_f32(above, below));
    if (rough.abs() > 0.0) & (rough.abs() < f32::INFINITY) { fine } else { rough }
}

const TWO_THIRDS_F64: (f64, f64) = (0.6666666666666666, 3.700743415417188e-17);
const LOG10_E_F64: (f64, f64) = (0.4342944819032518, 1.098319650216765e-17);

fn series_f64(z: f64) -> f64 {
    z.mul_add(0.13196331124358263, 0.13256817516472297)
        .mul_add(z, 0.15386757339427695)
        .mul_add(z, 0.18181784366998655)
        .mul_add(z, 0.222222225199233)
        .mul_add(z, 0.28571428570099583)
        .mul_add(z, 0.40000000000002256)
}

fn split_f64(x: f64) -> (f64, f64) {
    let is_subnormal = x < f64::MIN_POSITIVE;
    let normal = if is_subnormal { x * 4503599627370496.0 } else { x };
    let k = (normal.to_bits().wrapping_sub(0x3fe6_a09e_667f_3bcd) as i64) >> 52;
    let f = f64::from_bits(normal.to_bits().wrapping_sub((k as u64) << 52)) - 1.0;
    (k as i32 as f64 - if is_subnormal { 52.0 } else { 0.0 }, f)
}

pub(super) fn at_edges_f64(x: f64, ordinary: f64) -> f64 {
    let positive = if x < f64::INFINITY { ordinary } else { x };
    let other = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    if x > 0.0 { positive } else { other }
}

fn ln_terms_f64(x: f64) -> (f64, f64) {
    let (k, f) = split_f64(x);
    let whole = product_f64(k, LN_2_F64.0);
    let sum = ordered_sum_f64(whole.0, f);
    (sum.0, k.mul_add(LN_2_F64.1, sum.1 + whole.1) + beyond_linear_f64(f))
}

pub(super) fn wide_ln_f64(x: f64) -> (f64, f64) {
    let (k, f) = split_f64(x);
    let s = wide_div_f64((f, 0.0), ordered_sum_f64(2.0, f));
    let z = wide_mul_f64(s, s);
    let factor = ordered_sum_f64(TWO_THIRDS_F64.0, narrow_f64(z).mul_add(series_f64(z.0), TWO_THIRDS_F64.1));
    let of_fraction = wide_add_f64((2.0 * s.0, 2.0 * s.1), wide_mul_f64(wide_mul_f64(z, s), factor));
    wide_add_f64(wide_mul_f64((k, 0.0), LN_2_F64), of_fraction)
}

pub(super) fn ln_of_wide_f64(x: (f64, f64)) -> f64 {
    let terms = ln_terms_f64(x.0);
    at_edges_f64(x.0, terms.0 + (terms.1 + x.1 / x.0))
}

fn ln_times_f64(x: f64, factor: (f64, f64)) -> f64 {
    let terms = ln_terms_f64(x);
    at_edges_f64(x, narrow_f64(wide_mul_f64(ordered_sum_f64(terms.0, terms.1), factor)))
}

pub fn ln_f64(x: f64) -> f64 {
    let (k, f) = split_f64(x);
    at_edges_f64(x, k.mul_add(LN_2_F64.0, f) + k.mul_add(LN_2_F64.1, beyond_linear_f64(f)))
}

pub fn log2_f64(x: f64) -> f64 {
    ln_times_f64(x, LOG2_E_F64)
}

pub fn log10_f64(x: f64) -> f64 {
    ln_times_f64(x, LOG10_E_F64)
}

pub fn ln_1p_f64(x: f64) -> f64 {
    let ordinary = ln_of_wide_f64(sum_f64(1.0, x));
    if x == 0.0 { x } else { ordinary }
}

pub fn log_f64(x: f64, base: f64) -> f64 {
    let (above, below) = (wide_ln_f64(x), wide_ln_f64(base));
    let rough = at_edges_f64(x, above.0) / at_edges_f64(base, below.0);
    let fine = narrow_f64(wide_div_f64(above, below));
    if (rough.abs() > 0.0) & (rough.abs() < f64::INFINITY) { fine } else { rough }
}
