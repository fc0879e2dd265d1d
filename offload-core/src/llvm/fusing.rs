//! Which products `reassociate` may fuse into sums.
//!
//! A fused sum sees the exact product, and any other use the rounded one. Code such as `x - x.trunc()` relies on its
//! uses agreeing, so a value is fused into all of its uses or none. That keeps `round`, `fract` and `%` exact however
//! they are written.

use crate::ir::{BinOp, Expr, Stmt, Var, visit};
use std::collections::BTreeSet;

/// The float variables that `body` uses as something other than a term of a sum.
pub fn seen_rounded(body: &[Stmt]) -> BTreeSet<Var> {
    fn note(expr: &Expr, is_term: bool, seen: &mut BTreeSet<Var>) {
        match expr {
            Expr::Var(var) if var.ty.is_float() && !is_term => _ = seen.insert(*var),
            _ => {
                let is_sum = matches!(expr, Expr::Binary(BinOp::Add | BinOp::Sub, _));
                expr.children().iter().for_each(|operand| note(operand, is_sum, seen));
            }
        }
    }
    let mut seen = BTreeSet::new();
    visit::each(body, &mut |stmt| stmt.exprs().into_iter().for_each(|expr| note(expr, false, &mut seen)));
    seen
}
