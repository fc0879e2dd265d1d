//! Marks the narrow terms of integer sums, which lanes may add up among themselves before they widen them.

use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, Stmt, Ty, UnOp, Var, visit};
use crate::transform::words::factors;
use std::collections::HashMap;

/// Larger values are not looked into.
const MAX_NODES: usize = 40;

/// `body` for when all lanes run it, and only the totals of `sums` matter.
pub fn condense(mut body: Block, sums: &[Var]) -> Block {
    let (mutable, mut values) = (Effects::of(&body).assigned, HashMap::new());
    if visit::any(&body, &Stmt::may_stop) {
        return body;
    }
    for stmt in &mut body {
        let (Stmt::Let(own, value) | Stmt::Assign(own, value, _)) = &*stmt else { continue };
        if let Expr::Binary(BinOp::Add, sides) = value
            && let Some(side) = sides.iter().position(|it| sums.iter().any(|&sum| *it == sum.into()))
            && let Expr::Var(sum) = sides[side]
            && let Some(terms) = narrow(sides[1 - side].substitute(&values))
        {
            *stmt.exprs_mut()[0] = sum + Expr::Unary(UnOp::Condensed, Box::new(terms)).cast(sum.ty);
        } else if !mutable.contains(own) && !value.loads() && !value.uses(&|used| mutable.contains(&used)) {
            let value = value.substitute(&values);
            values.extend((value.nodes() <= MAX_NODES).then_some((*own, value)));
        }
    }
    body
}

/// `term` in one of the forms that `UnOp::Condensed` takes.
fn narrow(term: Expr) -> Option<Expr> {
    match &term {
        Expr::Cast(ty, from) if from.ty() == Ty::Bool && ty.is_int() && matches!(ty.bits(), 32 | 64) => Some(term),
        _ => Some(Expr::Binary(BinOp::Mul, Box::new(factors(&term)?))),
    }
}
