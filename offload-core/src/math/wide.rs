//! Numbers with twice a float's precision, as the sum of a head and a much smaller tail, and exact scaling.
//!
//! Each `f64` function does what the `f32` function of its name does.

/// Added to a number of magnitude below a third of itself, this rounds it to an integer in the sum's low bits.
pub(super) const ROUNDER_F32: f32 = 12582912.0;

/// The integer in a sum with the rounder.
pub(super) fn rounded_f32(sum: f32) -> i32 {
    sum.to_bits().wrapping_sub(ROUNDER_F32.to_bits()) as i32
}

/// 2^k, where that is a normal number.
pub(super) fn two_to_f32(k: i32) -> f32 {
    f32::from_bits((k.wrapping_add(127) as u32) << 23)
}

/// x 2^k for x near 1, in two steps so that it may overflow or be subnormal.
pub(super) fn scale_f32(x: f32, k: i32) -> f32 {
    x * two_to_f32(k >> 1) * two_to_f32(k.wrapping_sub(k >> 1))
}

/// Exact if `a` is zero, or a multiple of the last place of `b`, as it is if it is the larger.
pub(super) fn ordered_sum_f32(a: f32, b: f32) -> (f32, f32) {
    let head = a + b;
    (head, (a - head) + b)
}

/// Exact for any two numbers.
pub(super) fn sum_f32(a: f32, b: f32) -> (f32, f32) {
    let head = a + b;
    let from_b = head - a;
    (head, (a - (head - from_b)) + (b - from_b))
}

/// Exact unless it underflows.
pub(super) fn product_f32(a: f32, b: f32) -> (f32, f32) {
    let head = a * b;
    (head, a.mul_add(b, -head))
}

pub(super) fn wide_add_f32(a: (f32, f32), b: (f32, f32)) -> (f32, f32) {
    let heads = sum_f32(a.0, b.0);
    ordered_sum_f32(heads.0, heads.1 + (a.1 + b.1))
}

/// The head is the product of the heads, so it is right even where the tail is not finite.
pub(super) fn wide_mul_f32(a: (f32, f32), b: (f32, f32)) -> (f32, f32) {
    let heads = product_f32(a.0, b.0);
    (heads.0, a.1.mul_add(b.0, a.0.mul_add(b.1, heads.1)))
}

/// The divisor's reciprocal must be a normal number.
pub(super) fn wide_div_f32(a: (f32, f32), b: (f32, f32)) -> (f32, f32) {
    let inverse = 1.0 / b.0;
    let head = a.0 * inverse;
    (head, head.mul_add(-b.1, head.mul_add(-b.0, a.0) + a.1) * inverse)
}

/// The nearest float.
pub(super) fn narrow_f32(a: (f32, f32)) -> f32 {
    a.0 + a.1
}

pub(super) const ROUNDER_F64: f64 = 6755399441055744.0;

pub(super) fn rounded_f64(sum: f64) -> i64 {
    sum.to_bits().wrapping_sub(ROUNDER_F64.to_bits()) as i64
}

pub(super) fn two_to_f64(k: i64) -> f64 {
    f64::from_bits((k.wrapping_add(1023) as u64) << 52)
}

pub(super) fn scale_f64(x: f64, k: i64) -> f64 {
    x * two_to_f64(k >> 1) * two_to_f64(k.wrapping_sub(k >> 1))
}

pub(super) fn ordered_sum_f64(a: f64, b: f64) -> (f64, f64) {
    let head = a + b;
    (head, (a - head) + b)
}

pub(super) fn sum_f64(a: f64, b: f64) -> (f64, f64) {
    let head = a + b;
    let from_b = head - a;
    (head, (a - (head - from_b)) + (b - from_b))
}

pub(super) fn product_f64(a: f64, b: f64) -> (f64, f64) {
    let head = a * b;
    (head, a.mul_add(b, -head))
}

pub(super) fn wide_add_f64(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    let heads = sum_f64(a.0, b.0);
    ordered_sum_f64(heads.0, heads.1 + (a.1 + b.1))
}

pub(super) fn wide_mul_f64(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    let heads = product_f64(a.0, b.0);
    (heads.0, a.1.mul_add(b.0, a.0.mul_add(b.1, heads.1)))
}

pub(super) fn wide_div_f64(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    let inverse = 1.0 / b.0;
    let head = a.0 * inverse;
    (head, head.mul_add(-b.1, head.mul_add(-b.0, a.0) + a.1) * inverse)
}

pub(super) fn narrow_f64(a: (f64, f64)) -> f64 {
    a.0 + a.1
}
