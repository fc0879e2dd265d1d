//! The types that each operator takes.

use super::{BinOp, Expr, Ty, UnOp};

impl UnOp {
    /// Whether this means nothing until code has been mapped to a machine.
    pub fn is_of_machine(self) -> bool {
        use UnOp::*;
        matches!(
            self,
            Exchange(_)
                | FirstLane
                | Condensed
                | Threads
                | Cached
                | Pieces
                | Address
                | Ahead(_)
                | Shifted(_)
                | Field(..)
                | Word
                | SignedPair
                | UnsignedPair
        )
    }

    fn takes(self, operand: &Expr) -> bool {
        use UnOp::*;
        let (ty, is_load) = (operand.ty(), matches!(operand, Expr::Load(_)));
        match self {
            Neg | Abs => ty != Ty::Bool,
            Not => !ty.is_float(),
            Sqrt | Floor | Ceil | Trunc | RoundTiesEven => ty.is_float(),
            CountOnes | LeadingZeros | TrailingZeros | SwapBytes | ReverseBits | Condensed => ty.is_int(),
            FromHalf | ToHalf => ty == Ty::U32,
            Exchange(_) | FirstLane => true,
            Threads | Cached | Pieces => ty == Ty::I64,
            Address | Shifted(_) => is_load,
            Word => is_load && ty.bits() <= 16,
            SignedPair | UnsignedPair => is_load && ty.bits() == 8,
            Ahead(places) => is_load && u64::from(places) * ty.bytes() < 16,
            Field(place, count) => is_load && place < count,
        }
    }
}

impl BinOp {
    pub(super) fn takes(self, ty: Ty) -> bool {
        use BinOp::*;
        match self {
            Add | Sub | Mul | Div => ty != Ty::Bool,
            Rem | Shl | Shr | SaturatingAdd | SaturatingSub | AddOverflows | SubOverflows | MulOverflows => ty.is_int(),
            And | Or | Xor => !ty.is_float(),
            CopySign => ty.is_float(),
            DotWords | DotSigned | DotMixed | DotUnsigned | DotHalves => ty == Ty::I32,
            RoughExp | RoughLn | RoughSin | RoughCos | RoughTanh => ty == Ty::F32,
            Min | Max | Eq | Ne | Lt | Le | Gt | Ge => true,
        }
    }
}

/// What is wrong with the outermost operation of `expr`, if anything is.
pub(super) fn fault(expr: &Expr) -> Option<String> {
    let operator = match expr {
        Expr::Const(ty, bits) if *bits > ty.mask() => return Some(format!("{bits:#x} is no {}", ty.name())),
        Expr::Load(access) if access.index.iter().any(|subscript| subscript.ty() != Ty::U64) => "indexing".to_owned(),
        Expr::Unary(op, a) if !op.takes(a) => format!("{op:?}"),
        Expr::Binary(op, e) if e[0].ty() != e[1].ty() || !op.takes(e[0].ty()) => format!("{op:?}"),
        Expr::Cast(ty, a) if !casts(a.ty(), *ty) => format!("a cast to {}", ty.name()),
        Expr::Bitcast(ty, a) if ty.bits() != a.ty().bits() => format!("a bitcast to {}", ty.name()),
        Expr::Select(e) if e[0].ty() != Ty::Bool || e[1].ty() != e[2].ty() => "Select".to_owned(),
        Expr::Fma(e) if !e.iter().all(|operand| operand.ty().is_float() && operand.ty() == e[2].ty()) => "Fma".into(),
        _ => return None,
    };
    let types = Vec::from_iter(expr.children().iter().map(|operand| operand.ty().name()));
    Some(format!("{operator} does not take ({})", types.join(", ")))
}

fn casts(from: Ty, to: Ty) -> bool {
    let needs_library = |a: Ty, b: Ty| a.is_float() && b.bits() == 128;
    to != Ty::Bool && !needs_library(from, to) && !needs_library(to, from)
}
