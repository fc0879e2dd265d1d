//! The functions to about 100 bits, by Taylor series in pairs of `f64`. It shares no code with what it tests.
//!
//! A result is NaN where this is not reliable: near the ends of the range, and for the sine of a huge number.

use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug)]
pub struct Pair(pub f64, pub f64);

const ONE: Pair = Pair(1.0, 0.0);
const UNRELIABLE: Pair = Pair(f64::NAN, 0.0);

impl From<f64> for Pair {
    fn from(x: f64) -> Pair {
        Pair(x, 0.0)
    }
}

fn exact_sum(a: f64, b: f64) -> Pair {
    let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    Pair(large + small, small - ((large + small) - large))
}

impl Neg for Pair {
    type Output = Pair;
    fn neg(self) -> Pair {
        Pair(-self.0, -self.1)
    }
}

impl<T: Into<Pair>> Add<T> for Pair {
    type Output = Pair;
    fn add(self, other: T) -> Pair {
        let other = other.into();
        let (high, low) = (exact_sum(self.0, other.0), exact_sum(self.1, other.1));
        let first = exact_sum(high.0, high.1 + low.0);
        exact_sum(first.0, first.1 + low.1)
    }
}

impl<T: Into<Pair>> Sub<T> for Pair {
    type Output = Pair;
    fn sub(self, other: T) -> Pair {
        self.add(-other.into())
    }
}

impl<T: Into<Pair>> Mul<T> for Pair {
    type Output = Pair;
    fn mul(self, other: T) -> Pair {
        let other = other.into();
        let high = self.0 * other.0;
        exact_sum(high, self.0.mul_add(other.0, -high) + (self.0 * other.1 + self.1 * other.0))
    }
}

impl<T: Into<Pair>> Div<T> for Pair {
    type Output = Pair;
    fn div(self, other: T) -> Pair {
        let other = other.into();
        let first = self.0 / other.0;
        exact_sum(first, (self - other * first).0 / other.0)
    }
}

/// `first`, and terms that each come from the one before and its position.
fn series(first: Pair, next: impl Fn(Pair, f64) -> Pair) -> Pair {
    let terms = (1..60).scan(first, |term, n| {
        *term = next(*term, f64::from(n));
        Some(*term)
    });
    terms.take_while(|term| term.0.abs() > first.0.abs() * 1e-33).fold(first, Add::add)
}

fn twice_atanh(s: Pair) -> Pair {
    series(s, |term, n| term * s * s * (2.0 * n - 1.0) / (2.0 * n + 1.0)) * 2.0
}

thread_local! {
    static LN_2: Pair = twice_atanh(ONE / 3.0);
}

fn ln_2() -> Pair {
    LN_2.with(|value| *value)
}

impl Pair {
    fn times_two_to(self, k: f64) -> Pair {
        self * (k / 2.0).floor().exp2() * (k / 2.0).ceil().exp2()
    }

    fn sqrt(self) -> Pair {
        let root = Pair::from(self.0.sqrt());
        if root.0 == 0.0 { root } else { root + (self - root * root) / (root * 2.0) }
    }

    pub fn exp(self) -> Pair {
        let k = (self.0 / ln_2().0).round();
        if k.abs() < 1100.0 { ((self - ln_2() * k).exp_m1() + 1.0).times_two_to(k) } else { UNRELIABLE }
    }

    pub fn exp2(self) -> Pair {
        (self * ln_2()).exp()
    }

    pub fn exp_m1(self) -> Pair {
        if self.0.abs() < 0.5 { series(self, |term, n| term * self / (n + 1.0)) } else { self.exp() - 1.0 }
    }

    pub fn ln(self) -> Pair {
        let k = self.0.log2().round();
        if k.is_finite() { (self.times_two_to(-k) - 1.0).ln_1p() + ln_2() * k } else { UNRELIABLE }
    }

    pub fn ln_1p(self) -> Pair {
        if self.0.abs() < 0.5 { twice_atanh(self / (self + 2.0)) } else { (self + 1.0).ln() }
    }

    pub fn log(self, base: Pair) -> Pair {
        self.ln() / base.ln()
    }

    pub fn log2(self) -> Pair {
        self.ln() / ln_2()
    }

    pub fn log10(self) -> Pair {
        self.log(ONE * 10.0)
    }

    pub fn powf(self, power: Pair) -> Pair {
        (self.ln() * power).exp()
    }

    pub fn cbrt(self) -> Pair {
        if self.0 < 0.0 { -(-self).cbrt() } else { self.powf(ONE / 3.0) }
    }

    pub fn hypot(self, other: Pair) -> Pair {
        let k = self.0.abs().max(other.0.abs()).log2().round();
        let (a, b) = (self.times_two_to(-k), other.times_two_to(-k));
        (a * a + b * b).sqrt().times_two_to(k)
    }

    /// The sine of this angle and so many quarter turns.
    fn turned_sin(self, quarters: f64) -> Pair {
        const HALF_PI: [f64; 3] = [std::f64::consts::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
        let k = (self.0 / HALF_PI[0]).round();
        let r = HALF_PI.iter().fold(self, |r, &part| r - Pair::from(part) * k);
        let quadrant = (k + quarters).rem_euclid(4.0);
        let (first, odd) = if quadrant % 2.0 == 0.0 { (r, 1.0) } else { (ONE, -1.0) };
        let value = series(first, |term, n| -term * r * r / (2.0 * n * (2.0 * n + odd)));
        if k.abs() < 1e15 { value * if quadrant < 2.0 { 1.0 } else { -1.0 } } else { UNRELIABLE }
    }

    pub fn sin(self) -> Pair {
        self.turned_sin(0.0)
    }

    pub fn cos(self) -> Pair {
        self.turned_sin(1.0)
    }

    pub fn tan(self) -> Pair {
        self.sin() / self.cos()
    }

    /// One step of Newton's method from std's value.
    pub fn atan2(self, x: Pair) -> Pair {
        let (guess, length) = (Pair::from(self.0.atan2(x.0)), self.hypot(x));
        if self.0.abs().min(length.0) < 1e-280 {
            return UNRELIABLE;
        }
        guess + (self * guess.cos() - x * guess.sin()) / length
    }

    pub fn atan(self) -> Pair {
        self.atan2(ONE)
    }

    pub fn asin(self) -> Pair {
        self.atan2((ONE - self * self).sqrt())
    }

    pub fn acos(self) -> Pair {
        (ONE - self * self).sqrt().atan2(self)
    }

    pub fn sinh(self) -> Pair {
        if self.0.abs() < 100.0 { (self.exp_m1() - (-self).exp_m1()) / 2.0 } else { self.cosh() * self.0.signum() }
    }

    pub fn cosh(self) -> Pair {
        (self - ln_2()).exp() + (-self - ln_2()).exp()
    }

    pub fn tanh(self) -> Pair {
        self.sinh() / self.cosh()
    }

    pub fn asinh(self) -> Pair {
        match self.0 {
            ..0.0 => -(-self).asinh(),
            1e50.. => self.ln() + ln_2(),
            _ => (self + self * (self / (self.hypot(ONE) + 1.0))).ln_1p(),
        }
    }

    pub fn acosh(self) -> Pair {
        if self.0 > 1e50 { self.asinh() } else { (self + (self * self - 1.0).sqrt()).ln() }
    }

    pub fn atanh(self) -> Pair {
        (self.ln_1p() - (-self).ln_1p()) / 2.0
    }
}
