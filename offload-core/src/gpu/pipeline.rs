//! The code of a tiled kernel: it is written for one point, with the staging that all threads share, and then unrolled and
//! jammed for a thread's points.

use super::tiles::{Side, TileWork, Tiles};
use crate::access::flow::contain;
use crate::access::nest::Nest;
use crate::ir::{ArrayId, Block, Expr, Id, Operators, Ranges, Region, Stmt, Storage, Ty, UnOp, Unroll, Var, visit};
use crate::machine::gpu::SECTOR;
use crate::plan::reuse::InnerLoop;
use crate::transform::bind::grid::{Grid, block_each, block_per_point, finish, id};
use crate::transform::jam::unroll_and_jam;
use crate::transform::stage::{Operand, Point};
use std::collections::HashMap;

/// One coordinate of a tile in shared memory.
#[derive(Clone)]
struct Coordinate {
    var: Var,
    len: i64,
    first: Expr,
    end: Expr,
    /// `None` for the loop.
    side: Option<Side>,
}

impl Coordinate {
    fn at(&self, position: &Expr) -> Expr {
        &self.first + self.side.map_or(position.clone(), |side| side.offset(position))
    }
}

/// `code` with a copy of the thread's number. The shuffle hides that it is the same, so that the addresses which
/// `code` derives from it do not wait in registers from the start.
fn afresh(region: &mut Region, thread: Var, code: Block) -> Block {
    visit::with_value(region, thread, Expr::unary(UnOp::Exchange(0), thread.into()), code)
}

pub fn tiled(region: &mut Region, nest: &Nest, plan: &Tiles) -> Block {
    let threads: i64 = plan.sides.iter().map(|side| side.threads).product();
    let mut grid = Grid::new([threads, 1, 1].map(Expr::index));
    let thread = id(region, &mut grid, Id::Thread(0));
    grid.kernel.resident = plan.resident;

    // A point is given by its position within the tile along each side.
    let (mut coordinates, mut positions, mut jammed, mut below) = (Vec::new(), Vec::new(), Vec::new(), 1);
    for &side in &plan.sides {
        let (axis, first, nth) = (&nest.axes[side.axis], region.counter().into(), region.counter());
        coordinates.push(Coordinate {
            var: axis.var,
            len: side.len(),
            first,
            end: axis.bounds[1].clone(),
            side: Some(side),
        });
        let own = (thread >> i64::from(i64::ilog2(below))) & (side.threads - 1);
        positions.push(own * side.run + (nth / side.run * (side.threads * side.run) + nth % side.run));
        jammed.push((nth, side.each));
        below *= side.threads;
    }
    let tile = Vec::from_iter(coordinates.iter().map(|c| (c.var, [c.first.clone(), (&c.first + c.len).min(&c.end)])));
    let [first, step, copy] = [(); 3].map(|()| region.counter());
    let mut all = coordinates.clone();
    if let TileWork::Loop(inner, len) = &plan.work {
        let [[_, end], _] = inner.iterations(&tile);
        all.push(Coordinate { var: inner.l.var, len: *len, first: first.into(), end, side: None });
        positions.push(step.into());
    }

    let (values, fetches, stores, copies) = Default::default();
    let mut staging = Staging { thread, threads, copy, values, fetches, stores, copies, can_copy: plan.copies() > 1 };
    let (mut body, mut staged) = (Vec::new(), Point::new());
    for operand in plan.operands() {
        let array = stage(region, nest, plan, operand, &all, &tile, &mut staging);
        let place = all.iter().zip(&positions).rev().filter(|(c, _)| operand.uses(c.var)).map(|(_, at)| at.clone());
        staged.insert(operand.var, region.load(array, [copy.into()].into_iter().chain(place)));
        body.push(Stmt::Alloc(array));
    }
    if staging.can_copy {
        let direct = id(region, &mut grid, Id::CanCopy).above(0);
        for (fetches, copies) in staging.fetches.iter_mut().zip(&staging.copies) {
            *fetches = vec![Stmt::If(direct.clone(), copies.clone(), fetches.clone())];
        }
        staging.stores = vec![Stmt::when(!direct, staging.stores)];
    }
    staging.stores.push(Stmt::Barrier);

    let inside = coordinates.iter().fold(nest.within_box(), |all, c| all & c.var.below(&c.end));
    // The coordinates are computed again, so that they do not wait in registers.
    let at_end = |region: &mut Region, code: Block| {
        let code = vec![Stmt::when(inside.clone(), contain(code))];
        coordinates.iter().zip(&positions).rfold(code, |code, (c, at)| visit::with_value(region, c.var, c.at(at), code))
    };
    let shared = [std::mem::take(&mut staging.values), vec![Stmt::Let(copy, Expr::index(0)), Stmt::Barrier]].concat();
    let point = match &plan.work {
        TileWork::Once(_, code) => {
            let mut code = code.clone();
            visit::substitute(&mut code, &staged);
            [shared, staging.fetches[1].clone(), staging.stores, at_end(region, code)].concat()
        }
        TileWork::Loop(inner, depth) => {
            let place = coordinates.iter().zip(&positions).map(|(c, at)| Stmt::Let(c.var, c.at(at))).collect();
            let each = [false, true].map(|edge| inner.step(&staged, inside.clone(), edge));
            let [head, bulk, tail] = pipelined(region, inner, *depth, &tile, [first, step], &staging, each);
            let parts = [
                [place, inner.start(inside.clone()), shared, head].concat(),
                bulk,
                tail,
                at_end(region, inner.after.clone()),
            ];
            parts.into_iter().rfold(Vec::new(), |later, part| afresh(region, thread, [part, later].concat()))
        }
    };
    body.extend(jammed.into_iter().fold(point, |code, (nth, each)| unroll_and_jam(region, nth, each, code)));

    let mut body = vec![Stmt::when(nest.within_box().may_hold(&tile), body)];
    for (at, (c, side)) in coordinates.iter().zip(&plan.sides).enumerate() {
        let Expr::Var(corner) = c.first else { unreachable!("a tile starts at a variable") };
        body = block_each(region, &mut grid, at, corner, nest.axes[side.axis].bounds.clone(), Expr::index(c.len), body);
    }
    let batch = nest.axes.iter().filter(|axis| coordinates.iter().all(|c| c.var != axis.var));
    let body = block_per_point(region, &mut grid, 2, &Vec::from_iter(batch), body);
    finish(grid, body)
}

