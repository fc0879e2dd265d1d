//! Where each lane reduces a row of its own, the lanes turn: all of them walk along each row, side by side with the other rows.
//! The rows' totals are then transposed into one register, and what all rows share is loaded once.

use crate::access::independence::spreadable;
use crate::access::strides::{Along, Stride};

use crate::ir::visit::Effects;
use crate::ir::{Access, BinOp, Block, Expr, For, Operators, Region, Stmt, UnOp, Unroll, Var, visit};
use crate::machine::{Device, Simd};
use crate::model::carried::Carry;
use crate::model::{Model, work};
use crate::transform::prefetch::prefetch_streams;
use crate::transform::reduction::identity;
use crate::transform::words::{Dots, InWords};
use std::collections::HashMap;

/// The most operations of an iteration, which is written out for each lane.
const MAX_SIZE: f64 = 24.0;
/// The most rows that are walked at a time. Each takes a general register.
const MAX_ROWS: u32 = 8;
/// A constant number of rounds is written out up to this one.
const FEW_ROUNDS: i128 = 4;

/// A loop in which each lane does nothing but reduce its row.
pub struct Walk {
    pub l: For,
    folds: Vec<(Var, BinOp)>,
    dots: Option<Dots>,
    /// The elements of the lanes' own rows.
    pub streams: Vec<Access>,
}

impl Walk {
    /// `across` is that of the lanes.
    fn of(model: &Model, l: &For, across: &Along, simd: Simd) -> Option<Walk> {
        let is_plain = |stmt: &Stmt| matches!(stmt, Stmt::Let(..) | Stmt::Assign(..));

        (l.is_regular() && !l.open && l.hints.unroll.is_none()).then_some(())?;
        (l.body.iter().all(is_plain) && work::size(&l.body) <= MAX_SIZE).then_some(())?;
        let fold = |carry| if let Carry::Fold(fold) = carry { Some((fold.var, fold.op)) } else { None };
        let folds: Vec<_> = spreadable(model, l)?.into_iter().map(fold).collect::<Option<_>>()?;

        let (along, mut has_rows, mut is_dense) = (Along::new(&model.region, &l.body, l.var), false, true);
        let (declared, mut streams) = (Effects::of(&l.body).declared, Vec::new());
        let (mut narrowest, mut has_floats) = (u32::MAX, false);
        visit::each_access(&l.body, &mut |access, _| {
            let (down, sideways) = (along.stride(access), across.stride(access));
            if down == Stride::Unit && matches!(sideways, Stride::Short | Stride::Long | Stride::Unknown) {
                has_rows = true;
                streams
                    .extend((!Expr::Load(access.clone()).uses(&|var| declared.contains(&var))).then(|| access.clone()));
            }
            is_dense &= down == Stride::Unit || down == Stride::Zero;
            narrowest = narrowest.min(access.ty.bits());
        });
        visit::each_expr(&l.body, &mut |e| has_floats |= e.ty().is_float());
        let dots = Dots::of(l, Device::Cpu(simd), false).filter(|dots| dots.elements(&model.region).is_some());
        // Otherwise one row would fill more lanes.
        let fills = narrowest >= 32 || has_floats || dots.is_some() || l.trips().is_some_and(|trips| trips <= 32);
        let fits = (1..=4).contains(&folds.len()) && folds.iter().all(|fold| matches!(fold.0.ty.bits(), 32 | 64));
        (has_rows && is_dense && fills && fits).then(|| Walk { l: l.clone(), folds, dots, streams })
    }

    pub fn bits(&self) -> u32 {
        self.folds.iter().map(|fold| fold.0.ty.bits()).max().unwrap_or(32)
    }

    /// The iterations that one lane takes at a time.
    pub fn run(&self) -> i64 {
        self.dots.as_ref().map_or(1, |dots| dots.count)
    }

    /// Those of one iteration.
    pub fn operations(&self) -> f64 {
        self.dots.as_ref().map_or(work::size(&self.l.body), |dots| 4.0 * dots.terms.len() as f64 / dots.count as f64)
    }

