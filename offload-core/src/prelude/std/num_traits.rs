// The traits of the `num-traits` crate that generic numeric code is written against, for the primitives.

pub trait Zero: Add<Self> {
    fn zero() -> Self;

    fn is_zero(&self) -> bool;
}

impl<T: Number> Zero for T {
    fn zero() -> T {
        0u8 as T
    }

    fn is_zero(&self) -> bool {
        *self == 0u8 as T
    }
}

pub trait One: Mul<Self> {
    fn one() -> Self;
}

impl<T: Number> One for T {
    fn one() -> T {
        1u8 as T
    }
}

pub trait Num: Zero + One + PartialEq<Self> {}
impl<T: Number> Num for T {}
pub trait NumAssign: Num {}
impl<T: Number> NumAssign for T {}

/// A float becomes an integer if its whole part fits.
fn converted<T, U>(value: U) -> Option<T> {
    let is_float = |half| half != 0.0;
    if is_float(0.5f64 as T as f64) {
        Some(value as T)
    } else if is_float(0.5f64 as U as f64) {
        let whole = (value as f64).trunc();
        (whole >= T::MIN as f64 && whole < T::MAX as f64 + 1.0).then_some(whole as T)
    } else {
        <T as TryFrom<U>>::try_from(value).ok()
    }
}

pub trait ToPrimitive {
    fn to_f32(&self) -> Option<f32> {
        <f32 as NumCast>::from(*self)
    }

    fn to_f64(&self) -> Option<f64> {
        <f64 as NumCast>::from(*self)
    }

    fn to_i32(&self) -> Option<i32> {
        <i32 as NumCast>::from(*self)
    }

    fn to_i64(&self) -> Option<i64> {
        <i64 as NumCast>::from(*self)
    }

    fn to_u8(&self) -> Option<u8> {
        <u8 as NumCast>::from(*self)
    }

    fn to_u32(&self) -> Option<u32> {
        <u32 as NumCast>::from(*self)
    }

    fn to_u64(&self) -> Option<u64> {
        <u64 as NumCast>::from(*self)
    }

    fn to_usize(&self) -> Option<usize> {
        <usize as NumCast>::from(*self)
    }
}

impl<T: Number> ToPrimitive for T {}

pub trait FromPrimitive {
    fn from_f32(value: f32) -> Option<Self> {
        <Self as NumCast>::from(value)
    }

    fn from_f64(value: f64) -> Option<Self> {
        <Self as NumCast>::from(value)
    }

    fn from_i32(value: i32) -> Option<Self> {
        <Self as NumCast>::from(value)
    }

    fn from_i64(value: i64) -> Option<Self> {
        <Self as NumCast>::from(value)
    }

    fn from_u8(value: u8) -> Option<Self> {
        <Self as NumCast>::from(value)
    }

    fn from_u32(value: u32) -> Option<Self> {
        <Self as NumCast>::from(value)
    }

    fn from_u64(value: u64) -> Option<Self> {
        <Self as NumCast>::from(value)
    }

    fn from_usize(value: usize) -> Option<Self> {
        <Self as NumCast>::from(value)
    }
}

impl<T: Number> FromPrimitive for T {}

pub trait NumCast: ToPrimitive {
    fn from<U>(value: U) -> Option<Self>;
}

impl<T: Number> NumCast for T {
    fn from<U>(value: U) -> Option<T> {
        converted(value)
    }
}

macro_rules! float_trait {
    ($($constant:ident $value:ident)*; $($unary:ident)*; $($binary:ident)*; $($test:ident)*) => {
        /// Each method is the float's own.
        pub trait NumFloat: Num + NumCast + PartialOrd<Self> + Neg {
            $(fn $constant() -> Self { Self::$value })*
            $(fn $unary(self) -> Self { Self::$unary(self) })*
            $(fn $binary(self, other: Self) -> Self { Self::$binary(self, other) })*
            $(fn $test(self) -> bool { Self::$test(self) })*
            fn powi(self, exponent: i32) -> Self { Self::powi(self, exponent) }
            fn mul_add(self, factor: Self, addend: Self) -> Self { Self::mul_add(self, factor, addend) }
            fn sin_cos(self) -> (Self, Self) { Self::sin_cos(self) }
        }
    };
}

float_trait! {
    nan NAN infinity INFINITY neg_infinity NEG_INFINITY min_value MIN max_value MAX epsilon EPSILON
    min_positive_value MIN_POSITIVE;
    abs sqrt floor ceil trunc round fract recip signum cbrt exp exp2 exp_m1 ln ln_1p log2 log10 sin cos tan asin acos
    atan sinh cosh tanh asinh acosh atanh;
    min max copysign powf hypot atan2 log;
    is_nan is_finite is_infinite is_sign_negative is_sign_positive
}

impl<T: Float> NumFloat for T {}
