//! Cuts a region that is one parallel nest along its outermost axis, so that the runtime can bring the next piece's data to a
//! GPU, and take the last one's results back, while a kernel runs.

use super::few_points::with_long_reductions;
use crate::access::nest::{Axis, Nest};
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, Block, BufferId, Expr, For, Operators, Region, Stmt, Storage, Ty, UnOp, Var, visit};
use crate::machine::gpu::{MAX_BLOCK, RESIDENT_BLOCKS};
use crate::model::Model;
use crate::plan::Context;
use crate::schedule::Step;

/// A piece has a multiple of this many values of the axis, so that it starts with a tile and a sector.
const MULTIPLE: i64 = 128;

/// The nest, and what comes before it. A sum's order may depend on the sizes, and a failure on the earlier pieces.
fn only_nest<'a>(model: &Model, steps: &'a [Step]) -> Option<(&'a Nest, &'a [Step])> {
    let (Step::Nest(nest), before) = steps.split_last()? else { return None };
    let known = Effects::of(&model.prologue).declared;
    let is_size = |e: &Expr| !e.uses(&|var| !known.contains(&var) && !model.region.inputs.contains(&var));
    let is_plain = |axis: &Axis| axis.bounds.iter().all(is_size) && !axis.open && axis.unroll.is_none();
    let is_alone = before.iter().all(|step| matches!(step, Step::Host(Stmt::Let(..))));
    let is_exact = !visit::any(&nest.body, &|stmt| stmt.is_check() || (model.reassociate && stmt.is_loop()));
    let is_boxed =
        nest.within_box() == Expr::TRUE && nest.axes.iter().all(is_plain) && nest.axes[0].len().as_int().is_none();
    (is_alone && is_exact && is_boxed).then_some((nest, before))
}

/// How many pieces would each fill a GPU.
pub fn most(model: &Model, steps: &[Step]) -> Expr {
    only_nest(model, steps).map_or(Expr::index(1), |(nest, _)| {
        (nest.axes[0].len() / MULTIPLE).min(nest.points() / (RESIDENT_BLOCKS * MAX_BLOCK)).max(1)
    })
}

pub fn cut(cx: &mut Context, steps: &[Step]) -> Option<Vec<Step>> {
    let (nest, before) = only_nest(cx.model, steps)?;
    let (axis, [first, len], mut host) = (&nest.axes[0], [(); 2].map(|()| cx.counter()), Vec::new());
    let size = axis.len().div_ceil(Expr::unary(UnOp::Pieces, Expr::index(0))).div_ceil(MULTIPLE) * MULTIPLE;
    let size = cx.bind(&mut host, size.max(1));
    let with_range = |end: Expr| {
        let axes = [&[Axis::new(axis.var, first.into(), end)], &nest.axes[1..]].concat();
        Nest { axes, ..nest.clone() }
    };
    let (piece, rest) = (with_range(first + len), with_range(axis.bounds[1].clone()));
    let mut round = vec![Step::Host(Stmt::Let(len, (&axis.bounds[1] - first).min(&size)))];
    round.extend((0..cx.buffers).map(BufferId).map(|buffer| {
        let ends = [reach(cx, &piece, buffer, false)[1].clone(), reach(cx, &rest, buffer, true)[0].clone()];
        Step::Host(Stmt::Ready(buffer, ends))
    }));
    round.push(Step::Nest(piece));
    let [start, end] = axis.bounds.clone();
    let head = For { step: size, ..For::new(first, start, end, Vec::new(), nest.origin) };
    let all = host.into_iter().map(Step::Host).chain([Step::Repeat(head.into(), round)]).collect();
    let all = Step::If(nest.occupied.clone(), all, Vec::new());
    let whole = match with_long_reductions(cx, nest) {
        Some(Step::If(pays, in_chunks, _)) => Step::If(pays, in_chunks, vec![all]),
        _ => all,
    };
    Some([before, &[whole]].concat())
}

/// A range of a buffer's bytes around all that `nest` touches, or `only_stores`.
fn reach(region: &Region, nest: &Nest, buffer: BufferId, only_stores: bool) -> [Expr; 2] {
    let (code, mut all) = (nest.loops(), [i64::MAX, 0].map(Expr::index));
    let inner = Effects::of(&code).declared;
    each_access_within(&code, &mut Vec::new(), &mut |access, writes, ranges| {
        let array = region.array(access.array);
        if array.storage == Storage::Buffer(buffer) && (writes || !only_stores) {
            let bytes = access
                .index
                .iter()
                .zip(&array.dims)
                .fold(array.offset.clone(), |sum, (at, dim)| sum + at * &dim.stride);
            let own = Poly::of(&bytes).and_then(|bytes| bytes.expr(Ty::I64).interval(ranges));
            let own = own.filter(|ends| !ends.iter().any(|end| end.uses(&|var| inner.contains(&var))));
            let [from, to] =
                own.map_or([0, i64::MAX].map(Expr::index), |[from, last]| [from, last + access.ty.bytes() as i64]);
            all = [(&all[0]).min(from), (&all[1]).max(to)];
        }
    });
    all
}

type Loops = Vec<(Var, [Expr; 2])>;

fn each_access_within(block: &Block, loops: &mut Loops, f: &mut dyn FnMut(&Access, bool, &Loops)) {
    for stmt in block {
        visit::own_accesses(stmt, &mut |access, writes| f(access, writes, loops));
        let outer = loops.len();
        if let Stmt::For(l) = stmt
            && l.is_regular()
            && let Some(([start, _], [_, end])) = l.start.interval(loops).zip(l.end.interval(loops))
        {
            loops.push((l.var, [start, end]));
        }
        stmt.blocks().into_iter().for_each(|inner| each_access_within(inner, loops, f));
        loops.truncate(outer);
    }
}
