//! Whether the iterations of an inner loop can be dealt out to SIMD lanes or threads.

use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Expr, For, Order, Unroll, Var, visit};
use crate::model::carried::Carry;
use crate::model::{Model, carried};

/// A loop that is known to be shorter than this is left to one lane or thread.
pub const FEW_TRIPS: i128 = 16;

/// Whether all accesses to each array that `l` changes are written alike, and move on with every iteration.
fn keeps_to_own_elements(l: &For) -> bool {
    let effects = Effects::of(&l.body);
    let changes = |var| effects.declared.contains(&var) || effects.assigned.contains(&var);
    let moves =
        |e: &Expr| Poly::of(e).and_then(|poly| poly.slope(l.var)?.as_constant()).is_some_and(|slope| slope != 0);
    effects.changed().all(|array| {
        let mut touches = Vec::new();
        visit::each_access(&l.body, &mut |access, _| touches.extend((access.array == array).then_some(access)));
        let own = touches[0].index.iter().any(|e| moves(e) && !e.uses(&changes));
        own && touches.iter().all(|access| *access == touches[0])
    })
}

/// What `l` carries, if its iterations can be dealt out in any order.
pub fn spreadable(model: &Model, l: &For) -> Option<Vec<Carry>> {
    let most = Poly::of(&(&l.end - &l.start)).map_or(i128::MAX, |len| model.facts.interval(&len).1);
    spreadable_if(l, &|var| model.may_reorder(var)).filter(|_| most >= FEW_TRIPS)
}

pub fn spreadable_if(l: &For, may_reorder: &dyn Fn(Var) -> bool) -> Option<Vec<Carry>> {
    let independent = l.independent || keeps_to_own_elements(l);
    let regular =
        l.step.as_int() == Some(1) && l.hints.order != Some(Order::Sequential) && l.hints.unroll != Some(Unroll::Full);
    (independent && regular && l.trips().is_none_or(|trips| trips >= FEW_TRIPS) && visit::escape(&l.body).is_none())
        .then_some(())?;
    let carries = carried::classify(l, may_reorder).ok()?;
    carries.iter().all(|carry| !matches!(carry, Carry::Fold(fold) if fold.observed)).then_some(carries)
}
