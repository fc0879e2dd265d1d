//! The values that an integer may have, by the types that it has come from.

use super::{BinOp, Expr, Ty, Var};
use std::collections::HashMap;

/// The least and the greatest.
pub type Range = (i128, i128);

impl BinOp {
    /// What the operator gives if nothing wraps, for operands of at most 64 bits.
    pub fn range(self, a: Range, b: Range) -> Option<Range> {
        match self {
            BinOp::Add => Some((a.0 + b.0, a.1 + b.1)),
            BinOp::Sub => Some((a.0 - b.1, a.1 - b.0)),
            BinOp::Mul => {
                let ends = [a.0.checked_mul(b.0)?, a.0.checked_mul(b.1)?, a.1.checked_mul(b.0)?, a.1.checked_mul(b.1)?];
                ends.into_iter().min().zip(ends.into_iter().max())
            }
            BinOp::And => [a, b].into_iter().filter(|it| it.0 >= 0).min_by_key(|it| it.1).map(|it| (0, it.1)),
            BinOp::Shr => Some((a.0.min(0), a.1.max(0))),
            BinOp::Min => Some((a.0.min(b.0), a.1.min(b.1))),
            BinOp::Max => Some((a.0.max(b.0), a.1.max(b.1))),
            _ => None,
        }
    }
}

impl Ty {
    pub fn holds(self, (least, most): Range) -> bool {
        self.range().0 <= least && most <= self.range().1
    }
}

impl Expr {
    pub fn range(&self) -> Range {
        self.range_given(&HashMap::new())
    }

    pub fn range_given(&self, known: &HashMap<Var, Range>) -> Range {
        let (ty, of) = (self.ty(), |e: &Expr| e.range_given(known));
        let own = match self {
            _ if ty.is_float() || ty.bits() > 64 => None,
            Expr::Const(..) => self.as_int().map(|value| (value, value)),
            Expr::Var(var) => known.get(var).copied(),
            Expr::Cast(_, from) if !from.ty().is_float() && from.ty().bits() <= 64 => Some(of(from)),
            Expr::Binary(op, sides) if ty.is_int() => match (op, of(&sides[0]), sides[1].as_int()) {
                (BinOp::Shr, a, Some(by)) if (0..ty.bits().into()).contains(&by) => Some((a.0 >> by, a.1 >> by)),
                (_, a, _) => op.range(a, of(&sides[1])),
            },
            Expr::Select(parts) => Some([1, 2].map(|arm| of(&parts[arm]))).map(|[a, b]| (a.0.min(b.0), a.1.max(b.1))),
            _ => None,
        };
        own.filter(|&own| ty.holds(own)).unwrap_or(ty.range())
    }

    pub fn fits(&self, ty: Ty) -> bool {
        ty.holds(self.range())
    }
}
