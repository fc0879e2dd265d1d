//! The two float formats, and the rounding modes that the host's arithmetic lacks.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Sub};

pub trait Float: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    const SIGN: u64;
    const MIN_NORMAL: f64;
    fn read(raw: u64) -> Self;
    /// The bits of a result. Single precision has one NaN.
    fn write(self) -> u64;
    fn widen(self) -> f64;
    fn nearest(value: f64) -> Self;
    fn step(self, up: bool) -> Self;
    fn fma(self, b: Self, c: Self) -> Self;

    /// Reads a register, with a subnormal as zero if `flush` is set.
    #[inline]
    fn input(raw: u64, flush: bool) -> f64 {
        let value = Self::read(raw).widen();
        if flush && value.abs() < Self::MIN_NORMAL { 0f64.copysign(value) } else { value }
    }
}

macro_rules! float {
    ($float:ty, $bits:ty, $nan:expr) => {
        impl Float for $float {
            const SIGN: u64 = 1 << (<$bits>::BITS - 1);
            const MIN_NORMAL: f64 = <$float>::MIN_POSITIVE as f64;
            #[inline]
            fn read(raw: u64) -> Self {
                Self::from_bits(raw as $bits)
            }
            #[inline]
            fn write(self) -> u64 {
                u64::from($nan.filter(|_| self.is_nan()).unwrap_or(self.to_bits()))
            }
            #[inline]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline]
            fn nearest(value: f64) -> Self {
                value as Self
            }
            fn step(self, up: bool) -> Self {
                if up { self.next_up() } else { self.next_down() }
            }
            #[inline]
            fn fma(self, b: Self, c: Self) -> Self {
                self.mul_add(b, c)
            }
        }
    };
}

float!(f32, u32, Some(0x7fff_ffff));
float!(f64, u64, None::<u64>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub const TO_FLOAT: &[(&str, Self)] =
        &[("rn", Self::Nearest), ("rz", Self::Zero), ("rm", Self::Down), ("rp", Self::Up)];
    pub const TO_INTEGER: &[(&str, Self)] =
        &[("rni", Self::Nearest), ("rzi", Self::Zero), ("rmi", Self::Down), ("rpi", Self::Up)];

    pub fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// A real number, as the nearest double and the side of it on which the number lies.
#[derive(Clone, Copy)]
pub struct Real {
    nearest: f64,
    side: Ordering,
}

impl Real {
    pub fn exactly(value: f64) -> Self {
        Self { nearest: value, side: Ordering::Equal }
    }

    pub fn integer(value: i128) -> Self {
        let nearest = value as f64;
        Self { nearest, side: value.cmp(&(nearest as i128)) }
    }

    /// `error` has the sign of the true result minus `nearest`. `finite` says whether the true result is finite.
    fn with_error(nearest: f64, error: f64, finite: bool) -> Self {
        let error = if finite && nearest.is_infinite() { -nearest } else { error };
        Self { nearest, side: error.partial_cmp(&0.0).unwrap_or(Ordering::Equal) }
    }

    /// `a * b + c`. The mode decides the sign of an exact zero.
    pub fn fma(a: f64, b: f64, c: f64, mode: Rounding) -> Self {
        let nearest = if mode == Rounding::Down { -(-a).mul_add(b, -c) } else { a.mul_add(b, c) };
        // Boldo and Muller's exact error of a fused multiply-add.
        let product = a * b;
        let (low_sum, low_error) = two_sum(c, a.mul_add(b, -product));
        let (high_sum, high_error) = two_sum(product, low_sum);
        let error = (high_sum - nearest) + high_error + low_error;
        Self::with_error(nearest, error, a.is_finite() && b.is_finite() && c.is_finite())
    }

    pub fn product(a: f64, b: f64) -> Self {
        Self::fma(a, b, -0.0, Rounding::Nearest)
    }

    pub fn quotient(a: f64, b: f64) -> Self {
        let nearest = a / b;
        Self::with_error(nearest, (-nearest).mul_add(b, a) * b.signum(), a.is_finite() && b != 0.0)
    }

    pub fn sqrt(a: f64) -> Self {
        let nearest = a.sqrt();
        Self::with_error(nearest, (-nearest).mul_add(nearest, a), a.is_finite())
    }

    pub fn round<F: Float>(self, mode: Rounding) -> F {
        let guess = F::nearest(self.nearest);
        let narrowing = self.nearest.partial_cmp(&guess.widen()).unwrap_or(Ordering::Equal);
        let side = narrowing.then(self.side);
        let up = side.is_gt();
        let steps = side.is_ne()
            && match mode {
                // Rounding twice goes wrong only when the first rounding lands half way between two values.
                Rounding::Nearest => {
                    narrowing == self.side && guess.widen().midpoint(guess.step(up).widen()) == self.nearest
                }
                Rounding::Zero => up == self.nearest.is_sign_negative(),
                Rounding::Down => !up,
                Rounding::Up => up,
            };
        if steps { guess.step(up) } else { guess }
    }
}

fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}
