//! The numbers that pass between the host code and a region.

/// A primitive type, which travels in a slot as its bits.
pub trait Scalar: Copy + std::fmt::Debug + 'static {
    /// The relative difference that `OFFLOAD_VERIFY` allows an approximate float. Zero for other types.
    const TOLERANCE: f64 = 0.0;

    /// With the bits beyond the type's width clear.
    fn to_slot(self) -> u128;

    /// Ignores the bits beyond the type's width.
    fn from_slot(bits: u128) -> Self;

    /// Its value, unless it is not a number.
    fn as_number(self) -> Option<f64> {
        None
    }
}

macro_rules! scalars {
    ($($ty:ty $([$tolerance:literal])?: |$value:ident| $unsigned:expr, |$bits:ident| $from:expr;)*) => {$(
        impl Scalar for $ty {
            $(const TOLERANCE: f64 = $tolerance;)?

            #[inline(always)]
            fn to_slot(self) -> u128 {
                let $value = self;
                $unsigned as u128
            }

            #[inline(always)]
            fn from_slot($bits: u128) -> $ty {
                $from
            }

            fn as_number(self) -> Option<f64> {
                Some(self as f64)
            }
        }
    )*};
    ($($signed:ty, $unsigned:ty;)*) => {
        scalars! { $(
            $signed: |value| value as $unsigned, |bits| bits as $signed;
            $unsigned: |value| value, |bits| bits as $unsigned;
        )* }
    };
}

scalars! { i8, u8; i16, u16; i32, u32; i64, u64; i128, u128; isize, usize; }
scalars! {
    f32 [1e-3]: |value| value.to_bits(), |bits| f32::from_bits(bits as u32);
    f64 [1e-9]: |value| value.to_bits(), |bits| f64::from_bits(bits as u64);
}

impl Scalar for bool {
    #[inline(always)]
    fn to_slot(self) -> u128 {
        self as u128
    }

    #[inline(always)]
    fn from_slot(bits: u128) -> bool {
        bits & 1 == 1
    }
}

impl Scalar for char {
    #[inline(always)]
    fn to_slot(self) -> u128 {
        self as u128
    }

    #[inline(always)]
    fn from_slot(bits: u128) -> char {
        char::from_u32(bits as u32).unwrap_or_default()
    }
}
