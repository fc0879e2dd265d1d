//! The scalar types. Aggregates never reach the IR: the front end splits them into scalars.

/// `usize` and `isize` are `U64` and `I64`, and `char` is `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Ty {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    U128,
    F32,
    F64,
}

impl Ty {
    pub const ALL: [Ty; 13] = {
        use Ty::*;
        [Bool, I8, I16, I32, I64, I128, U8, U16, U32, U64, U128, F32, F64]
    };

    /// The integer type of that many bits.
    pub fn int(bits: u32, signed: bool) -> Ty {
        let found = Ty::ALL.into_iter().find(|ty| ty.is_int() && ty.bits() == bits && ty.is_signed() == signed);
        found.expect("an integer width")
    }

    pub fn bits(self) -> u32 {
        match self {
            Ty::Bool => 1,
            Ty::I8 | Ty::U8 => 8,
            Ty::I16 | Ty::U16 => 16,
            Ty::I32 | Ty::U32 | Ty::F32 => 32,
            Ty::I64 | Ty::U64 | Ty::F64 => 64,
            Ty::I128 | Ty::U128 => 128,
        }
    }

    /// The size in memory, which is also the alignment.
    pub fn bytes(self) -> u64 {
        u64::from(self.bits().div_ceil(8))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Ty::F32 | Ty::F64)
    }

    pub fn is_int(self) -> bool {
        !self.is_float() && self != Ty::Bool
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(self) -> bool {
        matches!(self, Ty::I8 | Ty::I16 | Ty::I32 | Ty::I64 | Ty::I128)
    }

    /// The bits that a value of this type may have set.
    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }

    /// The least and greatest value of an integer type. `U128` is cut off at `i128::MAX`.
    pub fn range(self) -> (i128, i128) {
        if self.is_signed() {
            let max = (self.mask() >> 1) as i128;
            (-max - 1, max)
        } else {
            (0, self.mask().min(i128::MAX as u128) as i128)
        }
    }

    pub fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "i128", "u8", "u16", "u32", "u64", "u128", "f32", "f64"][self as usize]
    }
}
