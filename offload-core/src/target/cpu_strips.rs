//! Sums down the columns of a matrix on the CPU. A task keeps the totals of a strip of columns, and takes a few rows
//! at a time, so that memory is read in the order in which it lies.

use super::Target;
use super::reuse::uses;
use super::simd::Choice;
use crate::ir::{ArrayId, Block, Expr, For, Operators, Stmt, Storage, Ty, UnOp, Unroll, Var, visit::Effects};
use crate::schedule::{Nest, Shape};

/// As many streams as a processor prefetches with ease.
const ROWS: i64 = 8;
/// The most columns of a strip, whose totals stay in the first-level cache.
const COLUMNS: i64 = 2048;

impl Target<'_> {
    pub(super) fn cpu_strips(&mut self, nest: &Nest, choice: Choice) -> Option<Block> {
        let [axis] = &nest.axes[..] else { return None };
        let split = self.split(nest, &[axis.var])?;
        let streams = |operand: &Expr| {
            uses(operand, split.l.var) && uses(operand, axis.var) && self.runs_along(operand, axis.var, split.l.var)
        };
        let regular = nest.inside == Expr::TRUE
            && axis.unroll.is_none()
            && split.l.hints.unroll.is_none()
            && split.ragged == [false; 2];
        let long = split.l.trips().is_none_or(|trips| trips > 64) && nest.shape != Shape::Blocked;
        (regular && long && split.operands.iter().any(streams) && Effects::of(&nest.body).allocated.is_empty())
            .then_some(())?;
        self.note(nest.origin, format!("threads take strips of the iterations, and run {ROWS} rounds of the inner loop across a strip at a time"));

        let mut host = Vec::new();
        let work = self.work(&nest.loops(), &mut host) / Expr::float(Ty::F64, choice.speedup);
        let work = self.bind(&mut host, work);
        let strips = axis.len().over(COLUMNS).greater(Expr::unary(UnOp::Threads, work.clone().cast(Ty::I64)));
        let size = self.bind(&mut host, axis.len().over(strips).over(i64::from(choice.wide)) * i64::from(choice.wide));
        Some(self.tasks(nest, std::slice::from_ref(&size), work, host, |target, ranges| {
            let states: Vec<(Var, ArrayId)> =
                split.kept.iter().map(|&var| (var, target.array(var.ty, Storage::Tile, [size.clone()]))).collect();
            let place = [axis.var - &ranges[0][0]];
            let restore: Block =
                states.iter().map(|&(var, array)| Stmt::Let(var, target.load(array, place.clone()))).collect();
            let save: Block =
                states.iter().map(|&(var, array)| target.store(array, place.clone(), var.into())).collect();
            let first = target.counter();
            let rows = For { start: first.into(), end: (first + ROWS).lesser(&split.l.end), ..split.l.clone() };
            let mut across =
                |parts: &[&[Stmt]]| target.across_lanes(axis.var, ranges[0].clone(), parts.concat(), choice, None);
            let round = across(&[&restore, &[rows.into()], &save]);
            let rounds = Stmt::repeat(
                first,
                split.l.start.clone(),
                split.l.end.clone(),
                Expr::index(ROWS),
                Some(Unroll::By(1)),
                round,
            );
            let allocate = states.iter().map(|state| Stmt::Alloc(state.1)).collect();
            [allocate, across(&[&split.before, &save]), vec![rounds], across(&[&restore, &split.after])].concat()
        }))
    }
}
