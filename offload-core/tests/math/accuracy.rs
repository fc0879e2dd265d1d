//! The error of each inexact function, in units of the last place of the true result.

use offload_core::math::*;

use crate::inputs::{Float, Random, sample};
use crate::reference::Pair;

const BOUND: f64 = 2.0;

/// A function of one argument ignores the second.
struct Function {
    name: &'static str,
    single: fn(f32, f32) -> f32,
    double: fn(f64, f64) -> f64,
    std: fn(f64, f64) -> f64,
    reference: fn(Pair, Pair) -> Pair,
}

macro_rules! functions {
    ($($name:ident($($y:ident)?) $single:ident $double:ident,)*) => {
        [$(#[allow(unused_variables)] Function {
            name: stringify!($name),
            single: |x, y| { $(let $y = y;)? $single(x $(, $y)?) },
            double: |x, y| { $(let $y = y;)? $double(x $(, $y)?) },
            std: |x, y| { $(let $y = y;)? x.$name($($y)?) },
            reference: |x, y| { $(let $y = y;)? x.$name($($y)?) },
        },)*]
    };
}

const FUNCTIONS: &[Function] = &functions! {
    exp() exp_f32 exp_f64,
    exp2() exp2_f32 exp2_f64,
    exp_m1() exp_m1_f32 exp_m1_f64,
    ln() ln_f32 ln_f64,
    log2() log2_f32 log2_f64,
    log10() log10_f32 log10_f64,
    ln_1p() ln_1p_f32 ln_1p_f64,
    log(base) log_f32 log_f64,
    powf(power) powf_f32 powf_f64,
    cbrt() cbrt_f32 cbrt_f64,
    hypot(other) hypot_f32 hypot_f64,
    sin() sin_f32 sin_f64,
    cos() cos_f32 cos_f64,
    tan() tan_f32 tan_f64,
    asin() asin_f32 asin_f64,
    acos() acos_f32 acos_f64,
    atan() atan_f32 atan_f64,
    atan2(other) atan2_f32 atan2_f64,
    sinh() sinh_f32 sinh_f64,
    cosh() cosh_f32 cosh_f64,
    tanh() tanh_f32 tanh_f64,
    asinh() asinh_f32 asinh_f64,
    acosh() acosh_f32 acosh_f64,
    atanh() atanh_f32 atanh_f64,
};

/// Infinite for a wrong sign, and for a NaN or an infinity on one side only.
fn ulps<F: Float>(got: F, truth: Pair) -> f64 {
    let (got, nearest) = (got.into(), F::nearest(truth.0).into());
    if got.is_nan() && nearest.is_nan() || got.is_infinite() && got == nearest {
        return 0.0;
    }
    let binade = f64::from_bits(truth.0.to_bits() & f64::INFINITY.to_bits());
    let error = ((got - truth.0) - truth.1).abs() / (binade * 0.5f64.powi(F::DIGITS - 1)).max(F::LEAST);
    if error.is_nan() || got.is_sign_negative() != truth.0.is_sign_negative() { f64::INFINITY } else { error }
}

impl Function {
    fn single_error(&self, (x, y): (f32, f32)) -> f64 {
        ulps((self.single)(x, y), (self.std)(x.into(), y.into()).into())
    }

    fn truth(&self, (x, y): (f64, f64)) -> Option<Pair> {
        Some((self.reference)(x.into(), y.into())).filter(|it| it.0.is_finite() && it.0.abs() > 1e-280)
    }

    /// Where the reference has no answer, std's serves.
    fn double_error(&self, (x, y): (f64, f64)) -> f64 {
        ulps((self.double)(x, y), self.truth((x, y)).unwrap_or((self.std)(x, y).into()))
    }

    fn worst<F: Float>(&self, error: fn(&Self, (F, F)) -> f64, inputs: impl Iterator<Item = (F, F)>) -> f64 {
        inputs.fold(0.0, |worst, input| {
            let error = error(self, input);
            assert!(error <= BOUND, "{}{input:?} with {} bits is off by {error} ulp", self.name, F::DIGITS);
            error.max(worst)
        })
    }
}

/// Prints the table of `docs/math.md`. `MATH_SAMPLES` multiplies the number of arguments.
#[test]
fn every_function_is_within_the_bound() {
    let scale = std::env::var("MATH_SAMPLES").map_or(1, |scale| scale.parse().expect("a number"));
    for function in FUNCTIONS {
        let mut random = Random(2);
        let evenly =
            (0..=u32::MAX).step_by((600_001 / scale) | 1).map(|bits| (f32::from_bits(bits), f32::any(random.bits())));
        let single = function.worst(Function::single_error, evenly.chain(sample(20_000 * scale)));
        let (measured, rest): (Vec<_>, _) = sample(2_000 * scale).partition(|&input| function.truth(input).is_some());
        let [double, from_std] = [measured, rest].map(|it| function.worst(Function::double_error, it.into_iter()));
        println!("| `{}` | {single:.2} | {double:.2} | {from_std:.0} |", function.name);
    }
}

/// These are extremely near a multiple of pi/2, and glibc is 8 ulp off on the second. The values are mpmath's.
#[test]
fn hardest_angles() {
    assert!(ulps(cos_f32(16367173.0 * 2f32.powi(72)), (-1.6147697982476213e-9).into()) <= BOUND);
    assert!(ulps(cos_f64(6381956970095103.0 * 2f64.powi(797)), (-4.687165924254628e-19).into()) <= BOUND);
}
