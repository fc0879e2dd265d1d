//! Expressions. They are pure and never panic: whatever can fail in Rust is a `Check` statement in front of them.

use super::{ArrayId, Origin, Ty, fold};

/// A scalar variable. Its name is in `Region::var_names`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var {
    pub id: u32,
    pub ty: Ty,
}

/// One element of an array, with one `U64` subscript per dimension. It is in bounds whenever it is reached.
#[derive(Clone, Debug)]
pub struct Access {
    pub array: ArrayId,
    pub ty: Ty,
    pub index: Vec<Expr>,
    pub origin: Origin,
}

impl Access {
    /// The element that many places further along the row.
    pub fn moved(&self, places: i64) -> Access {
        let mut moved = self.clone();
        let last = moved.index.last_mut().expect("an element with neighbours has a subscript");
        *last = &*last + Expr::index(places).cast(last.ty());
        moved
    }
}

/// Two accesses are equal when they name the same element, wherever they were written.
impl PartialEq for Access {
    fn eq(&self, other: &Access) -> bool {
        self.array == other.array && self.index == other.index
    }
}

impl Eq for Access {}

impl std::hash::Hash for Access {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.array, &self.index).hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// The bits of a value, with those beyond the type's width clear.
    Const(Ty, u128),
    Var(Var),
    Load(Access),
    Unary(UnOp, Box<Expr>),
    /// Both operands have one type, also for shifts.
    Binary(BinOp, Box<[Expr; 2]>),
    /// Rust's `as`. Nothing is cast to `Bool`, and floats are not cast to or from 128-bit integers.
    Cast(Ty, Box<Expr>),
    /// The same bits as another type of that width.
    Bitcast(Ty, Box<Expr>),
    /// Condition, value if true, value if false. All three are evaluated, so a load in any of them must be in bounds.
    Select(Box<[Expr; 3]>),
    /// `a * b + c` on floats, rounded once.
    Fma(Box<[Expr; 3]>),
}

/// The result has the operand's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnOp {
    /// Wraps on integers.
    Neg,
    Not,
    /// Wraps on integers.
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    ReverseBits,
    /// Of a `U32`: from the bits of a half-precision float to those of an `f32`, and back with rounding to nearest.
    FromHalf,
    ToHalf,
    /// The value in the lane whose number differs by this mask. All lanes, or all threads of the warp, take part.
    Exchange(u8),
    /// The value in lane 0.
    FirstLane,
    /// Integers whose sum over all lanes is that of the operand's. That is a `Bool` or a product of two `I16`s, widened.
    Condensed,
    /// How many threads a CPU kernel of that much work gets, or how many multiprocessors a GPU has, with the operand for a
    /// guess. Only the host's code asks this and the next two.
    Threads,
    /// How many things of that many bytes fit one core's second-level cache.
    Cached,
    /// Into how many pieces a GPU's runtime wants the region cut, so that its copies overlap its kernels. The operand is unused.
    Pieces,
    /// Of a `Load`, which is not done: the `U64` address of its element.
    Address,
    /// Of a `Load` on SIMD lanes, whose element starts 16 bytes that all exist: the element that many places on.
    Ahead(u8),
    /// Of a `Load` on SIMD lanes, which may be done too: the element that many places further along its row.
    Shifted(i8),
    /// Of a `Load` on SIMD lanes: the element that many places on, among so many in a row that all exist.
    Field(u8, u8),
    /// Of a `Load` whose element starts four bytes that all exist, and that on a GPU are aligned: those as an `I32`.
    Word,
    /// Of a `Load` whose element is the first of two bytes: the `I32` that has each widened to 16 bits.
    SignedPair,
    UnsignedPair,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinOp {
    /// `Add`, `Sub` and `Mul` wrap on integers.
    Add,
    Sub,
    Mul,
    /// Truncates on integers. A zero divisor and `MIN / -1` give an unspecified value, and never trap.
    Div,
    /// Integers only, with the rules of `Div`.
    Rem,
    /// `And`, `Or` and `Xor` take integers or bools.
    And,
    Or,
    Xor,
    /// The amount is taken modulo the width.
    Shl,
    Shr,
    /// On floats, a NaN operand is ignored, as in `f32::min`.
    Min,
    Max,
    CopySign,
    /// These five take an `F32` and that function of it, for which a GPU may use its special function unit.
    RoughExp,
    RoughLn,
    RoughSin,
    RoughCos,
    RoughTanh,
    SaturatingAdd,
    SaturatingSub,
    /// Of `I32`s: the wrapped sum of the products of their `I16`s.
    DotWords,
    /// The same of their bytes, which are signed, unsigned only in the first operand, or unsigned.
    DotSigned,
    DotMixed,
    DotUnsigned,
    /// The `F32` sum of the products of their `bf16`s, with subnormals flushed.
    DotHalves,

    /// From here on the result is a `Bool`.
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    AddOverflows,
    SubOverflows,
    MulOverflows,
}

