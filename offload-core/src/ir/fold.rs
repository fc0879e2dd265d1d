//! Constant folding and the identities that hold for every value, applied as expressions are built.

use super::{BinOp, Expr, Ty, UnOp};
use std::cmp::Ordering;

pub fn unary(op: UnOp, a: Expr) -> Expr {
    let ty = a.ty();
    let sign = 1 << (ty.bits() - 1);
    let spare = 128 - ty.bits();
    let bits = match (op, &a) {
        (UnOp::Not, Expr::Unary(UnOp::Not, inner)) => return (**inner).clone(),
        (UnOp::Neg, Expr::Const(_, x)) if ty.is_float() => x ^ sign,
        (UnOp::Abs, Expr::Const(_, x)) if ty.is_float() => x & !sign,
        (UnOp::Neg, Expr::Const(_, x)) => x.wrapping_neg(),
        (UnOp::Abs, Expr::Const(_, x)) if ty.is_signed() && x & sign != 0 => x.wrapping_neg(),
        (UnOp::Abs, Expr::Const(_, x)) => *x,
        (UnOp::Not, Expr::Const(_, x)) => !x,
        (UnOp::CountOnes, Expr::Const(_, x)) => x.count_ones().into(),
        (UnOp::LeadingZeros, Expr::Const(_, x)) => (x.leading_zeros() - spare).into(),
        (UnOp::TrailingZeros, Expr::Const(_, x)) => x.trailing_zeros().min(ty.bits()).into(),
        (UnOp::SwapBytes, Expr::Const(_, x)) => x.swap_bytes() >> spare,
        (UnOp::ReverseBits, Expr::Const(_, x)) => x.reverse_bits() >> spare,
        _ => return Expr::Unary(op, Box::new(a)),
    };
    Expr::Const(ty, bits & ty.mask())
}

pub fn binary(op: BinOp, a: Expr, b: Expr) -> Expr {
    use BinOp::*;
    let ty = a.ty();
    if let (Some(x), Some(y)) = (a.as_float(), b.as_float()) {
        return floats(op, ty, x, y).unwrap_or_else(|| Expr::Binary(op, Box::new([a, b])));
    }
    if ty.is_float() {
        return Expr::Binary(op, Box::new([a, b]));
    }
    if let (Expr::Const(_, x), Expr::Const(_, y)) = (&a, &b)
        && let Some(folded) = integers(op, ty, *x, *y)
    {
        return folded;
    }
    let full = |e: &Expr| *e == Expr::Const(ty, ty.mask());
    match (op, a.as_int(), b.as_int()) {
        (Add | Sub | Or | Xor | Shl | Shr | SaturatingAdd | SaturatingSub, _, Some(0)) | (Mul | Div, _, Some(1)) => a,
        (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) => b,
        (Mul | And, Some(0), _) | (Mul | And, _, Some(0)) | (Rem, _, Some(1)) => Expr::int(ty, 0),
        (AddOverflows | SubOverflows, _, Some(0)) | (AddOverflows, Some(0), _) => Expr::FALSE,
        (MulOverflows, Some(0 | 1), _) | (MulOverflows, _, Some(0 | 1)) => Expr::FALSE,
        (And, ..) if full(&b) => a,
        (And, ..) if full(&a) => b,
        (Or, ..) if full(&a) || full(&b) => Expr::Const(ty, ty.mask()),
        (Min | Max | And | Or, ..) if a == b => a,
        (Sub | Xor, ..) if a == b => Expr::int(ty, 0),
        (Eq | Le | Ge, ..) if a == b => Expr::TRUE,
        (Ne | Lt | Gt, ..) if a == b => Expr::FALSE,
        _ => Expr::Binary(op, Box::new([a, b])),
    }
}

fn compare(op: BinOp, order: Option<Ordering>) -> Option<Expr> {
    let holds = match op {
        BinOp::Eq => order.is_some_and(Ordering::is_eq),
        BinOp::Ne => !order.is_some_and(Ordering::is_eq),
        BinOp::Lt => order.is_some_and(Ordering::is_lt),
        BinOp::Le => order.is_some_and(Ordering::is_le),
        BinOp::Gt => order.is_some_and(Ordering::is_gt),
        BinOp::Ge => order.is_some_and(Ordering::is_ge),
        _ => return None,
    };
    Some(Expr::int(Ty::Bool, holds.into()))
}

