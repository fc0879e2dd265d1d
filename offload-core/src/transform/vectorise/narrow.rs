//! Arithmetic from small integers to small integers is done in 16 bits, of which a register has twice as many.

use crate::ir::range::Range;
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, Operators, Region, Stmt, Ty, Var, visit};
use std::collections::{HashMap, HashSet};

#[derive(Default)]
struct Known {
    ranges: HashMap<Var, Range>,
    /// The variable that has the low 16 bits of another.
    halves: HashMap<Var, Var>,
}

/// The wide values stay, for LLVM to drop if nothing else uses them.
pub fn narrowed(region: &mut Region, body: Block) -> Block {
    let (mut changing, mut seen) = (Effects::of(&body).assigned, HashSet::new());
    visit::each(&body, &mut |stmt| changing.extend(stmt.declares().filter(|&var| !seen.insert(var))));
    let (mut known, mut gains) = (Known::default(), false);
    let narrow = visit::flat_map(body.clone(), &mut |mut stmt, out| {
        for expr in stmt.exprs_mut() {
            let new = known.rewritten(expr);
            gains |= new != std::mem::replace(expr, new.clone());
        }
        if let Stmt::Let(var, value) = &stmt
            && var.ty.is_int()
            && !changing.contains(var)
        {
            known.ranges.insert(*var, value.range_given(&known.ranges));
            if let Some(low) = known.low(value).filter(|_| var.ty.bits() > 16) {
                known.halves.insert(*var, region.declare(out, low));
            }
        }
        out.push(stmt);
    });
    if gains { narrow } else { body }
}

impl Known {
    fn rewritten(&self, expr: &Expr) -> Expr {
        expr.replace(&mut |part| match part {
            Expr::Cast(ty, from) if ty.is_int() && ty.bits() <= 16 && from.ty().bits() > 16 => {
                Some(self.low(from)?.cast(*ty))
            }
            _ => None,
        })
    }

    /// The low 16 bits of an integer as a `U16`, if they follow from no wider value.
    fn low(&self, expr: &Expr) -> Option<Expr> {
        match expr {
            _ if expr.ty().is_float() => None,
            _ if expr.ty().bits() <= 16 || expr.as_int().is_some() => Some(expr.clone().cast(Ty::U16)),
            Expr::Var(var) => self.halves.get(var).map(|&half| half.into()),
            Expr::Cast(_, from) => self.low(from),
            Expr::Binary(op, sides) => {
                let (a, b) = (self.low(&sides[0])?, self.low(&sides[1])?);
                let is_by = |range: std::ops::Range<i128>| sides[1].as_int().is_some_and(|by| range.contains(&by));
                let needs_all_bits = match op {
                    BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::And | BinOp::Or | BinOp::Xor => false,
                    BinOp::Shl if is_by(0..16) => false,
                    BinOp::Shr if is_by(0..16) => true,
                    BinOp::Div | BinOp::Rem if is_by(1..1 << 15) => true,
                    BinOp::Min | BinOp::Max => true,
                    _ => return None,
                };
                let holds = |ty: &Ty| !needs_all_bits || sides.iter().all(|it| ty.holds(it.range_given(&self.ranges)));
                let ty = [Ty::U16, Ty::I16].into_iter().find(holds)?;
                Some(a.cast(ty).op(*op, b.cast(ty)).cast(Ty::U16))
            }
            _ => None,
        }
    }
}