/// The loop, a tile at a time. The next tile is on its way while this one is used: straight into shared memory
/// if the GPU can, or else into registers. The main loop tests nothing; the rounds before and after it take the
/// iterations that are partial or that some points lack. Returns those three parts.
fn pipelined(
    region: &mut Region,
    inner: &InnerLoop,
    depth: i64,
    tile: Ranges,
    [first, step]: [Var; 2],
    staging: &Staging,
    each: [Block; 2],
) -> [Block; 3] {
    let fetch_at = |edge: bool, from: Expr, copy: Expr| {
        let mut code = staging.fetches[usize::from(edge)].clone();
        visit::substitute(&mut code, &[(first, from), (staging.copy, copy)].into());
        code
    };
    let mut code = Vec::new();
    let [[from, to], [all_from, all_to]] =
        inner.iterations(tile).map(|ends| ends.map(|end| region.bind(&mut code, end)));
    let head = if inner.ragged[0] { (all_from.min(&to) - &from).max(0).div_ceil(depth) } else { Expr::index(0) };
    let main_from = region.bind(&mut code, &from + head * depth);
    let main_to = region.bind(&mut code, &main_from + (all_to.min(&to - depth) - &main_from).max(0) / depth * depth);

    let rounds = |edge: bool, from: &Expr, until: &Expr| {
        let (count, unroll) = match inner.l.hints.unroll {
            None if edge => ((&to - first).min(depth), Some(Unroll::By(1))),
            hint if edge => ((&to - first).min(depth), hint),
            None if inner.is_light() && depth <= 32 => (Expr::index(depth), Some(Unroll::Full)),
            hint => (Expr::index(depth), hint),
        };
        let body = [&[Stmt::Let(inner.l.var, first + step)], &each[usize::from(edge)][..]].concat();
        let steps = Stmt::repeat(step, Expr::index(0), count, Expr::index(1), unroll, body);
        let round = [
            staging.stores.clone(),
            fetch_at(edge, first + depth, staging.copy ^ 1),
            vec![steps, Stmt::set(staging.copy, staging.copy ^ 1)],
        ];
        Stmt::repeat(first, from.clone(), until.clone(), Expr::index(depth), None, round.concat())
    };
    code.extend(fetch_at(true, from.clone(), staging.copy.into()));
    code.extend(inner.ragged[0].then(|| rounds(true, &from, &main_from)));
    [code, vec![rounds(false, &main_from, &main_to)], vec![rounds(true, &main_to, &to)]]
}

