//! Inverse trigonometric functions, as a multiple of pi/4 plus an odd series in a number of at most 1/2.
//!
//! Each `f64` function does what the `f32` function of its name does.

use super::trig::*;
use super::wide::*;

/// quarters pi/2 + t (1 + rest).
fn angle_f32(quarters: f32, t: f32, rest: f32) -> f32 {
    let base = product_f32(quarters, HALF_PI_F32.0);
    let sum = ordered_sum_f32(base.0, t);
    sum.0 + t.mul_add(rest, quarters.mul_add(HALF_PI_F32.1, sum.1 + base.1))
}

/// (t, rest, is_far). t (1 + rest) is asin(x) up to x = 1/2, and acos(x) for an x that is further from zero.
fn asin_parts_f32(x: f32) -> (f32, f32, bool) {
    let is_far = x > 0.5;
    let z = if is_far { x.mul_add(-0.5, 0.5) } else { x * x };
    // (asin(t) - t) / t^3, in z = t^2
    let p = z.mul_add(0.042211797, 0.024152093).mul_add(z, 0.04547604).mul_add(z, 0.07495252).mul_add(z, 0.16666754);
    (if is_far { 2.0 * z.sqrt() } else { x }, z * p, is_far)
}

pub fn asin_f32(x: f32) -> f32 {
    let (t, rest, is_far) = asin_parts_f32(x.abs());
    let (quarters, t) = if is_far { (1.0, -t) } else { (0.0, t) };
    angle_f32(quarters, t, rest).copysign(x)
}

pub fn acos_f32(x: f32) -> f32 {
    let (t, rest, is_far) = asin_parts_f32(x.abs());
    let (quarters, t) = if is_far { (0.0, t) } else { (1.0, -t) };
    let (quarters, t) = if x < 0.0 { (2.0 - quarters, -t) } else { (quarters, t) };
    angle_f32(quarters, t, rest)
}

pub fn atan_f32(x: f32) -> f32 {
    atan2_f32(x, 1.0)
}

pub fn atan2_f32(y: f32, x: f32) -> f32 {
    let is_steep = y.abs() > x.abs();
    let (short, long) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Near the diagonal, the angle is measured from there. Halving keeps the sum finite.
    let is_diagonal = ((short > long - short) | (short == long)) & (long > 0.0);
    let half = if long > 1.0 { 0.5 } else { 1.0 };
    let (above, below) =
        if is_diagonal { (half * (short - long), short.mul_add(half, half * long)) } else { (short, long) };
    let t = if short == long { 0.0 } else { above / below };

    let quarters = if is_diagonal { 0.5 } else { 0.0 };
    let (quarters, t) = if is_steep { (1.0 - quarters, -t) } else { (quarters, t) };
    let (quarters, t) = if (x.to_bits() as i32) < 0 { (2.0 - quarters, -t) } else { (quarters, t) };
    let z = t * t;
    // (atan(t) - t) / t^3
    let p = z
        .mul_add(0.0390707, -0.08010987)
        .mul_add(z, 0.10948865)
        .mul_add(z, -0.14273152)
        .mul_add(z, 0.19999556)
        .mul_add(z, -0.33333328);
    angle_f32(quarters, t, z * p).copysign(y)
}

fn angle_f64(quarters: f64, t: f64, rest: f64) -> f64 {
    let base = product_f64(quarters, HALF_PI_F64.0);
    let sum = ordered_sum_f64(base.0, t);
    sum.0 + t.mul_add(rest, quarters.mul_add(HALF_PI_F64.1, sum.1 + base.1))
}

fn asin_parts_f64(x: f64) -> (f64, f64, bool) {
    let is_far = x > 0.5;
    let z = if is_far { x.mul_add(-0.5, 0.5) } else { x * x };
    let p = z
        .mul_add(0.03195855369020714, -0.016293440521805137)
        .mul_add(z, 0.019573479322413434)
        .mul_add(z, 0.0065110191528168935)
        .mul_add(z, 0.012173238341118813)
        .mul_add(z, 0.013884605174330834)
        .mul_add(z, 0.017359770372714915)
        .mul_add(z, 0.022371753576652685)
        .mul_add(z, 0.030381959328756012)
        .mul_add(z, 0.04464285682355321)
        .mul_add(z, 0.07500000000342938)
        .mul_add(z, 0.16666666666665383);
    (if is_far { 2.0 * z.sqrt() } else { x }, z * p, is_far)
}

pub fn asin_f64(x: f64) -> f64 {
    let (t, rest, is_far) = asin_parts_f64(x.abs());
    let (quarters, t) = if is_far { (1.0, -t) } else { (0.0, t) };
    angle_f64(quarters, t, rest).copysign(x)
}

pub fn acos_f64(x: f64) -> f64 {
    let (t, rest, is_far) = asin_parts_f64(x.abs());
    let (quarters, t) = if is_far { (0.0, t) } else { (1.0, -t) };
    let (quarters, t) = if x < 0.0 { (2.0 - quarters, -t) } else { (quarters, t) };
    angle_f64(quarters, t, rest)
}

pub fn atan_f64(x: f64) -> f64 {
    atan2_f64(x, 1.0)
}

pub fn atan2_f64(y: f64, x: f64) -> f64 {
    let is_steep = y.abs() > x.abs();
    let (short, long) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let is_diagonal = ((short > long - short) | (short == long)) & (long > 0.0);
    let half = if long > 1.0 { 0.5 } else { 1.0 };
    let (above, below) =
        if is_diagonal { (half * (short - long), short.mul_add(half, half * long)) } else { (short, long) };
    let t = if short == long { 0.0 } else { above / below };

    let quarters = if is_diagonal { 0.5 } else { 0.0 };
    let (quarters, t) = if is_steep { (1.0 - quarters, -t) } else { (quarters, t) };
    let (quarters, t) = if (x.to_bits() as i64) < 0 { (2.0 - quarters, -t) } else { (quarters, t) };
    let z = t * t;
    let p = z
        .mul_add(0.010136854772405994, -0.027464836267575468)
        .mul_add(z, 0.04188456009519278)
        .mul_add(z, -0.051227371925055235)
        .mul_add(z, 0.05858472489727652)
        .mul_add(z, -0.06663837769882155)
        .mul_add(z, 0.07692076737766933)
        .mul_add(z, -0.09090896437352701)
        .mul_add(z, 0.11111110667896325)
        .mul_add(z, -0.1428571427659177)
        .mul_add(z, 0.1999999999990567)
        .mul_add(z, -0.33333333333332993);
    angle_f64(quarters, t, z * p).copysign(y)
}
