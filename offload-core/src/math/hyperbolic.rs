//! Hyperbolic functions and their inverses.

pub use {double::*, single::*};

/// The functions of these names, for one type. Below `TINY`, the odd ones round to their argument, and from `LARGE` on
/// x^2 + 1 rounds to x^2. `OVERFLOWS` and `IS_ONE` are where `cosh` and `tanh` are at their limits.
macro_rules! functions {
    ($sinh:ident, $cosh:ident, $tanh:ident, $asinh:ident, $acosh:ident, $atanh:ident) => {
        /// e / (e + 2), with e = exp(2 |x|) - 1.
        pub fn $tanh(x: Float) -> Float {
            let (w, k) = wide_exp_m1(2.0 * clamp(x.abs(), 0.0, IS_ONE));
            let below = sum(w.0, two_to(k.wrapping_neg().wrapping_add(1)));
            narrow(wide_div(w, (below.0, below.1 + w.1))).copysign(x)
        }

        /// (e^|x| + sign e^-|x|) / 2.
        fn mean_exp(x: Float, sign: Float) -> Float {
            let (w, k) = wide_exp(clamp(x.abs(), 0.0, OVERFLOWS), -0.0);
            let falling = wide_div((sign * two_to(k.min(40).wrapping_mul(-2)), 0.0), w);
            scale(wide_add(w, falling).0, k.wrapping_sub(1))
        }

        pub fn $sinh(x: Float) -> Float {
            let ordinary = mean_exp(x, -1.0).copysign(x);
            if x.abs() < TINY { x } else { ordinary }
        }

        pub fn $cosh(x: Float) -> Float {
            mean_exp(x, 1.0)
        }

        /// ln(x + sqrt(x^2 + sign)), for an x that is not negative.
        fn ln_with_root(x: Float, sign: Float) -> Float {
            let square = wide_add(product(x, x), (sign, 0.0));
            let root = square.0.sqrt();
            let shortfall = (root.mul_add(-root, square.0) + square.1) / (2.0 * root).max(TINY);
            let total = wide_add((x, 0.0), (root, shortfall));
            // From here on the root is x, and the square could overflow.
            let is_large = x > LARGE;
            ln_of_wide(if is_large { (x, 0.0) } else { total }) + if is_large { LN_2.0 } else { 0.0 }
        }

        pub fn $asinh(x: Float) -> Float {
            let ordinary = ln_with_root(x.abs(), 1.0).copysign(x);
            if x.abs() < TINY { x } else { ordinary }
        }

        pub fn $acosh(x: Float) -> Float {
            let ordinary = ln_with_root(x, -1.0);
            if x >= 1.0 { ordinary } else { Float::NAN }
        }

        pub fn $atanh(x: Float) -> Float {
            let ratio = wide_div(sum(1.0, x.abs()), sum(1.0, -x.abs()));
            let ordinary = (0.5 * ln_of_wide(ratio)).copysign(x);
            if x.abs() < TINY { x } else { ordinary }
        }
    };
}

mod single {
    use super::super::exp::{
        LN_2_F32 as LN_2, clamp_f32 as clamp, wide_exp_f32 as wide_exp, wide_exp_m1_f32 as wide_exp_m1,
    };
    use super::super::log::ln_of_wide_f32 as ln_of_wide;
    use super::super::wide::{
        narrow_f32 as narrow, product_f32 as product, scale_f32 as scale, sum_f32 as sum, two_to_f32 as two_to,
        wide_add_f32 as wide_add, wide_div_f32 as wide_div,
    };

    type Float = f32;
    const TINY: Float = 1e-4;
    const LARGE: Float = 1e5;
    const OVERFLOWS: Float = 90.0;
    const IS_ONE: Float = 10.0;

    functions!(sinh_f32, cosh_f32, tanh_f32, asinh_f32, acosh_f32, atanh_f32);
}

mod double {
    use super::super::exp::{
        LN_2_F64 as LN_2, clamp_f64 as clamp, wide_exp_f64 as wide_exp, wide_exp_m1_f64 as wide_exp_m1,
    };
    use super::super::log::ln_of_wide_f64 as ln_of_wide;
    use super::super::wide::{
        narrow_f64 as narrow, product_f64 as product, scale_f64 as scale, sum_f64 as sum, two_to_f64 as two_to,
        wide_add_f64 as wide_add, wide_div_f64 as wide_div,
    };

    type Float = f64;
    const TINY: Float = 1e-9;
    const LARGE: Float = 1e9;
    const OVERFLOWS: Float = 712.0;
    const IS_ONE: Float = 20.0;

    functions!(sinh_f64, cosh_f64, tanh_f64, asinh_f64, acosh_f64, atanh_f64);
}
