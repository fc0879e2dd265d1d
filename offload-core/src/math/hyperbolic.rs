//! Hyperbolic functions and their inverses. Of the `f32` ones, only `tanh` is used enough to have code of its own.

use super::exp::*;
use super::log::*;
use super::wide::*;

/// Below this, the odd functions round to their argument.
const TINY: f64 = 1e-9;

/// e / (e + 2), with e = exp(2 |x|) - 1.
pub fn tanh_f32(x: f32) -> f32 {
    let (w, k) = wide_exp_m1_f32(2.0 * clamp_f32(x.abs(), 0.0, 10.0));
    let below = sum_f32(w.0, two_to_f32(k.wrapping_neg().wrapping_add(1)));
    narrow_f32(wide_div_f32(w, (below.0, below.1 + w.1))).copysign(x)
}

pub fn tanh_f64(x: f64) -> f64 {
    let (w, k) = wide_exp_m1_f64(2.0 * clamp_f64(x.abs(), 0.0, 20.0));
    let below = sum_f64(w.0, two_to_f64(k.wrapping_neg().wrapping_add(1)));
    narrow_f64(wide_div_f64(w, (below.0, below.1 + w.1))).copysign(x)
}

/// (e^|x| + sign e^-|x|) / 2.
fn mean_exp(x: f64, sign: f64) -> f64 {
    let (w, k) = wide_exp_f64(clamp_f64(x.abs(), 0.0, 712.0), -0.0);
    let falling = wide_div_f64((sign * two_to_f64(k.min(100).wrapping_mul(-2)), 0.0), w);
    scale_f64(wide_add_f64(w, falling).0, k.wrapping_sub(1))
}

pub fn sinh_f64(x: f64) -> f64 {
    let ordinary = mean_exp(x, -1.0).copysign(x);
    if x.abs() < TINY { x } else { ordinary }
}

pub fn cosh_f64(x: f64) -> f64 {
    mean_exp(x, 1.0)
}

/// ln(x + sqrt(x^2 + sign)), for an x that is not negative.
fn ln_with_root(x: f64, sign: f64) -> f64 {
    let square = wide_add_f64(product_f64(x, x), (sign, 0.0));
    let root = square.0.sqrt();
    let shortfall = (root.mul_add(-root, square.0) + square.1) / (2.0 * root).max(TINY);
    let sum = wide_add_f64((x, 0.0), (root, shortfall));
    // From here on the root is x, and the square could overflow.
    let is_large = x > 1e9;
    ln_of_wide_f64(if is_large { (x, 0.0) } else { sum }) + if is_large { LN_2_F64.0 } else { 0.0 }
}

pub fn asinh_f64(x: f64) -> f64 {
    let ordinary = ln_with_root(x.abs(), 1.0).copysign(x);
    if x.abs() < TINY { x } else { ordinary }
}

pub fn acosh_f64(x: f64) -> f64 {
    let ordinary = ln_with_root(x, -1.0);
    if x >= 1.0 { ordinary } else { f64::NAN }
}

pub fn atanh_f64(x: f64) -> f64 {
    let ratio = wide_div_f64(sum_f64(1.0, x.abs()), sum_f64(1.0, -x.abs()));
    let ordinary = (0.5 * ln_of_wide_f64(ratio)).copysign(x);
    if x.abs() < TINY { x } else { ordinary }
}

pub fn sinh_f32(x: f32) -> f32 {
    sinh_f64(x as f64) as f32
}

pub fn cosh_f32(x: f32) -> f32 {
    cosh_f64(x as f64) as f32
}

pub fn asinh_f32(x: f32) -> f32 {
    asinh_f64(x as f64) as f32
}

pub fn acosh_f32(x: f32) -> f32 {
    acosh_f64(x as f64) as f32
}

pub fn atanh_f32(x: f32) -> f32 {
    atanh_f64(x as f64) as f32
}
