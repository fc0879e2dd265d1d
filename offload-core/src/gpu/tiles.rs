//! GPU kernels whose blocks copy operands into shared memory, and whose threads each take several points.
//!
//! The copy follows the grain of the source, so global loads coalesce whatever the layout. Each point still runs
//! its loop in order, so the results are those of the plain code.

use super::{Grid, block_each, block_per_point, finish, id};
use crate::access::flow::contain;
use crate::access::nest::{Nest, transposed_axis};
use crate::access::reuse::{
    Contraction, Split, contraction, fetch, replace_operands, runs_along, split, stageable, uses,
};
use crate::access::strides::{Along, Stride};
use crate::ir::{ArrayId, BinOp, Block, Expr, Id, Operators, Ranges, Stmt, Storage, Ty, UnOp, Unroll, Var, visit};
use crate::machine::gpu::{MAX_BLOCK, SECTOR, SHARED_BYTES};
use crate::plan::Context;
use crate::transform::jam::append_renamed;
use std::collections::HashMap;

/// Fewer blocks than this leave a large GPU partly idle.
const ENOUGH_BLOCKS: i64 = 128;

/// How a block covers one axis.
#[derive(Clone, Copy)]
struct Side {
    axis: usize,
    threads: i64,
    /// The points of each thread, which come in adjacent runs of `run`, so that it loads 16 bytes at once.
    each: i64,
    run: i64,
}

impl Side {
    fn len(self) -> i64 {
        self.threads * self.each
    }

    /// The offset along the axis of the point at a position in the tile. A thread's run is spread out, so that
    /// neighbouring threads have neighbouring points, and their own loads and stores fill whole sectors.
    fn offset(self, position: &Expr) -> Expr {
        if self.run == 1 {
            return position.clone();
        }
        let shift = i64::from(self.run.ilog2());
        (position & -(SECTOR * self.run)) + (position & (self.run - 1)) * SECTOR + ((position >> shift) & (SECTOR - 1))
    }
}

struct Plan<'a> {
    nest: &'a Nest,
    /// The x side, and perhaps a y side.
    sides: Vec<Side>,
    /// The loop, and how many of its iterations a tile holds.
    split: Option<(&'a Split, i64)>,
    operands: &'a [Expr],
}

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

impl Plan<'_> {
    /// A loop's tiles come in pairs: one is filled while the other is still read.
    fn copies(&self) -> i64 {
        1 + i64::from(self.split.is_some())
    }

    fn fits(&self) -> bool {
        let depth = self.split.map_or(1, |(_, depth)| depth);
        let elements = |operand: &Expr| {
            let sides = self.sides.iter().filter(|side| uses(operand, self.nest.axes[side.axis].var));
            sides.fold(depth, |count, side| count * (side.len() + side.run))
        };
        let bytes: i64 = self.operands.iter().map(|operand| elements(operand) * operand.ty().bytes() as i64).sum();
        !self.operands.is_empty() && bytes * self.copies() <= SHARED_BYTES
    }
}

/// The least multiple of the loop's unroll factor from `depth` on.
fn depth_for(split: &Split, depth: i64) -> i64 {
    let factor = i64::from(split.l.unroll_factor().unwrap_or(1));
    (depth + factor - 1) / factor * factor
}

pub fn gpu_contraction(cx: &mut Context, nest: &Nest) -> Option<Block> {
    let Contraction { split, y, x } = contraction(cx, nest)?;
    let run = split.operands.iter().map(|operand| (16 / operand.ty().bytes() as i64).min(4)).min()?;
    let plan = |each: i64, depth: i64| {
        let sides = [x, y].map(|axis| Side { axis, threads: 16, each, run: run.min(each) }).to_vec();
        Some(Plan { nest, sides, split: Some((&split, depth_for(&split, depth))), operands: &split.operands })
            .filter(Plan::fits)
    };
    let light = split.operations() <= 16.0 && !visit::any(&nest.body, &Stmt::is_check);
    let small = [(4, 16), (4, 8), (2, 8), (2, 4)]
        .into_iter()
        .filter(|&(each, _)| each == 2 || (light && split.registers() <= 4))
        .find_map(|(each, depth)| plan(each, depth))?;
    let large = plan(8, 8)
        .filter(|_| light && split.registers() == 1 && split.l.unroll_factor().is_none_or(|factor| factor <= 8));

    let best = large.as_ref().unwrap_or(&small).sides[0];
    let (len, each) = (best.len(), best.each);
    cx.note(
        nest.origin,
        format!("{len} x {len} tiles in shared memory, and {each} x {each} results in each thread's registers"),
    );
    let small = tiled(cx, &small);
    let Some(large) = large else { return Some(small) };
    let blocks =
        nest.axes.iter().enumerate().fold(Expr::index(1), |all, (at, axis)| {
            all * axis.len().div_ceil(if at == x || at == y { len } else { 1 })
        });
    Some(vec![Stmt::If(blocks.at_least(ENOUGH_BLOCKS), tiled(cx, &large), small)])
}