impl BinOp {
    pub fn is_comparison(self) -> bool {
        matches!(self, BinOp::Eq | BinOp::Ne | BinOp::Lt | BinOp::Le | BinOp::Gt | BinOp::Ge)
    }

    pub fn is_dot(self) -> bool {
        matches!(self, BinOp::DotWords | BinOp::DotSigned | BinOp::DotMixed | BinOp::DotUnsigned | BinOp::DotHalves)
    }

    /// The arithmetic whose overflow this operator tests.
    pub fn overflow_of(self) -> Option<BinOp> {
        match self {
            BinOp::AddOverflows => Some(BinOp::Add),
            BinOp::SubOverflows => Some(BinOp::Sub),
            BinOp::MulOverflows => Some(BinOp::Mul),
            _ => None,
        }
    }
}

/// The constructors fold constants and drop identities such as `x + 0`, so prefer them to the variants.
impl Expr {
    pub const TRUE: Expr = Expr::Const(Ty::Bool, 1);
    pub const FALSE: Expr = Expr::Const(Ty::Bool, 0);

    /// An integer or bool constant, wrapped to the type.
    pub fn int(ty: Ty, value: i128) -> Expr {
        Expr::Const(ty, value as u128 & ty.mask())
    }

    /// A float constant, rounded to the type.
    pub fn float(ty: Ty, value: f64) -> Expr {
        Expr::Const(ty, if ty == Ty::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() })
    }

    /// An `I64` constant, the type of the back end's own counters.
    pub fn index(value: i64) -> Expr {
        Expr::int(Ty::I64, value.into())
    }

    pub fn unary(op: UnOp, a: Expr) -> Expr {
        fold::unary(op, a)
    }

    pub fn binary(op: BinOp, a: Expr, b: Expr) -> Expr {
        fold::binary(op, a, b)
    }

    pub fn cast(self, ty: Ty) -> Expr {
        fold::cast(ty, self)
    }

    pub fn bitcast(self, ty: Ty) -> Expr {
        match self {
            same if same.ty() == ty => same,
            Expr::Const(_, bits) => Expr::Const(ty, bits),
            other => Expr::Bitcast(ty, Box::new(other)),
        }
    }

    pub fn select(cond: Expr, yes: Expr, no: Expr) -> Expr {
        fold::select(cond, yes, no)
    }

    pub fn ty(&self) -> Ty {
        match self {
            Expr::Const(ty, _) | Expr::Cast(ty, _) | Expr::Bitcast(ty, _) => *ty,
            Expr::Var(var) => var.ty,
            Expr::Load(access) => access.ty,
            Expr::Unary(UnOp::Address, _) => Ty::U64,
            Expr::Unary(UnOp::Word | UnOp::SignedPair | UnOp::UnsignedPair, _) => Ty::I32,
            Expr::Unary(_, a) => a.ty(),
            Expr::Binary(op, _) if op.is_comparison() || op.overflow_of().is_some() => Ty::Bool,
            Expr::Binary(BinOp::DotHalves, _) => Ty::F32,
            Expr::Binary(_, operands) => operands[1].ty(),
            Expr::Select(operands) | Expr::Fma(operands) => operands[2].ty(),
        }
    }

    /// The value of an integer or bool constant, unless it is a `U128` beyond `i128::MAX`.
    pub fn as_int(&self) -> Option<i128> {
        match *self {
            Expr::Const(ty, bits) if ty.is_signed() => Some(((bits << (128 - ty.bits())) as i128) >> (128 - ty.bits())),
            Expr::Const(ty, bits) if !ty.is_float() => bits.try_into().ok(),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Expr::Const(Ty::F32, bits) => Some(f32::from_bits(bits as u32).into()),
            Expr::Const(Ty::F64, bits) => Some(f64::from_bits(bits as u64)),
            _ => None,
        }
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Expr {
        Expr::Var(var)
    }
}

