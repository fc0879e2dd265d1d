//! Powers and roots.
//!
//! Each `f64` function does what the `f32` function of its name does.

use super::exp::*;
use super::log::*;
use super::wide::*;

pub fn powf_f32(x: f32, y: f32) -> f32 {
    let size = x.abs();
    let ln = wide_ln_f32(size);
    let exponent = wide_mul_f32((at_edges_f32(size, ln.0), ln.1), (y, 0.0));
    let head = clamp_f32(exponent.0, -105.0, 90.0);
    let (w, k) = wide_exp_f32(head, if head == exponent.0 { exponent.1 } else { 0.0 });
    // These are the two cases of zero times infinity, and they hold for NaN too.
    let power = if (y == 0.0) | (size == 1.0) { 1.0 } else { scale_f32(w.0, k) };

    let is_integer = y.trunc() == y;
    let is_odd = is_integer & ((0.5 * y).trunc() != 0.5 * y);
    let signed = if is_odd { power.copysign(x) } else { power };
    if (x < 0.0) & (x > f32::NEG_INFINITY) & !is_integer { f32::NAN } else { signed }
}

pub fn hypot_f32(x: f32, y: f32) -> f32 {
    let (a, b) = (x.abs(), y.abs());
    // The scaling keeps the squares from overflowing, or from losing bits that matter.
    let k = if a.max(b) < 1e-15 { 90 } else { 0 };
    let k = if a.max(b) > 1e15 { -70 } else { k };
    let (u, v) = (a * two_to_f32(k), b * two_to_f32(k));
    let length = u.mul_add(u, v * v).sqrt() * two_to_f32(-k);
    if (a == f32::INFINITY) | (b == f32::INFINITY) { f32::INFINITY } else { length }
}

pub fn powf_f64(x: f64, y: f64) -> f64 {
    let size = x.abs();
    let ln = wide_ln_f64(size);
    let exponent = wide_mul_f64((at_edges_f64(size, ln.0), ln.1), (y, 0.0));
    let head = clamp_f64(exponent.0, -746.0, 711.0);
    let (w, k) = wide_exp_f64(head, if head == exponent.0 { exponent.1 } else { 0.0 });
    let power = if (y == 0.0) | (size == 1.0) { 1.0 } else { scale_f64(w.0, k) };

    let is_integer = y.trunc() == y;
    let is_odd = is_integer & ((0.5 * y).trunc() != 0.5 * y);
    let signed = if is_odd { power.copysign(x) } else { power };
    if (x < 0.0) & (x > f64::NEG_INFINITY) & !is_integer { f64::NAN } else { signed }
}

pub fn hypot_f64(x: f64, y: f64) -> f64 {
    let (a, b) = (x.abs(), y.abs());
    let k = if a.max(b) < 1e-135 { 700 } else { 0 };
    let k = if a.max(b) > 1e150 { -600 } else { k };
    let (u, v) = (a * two_to_f64(k), b * two_to_f64(k));
    let length = u.mul_add(u, v * v).sqrt() * two_to_f64(-k);
    if (a == f64::INFINITY) | (b == f64::INFINITY) { f64::INFINITY } else { length }
}

/// Of a number m from 1 to 8. Each of the steps of Newton's method for y^-3 = m doubles the 5 bits of its seed.
macro_rules! cube_root {
    ($m:expr, $float:ty, $product:ident, $steps:literal) => {{
        let m: $float = $m;
        let mut inverse = m.mul_add(-0.0025488983, 0.045894608).mul_add(m, -0.2972074).mul_add(m, 1.2370192);
        for _ in 0..$steps {
            inverse = (m * inverse).mul_add(-(inverse * inverse), 1.0).mul_add(inverse * (1.0 / 3.0), inverse);
        }
        let rough = m * (inverse * inverse);
        let square = $product(rough, rough);
        let excess = square.1.mul_add(rough, square.0.mul_add(rough, -m));
        excess.mul_add(inverse * inverse * (-1.0 / 3.0), rough)
    }};
}

pub fn cbrt_f32(x: f32) -> f32 {
    let size = x.abs();
    let is_subnormal = size < f32::MIN_POSITIVE;
    let normal = if is_subnormal { size * two_to_f32(24) } else { size };
    // The number is 2^(3 k) m with m from 1 to 8. The exponent's bias is 3 * 43 - 2.
    let k = (normal.to_bits() >> 23).div_ceil(3) as i32 - 43;
    let root = cube_root!(f32::from_bits(normal.to_bits().wrapping_sub(((3 * k) as u32) << 23)), f32, product_f32, 2);
    let scaled = root * two_to_f32(if is_subnormal { k - 8 } else { k });
    if (size > 0.0) & (size < f32::INFINITY) { scaled.copysign(x) } else { x }
}

pub fn cbrt_f64(x: f64) -> f64 {
    let size = x.abs();
    let is_subnormal = size < f64::MIN_POSITIVE;
    let normal = if is_subnormal { size * two_to_f64(54) } else { size };

    let k = ((normal.to_bits() >> 52) as u32 / 3) as i64 - 341;
    let root = cube_root!(f64::from_bits(normal.to_bits().wrapping_sub(((3 * k) as u64) << 52)), f64, product_f64, 3);

    let scaled = root * two_to_f64(if is_subnormal { k - 18 } else { k });
    if (size > 0.0) & (size < f64::INFINITY) { scaled.copysign(x) } else { x }
}
