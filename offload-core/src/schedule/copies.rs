//! Takes the copy out of a stencil that copies its grid in every step, by sweeping back and forth instead.
//!
//! Both arrays end as they would have. Elements that the copy does not cover are still read from the user's own array.

use super::stencil::{Neighbour, Stencil, Sweep, contains, reach_of};
use crate::ir::poly::Poly;
use crate::ir::{Access, ArrayId, Expr, For, Operators, Stmt, Ty, visit};
use crate::model::Model;
use crate::model::facts::Domain;

/// The stencil for two steps at a time, with its loop, and the sizes for which that is right.
pub fn back_and_forth(model: &mut Model, l: &For, stencil: &Stencil) -> Option<(For, Stencil, Expr)> {
    let [first, second] = &stencil.sweeps[..] else { return None };
    let copies_first = copied(second).is_none();
    let (copy, sweep) = if copies_first { (first, second) } else { (second, first) };
    let [written, read] = copied(copy)?;
    let store = sweep.body.iter().find_map(Stmt::stores)?;
    let is_own = |touch: &Neighbour| {
        if touch.writes { touch.access == *store && store.array == written } else { touch.access.array == read }
    };
    let is_area = |it: &Sweep| it.iters.iter().all(Option::is_some) && it.iters.len() == it.loops.len();
    let is_plain = stencil.is_whole && is_area(copy) && is_area(sweep) && !visit::any(&l.body, &Stmt::may_stop);
    (is_plain && sweep.touches.iter().all(is_own) && stencil.arrays[&written] == stencil.arrays[&read]).then_some(())?;
    let margin = sweep.touches.iter().flat_map(|touch| &touch.distances).flat_map(|by| by.1).map(i64::abs).max()?;
    let interior = Domain { set: sweep.interior(&model.facts, margin)?, ..sweep.domain };
    let is_near = |by: &(Poly, [i64; 2])| {
        reach_of(&model.facts, &by.0, None, &interior).is_some_and(|it| it[0].abs().max(it[1]) <= margin)
    };
    sweep.touches.iter().flat_map(|touch| &touch.distances).all(is_near).then_some(())?;

    let region = &mut model.region;
    let (pair, steps) = (region.counter(), l.count());
    let is_single = (pair * 2 + 1).equals(&steps);
    let swapped = |it: &Sweep| {
        let mut it = it.clone();
        let swap = |access: &mut Access| {
            access.array = [(written, read), (read, written)]
                .iter()
                .find(|it| it.0 == access.array)
                .map_or(access.array, |it| it.1)
        };
        visit::map_accesses(&mut it.body, &mut |access| swap(access));
        it.touches.iter_mut().for_each(|touch| swap(&mut touch.access));
        it
    };
    let only = |it: &Sweep, cond: Expr| Sweep { body: vec![Stmt::when(cond, it.body.clone())], ..it.clone() };
    let at_step = |it: &Sweep, step: Expr| Sweep { body: l.iteration(step, it.body.clone()), ..it.clone() };

    // Near the edges, the way back looks where each element is.
    let mut back = swapped(sweep);
    let edge = visit::flat_map(back.body.clone(), &mut |mut stmt, out| {
        for e in stmt.exprs_mut() {
            *e = e.replace(&mut |e| {
                let touch =
                    back.touches.iter().find(|touch| matches!(e, Expr::Load(access) if *access == touch.access))?;
                let place = Vec::from_iter(touch.coordinates.iter().flatten().map(|at| at.expr(Ty::I64)));
                let value = region.declare(out, Expr::Const(e.ty(), 0));
                let own = Expr::Load(Access { array: read, ..touch.access.clone() });
                out.push(Stmt::If(
                    contains(&copy.area, &place),
                    vec![Stmt::set(value, e.clone())],
                    vec![Stmt::set(value, own)],
                ));
                Some(value.into())
            });
        }
        out.push(stmt);
    });
    let inner = sweep.area.iter().map(|[from, to]| [from + margin, to - margin]).collect();
    back.body = vec![Stmt::If(contains(&inner, &sweep.position()), back.body, edge)];

    let rim =
        Sweep { body: vec![Stmt::when(!contains(&sweep.area, &copy.position()), copy.body.clone())], ..copy.clone() };
    let (rim, whole) = (only(&rim, pair.equals(0) & !&is_single), only(copy, is_single.clone()));
    let sweeps = if copies_first {
        let own = pair * 2 + (!&is_single).cast(Ty::I64);
        vec![rim, whole, only(&at_step(&back, pair * 2), !&is_single), at_step(sweep, own)]
    } else {
        let level = Sweep {
            body: vec![Stmt::when(contains(&sweep.area, &copy.position()), swapped(copy).body)],
            ..swapped(copy)
        };
        let last = only(&level, (pair * 2 + 2).equals(&steps));
        vec![at_step(sweep, pair * 2), only(&at_step(&back, pair * 2 + 1), !&is_single), rim, whole, last]
    };
    let is_covered = sweep
        .area
        .iter()
        .zip(&copy.area)
        .fold(Expr::TRUE, |all, (own, other)| all & (&own[0]).at_least(&other[0]) & (&own[1]).at_most(&other[1]));
    let mut body = l.body.clone();
    visit::substitute(&mut body, &[(l.var, &l.start + (pair * 2).cast(l.var.ty))].into());
    let pairs = For { hints: l.hints, ..For::new(pair, Expr::index(0), steps.div_ceil(2), body, l.origin) };
    Some((pairs, Stencil { sweeps, ..stencil.clone() }, is_covered))
}

/// The array that a sweep copies from, and the one that it copies to, if that is all that it does.
fn copied(sweep: &Sweep) -> Option<[ArrayId; 2]> {
    let [Stmt::Let(var, Expr::Load(from)), Stmt::Store(to, Expr::Var(value))] = &sweep.body[..] else { return None };
    (var == value && from.index == to.index && from.array != to.array).then_some([from.array, to.array])
}
