//! Finds the one iteration that all of a loop's dependences involve, such as row `k` in step `k` of Floyd and Warshall's
//! algorithm. The loops before and after that iteration are parallel.

use super::Model;
use super::dependences::{Group, Statement};
use super::facts::{self, Domain};
use super::verdict::Parallel;
use crate::ir::CheckKind;
use crate::ir::poly::Poly;
use crate::ir::{Access, ArrayId};
use crate::ir::{Block, Expr, For, Operators, Stmt, Var, visit, visit::Effects};
use crate::isl::Relation;
use std::collections::{BTreeMap, BTreeSet};

/// Three loops over one range. The outermost picks a pivot, and the others update each element from itself, and from the
/// pivot's row and column.
pub struct Pivotal {
    /// With empty bodies: for the pivot, the row and the column.
    pub loops: [For; 3],
    /// What is done for one element. No load of another follows a store to its array.
    pub body: Block,
    /// For each array that changes, its element and whether it is loaded.
    pub own: BTreeMap<ArrayId, (Access, bool)>,
    /// For each load of those arrays, in order: whether it is in the pivot's row and in its column, and how many loops are
    /// around it.
    pub loads: Vec<([bool; 2], usize)>,
    /// The elements differ where this holds.
    pub guard: Expr,
}

/// The loop with which `block` ends, and `block` with that loop's body in its place.
fn opened(block: &[Stmt]) -> Option<(For, Block)> {
    let (last, values) = block.split_last()?;
    values.iter().all(|it| matches!(it, Stmt::Let(..) | Stmt::Check(_))).then_some(())?;
    if let Stmt::For(l) = last {
        return Some(((**l).clone(), [values, &l.body].concat()));
    }
    let (cond, arm) = last.one_armed()?;
    let (l, body) = opened(arm)?;
    Some((l, [values, &[Stmt::when(cond, body)]].concat()))
}

