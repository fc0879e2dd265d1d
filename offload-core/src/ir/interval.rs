//! Bounds on an expression while some variables range over a box.

use super::{BinOp, Expr, Operators, Ty, UnOp, Var};

/// Each variable with its least value and one past its greatest.
pub type Ranges<'a> = &'a [(Var, [Expr; 2])];

impl Expr {
    /// The least and greatest value, for `I64` arithmetic that does not overflow. Of a condition, these say whether
    /// it surely holds and whether it may.
    pub fn interval(&self, ranges: Ranges) -> Option<[Expr; 2]> {
        if !self.uses(&|var| ranges.iter().any(|range| range.0 == var)) {
            return Some([self.clone(), self.clone()]);
        }
        let known = self.monotone(ranges);
        if self.ty() == Ty::Bool { known.or(Some([Expr::FALSE, Expr::TRUE])) } else { known }
    }

    pub fn may_hold(&self, ranges: Ranges) -> Expr {
        self.interval(ranges).map_or(Expr::TRUE, |[_, may]| may)
    }

    fn monotone(&self, ranges: Ranges) -> Option<[Expr; 2]> {
        use BinOp::*;
        matches!(self.ty(), Ty::I64 | Ty::Bool).then_some(())?;
        let (op, a, b) = match self {
            Expr::Var(var) => return ranges.iter().find(|r| r.0 == *var).map(|(_, [from, to])| [from.clone(), to - 1]),
            Expr::Unary(op @ (UnOp::Neg | UnOp::Not), a) => {
                let [least, most] = a.interval(ranges)?;
                return Some([most, least].map(|end| Expr::unary(*op, end)));
            }
            Expr::Binary(Mul, e) if e[0].as_int().is_some() => (Mul, &e[1], &e[0]),
            Expr::Binary(op, e) => (*op, &e[0], &e[1]),
            _ => return None,
        };
        let ([a0, a1], [b0, b1]) = (a.interval(ranges)?, b.interval(ranges)?);
        Some(match (op, b.as_int()) {
            (Add | Min | Max, _) | (Mul | Div | Shr, Some(1..)) => [a0.op(op, b0), a1.op(op, b1)],
            (And | Or, _) if a.ty() == Ty::Bool => [a0.op(op, b0), a1.op(op, b1)],
            (Sub | Gt | Ge, _) => [a0.op(op, b1), a1.op(op, b0)],
            (Lt | Le, _) | (Mul, Some(_)) => [a1.op(op, b0), a0.op(op, b1)],
            (Mul, None) => {
                let [p, q, r, s] = [&a0 * &b0, a0 * &b1, &a1 * b0, a1 * b1];
                [(&p).min(&q).min((&r).min(&s)), p.max(q).max(r.max(s))]
            }
            _ => return None,
        })
    }
}