/// Tiles for a loop whose loads all threads share or walk along rows, and for transposed loads.
pub fn gpu_staged(cx: &mut Context, nest: &Nest) -> Option<Block> {
    let x = nest.axes.len() - 1;
    let across = nest.axes[x].var;
    let jumps = |cx: &Context, load: &Expr, along: Var| {
        let long = |access| Along::new(&cx.model.region, &nest.body, across).stride(access) == Stride::Long;
        matches!(load, Expr::Load(access) if long(access)) && runs_along(cx, load, along, across)
    };
    if let Some(split) = split(cx, nest, &[across]).filter(|_| x == 0) {
        let helps = |load: &&Expr| uses(load, split.l.var) && (!uses(load, across) || jumps(cx, load, split.l.var));
        let loads: Vec<Expr> = split.operands.iter().filter(helps).cloned().collect();
        // A thread holds as many elements of each row on their way as the tile is deep.
        let row_bytes: i64 = loads.iter().filter(|load| uses(load, across)).map(|e| e.ty().bytes() as i64).sum();
        let depth = if row_bytes <= 4 { 32 } else { 16 };
        let shapes: &[[i64; 2]] = if row_bytes > 0 { &[[64, depth], [32, 16], [32, 8]] } else { &[[128, 128]] };
        let plan = |&[threads, depth]: &[i64; 2]| {
            let sides = vec![Side { axis: x, threads, each: 1, run: 1 }];
            Plan { nest, sides, split: Some((&split, depth_for(&split, depth))), operands: &loads }
        };
        if let Some(plan) = shapes.iter().map(plan).find(Plan::fits) {
            let what = "one thread for each iteration; each block shares the inner loop's loads through shared memory";
            cx.note(nest.origin, what);
            return Some(tiled(cx, &plan));
        }
    }
    let y = transposed_axis(cx, nest)?;
    let mut loads = stageable(cx, nest, &nest.body, &nest.body, &[]);
    loads.retain(|load| jumps(cx, load, nest.axes[y].var));
    let sides = vec![
        Side { axis: x, threads: 32, each: 1, run: 1 },
        Side { axis: y, threads: MAX_BLOCK / 32, each: 4, run: 1 },
    ];
    let plan = Some(Plan { nest, sides, split: None, operands: &loads }).filter(Plan::fits)?;
    cx.note(nest.origin, "32 x 32 tiles are transposed in shared memory, so that loads and stores both coalesce");
    Some(tiled(cx, &plan))
}

/// Whether two blocks of large tiles have registers enough, so that one computes while the other waits. That
/// takes one fused instruction for each point, and few addresses: an operand read across its rows needs several.
fn is_lean(cx: &Context, plan: &Plan) -> bool {
    let Some((split, _)) = plan.split else { return false };
    let across_rows =
        |operand: &&Expr| plan.nest.axes.iter().all(|axis| runs_along(cx, operand, split.l.var, axis.var));
    let mut fused = false;
    visit::each_expr(&split.l.body, &mut |e| fused |= matches!(e, Expr::Binary(BinOp::Mul, _)) && e.ty().is_float());
    let simple = fused && cx.model.reassociate && split.operations() <= 4.0 && plan.nest.axes.len() == 2;
    plan.sides[0].each == 8 && simple && plan.operands.iter().filter(across_rows).count() < 2
}

/// `code` with a copy of the thread's number. The shuffle hides that it is the same, so that the addresses which
/// `code` derives from it do not wait in registers from the start.
fn afresh(cx: &mut Context, thread: Var, code: Block) -> Block {
    visit::with_value(cx, thread, Expr::unary(UnOp::Exchange(0), thread.into()), code)
}

