use std::f32::consts::PI;

use offload_rt::offload;
use offload_suite::{launches_everywhere, matches_plain};

use crate::{filled, floats};

/// Every pair of these values.
fn pairs<T: Copy>(values: &[T]) -> Vec<(T, T)> {
    values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).collect()
}

/// A test that each expression of `a` and `b` has the plain value, as an `i128`, for all pairs of the values.
macro_rules! table {
    ($name:ident, $ty:ty, $values:expr, |$a:ident, $b:ident| [$($value:expr),* $(,)?]) => {
        #[test]
        fn $name() {
            #[offload]
            fn run(pairs: &[($ty, $ty)], width: usize, out: &mut [u64]) {
                #[parallel]
                for (row, &($a, $b)) in out.chunks_exact_mut(width).zip(pairs) {
                    let mut column = 0;
                    $(row[column] = $value as u64; column += 1;)*
                    assert!(column == width);
                }
            }
            let (pairs, width) = (pairs::<$ty>(&$values), [$(stringify!($value)),*].len());
            matches_plain(|| filled(pairs.len() * width, |out| run(&pairs, width, out)));
        }
    };
}

table!(signed_methods, i16, [i16::MIN, -300, -7, -1, 0, 1, 2, 9, 255, i16::MAX], |a, b| [
    a.wrapping_add(b),
    a.wrapping_sub(b),
    a.wrapping_mul(b),
    a.wrapping_neg(),
    a.wrapping_abs(),
    a.wrapping_pow(b as u8 as u32),
    a.wrapping_div(b | 1),
    a.wrapping_rem(b | 1),
    a.wrapping_shl(b as u32),
    a.wrapping_shr(b as u32),
    a.saturating_add(b),
    a.saturating_sub(b),
    a.saturating_mul(b),
    a.saturating_abs(),
    a.saturating_pow(3),
    a.checked_add(b).unwrap_or(5),
    a.checked_sub(b).unwrap_or(5),
    a.checked_mul(b).unwrap_or(5),
    a.checked_div(b).unwrap_or(5),
    a.checked_rem(b).unwrap_or(5),
    a.checked_neg().unwrap_or(5),
    a.checked_pow(b as u32 % 17).unwrap_or(5),
    a.overflowing_sub(b).1,
    (a / 2).rem_euclid(b | 1),
    (a / 2).div_euclid(b | 1),
    a.abs_diff(b),
    a.unsigned_abs(),
    (a / 2).abs(),
    a.signum(),
    a.midpoint(b),
    a.min(b),
    a.max(b),
    a.clamp(-9, 99),
    a.cmp(&b),
    a.rotate_right(b as u32),
    a.count_zeros(),
    a.leading_ones(),
    a.reverse_bits(),
    i16::from_be_bytes([a.to_le_bytes()[0], b.to_be_bytes()[0]]),
    u8::try_from(a).unwrap_or(5),
    i64::from(a),
]);

table!(unsigned_methods, u32, [0, 1, 2, 3, 10, 64, 99, 1 << 31, u32::MAX], |a, b| [
    a.saturating_sub(b),
    a.saturating_mul(b),
    a.checked_sub(b).unwrap_or(5),
    a.checked_shl(b).unwrap_or(5),
    a.overflowing_add(b).1,
    a.div_ceil(b | 1),
    (a / 2).next_multiple_of(b % 9 + 1),
    a.is_multiple_of(b),
    a.is_power_of_two(),
    (a / 2).next_power_of_two(),
    (a | 1).ilog2(),
    (a | 1).ilog10(),
    a.isqrt(),
    (a % 9).pow(b % 9),
    a.midpoint(b),
    a.wrapping_add_signed(b as i32),
    a.checked_add_signed(b as i32).unwrap_or(5),
    a.saturating_add_signed(b as i32),
    a.count_ones(),
    a.leading_zeros(),
    a.trailing_zeros(),
    a.swap_bytes(),
    a.rotate_left(b),
    i32::try_from(a).is_ok(),
    (a as u128 * b as u128 * 77 >> 9),
    (a as u8).is_ascii_alphanumeric(),
    (a as u8 as char).to_ascii_uppercase(),
    u32::BITS + u32::MAX / 2,
]);

