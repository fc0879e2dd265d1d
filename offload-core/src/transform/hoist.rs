//! Distributes a nest over its checks and the rest, so that an index which comes from data is checked once, and not in
//! every round of a loop that it does not depend on.

use crate::ir::visit::{Effects, depth};
use crate::ir::{Divergence, Expr, For, Operators, Stmt, visit};
use crate::simplify::prune;
use std::collections::BTreeSet;

/// The loop that does only the checks of `l`, in fewer iterations, and `l` without them. If the first has no failure,
/// the second does what `l` would. Otherwise its earliest failure is that of `l`.
pub fn checks(l: &For) -> Option<[For; 2]> {
    let is_irregular = |stmt: &Stmt| matches!(stmt, Stmt::Loop(..) | Stmt::Break(..) | Stmt::Unit(_)) || stmt.is_poll();
    (visit::any(&l.body, &Stmt::is_check) && !visit::any(&l.body, &is_irregular)).then_some(())?;
    let without = |unwanted: &dyn Fn(&Stmt) -> bool| {
        prune(visit::flat_map(l.body.clone(), &mut |stmt, out| out.extend((!unwanted(&stmt)).then_some(stmt))), &[])
    };
    let effects = Effects::of(&l.body);
    let carried = BTreeSet::from_iter(effects.carried());
    let tests =
        without(&|stmt| stmt.stores().is_some() || matches!(stmt, Stmt::Assign(var, ..) if carried.contains(var)));
    let own = Effects::of(&tests);
    (own.loaded.is_disjoint(&effects.stored) && own.read.is_disjoint(&carried)).then_some(())?;

    let tests = visit::flat_map(vec![l.with_body(tests).into()], &mut |stmt, out| match &stmt {
        Stmt::For(inner) if repeats_itself(inner) => {
            let first = [vec![Stmt::Let(inner.var, inner.start.clone())], inner.body.clone()].concat();
            out.push(Stmt::when(inner.count().above(0), vec![Stmt::Unit(first)]));
        }
        _ => out.push(stmt),
    });
    let is_quicker = depth(&tests) <= depth(&l.body) && !visit::any(&tests, &|it| matches!(it, Stmt::For(l) if l.open));
    let once = For { end: (&l.start + 1).min(&l.end), ..l.with_body(Vec::new()) };
    let tests = match &tests[..] {
        [Stmt::For(all)] => (**all).clone(),
        [Stmt::If(runs, unit, _)] if !l.inclusive => {
            let first = unit[0].blocks()[0];
            within_first(runs, first).unwrap_or_else(|| once.with_body(first[1..].to_vec()))
        }
        _ => return None,
    };
    is_quicker.then(|| [tests, l.with_body(without(&Stmt::is_check))])
}

/// Whether all iterations make the same checks. They differ only in the positions that a failure would be given.
fn repeats_itself(l: &For) -> bool {
    let (apart, mut differs) =
        (Divergence::of_values(&l.body, [l.var]), Effects::of(&l.body).carried().next().is_some());
    visit::each(&l.body, &mut |stmt| match stmt {
        Stmt::Check(check) => differs |= apart.varies(&check.cond),
        Stmt::If(..) | Stmt::For(_) => differs |= apart.affects(stmt),
        _ => {}
    });
    !differs
}

/// The loop with which `first` ends, around all that it needs, so that its iterations can be shared out.
fn within_first(runs: &Expr, first: &[Stmt]) -> Option<For> {
    let (Stmt::For(inner), values) = first.split_last()? else { return None };
    let declared = Effects::of(values).declared;
    let is_fixed = [&inner.start, &inner.end].iter().all(|e| !e.uses(&|var| declared.contains(&var)));
    let is_apart =
        values.iter().all(|stmt| matches!(stmt, Stmt::Let(..))) && Effects::of(&inner.body).carried().next().is_none();
    (is_fixed && is_apart).then(|| inner.with_body(vec![Stmt::when(runs.clone(), [values, &inner.body].concat())]))
}