fn tiled(cx: &mut Context, plan: &Plan) -> Block {
    let nest = plan.nest;
    let threads: i64 = plan.sides.iter().map(|side| side.threads).product();
    let mut grid = Grid::new([threads, 1, 1].map(Expr::index));
    let thread = id(cx, &mut grid, Id::Thread(0));
    grid.kernel.resident = is_lean(cx, plan).then_some(2);

    // A point is given by its position within the tile along each side.
    let (mut coordinates, mut points, mut below) = (Vec::new(), vec![Vec::new()], 1);
    for &side in &plan.sides {
        let (axis, first) = (&nest.axes[side.axis], cx.counter().into());
        coordinates.push(Coordinate {
            var: axis.var,
            len: side.len(),
            first,
            end: axis.bounds[1].clone(),
            side: Some(side),
        });
        let own = (thread >> i64::from(i64::ilog2(below))) & (side.threads - 1);
        let positions =
            (0..side.each).map(|at| &own * side.run + (at / side.run * side.threads * side.run + at % side.run));
        points = positions
            .flat_map(|at| points.iter().map(move |point| [point.clone(), vec![at.clone()]].concat()))
            .collect();
        below *= side.threads;
    }
    let tile: Vec<_> = coordinates.iter().map(|c| (c.var, [c.first.clone(), (&c.first + c.len).min(&c.end)])).collect();
    let [first, step, copy] = [(); 3].map(|()| cx.counter());
    let mut all = coordinates.clone();
    all.extend(plan.split.map(|(split, len)| {
        let [[_, end], _] = split.iterations(&tile);
        Coordinate { var: split.l.var, len, first: first.into(), end, side: None }
    }));

    let mut staging = Staging {
        thread,
        threads,
        copy,
        values: Vec::new(),
        fetches: Default::default(),
        stores: Vec::new(),
        copies: Default::default(),
        can_copy: plan.split.is_some(),
    };
    let tiles: Vec<ArrayId> =
        plan.operands.iter().map(|operand| stage(cx, plan, operand, &all, &tile, &mut staging)).collect();
    let mut phases: [Block; 4] = Default::default();
    for positions in points {
        let mut start: Block = coordinates.iter().zip(&positions).map(|(c, at)| Stmt::Let(c.var, c.at(at))).collect();
        let inside = coordinates.iter().fold(nest.within_box(), |all, c| all & c.var.below(&c.end));
        let positions: Vec<Expr> = positions.into_iter().chain([step.into()]).collect();
        let staged = plan.operands.iter().zip(&tiles).map(|(operand, &tile)| {
            let place =
                all.iter().zip(&positions).rev().filter(|(c, _)| uses(operand, c.var)).map(|(_, at)| at.clone());
            (operand, cx.load(tile, [copy.into()].into_iter().chain(place)))
        });
        let staged: Vec<(&Expr, Expr)> = staged.collect();
        let ([main, edge], mut end) = match plan.split {
            Some((split, _)) => {
                start.extend(split.zeroed().into_iter().chain([Stmt::when(inside.clone(), split.assigning())]));
                ([false, true].map(|edge| split.step(&staged, inside.clone(), edge)), split.after.clone())
            }
            None => (Default::default(), nest.body.clone()),
        };
        replace_operands(&mut end, if plan.split.is_none() { &staged } else { &[] });
        // The coordinates are computed again, so that they do not wait in registers.
        let end = coordinates
            .iter()
            .zip(&positions)
            .rfold(vec![Stmt::when(inside, contain(end))], |end, (c, at)| visit::with_value(cx, c.var, c.at(at), end));
        append_renamed(cx, [start, main, edge, end], &mut phases);
    }

    let [start, main, edge, end] = phases;
    let start =
        [start, std::mem::take(&mut staging.values), vec![Stmt::Let(copy, Expr::index(0)), Stmt::Barrier]].concat();
    if staging.can_copy {
        let direct = id(cx, &mut grid, Id::CanCopy).above(0);
        for (fetches, copies) in staging.fetches.iter_mut().zip(&staging.copies) {
            *fetches = vec![Stmt::If(direct.clone(), copies.clone(), fetches.clone())];
        }
        staging.stores = vec![Stmt::when(!direct, staging.stores)];
    }
    staging.stores.push(Stmt::Barrier);
    let mut body: Block = tiles.iter().map(|&tile| Stmt::Alloc(tile)).collect();
    body.extend(match plan.split {
        None => [&start[..], &staging.fetches[1], &staging.stores, &end].concat(),
        Some((split, depth)) => {
            let [head, bulk, tail] = pipelined(cx, split, depth, &tile, [first, step], &staging, [main, edge]);
            let parts = [[start, head].concat(), bulk, tail, end];
            parts.into_iter().rfold(Vec::new(), |later, part| afresh(cx, thread, [part, later].concat()))
        }
    });
    let mut body = vec![Stmt::when(nest.within_box().may_hold(&tile), body)];
    for (at, (c, side)) in coordinates.iter().zip(&plan.sides).enumerate() {
        let Expr::Var(corner) = c.first else { unreachable!("a tile starts at a variable") };
        let bounds = nest.axes[side.axis].bounds.clone();
        body = block_each(cx, &mut grid, at, corner, bounds, Expr::index(c.len), body);
    }
    let batch = nest.axes.iter().filter(|axis| coordinates.iter().all(|c| c.var != axis.var));
    let body = block_per_point(cx, &mut grid, 2, &Vec::from_iter(batch), body);
    finish(cx, grid, body)
}