/// The bits, with all NaNs alike.
fn bits(value: f64) -> u64 {
    if value.is_nan() { 1 } else { value.to_bits() }
}

table!(float_methods, f64, [f64::NAN, f64::NEG_INFINITY, -2.5, -0.0, 1e-310, 0.5, 1.5, 7.3, f64::MAX], |a, b| [
    bits(a.abs()),
    bits(a.sqrt()),
    bits(a.floor()),
    bits(a.ceil()),
    bits(a.round()),
    bits(a.round_ties_even()),
    bits(a.trunc()),
    bits(a.fract()),
    bits(a.recip()),
    bits(a.signum()),
    bits(a.copysign(b.max(-1.0))),
    bits(a.min(b)),
    bits(a.max(b)),
    bits(a.clamp(-1.0, 2.0)),
    bits(a.mul_add(b, 0.1)),
    bits(a % b),
    bits(a.rem_euclid(b)),
    bits(a.div_euclid(b)),
    bits(a.powi(3)),
    bits(a.powi(b.clamp(-3.0, 9.0) as i32)),
    bits(a.to_degrees()),
    bits(a.to_radians()),
    bits((a as f32).to_degrees().into()),
    bits((a as f32).to_radians().into()),
    a.is_finite(),
    a.is_infinite(),
    a.is_normal(),
    a.is_sign_negative(),
    a.total_cmp(&b),
    a.partial_cmp(&b).map_or(5, |order| order as i8),
    bits(f64::from_le_bytes(b.to_be_bytes())),
    a as i128,
    bits(f64::EPSILON + f64::MIN_POSITIVE),
    bits(f64::MIN),
    (f32::MAX * f32::MIN_POSITIVE * f32::EPSILON * PI).to_bits(),
    bits(std::f64::consts::FRAC_1_SQRT_2),
    std::f32::INFINITY.to_bits(),
]);

#[test]
fn literals_get_the_types_that_rustc_gives_them() {
    #[offload]
    fn run(out: &mut [[f64; 4]]) {
        let (mut shift, third) = (30, 1.0 / 3.0);
        shift += 1;
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let (tenth, byte) = (0.1, 200);
            let narrow: f32 = tenth * i as f32;
            *o = [
                narrow as f64,
                (third * 7.0) as f32 as f64,
                (1 << shift) as f64,
                (i as u8).wrapping_add(byte) as f64 + !0 as u8 as f64,
            ];
        }
    }
    matches_plain(|| filled(70, run));
}

#[test]
fn transcendentals() {
    fn all(x: f32) -> [f32; 22] {
        let (small, large) = (x / 9.0, x.abs() + 1.0);
        [
            x.exp(),
            x.exp2(),
            x.exp_m1(),
            large.ln(),
            large.log2(),
            large.log10(),
            large.ln_1p(),
            large.log(3.0),
            x.sin_cos().0,
            x.cos(),
            x.tan(),
            small.asin(),
            small.acos(),
            x.atan(),
            x.atan2(small),
            x.sinh(),
            x.cosh(),
            x.tanh(),
            x.asinh(),
            large.powf(x),
            x.hypot(large),
            x.cbrt(),
        ]
    }
    #[offload]
    fn run(xs: &[f32]) -> Vec<[f32; 22]> {
        xs.iter().map(|&x| all(x)).collect()
    }
    launches_everywhere(|| {
        for (x, found) in floats(40).into_iter().zip(run(&floats(40))) {
            for (k, (found, expected)) in found.into_iter().zip(all(x)).enumerate() {
                assert!(
                    found.to_bits().abs_diff(expected.to_bits()) <= 4,
                    "function {k} of {x} is {found}, not {expected}"
                );
            }
        }
    });
}

#[test]
fn wrapping_shifts_and_arrays_from_slices() {
    use std::num::Wrapping;

    #[offload]
    fn run(bytes: &[u8]) -> Vec<u32> {
        let mixed = |at: usize| {
            let word = Wrapping(u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()));
            (word ^ word >> 15 ^ word << 3).0 ^ (word.0 | 1).ilog(3) ^ size_of::<[u16; 3]>() as u32
        };
        (0..bytes.len() - 4).map(mixed).collect()
    }
    matches_plain(|| run(&Vec::from_iter(crate::ints(crate::LEN).iter().map(|&x| x as u8))));
}
