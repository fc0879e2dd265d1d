//! The conversions of half-precision floats, in integer arithmetic for where no instruction does them.

use super::{Expr, Operators, Ty, UnOp};

/// What the difference between the two formats' biases comes to in an `f32`.
const REBIAS: i64 = (127 - 15) << 23;
const INFINITY: i64 = 0x7f80_0000;
const HALF_INFINITY: i64 = 0x7c00;

impl UnOp {
    /// `FromHalf` or `ToHalf` in other operators. A NaN becomes quiet and keeps what it can, as on x86.
    pub fn written_out(self, a: &Expr) -> Option<Expr> {
        let float = |value: f64| Expr::float(Ty::F32, value);
        match self {
            UnOp::FromHalf => {
                let size = a & 0x7fff;
                let subnormal = (size.clone().cast(Ty::F32) * float(0.5f64.powi(24))).bitcast(Ty::U32);
                let special = (&size << 13) | INFINITY | ((&size).above(HALF_INFINITY).cast(Ty::U32) << 22);
                let large = Expr::select((&size).below(HALF_INFINITY), (&size << 13) + REBIAS, special);
                Some(Expr::select(size.below(0x400), subnormal, large) | ((a & 0x8000) << 16))
            }
            UnOp::ToHalf => {
                let size = a & 0x7fff_ffff;
                // Shifted 0.5, the last bit of an `f32` is worth that of a subnormal half.
                let subnormal = (size.clone().bitcast(Ty::F32) + float(0.5)).bitcast(Ty::U32) - 0x3f00_0000;
                let normal = ((&size - REBIAS + 0xfff + ((&size >> 13) & 1)) >> 13).min(HALF_INFINITY);
                let large = Expr::select((&size).above(INFINITY), ((&size >> 13) & 0x3ff) | 0x7e00, normal);
                Some(Expr::select(size.below(REBIAS + (1 << 23)), subnormal, large) | ((a >> 16) & 0x8000))
            }
            _ => None,
        }
    }
}