/// The loop, a tile at a time. The next tile is on its way while this one is used: straight into shared memory
/// if the GPU can, or else into registers. The main loop tests nothing; the rounds before and after it take the
/// iterations that are partial or that some points lack. Returns those three parts.
fn pipelined(
    cx: &mut Context,
    split: &Split,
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
    let [[from, to], [all_from, all_to]] = split.iterations(tile).map(|ends| ends.map(|end| cx.bind(&mut code, end)));
    let head = if split.ragged[0] { (all_from.min(&to) - &from).max(0).div_ceil(depth) } else { Expr::index(0) };
    let main_from = cx.bind(&mut code, &from + head * depth);
    let main_to = cx.bind(&mut code, &main_from + (all_to.min(&to - depth) - &main_from).max(0) / depth * depth);

    let rounds = |edge: bool, from: &Expr, until: &Expr| {
        let (count, unroll) = match split.l.hints.unroll {
            None if edge => ((&to - first).min(depth), Some(Unroll::By(1))),
            hint if edge => ((&to - first).min(depth), hint),
            None if split.operations() <= 16.0 && depth <= 32 => (Expr::index(depth), Some(Unroll::Full)),
            hint => (Expr::index(depth), hint),
        };
        let body = [&[Stmt::Let(split.l.var, first + step)], &each[usize::from(edge)][..]].concat();
        let steps = Stmt::repeat(step, Expr::index(0), count, Expr::index(1), unroll, body);
        let round = [
            staging.stores.clone(),
            fetch_at(edge, first + depth, staging.copy ^ 1),
            vec![steps, Stmt::set(staging.copy, staging.copy ^ 1)],
        ];
        Stmt::repeat(first, from.clone(), until.clone(), Expr::index(depth), None, round.concat())
    };
    code.extend(fetch_at(true, from.clone(), staging.copy.into()));
    code.extend(split.ragged[0].then(|| rounds(true, &from, &main_from)));
    [code, vec![rounds(false, &main_from, &main_to)], vec![rounds(true, &main_to, &to)]]
}

/// Makes the tile for one operand, whose subscripts are the copy and its coordinates from the last to the first.
fn stage(
    cx: &mut Context,
    plan: &Plan,
    operand: &Expr,
    all: &[Coordinate],
    points: Ranges,
    staging: &mut Staging,
) -> ArrayId {
    let used: Vec<&Coordinate> = all.iter().rev().filter(|c| uses(operand, c.var)).collect();
    let against = matches!(used[..], [outer, inner] if runs_along(cx, operand, outer.var, inner.var));
    let mut lens: Vec<i64> = used.iter().map(|c| c.len).collect();
    let run = plan.sides[0].run;
    if against {
        // Padding spreads a column over the banks, and keeps runs aligned.
        lens[1] += run;
    }
    let tile = cx.temporary(operand.ty(), Storage::Tile, [plan.copies()].into_iter().chain(lens).map(Expr::index));
    let needed = match plan.split {
        Some((split, _)) => split.needs(plan.nest, operand, points),
        None => Some(plan.nest.within_box()).filter(|inside| *inside != Expr::TRUE),
    };

    // Elements that are read although no point needs them must hold something, so those pass through registers.
    let in_memory = |array| matches!(cx.array(array).storage, Storage::Buffer(_) | Storage::Scratch { .. });
    let fits = matches!(operand, Expr::Load(from) if matches!(from.ty.bytes(), 4 | 8) && in_memory(from.array));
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
        let value = cx.declare(&mut staging.values, Expr::Const(operand.ty(), 0));
        let place = cx.element(tile, [staging.copy.into()].into_iter().chain(positions));
        for (edge, wanted) in [exists.clone(), in_loop].into_iter().enumerate() {
            let fetch = |take: &dyn Fn(Expr) -> Stmt| fetch(cx, operand, &point, wanted.clone(), needed.as_ref(), take);
            staging.fetches[edge].push(fetch(&|from| Stmt::set(value, from)));
            staging.copies[edge].push(fetch(&|from| Stmt::Copy(place.clone(), from)));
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