/// An f64 has more than twice the digits of an f32, so rounding through it gives the f32 result of these operators.
fn floats(op: BinOp, ty: Ty, x: f64, y: f64) -> Option<Expr> {
    let value = match op {
        BinOp::Add => x + y,
        BinOp::Sub => x - y,
        BinOp::Mul => x * y,
        BinOp::Div => x / y,
        _ => return compare(op, x.partial_cmp(&y)),
    };
    Some(Expr::float(ty, value))
}

fn integers(op: BinOp, ty: Ty, x: u128, y: u128) -> Option<Expr> {
    let values = Expr::Const(ty, x).as_int().zip(Expr::Const(ty, y).as_int());
    let order = values.map_or(x.cmp(&y), |(x, y)| x.cmp(&y));
    let amount = (y % u128::from(ty.bits())) as u32;
    let (min, max) = ty.range();
    let exact = |f: fn(i128, i128) -> Option<i128>| values.filter(|_| ty != Ty::U128).and_then(|(x, y)| f(x, y));
    let overflows = |f| exact(f).map(|v| Expr::int(Ty::Bool, (v < min || v > max).into()));
    let bits = match op {
        BinOp::Add => x.wrapping_add(y),
        BinOp::Sub => x.wrapping_sub(y),
        BinOp::Mul => x.wrapping_mul(y),
        BinOp::Div if ty.is_signed() => exact(i128::checked_div)? as u128,
        BinOp::Rem if ty.is_signed() => exact(i128::checked_rem)? as u128,
        BinOp::Div => x.checked_div(y)?,
        BinOp::Rem => x.checked_rem(y)?,
        BinOp::And => x & y,
        BinOp::Or => x | y,
        BinOp::Xor => x ^ y,
        BinOp::Shl => x << amount,
        BinOp::Shr if ty.is_signed() => (values?.0 >> amount) as u128,
        BinOp::Shr => x >> amount,
        BinOp::Min | BinOp::Max if order.is_lt() == (op == BinOp::Min) => x,
        BinOp::Min | BinOp::Max => y,
        BinOp::SaturatingAdd => exact(i128::checked_add)?.clamp(min, max) as u128,
        BinOp::SaturatingSub => exact(i128::checked_sub)?.clamp(min, max) as u128,
        BinOp::AddOverflows => return overflows(i128::checked_add),
        BinOp::SubOverflows => return overflows(i128::checked_sub),
        BinOp::MulOverflows => return overflows(i128::checked_mul),
        _ => return compare(op, Some(order)),
    };
    Some(Expr::Const(ty, bits & ty.mask()))
}

pub fn cast(ty: Ty, a: Expr) -> Expr {
    match (a.as_int(), a.as_float(), a) {
        (.., a) if a.ty() == ty => a,
        (Some(x), ..) if ty == Ty::F32 => Expr::float(ty, (x as f32).into()),
        (Some(x), ..) if ty == Ty::F64 => Expr::float(ty, x as f64),
        (Some(x), ..) => Expr::int(ty, x),
        (_, Some(x), _) if ty.is_float() => Expr::float(ty, x),
        (_, Some(x), _) if ty != Ty::U128 => Expr::int(ty, (x as i128).clamp(ty.range().0, ty.range().1)),
        // A cast between integers keeps the low bits, so a first cast that drops none of those changes nothing.
        (.., Expr::Cast(via, inner))
            if ty.is_int() && via.is_int() && inner.ty().is_int() && via.bits() >= ty.bits() =>
        {
            cast(ty, *inner)
        }
        (.., a) => Expr::Cast(ty, Box::new(a)),
    }
}

pub fn select(cond: Expr, yes: Expr, no: Expr) -> Expr {
    match cond {
        Expr::TRUE => yes,
        Expr::FALSE => no,
        _ if yes == no => yes,
        _ if no == Expr::FALSE => cond & yes,
        _ if yes == Expr::TRUE => cond | no,
        _ => Expr::Select(Box::new([cond, yes, no])),
    }
}
