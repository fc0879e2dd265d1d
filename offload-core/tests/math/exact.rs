//! Results that must be the very ones that plain Rust gives.

use offload_core::math::*;

use crate::inputs::{self, Random};

macro_rules! tests {
    ($module:ident: $float:ident $round:ident $rem:ident $powf:ident $exp2:ident $log2:ident $log10:ident
        $log:ident $cbrt:ident $hypot:ident $to_u128:ident $to_i128:ident $from_u128:ident $from_i128:ident) => {
        mod $module {
            use super::*;

            #[track_caller]
            fn same(got: $float, expected: $float, input: impl std::fmt::Debug) {
                assert!(got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan(), "{input:?}: {got}");
            }

            #[test]
            fn rounding_and_remainders() {
                for (x, y) in inputs::sample::<$float>(50_000) {
                    same($round(x), x.round(), x);
                    same($rem(x, y), x % y, (x, y));
                }
            }

            #[test]
            fn wide_integers() {
                let mut random = Random(4);
                let limits = [63, 64, 127, 128].map(|k| (k as $float).exp2()).map(|limit| (limit, limit.next_down()));
                for x in inputs::sample::<$float>(20_000).chain(limits).flat_map(|(x, y)| [x, -x, y]) {
                    assert_eq!(($to_u128(x), $to_i128(x)), (x as u128, x as i128), "{x}");
                    // A short number, shifted and then nudged, is often on or beside a tie.
                    let short = u128::from(random.bits() >> (62 - $float::MANTISSA_DIGITS));
                    let n =
                        (short << (random.bits() % 128)).wrapping_add(u128::from(random.bits() % 3)).wrapping_sub(1);
                    for n in [n, x as u128, x as i128 as u128] {
                        same($from_u128(n), n as $float, n);
                        same($from_i128(n as i128), n as i128 as $float, n);
                    }
                }
            }

            /// People truncate these to integers, so being one place short would show.
            #[test]
            fn whole_results_are_exact() {
                for k in $float::MIN_EXP - 1..$float::MAX_EXP {
                    let (k, power) = (k as $float, f64::from(k).exp2() as $float);
                    assert_eq!(($exp2(k), $powf(2.0, k), $log2(power), $log(power, 2.0)), (power, power, k, k));
                }
                for (base, k) in (2..200u32).flat_map(|base| (1..24).map(move |k| (base, k))) {
                    let Some(power) = base.checked_pow(k).filter(|&power| power < 1 << 24) else { continue };
                    let (base, k, power) = (base as $float, k as $float, power as $float);
                    assert_eq!(($powf(base, k), $log(power, base)), (power, k));
                    assert_eq!(($cbrt(base * base * base), $hypot(3.0 * base, 4.0 * base)), (base, 5.0 * base));
                }
                for k in 0..=$float::MAX_10_EXP {
                    assert_eq!($log10(format!("1e{k}").parse().unwrap()), k as $float);
                }
            }
        }
    };
}

tests!(single: f32 round_f32 rem_f32 powf_f32 exp2_f32 log2_f32 log10_f32 log_f32 cbrt_f32 hypot_f32
    f32_to_u128 f32_to_i128 u128_to_f32 i128_to_f32);
tests!(double: f64 round_f64 rem_f64 powf_f64 exp2_f64 log2_f64 log10_f64 log_f64 cbrt_f64 hypot_f64
    f64_to_u128 f64_to_i128 u128_to_f64 i128_to_f64);
