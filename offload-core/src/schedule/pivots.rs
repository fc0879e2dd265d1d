//! Takes a block of pivots at a time, as in Floyd and Warshall's algorithm.
//!
//! The rows and columns of the block go through its steps first. Each step records its pivot's row and column as they were
//! before it and after it, since an element sees the one or the other according to its place. All other elements then take
//! the block's steps from that record, as a contraction. So each is computed from the very values of the plain code.

use super::Step;
use crate::access::flow::contain;
use crate::access::nest::{Axis, Lineage, Nest};
use crate::ir::{Access, ArrayId, Block, Expr, For, Operators, Region, Stmt, Storage, Ty, Var, visit};
use crate::model::Model;
use crate::model::pivot::Pivotal;
use crate::transform::promote;
use std::collections::BTreeMap;

const CPU_BLOCK: i64 = 64;
const GPU_BLOCK: i64 = 32;

pub fn in_blocks(model: &mut Model, pivotal: &Pivotal) -> Vec<Step> {
    model.guards.add(pivotal.guard.clone());
    let [cpu, gpu] =
        [CPU_BLOCK, GPU_BLOCK].map(|size| Blocks::new(&mut model.region, pivotal, size).steps(&mut model.region));
    vec![Step::ByDevice { cpu, gpu }]
}

struct Blocks<'a> {
    pivotal: &'a Pivotal,
    size: i64,
    /// The block's first pivot, one past its last, and the current one.
    first: Var,
    end: Var,
    pivot: Var,
    /// For an array and whether an element is in the pivot's row and in its column. The first subscript is 1 for afterwards.
    records: BTreeMap<(ArrayId, [bool; 2]), ArrayId>,
}

/// An element's row and column, and for each whether that comes after the pivot.
type Place = [(Expr, Expr); 2];

fn independent(var: Var, [start, end]: [Expr; 2], body: Block) -> Stmt {
    For { independent: true, ..For::new(var, start, end, body, Default::default()) }.into()
}

