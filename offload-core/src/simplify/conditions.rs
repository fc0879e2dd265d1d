//! Joins nested `if`s into one, as `a && b` was written, so that what follows a failed test can become one `else`.

use crate::ir::{BinOp, Block, Expr, Stmt, visit};

/// The model reads the opposite of a longer conjunction as unknown.
const MAX_TERMS: usize = 6;

/// Whether anything changed.
pub fn join(block: &mut Block) -> bool {
    let mut changed = false;
    *block = visit::flat_map(std::mem::take(block), &mut |stmt, out| {
        let joined = joined(&stmt);
        changed |= joined.is_some();
        out.extend(joined.unwrap_or(vec![stmt]));
    });
    changed
}

fn joined(stmt: &Stmt) -> Option<Block> {
    let (outer, body) = stmt.one_armed()?;
    let (last, values) = body.split_last()?;
    let (inner, body) = last.one_armed()?;
    // What is done although the first test fails must be harmless, and quicker than a branch.
    let is_cheap = |e: &Expr| !e.any(&|it| matches!(it, Expr::Load(_) | Expr::Binary(BinOp::Div | BinOp::Rem, _)));
    let is_free = |stmt: &Stmt| matches!(stmt, Stmt::Let(var, value) if !var.ty.is_float() && is_cheap(value));
    let is_joinable = values.iter().all(is_free) && is_cheap(&inner) && !outer.loads();
    let both = Some(outer & inner).filter(|both| is_joinable && both.conjuncts().len() <= MAX_TERMS)?;
    Some([values, &[Stmt::when(both, body.clone())]].concat())
}