    fn turned(&self, region: &mut Region, lanes: &Lanes, own: &[Var]) -> Block {
        let (l, base, mut out) = (&self.l, region.counter(), Vec::new());
        let step = i64::from(lanes.count) * self.run();
        let (whole, at) = (region.bind(&mut out, &l.start + (l.count() & -step)), base + lanes.lane * self.run());
        let mut one = match &self.dots {
            Some(dots) => {
                let InWords { before, body, after } = dots.at(region, &at, false, &|_| false);
                [before, body, after].concat()
            }
            None => l.body.clone(),
        };
        visit::substitute(&mut one, &[(l.var, at)].into());
        if lanes.streams.is_some() {
            one.extend(prefetch_streams(region, &self.streams, &[(l.var, base.into())].into()));
        }
        let own = Vec::from_iter(own.iter().copied().filter(|var| visit::free(&one).contains(var)));
        let is_short = l.trips().is_some_and(|trips| trips <= FEW_ROUNDS * i128::from(step));

        let fitting = lanes.simd.registers() / 2 / self.folds.len().next_power_of_two() as u32;
        let together = fitting.min(lanes.streams.unwrap_or(MAX_ROWS)).min(lanes.count);
        let mut totals = vec![Vec::new(); self.folds.len()];
        for top in (0..lanes.count).step_by(together as usize) {
            let mut round = Vec::new();
            for row in top..top + together {
                let there = lanes.row.substitute(&[(lanes.lane, Expr::index(row.into()))].into());
                let mut values = HashMap::from([(lanes.var, there)]);
                for &var in own.iter().filter(|var| self.folds.iter().all(|fold| fold.0 != **var)) {
                    let there = Expr::unary(UnOp::FirstLane, Expr::unary(UnOp::Exchange(row as u8), var.into()));
                    values.insert(var, region.bind(&mut out, there));
                }
                let (mut copy, mut names) = (one.clone(), visit::fresh_names(region, &one));
                for (&(var, op), totals) in self.folds.iter().zip(&mut totals) {
                    names.insert(var, region.declare(&mut out, identity(op, var.ty)));
                    totals.push(names[&var].into());
                }
                visit::rename(&mut copy, &names);
                visit::substitute(&mut copy, &values);
                round.extend(copy);
            }
            let unroll = Some(if is_short { Unroll::Full } else { Unroll::By(1) });
            out.push(Stmt::repeat(base, l.start.clone(), whole.clone(), Expr::index(step), unroll, round));
        }
        for (&(var, op), totals) in self.folds.iter().zip(totals) {
            let total = transposed_totals(region, lanes.lane, totals, op, &mut out);
            out.push(Stmt::set(var, var.op(op, total)));
        }
        if l.trips().is_none_or(|trips| trips % i128::from(step) != 0) {
            out.push(Stmt::rolled(l.var, [whole, l.end.clone()], 1, l.body.clone()));
        }
        out
    }
}

/// `count` lanes, all active, in which `var` is `row`.
pub struct Lanes {
    pub simd: Simd,
    pub count: u32,
    pub lane: Var,
    pub var: Var,
    pub row: Expr,
    /// If the rows come from memory: the number of streams, which the lanes take in turn.
    pub streams: Option<u32>,
}

/// The walks of `body` that all lanes come to.
pub fn each_walk(model: &Model, body: &[Stmt], across: &Along, simd: Simd, f: &mut dyn FnMut(Walk)) {
    for stmt in body.iter().filter(|stmt| !across.divergence.affects(stmt)) {
        if let Stmt::For(l) = stmt {
            Walk::of(model, l, across, simd).into_iter().for_each(&mut *f);
        }
        stmt.blocks().into_iter().for_each(|inner| each_walk(model, inner, across, simd, f));
    }
}

/// `body`, which cannot stop, with the lanes turned in its walks.
pub fn along_rows(model: &mut Model, lanes: &Lanes, body: Block) -> Block {
    let (across, mut walks) = (Along::new(&model.region, &body, lanes.var), HashMap::new());
    each_walk(model, &body, &across, lanes.simd, &mut |walk| _ = walks.insert(walk.l.var, walk));
    let own = Vec::from_iter(across.divergence.vars.iter().copied().filter(|&var| var != lanes.var));
    visit::flat_map(body, &mut |stmt, out| match stmt.declares().and_then(|var| walks.get(&var)) {
        Some(walk) => out.extend(walk.turned(&mut model.region, lanes, &own)),
        None => out.push(stmt),
    })
}

/// Of two values, the lanes that keep their own, and the others with what they get from the lane that differs by `mask`.
fn swapped(lane: Var, mask: u8, [a, b]: [&Expr; 2]) -> [Expr; 2] {
    let is_low = (lane & i64::from(mask)).equals(0);
    let given = Expr::select(is_low.clone(), b.clone(), a.clone());
    [Expr::select(is_low, a.clone(), b.clone()), Expr::unary(UnOp::Exchange(mask), given)]
}

/// In lane `k`, the total of all lanes of `rows[k]`. There are as many as lanes.
fn transposed_totals(region: &mut Region, lane: Var, mut rows: Vec<Expr>, op: BinOp, out: &mut Block) -> Expr {
    for bit in 0..rows.len().ilog2() {
        let merge = |pair: &[Expr]| {
            let [kept, got] = swapped(lane, 1 << bit, [&pair[0], &pair[1]]);
            region.bind(out, kept.op(op, got))
        };
        rows = rows.chunks(2).map(merge).collect();
    }
    rows.swap_remove(0)
}

/// The value `k` has in lane `l` what `rows[l]` has in lane `k`. There are as many as lanes.
pub fn transposed(region: &mut Region, lane: Var, mut rows: Vec<Expr>, out: &mut Block) -> Vec<Expr> {
    for mask in (0..rows.len().ilog2()).map(|bit| 1 << bit) {
        let (is_low, old) = ((lane & mask as i64).equals(0), rows.clone());
        for (at, row) in rows.iter_mut().enumerate() {
            let (own, other) = (old[at].clone(), Expr::unary(UnOp::Exchange(mask as u8), old[at ^ mask].clone()));
            let [yes, no] = if at & mask == 0 { [own, other] } else { [other, own] };
            *row = region.bind(out, Expr::select(is_low.clone(), yes, no));
        }
    }
    rows
}