impl Blocks<'_> {
    fn new<'a>(region: &mut Region, pivotal: &'a Pivotal, size: i64) -> Blocks<'a> {
        let ([two, steps], len, mut records) = ([2, size].map(Expr::index), pivotal.loops[0].count(), BTreeMap::new());
        for (&array, (element, _)) in pivotal.own.iter().filter(|it| it.1.1) {
            for (kind, lens) in
                [([true, true], vec![&steps]), ([true, false], vec![&steps, &len]), ([false, true], vec![&len, &steps])]
            {
                let lens = [&two].into_iter().chain(lens).cloned();
                records.insert((array, kind), region.temporary(element.ty, Storage::Local, lens));
            }
        }
        let [first, end, pivot] = [(); 3].map(|()| region.counter());
        Blocks { pivotal, size, first, end, pivot, records }
    }

    fn record(&self, region: &Region, (array, kind): (ArrayId, [bool; 2]), is_after: Expr, place: &Place) -> Access {
        let (step, [row, column]) =
            (self.pivot - self.first, [0, 1].map(|at| &place[at].0 - &self.pivotal.loops[0].start));
        let rest = match kind {
            [true, false] => vec![step, column],
            [false, true] => vec![row, step],
            _ => vec![step],
        };
        region.element(self.records[&(array, kind)], [is_after.cast(Ty::I64)].into_iter().chain(rest))
    }

    /// The current step for one element. For one that is `within` the pivot's row or column, only the record is made.
    fn update(&self, region: &mut Region, place: &Place, within: [bool; 2]) -> Block {
        let Pivotal { loops: [pivots, rows, columns], own, loads, .. } = self.pivotal;
        let values =
            [(pivots.var, self.pivot.into()), (rows.var, place[0].0.clone()), (columns.var, place[1].0.clone())].into();
        let (is_recorded, [(row, is_below), (_, is_right)]) = (within != [false; 2], place);
        let (mut body, mut loads, mut start) = (self.pivotal.body.clone(), loads.iter(), Vec::new());
        let target = |region: &Region, array| self.record(region, (array, within), Expr::TRUE, place);
        visit::replace(&mut body, &mut |e| {
            let Expr::Load(access) = e else { return None };
            let &(kind, depth) = own.contains_key(&access.array).then(|| loads.next())??;
            if kind == [false; 2] {
                return is_recorded.then(|| Expr::Load(target(region, access.array)));
            }
            let [is_below, is_right] =
                [(is_below, 2), (is_right, 3)].map(|(is, least)| if depth >= least { is.clone() } else { Expr::FALSE });
            let is_after = match kind {
                [true, false] => is_below,
                [false, true] => is_right,
                _ => is_below | row.equals(self.pivot) & is_right,
            };
            let key = (access.array, [kind[0] || within[0], kind[1] || within[1]]);
            let load = |is_after| Expr::Load(self.record(region, key, is_after, place));
            // Along a row, a choice of values is quicker than one of addresses.
            let changes_in_row = matches!(&place[1].0, Expr::Var(var) if is_after.mentions(*var)) && !key.1[0];
            Some(if changes_in_row {
                Expr::select(is_after, load(Expr::TRUE), load(Expr::FALSE))
            } else {
                load(is_after)
            })
        });
        if is_recorded {
            body = visit::flat_map(body, &mut |stmt, out| match stmt {
                Stmt::Store(to, value) => {
                    out.extend(own[&to.array].1.then(|| Stmt::Store(target(region, to.array), value)))
                }
                _ => out.push(stmt),
            });
            for (element, _) in own.values().filter(|it| it.1) {
                let old = region.declare(&mut start, Expr::Load(element.clone()));
                let copies =
                    [Expr::FALSE, Expr::TRUE].map(|it| self.record(region, (element.array, within), it, place));
                start.extend(copies.map(|to| Stmt::Store(to, old.into())));
            }
        }
        let mut code = [start, contain(body)].concat();
        visit::freshen(region, &mut code);
        visit::substitute(&mut code, &values);
        code
    }

    /// The block's steps for the elements in these rows and columns, where `None` stands for the block's own. Others come with
    /// whether they lie after the block.
    fn tile(&self, region: &mut Region, sides: [Option<([Expr; 2], Expr)>; 2]) -> Block {
        let phases = [[true, true], [true, false], [false, true], [false, false]].map(|within| {
            let is_recorded_here = (0..2).all(|at| !within[at] || sides[at].is_none());

            let vars = [(); 2].map(|()| region.counter());
            let place = [0, 1].map(|at| match &sides[at] {
                _ if within[at] => (self.pivot.into(), Expr::FALSE),
                Some((_, is_after)) => (vars[at].into(), is_after.clone()),
                None => (vars[at].into(), vars[at].above(self.pivot)),
            });
            let code = if is_recorded_here { self.update(region, &place, within) } else { return Vec::new() };
            (0..2).rev().filter(|&at| !within[at]).fold(code, |code, at| {
                let range = sides[at].as_ref().map_or([self.first.into(), self.end.into()], |it| it.0.clone());
                vec![independent(vars[at], range, code)]
            })
        });
        vec![self.each_pivot(phases.concat())]
    }

    fn each_pivot(&self, body: Block) -> Stmt {
        For::new(self.pivot, self.first.into(), self.end.into(), body, self.pivotal.loops[0].origin).into()
    }

    fn steps(&self, region: &mut Region) -> Vec<Step> {
        let (l, size) = (&self.pivotal.loops[0], self.size);
        let nest = |axes, body| Nest { shape: Lineage::Blocked, ..Nest::boxed(axes, body, l.origin) };
        let tiles = |axes, body| Step::Nest(Nest { side: Some(size), ..nest(axes, body) });
        let axis = |region: &mut Region, end: Expr| Axis::new(region.counter(), Expr::index(0), end);
        let mut round = vec![Step::Host(Stmt::Let(self.end, (self.first + size).min(&l.end)))];
        round.push(tiles(vec![axis(region, Expr::index(1))], self.tile(region, [None, None])));

        let ([which, tile], mut body) =
            ([Expr::index(2), l.count().div_ceil(size) - 1].map(|len| axis(region, len)), Vec::new());
        let is_after = region.bind(&mut body, (&l.start + tile.var * size).at_least(self.first));
        let start = region.bind(&mut body, &l.start + (tile.var + is_after.clone().cast(Ty::I64)) * size);
        let other = Some(([start.clone(), (start + size).min(&l.end)], is_after));
        body.push(Stmt::If(
            which.var.equals(0),
            self.tile(region, [None, other.clone()]),
            self.tile(region, [other, None]),
        ));
        round.push(tiles(vec![which, tile], body));

        let halves = [(); 2].map(|()| region.counter());
        let axes = halves.map(|half| {
            let side = |before: Expr, after: Expr| Expr::select(half.above(0), after, before);
            Axis::new(region.counter(), side(l.start.clone(), self.end.into()), side(self.first.into(), l.end.clone()))
        });
        let place = [0, 1].map(|at| (axes[at].var.into(), halves[at].above(0)));
        let mut sums = vec![self.each_pivot(self.update(region, &place, [false; 2]))];
        let point = self.pivotal.loops[1..].iter().zip(&axes).map(|(l, axis)| (l.var, axis.var.into())).collect();
        let is_conditional = visit::any(&sums, &|stmt| matches!(stmt, Stmt::If(..)) || stmt.is_check());
        for (element, is_loaded) in self.pivotal.own.values() {
            let element = Access { index: element.index.iter().map(|at| at.substitute(&point)).collect(), ..*element };
            let old =
                if *is_loaded || is_conditional { Expr::Load(element.clone()) } else { Expr::Const(element.ty, 0) };
            let var = region.new_var("", element.ty);
            promote::redirect(&mut sums, &element, var);
            sums = [vec![Stmt::Let(var, old)], sums, vec![Stmt::Store(element, var.into())]].concat();
        }
        let rest = Step::Nest(nest(axes.into(), sums));
        let each_half = |inner, half| {
            Step::Repeat(For::new(half, Expr::index(0), Expr::index(2), Vec::new(), l.origin).into(), vec![inner])
        };
        round.push(halves.into_iter().rfold(rest, each_half));

        let head = For {
            step: Expr::index(size),
            ..For::new(self.first, l.start.clone(), l.end.clone(), Vec::new(), l.origin)
        };
        self.records.values().map(|&array| Step::Alloc(array)).chain([Step::Repeat(head.into(), round)]).collect()
    }
}
