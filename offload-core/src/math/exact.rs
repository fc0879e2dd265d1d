//! What must have the very bits that plain Rust gives, but is not one instruction on every device.
//!
//! Each `f64` function does what the `f32` function of its name does.

use super::wide::*;

/// Adds the float just below 1/2: adding 1/2 would round that float itself up to 1.
pub fn round_f32(x: f32) -> f32 {
    (x + 0.49999997f32.copysign(x)).trunc()
}

/// A quotient below this is an integer that a float holds, with a bit to spare.
const STEP_F32: f32 = 8388608.0;

/// No quotient has this many digits in a step's base. Counting them shows the compiler that the division ends.
const MAX_DIGITS: u32 = 64;

/// a % b, for numbers that are not negative and whose quotient is below the step.
fn short_rem_f32(a: f32, b: f32) -> f32 {
    // The quotient may have been rounded up to the next integer. Either way, what is left is a float.
    let left = (a / b).trunc().mul_add(-b, a);
    if left < 0.0 { left + b } else { left }
}

pub fn rem_f32(x: f32, y: f32) -> f32 {
    let (mut a, b) = (x.abs(), y.abs());
    if (b * STEP_F32 <= a) & (b > 0.0) & (a < f32::INFINITY) {
        // Long division, with the step as its base.
        let (mut multiple, mut digits) = (b, 0u32);
        while (digits < MAX_DIGITS) & (multiple * STEP_F32 <= a) {
            multiple *= STEP_F32;
            digits += 1;
        }
        while digits > 0 {
            digits -= 1;
            a = short_rem_f32(a, multiple);
            multiple *= 1.0 / STEP_F32;
        }
    }
    let left = short_rem_f32(a, b);
    (if a < b { a } else { left }).copysign(x)
}

pub fn u128_to_f32(x: u128) -> f32 {
    let (top, shift) = top_bits(x);
    top as f32 * two_to_f32(shift as i32)
}

pub fn i128_to_f32(x: i128) -> f32 {
    let size = u128_to_f32(x.wrapping_abs() as u128);
    if x < 0 { -size } else { size }
}

pub fn round_f64(x: f64) -> f64 {
    (x + 0.49999999999999994f64.copysign(x)).trunc()
}

const STEP_F64: f64 = 4503599627370496.0;

fn short_rem_f64(a: f64, b: f64) -> f64 {
    let left = (a / b).trunc().mul_add(-b, a);
    if left < 0.0 { left + b } else { left }
}

pub fn rem_f64(x: f64, y: f64) -> f64 {
    let (mut a, b) = (x.abs(), y.abs());
    if (b * STEP_F64 <= a) & (b > 0.0) & (a < f64::INFINITY) {
        let (mut multiple, mut digits) = (b, 0u32);
        while (digits < MAX_DIGITS) & (multiple * STEP_F64 <= a) {
            multiple *= STEP_F64;
            digits += 1;
        }
        while digits > 0 {
            digits -= 1;
            a = short_rem_f64(a, multiple);
            multiple *= 1.0 / STEP_F64;
        }
    }
    let left = short_rem_f64(a, b);
    (if a < b { a } else { left }).copysign(x)
}

pub fn u128_to_f64(x: u128) -> f64 {
    let (top, shift) = top_bits(x);
    top as f64 * two_to_f64(shift as i64)
}

pub fn i128_to_f64(x: i128) -> f64 {
    let size = u128_to_f64(x.wrapping_abs() as u128);
    if x < 0 { -size } else { size }
}

/// The top 64 bits and their shift. The lowest is also set if any below it is, so that they round as the whole does.
fn top_bits(x: u128) -> (u64, u32) {
    let shift = 64 - ((x >> 64) as u64).leading_zeros();
    let top = x >> shift;
    (top as u64 | (top << shift != x) as u64, shift)
}

pub fn f64_to_u128(x: f64) -> u128 {
    let high = (x * two_to_f64(-64)) as u64;
    let low = (high as f64).mul_add(-two_to_f64(64), x) as u64;
    if x >= two_to_f64(128) { u128::MAX } else { ((high as u128) << 64) | low as u128 }
}

pub fn f64_to_i128(x: f64) -> i128 {
    let size = f64_to_u128(x.abs());
    if x < 0.0 { (size.min(1 << 127) as i128).wrapping_neg() } else { size.min(i128::MAX as u128) as i128 }
}

pub fn f32_to_u128(x: f32) -> u128 {
    f64_to_u128(x as f64)
}

pub fn f32_to_i128(x: f32) -> i128 {
    f64_to_i128(x as f64)
}
