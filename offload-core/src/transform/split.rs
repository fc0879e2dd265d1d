//! Splits a loop into two, one within the other, and joins two such loops into one.

use crate::access::nest::{Axis, Nest};
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, For, Hints, IntoExpr, Operators, Region, Stmt, Ty, Unroll, visit};
use std::collections::HashMap;

/// Strip-mining: a loop over the first iteration of each run of `size`, with no body yet, and the loop over one run.
pub fn split(region: &mut Region, l: &For, size: impl IntoExpr) -> [For; 2] {
    let (first, size) = (region.counter(), size.of_type(Ty::I64));
    let inner = For { start: first.into(), end: (first + &size).min(&l.end), ..l.clone() };
    let hints = Hints { unroll: Some(Unroll::By(1)), order: None };
    [For { step: size, hints, ..For::new(first, l.start.clone(), l.end.clone(), Vec::new(), l.origin) }, inner]
}

/// One loop for all iterations of perfectly nested ones, such as those over a filter's channels, rows and columns.
/// Also gives its length for when no loop is empty.
pub fn coalesce(region: &mut Region, l: &For, uniform: &dyn Fn(&Expr) -> bool) -> Option<(For, Expr)> {
    let (Stmt::For(inner), values) = l.body.split_last()? else { return None };
    let fixed = |l: &For| l.is_regular() && !l.open && uniform(&l.start) && uniform(&l.end);
    let movable = |stmt: &Stmt| matches!(stmt, Stmt::Let(_, value) if !value.ty().is_float() && !value.loads());
    let mutable = Effects::of(&l.body).assigned;
    let constant = values.iter().all(movable) && Effects::of(values).free().all(|var| !mutable.contains(&var));
    (fixed(l) && fixed(inner) && constant && Effects::of(values).declared.is_disjoint(&mutable)).then_some(())?;
    let (inner, len) =
        coalesce(region, inner, uniform).unwrap_or_else(|| ((**inner).clone(), &inner.end - &inner.start));
    let both = region.counter();
    let mut body = [values, &inner.body].concat();

    // A subscript that runs on from one inner loop into the next needs no division.
    let through = HashMap::from([(l.var, l.start.clone()), (inner.var, &inner.start + both)]);
    let runs_on = |poly: Poly| Some(poly.slope(l.var)? == poly.slope(inner.var)?.times(&Poly::of(&len)?)?);
    visit::map_accesses(&mut body, &mut |access| {
        for subscript in access.index.iter_mut().filter(|e| Poly::of(e).and_then(runs_on) == Some(true)) {
            *subscript = subscript.substitute(&through);
        }
    });
    let outer = (Expr::from(both).cast(Ty::U64) / len.clone().cast(Ty::U64)).cast(Ty::I64);
    let own = [Stmt::Let(l.var, &l.start + &outer), Stmt::Let(inner.var, &inner.start + both - outer * &len)];
    let end = l.count() * inner.count();
    Some((
        For { hints: inner.hints, ..For::new(both, Expr::index(0), end, [&own, &body[..]].concat(), l.origin) },
        (&l.end - &l.start) * len,
    ))
}

/// The coordinates of the element at position `flat` in a row-major box.
pub fn unflatten(region: &mut Region, flat: Expr, lens: &[Expr], out: &mut Block) -> Vec<Expr> {
    let mut rest = flat.cast(Ty::U64);
    let mut places = Vec::new();
    for (at, len) in lens.iter().enumerate().rev() {
        let len = len.clone().cast(Ty::U64);
        places.insert(0, region.bind(out, if at == 0 { rest.clone() } else { &rest % &len }.cast(Ty::I64)));
        rest = rest / len;
    }
    places
}

/// The same points along one axis.
pub fn flatten(region: &mut Region, nest: &Nest) -> Nest {
    let (flat, lens, mut body) = (region.counter(), Vec::from_iter(nest.axes.iter().map(Axis::len)), Vec::new());
    let places = unflatten(region, flat.into(), &lens, &mut body);
    body.extend(nest.axes.iter().zip(places).map(|(axis, place)| Stmt::Let(axis.var, &axis.bounds[0] + place)));
    body.push(Stmt::when(nest.within_box(), nest.body.clone()));
    Nest { axes: vec![Axis::new(flat, Expr::index(0), nest.points())], inside: Expr::TRUE, body, ..nest.clone() }
}
