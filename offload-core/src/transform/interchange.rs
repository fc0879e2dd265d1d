//! Swaps a loop with the `if` around it or within it. Loops are swapped with each other by isl, in `schedule`.

use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, For, Region, Stmt, Var, visit};
use crate::simplify::prune;
use std::collections::BTreeSet;

/// `block` with each `if` that has loops in it moved into those loops, which can then be taken apart or joined.
pub fn sink_conditions(block: Block) -> Block {
    let mutable = Effects::of(&block).assigned;
    visit::flat_map(block, &mut |stmt, out| match sunk(&stmt, &mutable) {
        Some(parts) => out.extend(parts),
        None => out.push(stmt),
    })
}

fn sunk(stmt: &Stmt, mutable: &BTreeSet<Var>) -> Option<Block> {
    let Stmt::If(Expr::Var(cond), yes, no) = stmt else { return None };
    let has_loop = [yes, no].iter().any(|arm| arm.iter().any(|it| matches!(it, Stmt::For(_))));
    (has_loop && !mutable.contains(cond) && !visit::any(stmt.alone(), &Stmt::may_stop)).then_some(())?;
    let (stored, mut out) = (Effects::of(stmt.alone()).stored, Vec::new());
    for (arm, holds) in [(yes, true), (no, false)] {
        // The condition keeps its variable, by which the model knows when each branch runs.
        let guarded = |body| {
            if holds { Stmt::If((*cond).into(), body, Vec::new()) } else { Stmt::If((*cond).into(), Vec::new(), body) }
        };
        let (mut values, mut rest) = (Vec::new(), &arm[..]);
        while !rest.is_empty() {
            let (run, later) =
                rest.split_at(rest.iter().position(|it| matches!(it, Stmt::For(_))).unwrap_or(rest.len()));
            out.extend(prune(vec![guarded([&values, run].concat())], &[]));
            let Some((Stmt::For(l), after)) = later.split_first() else { break };
            let is_repeatable = |stmt: &Stmt| {
                let own = Effects::of(stmt.alone());
                let is_pure = !matches!(stmt, Stmt::Alloc(_)) && own.loaded.is_disjoint(&stored);
                is_pure && own.read.is_disjoint(mutable) && own.declared.is_disjoint(mutable)
            };
            values.extend(run.iter().filter(|it| matches!(it, Stmt::Let(..) | Stmt::Alloc(_))).cloned());
            let (needed, arrays) = (Vec::from_iter(visit::free(later)), Effects::of(later));
            let (before, own) = (prune(values.clone(), &needed), Effects::of(&values));
            let is_fixed = |e: &&Expr| !e.loads() && !e.uses(&|var| own.declared.contains(&var));
            let is_apart = arrays.arrays().all(|array| !own.allocated.contains(&array));
            (is_apart && before.iter().all(is_repeatable) && [&l.start, &l.end].iter().all(is_fixed)).then_some(())?;
            let inner = guarded([before, l.body.clone()].concat());
            out.push(l.with_body(sunk(&inner, mutable).unwrap_or(vec![inner])).into());
            rest = after;
        }
    }
    Some(out)
}

/// The reverse: `block` with each loop that holds only an `if` moved into it, if all iterations take the same branch.
pub fn unswitch(block: Block) -> Block {
    visit::flat_map(block, &mut |stmt, out| match &stmt {
        Stmt::For(l) => out.extend(unswitched(l).unwrap_or(vec![stmt])),
        _ => out.push(stmt),
    })
}

fn unswitched(l: &For) -> Option<Block> {
    let (last, values) = l.body.split_last()?;
    let (cond, body) = last.one_armed().filter(|_| values.iter().all(|it| matches!(it, Stmt::Let(..))))?;
    let needed = ahead_of_loop(l.var, &l.body, values, &cond)?;
    let moved = Effects::of(&needed).declared;
    let rest = values.iter().filter(|stmt| stmt.declares().is_none_or(|var| !moved.contains(&var)));
    let inner = l.with_body(rest.chain(body).cloned().collect());
    Some([needed, vec![Stmt::when(cond, unswitched(&inner).unwrap_or(vec![inner.into()]))]].concat())
}

/// Of the first `if` in `body` that all values of `var` take alike: code that ends by declaring its condition, and `body` for
/// when that holds and for when not.
pub fn cases(region: &mut Region, var: Var, body: &[Stmt]) -> Option<(Block, [Block; 2])> {
    body.iter().enumerate().find_map(|(at, stmt)| {
        let Stmt::If(cond, yes, no) = stmt else { return None };
        let mut test = ahead_of_loop(var, body, &body[..at], cond)?;
        region.declare(&mut test, cond.clone());
        visit::freshen(region, &mut test);
        Some((test, [yes, no].map(|arm| prune([&body[..at], arm, &body[at + 1..]].concat(), &[]))))
    })
}

/// What `cond` needs of the statements `before` it in `body`, if it is the same for all values of `var`.
fn ahead_of_loop(var: Var, body: &[Stmt], before: &[Stmt], cond: &Expr) -> Option<Block> {
    let mut test = Effects::default();
    test.add(cond);
    let values = before.iter().filter(|it| matches!(it, Stmt::Let(..))).cloned();
    let needed = prune(values.collect(), &Vec::from_iter(test.read.iter().copied()));
    needed.iter().for_each(|stmt| test.add(stmt.exprs()[0]));
    let mutable = Effects::of(body).assigned;
    (test.loaded.is_empty() && !test.read.contains(&var) && test.read.is_disjoint(&mutable)).then_some(needed)
}
