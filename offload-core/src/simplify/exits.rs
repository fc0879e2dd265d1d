//! Moves the exit of a loop into the branch that decides it, as where a `next` that has given `None` is tested again.

use super::propagate;
use crate::ir::{Block, Expr, Region, Stmt, visit};

/// Whether anything changed.
pub fn thread(region: &mut Region) -> bool {
    let (mut changed, body) = (false, std::mem::take(&mut region.body));
    region.body = visit::flat_map(body, &mut |mut stmt, out| {
        if let Stmt::Loop(body, ..) = &mut stmt
            && let Some(threaded) = threaded(region, body)
        {
            (*body, changed) = (threaded, true);
        }
        out.push(stmt);
    });
    changed
}

/// The body, if it starts with a branch of which one side is sure to leave at the next one.
fn threaded(region: &mut Region, body: &[Stmt]) -> Option<Block> {
    let mut others = (0..body.len()).filter(|&at| !matches!(body[at], Stmt::Let(..) | Stmt::Check(_) | Stmt::Alloc(_)));
    let (first, second) = (others.next()?, others.next()?);
    let (Stmt::If(Expr::Var(cond), yes, no), Stmt::If(_, exit, _)) = (&body[first], &body[second]) else { return None };
    let is_scalar = |stmt: &Stmt| matches!(stmt, Stmt::Let(..) | Stmt::Assign(..));
    let is_fixed = !visit::Effects::of(body).assigned.contains(cond);
    (is_fixed && matches!(exit[..], [Stmt::Break(..)]) && body[first + 1..second].iter().all(is_scalar))
        .then_some(())?;
    [(yes, no, Expr::TRUE), (no, yes, Expr::FALSE)].into_iter().find_map(|(leaves, stays, value)| {
        leaves.iter().all(is_scalar).then_some(())?;
        let constants = body[..first].iter().filter(|stmt| matches!(stmt, Stmt::Let(_, Expr::Const(..))));
        let mut way: Block = constants.chain(leaves).chain(&body[first + 1..=second]).cloned().collect();
        visit::substitute(&mut way, &[(*cond, value.clone())].into());
        let way = super::prune(propagate::within(region, way), &[]);
        // Nothing but the exit may be left, since the way declares the variables of the iteration anew.
        matches!(way[..], [Stmt::Break(..)]).then_some(())?;
        let mut rest = [stays, &body[first + 1..]].concat();
        visit::substitute(&mut rest, &[(*cond, !&value)].into());
        let test = if value == Expr::TRUE { Expr::from(*cond) } else { !Expr::from(*cond) };
        Some([&body[..first], &[Stmt::when(test, way)], &rest].concat())
    })
}
