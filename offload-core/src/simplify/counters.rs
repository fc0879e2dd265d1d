//! Gives counters such as `cursor += 1` a closed form, and turns `while i < n { ..; i += 1 }` into a counted loop.

use crate::ir::{BinOp, Block, Expr, For, Label, Operators, Region, Stmt, UnOp, Var, visit, visit::Effects};
use std::collections::HashMap;

/// Whether anything changed.
pub fn solve(region: &mut Region) -> bool {
    let before = region.var_names.len();
    let body = std::mem::take(&mut region.body);
    region.body = visit::flat_map(body, &mut |mut stmt, out| match &mut stmt {
        Stmt::For(_) => close(region, stmt, out),
        Stmt::Scope(label, body) => {
            if let Some(counted) = body.last().and_then(|last| counted(region, *label, last)) {
                body.pop();
                close(region, counted.into(), body);
            }
            out.push(stmt);
        }
        _ => out.push(stmt),
    });
    region.var_names.len() > before
}

/// The top-level statements of a loop's body, read as expressions of the values that an iteration starts with.
struct Iteration<'a> {
    body: &'a [Stmt],
    effects: Effects,
}

impl Iteration<'_> {
    /// `expr` without the variables that the first `upto` statements compute cheaply.
    fn expand(&self, expr: &Expr, upto: usize, fuel: &mut u32) -> Expr {
        expr.replace(&mut |e| {
            let Expr::Var(var) = e else { return None };
            let at = self.body[..upto].iter().position(|s| matches!(s, Stmt::Let(v, _) if v == var))?;
            *fuel = fuel.checked_sub(1).filter(|_| !self.effects.assigned.contains(var))?;
            Some(self.expand(self.body[at].exprs()[0], at, fuel))
        })
    }

    fn invariant(&self, expr: &Expr, counter: Option<Var>) -> bool {
        let changes =
            |v| self.effects.declared.contains(&v) || self.effects.assigned.contains(&v) || Some(v) == counter;
        !expr.loads() && !expr.uses(&changes)
    }

    /// What each iteration adds to `var`, if that is always the same.
    fn increment(&self, var: Var, counter: Option<Var>) -> Option<Expr> {
        let assigns = |s: &Stmt| matches!(s, Stmt::Assign(v, ..) if *v == var);
        let at = self.body.iter().position(assigns).filter(|_| var.ty.is_int())?;
        if visit::any(&self.body[..at], &assigns) || visit::any(&self.body[at + 1..], &assigns) {
            return None;
        }
        let Expr::Binary(op, operands) = self.expand(self.body[at].exprs()[0], at, &mut 32) else { return None };
        let step = match (op, *operands) {
            (BinOp::Add, [Expr::Var(v), step] | [step, Expr::Var(v)]) if v == var => step,
            (BinOp::Sub, [Expr::Var(v), step]) if v == var => Expr::unary(UnOp::Neg, step),
            _ => return None,
        };
        self.invariant(&step, counter).then_some(step)
    }
}

/// Appends the loop `stmt`, with its counters computed from the loop's variable.
fn close(region: &mut Region, stmt: Stmt, out: &mut Block) {
    let Stmt::For(mut l) = stmt else { return out.push(stmt) };
    let iteration = Iteration { body: &l.body, effects: Effects::of(&l.body) };
    let steps = iteration.effects.carried().filter_map(|var| Some((var, iteration.increment(var, Some(l.var))?)));
    let steps: Vec<_> = steps.collect();
    if steps.is_empty() || visit::escape(&l.body).is_some() {
        return out.push(Stmt::For(l));
    }
    l.start = region.bind(out, l.start);
    l.end = region.bind(out, l.end);
    let mut after = Vec::new();
    for (var, step) in steps {
        let distance = |to: Expr| match l.var.ty.bits() >= var.ty.bits() {
            true => (to - &l.start).cast(var.ty),
            false => to.cast(var.ty) - l.start.clone().cast(var.ty),
        };
        let first = region.bind(out, var.into());
        let current = region.new_var(region.var_name(var).to_owned(), var.ty);
        let trips = match l.inclusive {
            true => Expr::select((&l.start).at_most(&l.end), distance(l.end.clone()) + 1, Expr::int(var.ty, 0)),
            false => distance((&l.end).greater(&l.start)),
        };
        let value = &first + distance(l.var.into()) * &step;
        after.push(Stmt::Assign(var, first + trips * step, l.origin));
        visit::rename(&mut l.body, &HashMap::from([(var, current)]));
        l.body.insert(0, Stmt::Let(current, value));
    }
    out.push(Stmt::For(l));
    out.extend(after);
}

/// The counted form of a loop that starts with `if !(i < n) { break exit }` and adds 1 to `i`.
fn counted(region: &mut Region, exit: Label, stmt: &Stmt) -> Option<For> {
    let Stmt::Loop(body, hints, origin) = stmt else { return None };
    let at = body.iter().position(|s| !matches!(s, Stmt::Let(..)))?;
    let Stmt::If(cond, yes, no) = &body[at] else { return None };
    let leaves = |branch: &Block| matches!(branch[..], [Stmt::Break(label, _)] if label == exit);
    let (cond, stay) = if leaves(yes) { (!cond, no) } else { (leaves(no).then(|| cond.clone())?, yes) };
    let body = [&body[..at], stay, &body[at + 1..]].concat();
    let iteration = Iteration { body: &body, effects: Effects::of(&body) };
    let Expr::Binary(BinOp::Lt, operands) = iteration.expand(&cond, at, &mut 32) else { return None };
    let [Expr::Var(var), end] = *operands else { return None };
    let regular = var.ty.bits() <= 64 && iteration.invariant(&end, None) && visit::escape(&body).is_none();
    (regular && iteration.effects.carried().any(|v| v == var) && iteration.increment(var, None)?.as_int()? == 1)
        .then_some(())?;
    let counter = region.new_var(region.var_name(var).to_owned(), var.ty);
    Some(For { hints: *hints, ..For::new(counter, var.into(), end, body, *origin) })
}
