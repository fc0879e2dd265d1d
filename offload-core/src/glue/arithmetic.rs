//! IR expressions as Rust, for the lengths that the host needs before a region runs.

use proc_macro2::{Literal, TokenStream};

use crate::ir::{BinOp, Expr, Ty, UnOp, Var};
use crate::syntax::tokens::{code, ir_type, rt, spelled};

/// Like the IR, the result never panics. `bits` gives a variable's slot.
pub fn evaluate(expr: &Expr, bits: &dyn Fn(Var) -> TokenStream) -> TokenStream {
    let operands: Vec<_> = expr.children().iter().map(|operand| evaluate(operand, bits)).collect();
    let (rt, ty) = (rt(), ir_type(expr.ty()));
    let from_slot = |bits: TokenStream| code!(<#ty as #rt::Scalar>::from_slot(#bits));
    match (expr, &operands[..]) {
        (Expr::Const(_, value), _) => {
            let value = Literal::u128_unsuffixed(*value);
            from_slot(code!(#value))
        }
        (Expr::Var(var), _) => from_slot(bits(*var)),
        (Expr::Unary(op, own), [a]) => {
            op.written_out(own).map_or_else(|| unary(*op, expr.ty(), a), |it| evaluate(&it, bits))
        }
        (Expr::Binary(op, sides), [a, b]) => binary(*op, sides[0].ty(), a, b),
        (Expr::Cast(ty, from), [a]) => {
            let (ty, by_way_of) = (ir_type(*ty), (from.ty() == Ty::Bool).then(|| code!(as u8)));
            code!((#a #by_way_of as #ty))
        }
        (Expr::Bitcast(..), [a]) => from_slot(code!(#rt::Scalar::to_slot(#a))),
        (Expr::Select(_), [cond, yes, no]) => code!((if #cond { #yes } else { #no })),
        (Expr::Fma(_), [a, b, c]) => code!(#a.mul_add(#b, #c)),
        _ => unreachable!("an expression of inputs loads nothing"),
    }
}

fn unary(op: UnOp, ty: Ty, a: &TokenStream) -> TokenStream {
    let method = spelled(match op {
        UnOp::Not => return code!((!#a)),
        UnOp::Neg if ty.is_float() => return code!((-#a)),
        UnOp::Neg => "wrapping_neg",
        UnOp::Abs if ty.is_float() => "abs",
        UnOp::Abs if ty.is_signed() => "wrapping_abs",
        UnOp::Abs | UnOp::FromHalf | UnOp::ToHalf => return a.clone(),
        UnOp::Sqrt => "sqrt",
        UnOp::Floor => "floor",
        UnOp::Ceil => "ceil",
        UnOp::Trunc => "trunc",
        UnOp::RoundTiesEven => "round_ties_even",
        UnOp::CountOnes => "count_ones",
        UnOp::LeadingZeros => "leading_zeros",
        UnOp::TrailingZeros => "trailing_zeros",
        UnOp::SwapBytes => "swap_bytes",
        UnOp::ReverseBits => "reverse_bits",
        _ => unreachable!("an expression of inputs has nothing of a machine's"),
    });
    let ty = ir_type(ty);
    code!((#a.#method() as #ty))
}

fn binary(op: BinOp, ty: Ty, a: &TokenStream, b: &TokenStream) -> TokenStream {
    match op {
        BinOp::Add if ty.is_float() => code!((#a + #b)),
        BinOp::Sub if ty.is_float() => code!((#a - #b)),
        BinOp::Mul if ty.is_float() => code!((#a * #b)),
        BinOp::Div if ty.is_float() => code!((#a / #b)),
        BinOp::Add => code!(#a.wrapping_add(#b)),
        BinOp::Sub => code!(#a.wrapping_sub(#b)),
        BinOp::Mul => code!(#a.wrapping_mul(#b)),
        BinOp::Div => code!(#a.checked_div(#b).unwrap_or(0)),
        BinOp::Rem => code!(#a.checked_rem(#b).unwrap_or(0)),
        BinOp::And => code!((#a & #b)),
        BinOp::Or => code!((#a | #b)),
        BinOp::Xor => code!((#a ^ #b)),
        BinOp::Shl => code!(#a.wrapping_shl(#b as u32)),
        BinOp::Shr => code!(#a.wrapping_shr(#b as u32)),
        BinOp::Min => code!(#a.min(#b)),
        BinOp::Max => code!(#a.max(#b)),
        BinOp::CopySign => code!(#a.copysign(#b)),
        BinOp::RoughExp | BinOp::RoughLn | BinOp::RoughSin | BinOp::RoughCos | BinOp::RoughTanh => b.clone(),
        BinOp::DotWords | BinOp::DotSigned | BinOp::DotMixed | BinOp::DotUnsigned | BinOp::DotHalves => {
            unreachable!("only kernels have words")
        }
        BinOp::SaturatingAdd => code!(#a.saturating_add(#b)),
        BinOp::SaturatingSub => code!(#a.saturating_sub(#b)),
        BinOp::Eq => code!((#a == #b)),
        BinOp::Ne => code!((#a != #b)),
        BinOp::Lt => code!((#a < #b)),
        BinOp::Le => code!((#a <= #b)),
        BinOp::Gt => code!((#a > #b)),
        BinOp::Ge => code!((#a >= #b)),
        BinOp::AddOverflows => code!(#a.overflowing_add(#b).1),
        BinOp::SubOverflows => code!(#a.overflowing_sub(#b).1),
        BinOp::MulOverflows => code!(#a.overflowing_mul(#b).1),
    }
}
