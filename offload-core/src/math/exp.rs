//! Exponentials, as 2^k e^r with |r| at most ln(2) / 2.
//!
//! Each `f64` function does what the `f32` function of its name does.

use super::wide::*;

pub(super) const LN_2_F32: (f32, f32) = (0.6931472, -1.9046542e-9);
pub(super) const LOG2_E_F32: (f32, f32) = (1.442695, 1.925963e-8);

/// Keeps NaN, unlike `min` and `max`.
pub(super) fn clamp_f32(x: f32, low: f32, high: f32) -> f32 {
    let x = if x < low { low } else { x };
    if x > high { high } else { x }
}

/// e^(head + tail) - 1 - head.
fn beyond_linear_f32(head: f32, tail: f32) -> f32 {
    let r = head + tail;
    // (e^r - 1 - r) / r^2
    let p = r
        .mul_add(0.00019762487, 0.0013932327)
        .mul_add(r, 0.008333545)
        .mul_add(r, 0.041666493)
        .mul_add(r, 0.16666666)
        .mul_add(r, 0.5);
    (r * r).mul_add(p, tail)
}

/// (a, b, k) such that e^(head + tail) is 2^k (1 + a + b).
fn exp_parts_f32(head: f32, tail: f32) -> (f32, f32, i32) {
    let sum = head.mul_add(LOG2_E_F32.0, ROUNDER_F32);
    let k = sum - ROUNDER_F32;
    // Exact: what cancels leaves room for all the bits of the product.
    let r = k.mul_add(-LN_2_F32.0, head);
    (r, beyond_linear_f32(r, k.mul_add(-LN_2_F32.1, tail)), rounded_f32(sum))
}

/// (w, k) such that e^(head + tail) is 2^k w.
pub(super) fn wide_exp_f32(head: f32, tail: f32) -> ((f32, f32), i32) {
    let (a, b, k) = exp_parts_f32(head, tail);
    let sum = ordered_sum_f32(1.0, a);
    (ordered_sum_f32(sum.0, sum.1 + b), k)
}

/// (w, k) such that e^x - 1 is 2^k w.
pub(super) fn wide_exp_m1_f32(x: f32) -> ((f32, f32), i32) {
    let (a, b, k) = exp_parts_f32(x, -0.0);
    let one = ordered_sum_f32(1.0, -two_to_f32(k.min(100).wrapping_neg()));
    let sum = ordered_sum_f32(one.0, a);
    (ordered_sum_f32(sum.0, (sum.1 + one.1) + b), k)
}

pub fn exp_f32(x: f32) -> f32 {
    let (a, b, k) = exp_parts_f32(clamp_f32(x, -105.0, 90.0), -0.0);
    scale_f32(1.0 + (a + b), k)
}

pub fn exp2_f32(x: f32) -> f32 {
    let x = clamp_f32(x, -152.0, 129.0);
    let sum = x + ROUNDER_F32;
    let r = wide_mul_f32((x - (sum - ROUNDER_F32), 0.0), LN_2_F32);
    scale_f32(1.0 + (r.0 + beyond_linear_f32(r.0, r.1)), rounded_f32(sum))
}

pub fn exp_m1_f32(x: f32) -> f32 {
    let (w, k) = wide_exp_m1_f32(clamp_f32(x, -18.0, 90.0));
    scale_f32(w.0, k).copysign(x)
}

pub(super) const LN_2_F64: (f64, f64) = (0.6931471805599453, 2.3190468138462996e-17);
pub(super) const LOG2_E_F64: (f64, f64) = (1.4426950408889634, 2.0355273740931033e-17);

pub(super) fn clamp_f64(x: f64, low: f64, high: f64) -> f64 {
    let x = if x < low { low } else { x };
    if x > high { high } else { x }
}

fn beyond_linear_f64(head: f64, tail: f64) -> f64 {
    let r = head + tail;
    let p = r
        .mul_add(2.0895153688310324e-9, 2.510868797649486e-8)
        .mul_add(r, 2.7557325852769256e-7)
        .mul_add(r, 2.755724513872065e-6)
        .mul_add(r, 2.4801587282578913e-5)
        .mul_add(r, 0.00019841269885365544)
        .mul_add(r, 0.0013888888888892532)
        .mul_add(r, 0.008333333333321785)
        .mul_add(r, 0.041666666666666685)
        .mul_add(r, 0.16666666666666677)
        .mul_add(r, 0.5);
    (r * r).mul_add(p, tail)
}

fn exp_parts_f64(head: f64, tail: f64) -> (f64, f64, i64) {
    let sum = head.mul_add(LOG2_E_F64.0, ROUNDER_F64);
    let k = sum - ROUNDER_F64;
    let r = k.mul_add(-LN_2_F64.0, head);
    (r, beyond_linear_f64(r, k.mul_add(-LN_2_F64.1, tail)), rounded_f64(sum))
}

pub(super) fn wide_exp_f64(head: f64, tail: f64) -> ((f64, f64), i64) {
    let (a, b, k) = exp_parts_f64(head, tail);
    let sum = ordered_sum_f64(1.0, a);
    (ordered_sum_f64(sum.0, sum.1 + b), k)
}

pub(super) fn wide_exp_m1_f64(x: f64) -> ((f64, f64), i64) {
    let (a, b, k) = exp_parts_f64(x, -0.0);
    let one = ordered_sum_f64(1.0, -two_to_f64(k.min(100).wrapping_neg()));
    let sum = ordered_sum_f64(one.0, a);
    (ordered_sum_f64(sum.0, (sum.1 + one.1) + b), k)
}

pub fn exp_f64(x: f64) -> f64 {
    let (a, b, k) = exp_parts_f64(clamp_f64(x, -746.0, 711.0), -0.0);
    scale_f64(1.0 + (a + b), k)
}

pub fn exp2_f64(x: f64) -> f64 {
    let x = clamp_f64(x, -1077.0, 1025.0);
    let sum = x + ROUNDER_F64;
    let r = wide_mul_f64((x - (sum - ROUNDER_F64), 0.0), LN_2_F64);
    scale_f64(1.0 + (r.0 + beyond_linear_f64(r.0, r.1)), rounded_f64(sum))
}

pub fn exp_m1_f64(x: f64) -> f64 {
    let (w, k) = wide_exp_m1_f64(clamp_f64(x, -38.0, 711.0));
    scale_f64(w.0, k).copysign(x)
}