/// The right operand of an operator. A bare number takes the left operand's type.
pub trait IntoExpr {
    fn of_type(self, ty: Ty) -> Expr;
}

impl IntoExpr for Expr {
    fn of_type(self, _: Ty) -> Expr {
        self
    }
}

impl IntoExpr for &Expr {
    fn of_type(self, _: Ty) -> Expr {
        self.clone()
    }
}

impl IntoExpr for Var {
    fn of_type(self, _: Ty) -> Expr {
        self.into()
    }
}

impl IntoExpr for i64 {
    fn of_type(self, ty: Ty) -> Expr {
        if ty.is_float() { Expr::float(ty, self as f64) } else { Expr::int(ty, self.into()) }
    }
}

/// The binary operators that have no Rust symbol which could build an expression.
pub trait Operators: IntoExpr + Sized {
    fn op(self, op: BinOp, other: impl IntoExpr) -> Expr {
        let left = self.of_type(Ty::I64);
        let right = other.of_type(left.ty());
        Expr::binary(op, left, right)
    }

    fn equals(self, other: impl IntoExpr) -> Expr {
        self.op(BinOp::Eq, other)
    }

    fn below(self, other: impl IntoExpr) -> Expr {
        self.op(BinOp::Lt, other)
    }

    fn at_most(self, other: impl IntoExpr) -> Expr {
        self.op(BinOp::Le, other)
    }

    fn above(self, other: impl IntoExpr) -> Expr {
        self.op(BinOp::Gt, other)
    }

    fn at_least(self, other: impl IntoExpr) -> Expr {
        self.op(BinOp::Ge, other)
    }

    fn min(self, other: impl IntoExpr) -> Expr {
        self.op(BinOp::Min, other)
    }

    fn max(self, other: impl IntoExpr) -> Expr {
        self.op(BinOp::Max, other)
    }

    /// The quotient, rounded up, of a value that is not negative by a positive one.
    fn div_ceil(self, other: impl IntoExpr) -> Expr {
        let left = self.of_type(Ty::I64);
        let (ty, right) = (left.ty(), other.of_type(left.ty()));
        let unsigned = Ty::int(ty.bits(), false);
        ((left + (&right - 1)).cast(unsigned) / right.cast(unsigned)).cast(ty)
    }
}

macro_rules! operators {
    ($($left:ty),*) => {$(
        impl Operators for $left {}

        impl std::ops::Not for $left {
            type Output = Expr;
            fn not(self) -> Expr {
                Expr::unary(UnOp::Not, self.of_type(Ty::Bool))
            }
        }

        operators!(@ $left: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, BitAnd bitand And,
            BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr);
    )*};
    (@ $left:ty: $($name:ident $method:ident $op:ident),*) => {$(
        impl<T: IntoExpr> std::ops::$name<T> for $left {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                self.op(BinOp::$op, other)
            }
        }
    )*};
}

operators!(Expr, &Expr, Var);

/// Without these, the names would also be those of `Ord`'s methods.
impl Var {
    pub fn min(self, other: impl IntoExpr) -> Expr {
        self.op(BinOp::Min, other)
    }

    pub fn max(self, other: impl IntoExpr) -> Expr {
        self.op(BinOp::Max, other)
    }
}
