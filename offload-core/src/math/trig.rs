//! Sine, cosine and tangent, from |x| = k pi/2 + r with |r| at most about pi/4.
//!
//! Each `f64` function does what the `f32` function of its name does.

use super::wide::*;

/// 64 zeros, and then the binary digits of 2/pi.
const TWO_OVER_PI: [u32; 40] = [
    0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab,
    0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484,
    0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b,
    0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea,
    0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab,
];

/// 32 of the digits, that many words after the `first`.
fn digits_from(first: u32, words: usize) -> u64 {
    let word = (first >> 5) as usize + words;
    ((((TWO_OVER_PI[word] as u64) << 32) | TWO_OVER_PI[word + 1] as u64) >> (32 - (first & 31))) & 0xffff_ffff
}

/// (k mod 4, r) for any x from 1 up, by Payne and Hanek's method. No `f64` is nearer than 2^-62 to a multiple of pi/2.
fn reduce_huge_f64(x: f64) -> (u32, (f64, f64)) {
    const LOW: u64 = 0xffff_ffff;
    let bits = x.to_bits();
    let (mantissa_high, mantissa_low) = (((bits >> 32) & 0xf_ffff) | 0x10_0000, bits & LOW);
    // The digits before this one add only multiples of 4 to x 2/pi, and those 192 places on add nothing that shows.
    let first = ((bits >> 52) as u32).max(1023) - 1013;

    // The top 128 bits of the product modulo 2^192, which has two bits before the point.
    let (mut high, mut low, mut carry) = (0u64, 0u64, 0u64);
    for step in 0..6 {
        let digits = digits_from(first, 5 - step);
        let sum = digits * mantissa_low + (carry & LOW);
        carry = (carry >> 32) + (sum >> 32) + digits * mantissa_high;
        low = (low >> 32) | (high << 32);
        high = (high >> 32) | (sum << 32);
    }

    // Read as signed, the fraction is the distance to the nearest integer.
    let fraction = (high << 2) | (low >> 62);
    let upper = (fraction >> 32) as i32 as f64 * two_to_f64(-32);
    let heads = ordered_sum_f64(upper, fraction as u32 as f64 * two_to_f64(-64));
    let turns = sum_f64(heads.0, heads.1 + (low << 2) as f64 * two_to_f64(-128));
    let r = wide_mul_f64(turns, (HALF_PI_F64.0, HALF_PI_F64.1));
    // An infinite x makes this NaN.
    ((high.wrapping_add(1 << 61) >> 62) as u32, (x.mul_add(0.0, r.0), r.1))
}

pub(super) const HALF_PI_F32: (f32, f32, f32) = (1.5707964, -4.371139e-8, -1.7151245e-15);

/// Likewise with 96 digits, since no `f32` is nearer than 2^-30.
fn reduce_huge_f32(x: f32) -> (u32, (f32, f32)) {
    let (mantissa, first) = (((x.to_bits() & 0x7f_ffff) | 0x80_0000) as u64, (x.to_bits() >> 23).max(127) - 88);
    let part = |words| digits_from(first, words) * mantissa;
    let high = (part(0) << 32).wrapping_add(part(1) + (part(2) >> 32));
    let fraction = high << 2;
    let upper = ((fraction as i64) >> 42) as i32 as f32 * two_to_f32(-22);
    let heads = ordered_sum_f32(upper, ((fraction >> 20) as u32 & 0x3f_ffff) as f32 * two_to_f32(-44));
    let turns = sum_f32(heads.0, heads.1 + (fraction as u32 & 0xf_ffff) as f32 * two_to_f32(-64));
    let r = wide_mul_f32(turns, (HALF_PI_F32.0, HALF_PI_F32.1));
    ((high.wrapping_add(1 << 61) >> 62) as u32, (x.mul_add(0.0, r.0), r.1))
}

/// (k mod 4, r) for an x that is not negative.
fn reduce_f32(x: f32) -> (u32, (f32, f32)) {
    let sum = x.mul_add(0.63661975, ROUNDER_F32);
    let k = sum - ROUNDER_F32;
    let second = product_f32(k, -HALF_PI_F32.1);
    // The first part of pi/2 comes off exactly.
    let r = ordered_sum_f32(k.mul_add(-HALF_PI_F32.0, x), second.0);
    let mut reduced = (sum.to_bits(), (r.0, k.mul_add(-HALF_PI_F32.2, r.1 + second.1)));
    if x > 1e6 {
        reduced = reduce_huge_f32(x);
    }
    reduced
}

/// The sine and cosine of a reduced angle, each as a head and a tail of up to an eighth of it.
fn reduced_sin_cos_f32(r: (f32, f32)) -> ((f32, f32), (f32, f32)) {
    let z = r.0 * r.0;
    // (sin(r) - r) / r^3
    let s = z.mul_add(2.8020017e-6, -0.0001985055).mul_add(z, 0.008333375).mul_add(z, -0.16666667);
    // (cos(r) - 1 + r^2 / 2) / r^4
    let c = z.mul_add(2.4392226e-5, -0.0013886951).mul_add(z, 0.041666638);
    let half = -0.5 * r.0;
    let head = half.mul_add(r.0, 1.0);
    let lost = half.mul_add(r.0, 1.0 - head);
    ((r.0, (z * r.0).mul_add(s, r.1 * head)), (head, (z * z).mul_add(c, r.0.mul_add(-r.1, lost))))
}

