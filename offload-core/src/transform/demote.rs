//! The reverse of `promote`: a sum in a variable is kept in the element that it ends up in, so that the scheduler may
//! interleave its steps with those of other sums.

use crate::access::flow::protects;
use crate::ir::visit::Effects;
use crate::ir::{Access, Block, Expr, For, Stmt, Var, visit};
use crate::isl::Relation;
use crate::model::Model;
use crate::model::dependences::{Group, Statement};
use crate::model::facts::Domain;
use std::collections::BTreeSet;

/// `l` with its sums demoted, and the guard under which that is right.
pub fn run(model: &Model, l: &For, around: &Domain) -> (For, Expr) {
    let (mut l, mut guard) = (l.clone(), Expr::TRUE);
    within(model, &mut l.body, &around.and(&model.facts.loops[&l.var]), &mut guard);
    (l, guard)
}

fn within(model: &Model, block: &mut Block, domain: &Domain, guard: &mut Expr) {
    let mut sums = BTreeSet::new();
    block.iter().filter(|stmt| stmt.is_loop()).for_each(|stmt| sums.extend(Effects::of(stmt.alone()).carried()));
    for at in (0..block.len()).rev() {
        let is_sum = block[at].declares().is_some_and(|var| sums.contains(&var));
        if let Some((var, element, last, needed)) = is_sum.then(|| home(model, &block[at..], domain)).flatten() {
            *guard = &*guard & needed;
            let load = Expr::Load(element.clone());
            // A sum that starts from its own element is there already.
            let in_place = block[at].exprs()[0] == &load
                || matches!((&block[..at].last(), &block[at]), (Some(Stmt::Let(old, value)), Stmt::Let(_, Expr::Var(first))) if old == first && *value == load);
            visit::replace(&mut block[at..=at + last], &mut |e| {
                (*e == var.into()).then(|| Expr::Load(element.clone()))
            });
            visit::each_mut(&mut block[at..=at + last], &mut |stmt| match stmt {
                Stmt::Let(target, value) | Stmt::Assign(target, value, _) if *target == var => {
                    *stmt = Stmt::Store(element.clone(), value.clone());
                }
                Stmt::For(l) => l.independent = false,
                _ => {}
            });
            let is_idle = |stmt: &Stmt| matches!(stmt, Stmt::Store(_, value) if *value == load);
            for end in [at + last, at]
                .into_iter()
                .filter(|&end| is_idle(&block[end]) || (end == at && in_place))
                .collect::<Vec<_>>()
            {
                block.remove(end);
            }
        }
    }
    for stmt in block {
        let domains: Vec<_> = (0..stmt.blocks().len()).map(|position| model.facts.within(stmt, position)).collect();
        for (inner, own) in stmt.blocks_mut().into_iter().zip(domains) {
            within(model, inner, &domain.and(&own), guard);
        }
    }
}

/// The element that `block` ends by storing on every path, without any other store.
fn final_store(stmt: &Stmt) -> Option<&Access> {
    let arm = |block: &'_ Block| {
        let (_, earlier) = block.split_last()?;
        Effects::of(earlier).stored.is_empty().then_some(())
    };
    match stmt {
        Stmt::Store(access, _) => Some(access),
        Stmt::If(_, yes, no) => {
            let (a, b) = (arm(yes).and(final_store(yes.last()?))?, arm(no).and(final_store(no.last()?))?);
            (a == b).then_some(a)
        }
        _ => None,
    }
}

/// If `block` starts by declaring such a sum: its variable, its element, the position of the store, and a guard.
fn home(model: &Model, block: &[Stmt], domain: &Domain) -> Option<(Var, Access, usize, Expr)> {
    let Stmt::Let(var, _) = block[0] else { return None };
    let last = block.iter().position(|stmt| !Effects::of(stmt.alone()).stored.is_empty())?;
    let (span, element) = (&block[1..=last], final_store(&block[last])?);
    let effects = Effects::of(span);
    let summed = span.iter().any(|stmt| stmt.is_loop() && Effects::of(stmt.alone()).assigned.contains(&var));
    let invariant = element.index.iter().all(|e| !e.loads() && !e.uses(&|v| v == var || effects.declared.contains(&v)));
    let ends_here = Effects::of(&block[last + 1..]).free().all(|later| later != var);
    (summed
        && invariant
        && ends_here
        && element.ty == var.ty
        && visit::escape(span).is_none()
        && !visit::any(span, &protects))
    .then_some(())?;

    // No load on the way may be of that element.
    let statements = [Statement { name: String::new(), iters: Vec::new(), domain: domain.clone(), body: span }];
    let touches =
        Group { facts: &model.facts, statements: &statements, inner: effects.declared }.touches(element.array, false);
    let clashes: Relation =
        touches.union(&|touch| touch.writes).then(&touches.union(&|touch| !touch.writes).reversed());
    clashes.within(&model.facts.context).is_empty()?.then(|| (var, element.clone(), last, touches.guard))
}