impl Model {
    pub fn pivotal(&mut self, l: &For, around: &Domain) -> Option<Pivotal> {
        (visit::depth(&l.body) == 2 && visit::escape(&l.body).is_none()).then_some(())?;
        let (rows, body) = opened(&l.body)?;
        let (columns, body) = opened(&body)?;
        let is_size = |e: &Expr| !e.uses(&|var| !self.facts.is_param(var));
        let is_alike = |it: &&For| {
            let is_plain = self.facts.is_iter(it.var) && it.is_regular() && !it.open && it.hints == Default::default();
            is_plain && (&it.start, &it.end) == (&l.start, &l.end) && Effects::of(&it.body).carried().next().is_none()
        };
        let effects = Effects::of(&body);
        let is_regular = [l, &rows, &columns].iter().all(is_alike) && is_size(&l.start) && is_size(&l.end);
        // Every element of the square must be there, since it is copied whether it is updated or not.
        let is_partial = |&array: &ArrayId| self.region.is_in(&self.region.windows, array);
        let may_skip = |stmt: &Stmt| match stmt {
            Stmt::If(Expr::Var(cond), ..) => !self.facts.is_by_data(*cond) || effects.stored.iter().any(is_partial),
            _ => {
                matches!(stmt, Stmt::If(..) | Stmt::Alloc(_))
                    || matches!(stmt, Stmt::Check(it) if it.kind != CheckKind::Overflow)
            }
        };
        let is_ragged = effects.stored.iter().any(|&array| self.region.is_in(&self.region.ragged, array));
        (is_regular && !is_ragged && !visit::any(&l.body, &may_skip)).then_some(())?;

        let mut own = BTreeMap::new();
        visit::each(&body, &mut |stmt| {
            own.extend(stmt.stores().map(|it| (it.array, (it.clone(), effects.loaded.contains(&it.array)))))
        });
        let place = |access: &Access, at_pivot: [bool; 2]| -> Option<Vec<Poly>> {
            let moved = [rows.var, columns.var]
                .into_iter()
                .zip(at_pivot)
                .filter(|it| it.1)
                .map(|it| (it.0, l.var.into()))
                .collect();
            access.index.iter().map(|at| Poly::of(&at.substitute(&moved))).collect()
        };
        let mut all = Vec::new();
        visit::each_access(&l.body, &mut |access, writes| {
            all.extend(own.contains_key(&access.array).then_some((access, writes)))
        });
        let within = [&rows.body, &columns.body].map(|body| {
            let mut count = 0;
            visit::each_access(body, &mut |access, _| count += usize::from(own.contains_key(&access.array)));
            all.len() - count
        });
        let (mut loads, mut stored) = (Vec::new(), BTreeSet::new());
        for (at, &(access, writes)) in all.iter().enumerate() {
            let (element, found) = (&own[&access.array].0, place(access, [false; 2])?);
            let kinds = [[false, false], [true, false], [false, true], [true, true]];
            let kind = kinds.into_iter().find(|&kind| place(element, kind).as_ref() == Some(&found))?;
            (kind == [false; 2] || !(writes || stored.contains(&access.array))).then_some(())?;
            stored.extend(writes.then_some(access.array));
            loads.extend((!writes).then(|| (kind, 1 + within.iter().filter(|&&first| at >= first).count())));
        }
        (0..2).all(|side| loads.iter().any(|it| it.0[side] && !it.0[1 - side])).then_some(())?;

        let is_fixed =
            |e: &Expr| !e.loads() && !e.uses(&|var| var != rows.var && var != columns.var && !self.facts.is_param(var));
        own.values().all(|it| it.0.index.iter().all(is_fixed)).then_some(())?;
        let fill = own.values().map(|(element, _)| Stmt::Store(element.clone(), Expr::Const(element.ty, 0)));
        let mut row = columns.with_body(fill.collect());
        let (mut whole, domain) = (rows.with_body(vec![row.clone().into()]), around.and(&self.facts.loops[&rows.var]));
        let across = self.judge(&mut whole, &domain).ok().filter(Parallel::is_plain)?;
        let domain = domain.and(&self.facts.loops[&columns.var]);
        let guard = across.guard & self.judge(&mut row, &domain).ok().filter(Parallel::is_plain)?.guard;
        Some(Pivotal { loops: [l, &rows, &columns].map(|it| it.with_body(Vec::new())), body, own, loads, guard })
    }

    /// The iterator of an outer loop whose value is that iteration.
    pub(super) fn pivot(&self, l: &For, domain: &Domain) -> Option<Var> {
        let effects = Effects::of(&l.body);
        (self.facts.is_iter(l.var) && effects.carried().next().is_none()).then_some(())?;
        let outer: Vec<Var> = effects.free().filter(|&var| var != l.var && self.facts.is_iter(var)).collect();
        (!outer.is_empty()).then_some(())?;
        let statements = [Statement::of(l, domain)];
        let group = Group::of(&self.facts, &statements);
        let all = group.written().into_iter().map(|array| group.touches(array, false).conflicts());
        let conflicts = all.fold(Relation::nothing(), |all, more| all.or(&more)).within(&self.facts.context);
        outer.into_iter().find(|&var| {
            let p = facts::name(&[var]);
            let elsewhere = Relation::new(&format!("[{p}] -> {{ [a] -> [b] : a < b and a != {p} and b != {p} }}"));
            conflicts.and(&elsewhere).is_empty() == Some(true)
        })
    }

    pub(super) fn split_at(&mut self, l: &For, pivot: Var) -> Block {
        let before = For { end: (&l.end).min(pivot), ..l.clone() };
        let own = Stmt::when(
            pivot.at_least(&l.start) & pivot.below(&l.end),
            l.iteration(Expr::from(pivot) - &l.start, l.body.clone()),
        );
        let after = For { start: (&l.start).max(pivot + 1), ..l.clone() };
        let mut parts = vec![before.into(), own, after.into()];
        for part in parts.chunks_mut(1) {
            visit::freshen(&mut self.region, part);
        }
        parts
    }
}