/// Negates x if the sign bit of `sign` is set.
fn flip_f32(x: f32, sign: u32) -> f32 {
    f32::from_bits(x.to_bits() ^ (sign & (1 << 31)))
}

pub fn sin_cos_f32(x: f32) -> (f32, f32) {
    let (k, r) = reduce_f32(x.abs());
    let (sin, cos) = reduced_sin_cos_f32(r);
    let (sin, cos) = (narrow_f32(sin), narrow_f32(cos));
    let (sin, cos) = if k & 1 == 0 { (sin, cos) } else { (cos, sin) };
    (flip_f32(sin, (k << 30) ^ x.to_bits()), flip_f32(cos, k.wrapping_add(1) << 30))
}

pub fn sin_f32(x: f32) -> f32 {
    sin_cos_f32(x).0
}

pub fn cos_f32(x: f32) -> f32 {
    sin_cos_f32(x).1
}

pub fn tan_f32(x: f32) -> f32 {
    let (k, r) = reduce_f32(x.abs());
    let (sin, cos) = reduced_sin_cos_f32(r);
    let (sin, cos) = (ordered_sum_f32(sin.0, sin.1), ordered_sum_f32(cos.0, cos.1));
    let (above, below) = if k & 1 == 0 { (sin, cos) } else { (cos, sin) };
    flip_f32(narrow_f32(wide_div_f32(above, below)), (k << 31) ^ x.to_bits())
}

pub(super) const HALF_PI_F64: (f64, f64, f64) = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33);

fn reduce_f64(x: f64) -> (u32, (f64, f64)) {
    let sum = x.mul_add(0.6366197723675814, ROUNDER_F64);
    let k = sum - ROUNDER_F64;
    let second = product_f64(k, -HALF_PI_F64.1);
    let r = ordered_sum_f64(k.mul_add(-HALF_PI_F64.0, x), second.0);
    let mut reduced = (sum.to_bits() as u32, (r.0, k.mul_add(-HALF_PI_F64.2, r.1 + second.1)));
    if x > 1e9 {
        reduced = reduce_huge_f64(x);
    }
    reduced
}

fn reduced_sin_cos_f64(r: (f64, f64)) -> ((f64, f64), (f64, f64)) {
    let z = r.0 * r.0;
    let s = z
        .mul_add(1.589688386304799e-10, -2.5050759854993177e-8)
        .mul_add(z, 2.7557313704920086e-6)
        .mul_add(z, -0.00019841269829853176)
        .mul_add(z, 0.008333333333322486)
        .mul_add(z, -0.16666666666666632);
    let c = z
        .mul_add(-1.1358732738946887e-11, 2.0875705114479173e-9)
        .mul_add(z, -2.7557314215296794e-7)
        .mul_add(z, 2.4801587288997478e-5)
        .mul_add(z, -0.0013888888888873338)
        .mul_add(z, 0.041666666666666595);
    let half = -0.5 * r.0;
    let head = half.mul_add(r.0, 1.0);
    let lost = half.mul_add(r.0, 1.0 - head);
    ((r.0, (z * r.0).mul_add(s, r.1 * head)), (head, (z * z).mul_add(c, r.0.mul_add(-r.1, lost))))
}

fn flip_f64(x: f64, sign: u64) -> f64 {
    f64::from_bits(x.to_bits() ^ (sign & (1 << 63)))
}

pub fn sin_cos_f64(x: f64) -> (f64, f64) {
    let (k, r) = reduce_f64(x.abs());
    let (sin, cos) = reduced_sin_cos_f64(r);
    let (sin, cos) = (narrow_f64(sin), narrow_f64(cos));
    let (sin, cos) = if k & 1 == 0 { (sin, cos) } else { (cos, sin) };
    let k = k as u64;
    (flip_f64(sin, (k << 62) ^ x.to_bits()), flip_f64(cos, k.wrapping_add(1) << 62))
}

pub fn sin_f64(x: f64) -> f64 {
    sin_cos_f64(x).0
}

pub fn cos_f64(x: f64) -> f64 {
    sin_cos_f64(x).1
}

pub fn tan_f64(x: f64) -> f64 {
    let (k, r) = reduce_f64(x.abs());
    let (sin, cos) = reduced_sin_cos_f64(r);
    let (sin, cos) = (ordered_sum_f64(sin.0, sin.1), ordered_sum_f64(cos.0, cos.1));
    let (above, below) = if k & 1 == 0 { (sin, cos) } else { (cos, sin) };
    flip_f64(narrow_f64(wide_div_f64(above, below)), ((k as u64) << 63) ^ x.to_bits())
}
