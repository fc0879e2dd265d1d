//! Gives counters such as `cursor += 1` a closed form, and turns `while i < n { ..; i += 2 }` into a counted loop.

use super::progress::{Progress, Progression};
use crate::ir::visit::{self, Effects};
use crate::ir::{Block, Check, CheckKind, Divergence, Expr, For, Label, Operators, Region, Site, Stmt, Ty, Var};
use std::collections::{HashMap, HashSet};

/// The most nodes of a value that is written out in terms of the inputs.
const MAX_SIZE: usize = 40;

/// Whether anything changed.
pub fn solve(region: &mut Region) -> bool {
    let before = region.var_names.len();
    let (body, mut assumptions) = (std::mem::take(&mut region.body), Vec::new());
    let (fixed, cursors) = (fixed_values(&region.inputs, &body), cursors(&body));
    let body = visit::flat_map(body, &mut |mut stmt, out| match &mut stmt {
        Stmt::For(l) if !cursors.contains(&l.var) => close(region, stmt, out),
        Stmt::Scope(label, body) => {
            if let Some((counted, assumption)) = body.last().and_then(|last| counted(region, *label, last, &fixed)) {
                body.pop();
                body.extend(counted);
                assumptions.push(assumption);
            }
            out.push(stmt);
        }
        _ => out.push(stmt),
    });
    region.body = assumptions.into_iter().map(Stmt::Check).chain(body).collect();
    region.var_names.len() > before
}

/// The inner loops that store at a counter of an outer one, and whose lengths differ. That is best left an append.
fn cursors(body: &[Stmt]) -> HashSet<Var> {
    let mut found = HashSet::new();
    visit::each(body, &mut |stmt| {
        let Stmt::For(outer) = stmt else { return };
        let carried: Vec<_> = Effects::of(&outer.body).carried().collect();
        if carried.is_empty() || visit::escape(&outer.body).is_some() {
            return;
        }
        let [by_iteration, by_counter] = [vec![outer.var], carried].map(|it| Divergence::of_values(&outer.body, it));
        visit::each(&outer.body, &mut |stmt| {
            let stores = |it: &Stmt| it.stores().is_some_and(|access| by_counter.varies(&access.index[0]));
            if let Stmt::For(inner) = stmt
                && by_iteration.affects(stmt)
                && !by_counter.affects(stmt)
                && visit::any(&inner.body, &stores)
            {
                found.insert(inner.var);
            }
        });
    });
    found
}

/// The variables that depend on inputs alone, as expressions of those.
fn fixed_values(inputs: &[Var], body: &[Stmt]) -> HashMap<Var, Expr> {
    let (mutable, mut fixed) =
        (Effects::of(body).assigned, HashMap::from_iter(inputs.iter().map(|&it| (it, it.into()))));
    visit::each(body, &mut |stmt| {
        if let Stmt::Let(var, value) = stmt
            && !mutable.contains(var)
            && let Some(value) = of_inputs(value, &fixed)
        {
            let mut size = 0;
            value.visit(&mut |_| size += 1);
            fixed.extend((size <= MAX_SIZE).then_some((*var, value)));
        }
    });
    fixed
}

fn of_inputs(expr: &Expr, fixed: &HashMap<Var, Expr>) -> Option<Expr> {
    (!expr.loads() && !expr.uses(&|var| !fixed.contains_key(&var))).then(|| expr.substitute(fixed))
}

/// Appends the loop `stmt`, with its counters computed from the loop's variable.
fn close(region: &mut Region, stmt: Stmt, out: &mut Block) {
    let Stmt::For(mut l) = stmt else { return out.push(stmt) };
    let iteration = Progression::new(&l.body);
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
            false => distance((&l.end).max(&l.start)),
        };
        let value = &first + distance(l.var.into()) * &step;
        after.push(Stmt::Assign(var, first + trips * step, l.origin));
        visit::rename(&mut l.body, &HashMap::from([(var, current)]));
        l.body.insert(0, Stmt::Let(current, value));
    }
    out.push(Stmt::For(l));
    out.extend(after);
}

/// The counted form of a loop that only its counter ends, and what that relies on.
fn counted(region: &mut Region, exit: Label, stmt: &Stmt, fixed: &HashMap<Var, Expr>) -> Option<(Block, Check)> {
    let Stmt::Loop(body, hints, origin) = stmt else { return None };
    let progress = Progress::of(body).filter(|it| it.exit == exit && visit::escape(&it.body).is_none())?;
    let steps = progress.steps()?;
    let cond = of_inputs(&steps.no_wrap, fixed).filter(|cond| *cond != Expr::FALSE)?;
    let (var, mut out) = (progress.var, Vec::new());
    let (counter, start, end) = match steps.is_range() {
        true => (region.new_var(region.var_name(var).to_owned(), var.ty), var.into(), progress.end.clone()),
        false => (region.new_var("", Ty::U64), Expr::int(Ty::U64, 0), steps.count(progress.tested.clone())),
    };
    let counted = For { hints: *hints, ..For::new(counter, start, end, progress.body.clone(), *origin) };
    close(region, counted.into(), &mut out);
    // The test that ends the loop can panic too.
    let mut last_test = progress.body[..progress.head].to_vec();
    last_test.retain(|stmt| !matches!(stmt, Stmt::Alloc(_)));
    visit::freshen(region, &mut last_test);
    out.extend(last_test);
    Some((out, Check { cond, kind: CheckKind::Assumption, site: Site(0), args: Vec::new(), origin: *origin }))
}
