// The methods and constants of floats.

trait Encoded {
    type Bits;
}

impl Encoded for f32 {
    type Bits = u32;
}

impl Encoded for f64 {
    type Bits = u64;
}

impl f32 {
    pub const MAX: f32 = 3.4028235e38;
    pub const MIN_POSITIVE: f32 = 1.1754944e-38;
    pub const EPSILON: f32 = 1.1920929e-7;
    pub const MANTISSA_DIGITS: u32 = 24;
    pub const NAN: f32 = f32::from_bits(0x7FC0_0000);
}

impl f64 {
    pub const MAX: f64 = 1.7976931348623157e308;
    pub const MIN_POSITIVE: f64 = 2.2250738585072014e-308;
    pub const EPSILON: f64 = 2.220446049250313e-16;
    pub const MANTISSA_DIGITS: u32 = 53;
    pub const NAN: f64 = f64::from_bits(0x7FF8_0000_0000_0000);
}

impl<T: Float> T {
    pub const MIN: T = -T::MAX;
    pub const INFINITY: T = 1.0 / 0.0;
    pub const NEG_INFINITY: T = -T::INFINITY;
    pub fn abs(self) -> T;
    pub fn sqrt(self) -> T;
    pub fn floor(self) -> T;
    pub fn ceil(self) -> T;
    pub fn trunc(self) -> T;
    pub fn round(self) -> T;
    pub fn round_ties_even(self) -> T;
    pub fn cbrt(self) -> T;
    pub fn exp(self) -> T;
    pub fn exp2(self) -> T;
    pub fn exp_m1(self) -> T;
    pub fn ln(self) -> T;
    pub fn ln_1p(self) -> T;
    pub fn log2(self) -> T;
    pub fn log10(self) -> T;
    pub fn sin(self) -> T;
    pub fn cos(self) -> T;
    pub fn tan(self) -> T;
    pub fn asin(self) -> T;
    pub fn acos(self) -> T;
    pub fn atan(self) -> T;
    pub fn sinh(self) -> T;
    pub fn cosh(self) -> T;
    pub fn tanh(self) -> T;
    pub fn asinh(self) -> T;
    pub fn acosh(self) -> T;
    pub fn atanh(self) -> T;
    pub fn min(self, other: T) -> T;
    pub fn max(self, other: T) -> T;
    pub fn copysign(self, other: T) -> T;
    pub fn powf(self, other: T) -> T;
    pub fn hypot(self, other: T) -> T;
    pub fn atan2(self, other: T) -> T;
    pub fn log(self, other: T) -> T;
    pub fn mul_add(self, factor: T, addend: T) -> T;

    pub fn powi(self, exponent: i32) -> T {
        let product = power(self, exponent.unsigned_abs(), 1.0, |a, b| a * b);
        if exponent < 0 { 1.0 / product } else { product }
    }

    pub fn sin_cos(self) -> (T, T) {
        (self.sin(), self.cos())
    }

    pub fn recip(self) -> T {
        1.0 / self
    }

    pub fn fract(self) -> T {
        self - self.trunc()
    }

    pub fn signum(self) -> T {
        if self.is_nan() { T::NAN } else { T::copysign(1.0, self) }
    }

    pub fn clamp(self, min: T, max: T) -> T {
        assert!(min <= max, "min > max, or either was NaN. min = {min:?}, max = {max:?}");
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }

    pub fn to_degrees(self) -> T {
        self * 57.29577951308232
    }

    pub fn to_radians(self) -> T {
        self * (f64_consts::PI as T / 180.0)
    }

    pub fn rem_euclid(self, other: T) -> T {
        let rest = self % other;
        if rest < 0.0 { rest + other.abs() } else { rest }
    }

    pub fn div_euclid(self, other: T) -> T {
        let quotient = (self / other).trunc();
        if self % other < 0.0 { quotient - other.signum() } else { quotient }
    }

    pub fn is_nan(self) -> bool {
        self != self
    }

    pub fn is_infinite(self) -> bool {
        self.abs() == T::INFINITY
    }

    pub fn is_finite(self) -> bool {
        self.abs() < T::INFINITY
    }

    pub fn is_normal(self) -> bool {
        self.is_finite() & (self.abs() >= T::MIN_POSITIVE)
    }

    pub fn is_subnormal(self) -> bool {
        (self != 0.0) & (self.abs() < T::MIN_POSITIVE)
    }

    pub fn is_sign_negative(self) -> bool {
        self.to_bits().cast_signed() < 0
    }

    pub fn is_sign_positive(self) -> bool {
        !self.is_sign_negative()
    }

    pub fn total_cmp(&self, other: &T) -> Ordering {
        let rank = |value: T| {
            let bits = value.to_bits().cast_signed();
            if bits < 0 { !(-value).to_bits().cast_signed() } else { bits }
        };
        ordering(rank(*self) < rank(*other), rank(*self) > rank(*other))
    }

    pub fn to_bits(self) -> <T as Encoded>::Bits {
        bitcast(self)
    }

    pub fn from_bits(bits: <T as Encoded>::Bits) -> T {
        bitcast(bits)
    }

    pub fn to_le_bytes(self) -> [u8; size_of::<T>()] {
        self.to_bits().to_le_bytes()
    }

    pub fn to_be_bytes(self) -> [u8; size_of::<T>()] {
        self.to_bits().to_be_bytes()
    }

    pub fn to_ne_bytes(self) -> [u8; size_of::<T>()] {
        self.to_le_bytes()
    }

    pub fn from_le_bytes(bytes: [u8; size_of::<T>()]) -> T {
        T::from_bits(joined(&bytes))
    }

    pub fn from_be_bytes(bytes: [u8; size_of::<T>()]) -> T {
        T::from_bits(joined::<<T as Encoded>::Bits>(&bytes).swap_bytes())
    }

    pub fn from_ne_bytes(bytes: [u8; size_of::<T>()]) -> T {
        T::from_le_bytes(bytes)
    }
}

macro_rules! constants {
    ($($name:ident $value:literal)*) => {
        pub mod f32_consts {
            $(pub const $name: f32 = $value;)*
        }

        pub mod f64_consts {
            $(pub const $name: f64 = $value;)*
        }
    };
}

constants! {
    E 2.718281828459045
    PI 3.141592653589793
    TAU 6.283185307179586
    FRAC_PI_2 1.5707963267948966
    FRAC_PI_3 1.0471975511965979
    FRAC_PI_4 0.7853981633974483
    FRAC_PI_6 0.5235987755982989
    FRAC_PI_8 0.39269908169872414
    FRAC_1_PI 0.3183098861837907
    FRAC_2_PI 0.6366197723675814
    FRAC_2_SQRT_PI 1.1283791670955126
    SQRT_2 1.4142135623730951
    FRAC_1_SQRT_2 0.7071067811865476
    LN_2 0.6931471805599453
    LN_10 2.302585092994046
    LOG2_E 1.4426950408889634
    LOG2_10 3.321928094887362
    LOG10_E 0.4342944819032518
    LOG10_2 0.3010299956639812
}