/// Makes the tile for one operand, whose subscripts are the copy and its coordinates from the last to the first.
fn stage(
    region: &mut Region,
    nest: &Nest,
    plan: &Tiles,
    operand: &Operand,
    all: &[Coordinate],
    points: Ranges,
    staging: &mut Staging,
) -> ArrayId {
    let used: Vec<&Coordinate> = all.iter().rev().filter(|c| operand.uses(c.var)).collect();
    let against = matches!(used[..], [outer, inner] if operand.runs_along(region,  outer.var, inner.var));
    let mut lens: Vec<i64> = used.iter().map(|c| c.len).collect();
    let run = plan.sides.iter().map(|side| side.run).fold(1, i64::max);
    if against {
        lens[1] += plan.sides.iter().map(|side| side.padding(operand)).fold(1, i64::max);
    }
    let tile =
        region.temporary(operand.var.ty, Storage::Tile, [plan.copies()].into_iter().chain(lens).map(Expr::index));
    let needed = match &plan.work {
        TileWork::Loop(inner, _) => inner.needs(nest, operand, points),
        TileWork::Once(..) => Some(nest.within_box()).filter(|inside| *inside != Expr::TRUE),
    };

    // Elements that are read although no point needs them must hold something, so those pass through registers.
    let in_memory = |array| region.array(array).storage.is_main_memory();
    let fits = operand.element().is_some_and(|from| matches!(from.ty.bytes(), 4 | 8) && in_memory(from.array));
    staging.can_copy &= fits && needed.is_none();

    let count: i64 = used.iter().map(|c| c.len).product();
    for pass in (0..count).step_by(staging.threads as usize) {
        let flat = (staging.thread + pass).cast(Ty::U32);
        let place = |flat: &Expr| match used[..] {
            [outer, inner] if against => {
                let piece = if run > 1 && outer.len % SECTOR == 0 { SECTOR } else { outer.len };
                vec![flat % piece + flat / (piece * inner.len) * piece, flat / piece % inner.len]
            }
            [_, inner] => vec![flat / inner.len, flat % inner.len],
            _ => vec![flat.clone()],
        };
        // With powers of two, all passes share the thread's part, and differ by constants.
        let parts = match used.iter().all(|c| c.len.count_ones() == 1) {
            true => [Expr::from(staging.thread).cast(Ty::U32), Expr::int(Ty::U32, pass.into())],
            false => [flat.clone(), Expr::int(Ty::U32, 0)],
        };
        let [own, fixed] = parts.map(|part| place(&part).into_iter().map(|at| at.cast(Ty::I64)));
        let positions: Vec<Expr> = own.zip(fixed).map(|(own, fixed)| own + fixed).collect();
        let exists = if pass + staging.threads <= count { Expr::TRUE } else { flat.below(count) };
        // A point beyond the end of its axis repeats the last one, so that only the loop's end needs a test.
        let (mut point, mut in_loop) = (HashMap::new(), exists.clone());
        for (c, at) in used.iter().zip(&positions) {
            point.insert(c.var, if c.side.is_some() { c.at(at).min(&c.end - 1) } else { c.at(at) });
            in_loop = in_loop & if c.side.is_some() { Expr::TRUE } else { c.at(at).below(&c.end) };
        }
        let value = region.declare(&mut staging.values, Expr::Const(operand.var.ty, 0));
        let place = region.element(tile, [staging.copy.into()].into_iter().chain(positions));
        for (edge, wanted) in [exists.clone(), in_loop].into_iter().enumerate() {
            let mut fetch =
                |take: &dyn Fn(Expr) -> Stmt| operand.fetch(region, &point, wanted.clone(), needed.as_ref(), take);
            staging.fetches[edge].extend(fetch(&|from| Stmt::set(value, from)));
            staging.copies[edge].extend(fetch(&|from| Stmt::Copy(place.clone(), from)));
        }
        staging.stores.push(Stmt::when(exists, vec![Stmt::Store(place, value.into())]));
    }
    tile
}

/// One thread's share of filling the tiles: its variables, the loads into them, and the stores from them.
struct Staging {
    thread: Var,
    threads: i64,
    /// Which tile of each pair is in use.
    copy: Var,
    values: Block,
    /// For a whole round of the loop, and for one at its edge.
    fetches: [Block; 2],
    stores: Block,
    /// What takes the place of both on a GPU with `cp.async`, if all operands are fit for that.
    copies: [Block; 2],
    can_copy: bool,
}
