//! Seeded arguments that reach every exponent, and crowd where the algorithms change course.

pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        let mixed = (self.0 ^ (self.0 >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed ^ (mixed >> 29)
    }

    /// Uniform from -1 to 1.
    fn signed(&mut self) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.bits() as usize % choices.len()]
    }
}

/// What the tests need of `f32` and `f64`.
pub trait Float: Copy + Into<f64> + std::fmt::Debug {
    const DIGITS: i32;
    const LEAST: f64;
    const LEAST_NORMAL: f64;
    const GREATEST: f64;
    fn nearest(x: f64) -> Self;
    fn any(bits: u64) -> Self;
}

macro_rules! float {
    ($($float:ident)*) => {$(
        impl Float for $float {
            const DIGITS: i32 = $float::MANTISSA_DIGITS as i32;
            const LEAST: f64 = $float::from_bits(1) as f64;
            const LEAST_NORMAL: f64 = $float::MIN_POSITIVE as f64;
            const GREATEST: f64 = $float::MAX as f64;

            fn nearest(x: f64) -> $float {
                x as $float
            }

            fn any(bits: u64) -> $float {
                $float::from_bits(bits as _)
            }
        }
    )*};
}

float!(f32 f64);

fn special<F: Float>() -> Vec<F> {
    let below_one = 1.0 - 0.5f64.powi(F::DIGITS);
    let whole = 2f64.powi(F::DIGITS);
    let ends = [0.0, F::LEAST, F::LEAST_NORMAL, F::GREATEST, f64::INFINITY, f64::NAN];
    let middle =
        [below_one / 2.0, 0.5, below_one, 1.0, 1.5, 2.0, 2.5, 3.0, 10.0, whole / 2.0 - 0.5, whole - 1.0, whole];
    ends.into_iter().chain(middle).flat_map(|x| [F::nearest(x), F::nearest(-x)]).collect()
}

fn argument<F: Float>(random: &mut Random) -> F {
    let nudge = random.signed() * (-random.signed().abs() * f64::from(F::DIGITS + 2)).exp2();
    let landmarks = [0.25, 0.3466, 0.5, 0.707, 1.0, 1.414, 2.0, F::GREATEST.ln(), F::LEAST.ln(), F::LEAST.log2()];
    F::nearest(match random.bits() % 7 {
        0 => return F::any(random.bits()),
        1 => random.signed(),
        2 => random.signed() * random.pick(&[3.0, 20.0, F::LEAST.log2()]),
        3 => nudge,
        4 => random.pick(&landmarks) * (1.0 + nudge) * random.pick(&[1.0, -1.0]),
        5 => (random.signed().abs() * 50.0).exp2().round() * std::f64::consts::FRAC_PI_2,
        _ => random.signed() * random.pick(&[F::LEAST_NORMAL, F::GREATEST, 1e6, 1e9]),
    })
}

/// Often of like size, or such that the first to the power of the second is in range.
fn arguments<F: Float>(random: &mut Random) -> (F, F) {
    let x: F = argument(random);
    let power = random.signed() * F::LEAST.ln() / x.into().abs().ln();
    let y = match random.bits() % 5 {
        0 => x.into() * (random.signed() * 3.0),
        1 => power,
        2 => power.round(),
        _ => return (x, argument(random)),
    };
    (x, F::nearest(y))
}

/// Every pair of special values, and so many random pairs.
pub fn sample<F: Float>(count: usize) -> impl Iterator<Item = (F, F)> {
    let pairs = special().into_iter().flat_map(|x| special().into_iter().map(move |y| (x, y)));
    let mut random = Random(1);
    pairs.chain((0..count).map(move |_| arguments(&mut random)))
}
