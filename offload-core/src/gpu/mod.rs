//! Chooses how a nest maps to GPU blocks and threads. The kernel or the host loops over the grid, so any trip
//! count fits the limits.

pub mod cooperative;
mod overlap;
mod patches;
mod points;
mod rows;
mod tiles;
pub mod time_tiles;
mod wide;

use crate::access::nest::{Axis, Nest, Shape, depth};
use crate::access::strides::Along;
use crate::ir::visit::Effects;
use crate::ir::{
    Block, Expr, For, Hints, Id, Kernel, Operators, Origin, Ranges, Stmt, Storage, Ty, UnOp, Unroll, Var, visit,
};
use crate::machine::gpu::{MAX_BLOCK, MAX_GRID, RESIDENT_BLOCKS, WARP};
use crate::model::polls::has_polls;
use crate::plan::Context;
use crate::plan::locals::{BlockLocals, with_block_locals, with_locals};
use crate::transform::split::unflatten;
use cooperative::{Threads, can_share, cooperative, depth_alone, has_shared_loop};
use patches::gpu_filter;
use points::{may_all_fail, on_own_threads, thread_per_point};
use rows::gpu_rows;
use std::collections::BTreeSet;
use tiles::gpu_contraction;

/// The least power of two that is not below a positive `value`, or `most`.
pub fn power_of_two(value: Expr, most: Expr) -> Expr {
    let bits = Expr::index(64) - Expr::unary(UnOp::LeadingZeros, value.min(most) - 1);
    Expr::index(1) << bits
}

/// A kernel under construction.
pub struct Grid {
    pub host: Block,
    pub kernel: Kernel,
    /// The host's loops over parts of the grid, innermost first and with no bodies yet.
    parts: Vec<For>,
}

impl Grid {
    pub fn new(block: [Expr; 3]) -> Grid {
        Grid { host: Vec::new(), kernel: Kernel { block, ..Kernel::empty() }, parts: Vec::new() }
    }
}

pub fn id(cx: &mut Context, grid: &mut Grid, id: Id) -> Var {
    let var = cx.counter();
    grid.kernel.ids.push((var, id));
    var
}

/// Runs `body` for `var` in `start..end` by `size`, one value at a time for each block along `side` of the grid.
pub fn over_blocks(
    cx: &mut Context,
    grid: &mut Grid,
    side: usize,
    var: Var,
    [start, end]: [Expr; 2],
    size: Expr,
    body: Block,
) -> Stmt {
    grid.kernel.grid[side] = (&end - &start).div_ceil(&size).min(MAX_GRID[side]);
    let (block, blocks) = (id(cx, grid, Id::Block(side)), id(cx, grid, Id::GridSize(side)));
    if has_polls(&body) {
        // Each block takes one run, so that none waits for an earlier iteration in a block that has yet to start.
        let run = (&end - &start).div_ceil(&size).div_ceil(blocks) * &size;
        let first = start + block * &run;
        return Stmt::repeat(var, first.clone(), (first + run).min(end), size, None, body);
    }
    Stmt::repeat(var, start + block * &size, end, blocks * size, None, body)
}

/// Like `over_blocks`, but it is the host that loops, if the grid is too large for one launch. A kernel's own loop
/// would hold all that its rounds share in registers. Only local arrays need one, since they may shrink the grid.
pub fn block_each(
    cx: &mut Context,
    grid: &mut Grid,
    side: usize,
    var: Var,
    [start, end]: [Expr; 2],
    size: Expr,
    body: Block,
) -> Block {
    if Effects::of(&body).allocated.iter().any(|&array| cx.array(array).storage == Storage::Local) {
        return vec![over_blocks(cx, grid, side, var, [start, end], size, body)];
    }
    let (first, block) = (cx.counter(), id(cx, grid, Id::Block(side)));
    grid.kernel.grid[side] = (&end - first).div_ceil(&size).min(MAX_GRID[side]);
    let hints = Hints { unroll: Some(Unroll::By(1)), order: None };
    grid.parts.push(For {
        step: &size * MAX_GRID[side],
        hints,
        ..For::new(first, start, end, Vec::new(), Origin::default())
    });
    [vec![Stmt::Let(var, first + block * size)], body].concat()
}

/// Runs `body` for each point of `axes`, a block to a point, along `side` of the grid. It loops where the
/// other sides do.
pub fn block_per_point(cx: &mut Context, grid: &mut Grid, side: usize, axes: &[&Axis], body: Block) -> Block {
    if axes.is_empty() {
        return body;
    }
    let lens: Vec<Expr> = axes.iter().map(|axis| axis.len()).collect();
    let (flat, mut inner) = (cx.counter(), Vec::new());
    for (axis, place) in axes.iter().zip(unflatten(cx, flat.into(), &lens, &mut inner)) {
        inner.push(Stmt::Let(axis.var, &axis.bounds[0] + place));
    }
    let total = lens.into_iter().fold(Expr::index(1), |total, len| total * len);
    let (range, body) = ([Expr::index(0), total], [inner, body].concat());
    if grid.parts.is_empty() {
        vec![over_blocks(cx, grid, side, flat, range, Expr::index(1), body)]
    } else {
        block_each(cx, grid, side, flat, range, Expr::index(1), body)
    }
}

pub fn finish(cx: &mut Context, mut grid: Grid, body: Block) -> Block {
    grid.kernel.body = body;
    let launch = with_locals(cx, grid.kernel);
    [grid.host, grid.parts.iter().fold(launch, |inner, part| vec![part.with_body(inner).into()])].concat()
}

pub fn gpu_nest(cx: &mut Context, nest: &Nest) -> Block {
    let last = &nest.axes[nest.axes.len() - 1];
    let hinted = nest.axes.iter().any(|axis| axis.unroll.is_some());
    let coalesced = Along::new(cx, &nest.body, last.var).locality(&nest.body) > 0.0;
    let needs_block = |stmt: &Stmt| match stmt {
        Stmt::Alloc(array) => cx.array(*array).storage == Storage::Tile,
        _ => matches!(stmt, Stmt::For(l) if can_share(cx, l)),
    };
    if nest.shape == Shape::WaveTiles || (nest.shape == Shape::Chunks && nest.body.iter().any(needs_block)) {
        return block_for_each(cx, nest, None);
    }
    if hinted || may_all_fail(nest) || has_polls(&nest.body) || nest.shape == Shape::Warps {
        return thread_per_point(cx, nest);
    }
    if let Some(code) = gpu_contraction(cx, nest).or_else(|| gpu_filter(cx, nest)) {
        return code;
    }
    // The loops within a block are too short for a team.
    if let Some(code) = (nest.shape == Shape::Blocked && depth(&nest.body) > 1).then(|| gpu_rows(cx, nest)).flatten() {
        return code;
    }
    let (shared, locals) =
        with_block_locals(cx, nest).filter(|(shared, _)| depth_alone(cx, &shared.body) < depth(&shared.body)).unzip();
    let shared = shared.as_ref().unwrap_or(nest);
    if coalesced || !has_shared_loop(cx, &shared.body) {
        return on_own_threads(cx, nest);
    }
    let teams = block_for_each(cx, shared, locals);
    match has_short_rows(cx, shared).filter(|short| *short != Expr::FALSE) {
        Some(short) => vec![Stmt::If(short, on_own_threads(cx, nest), teams)],
        None => teams,
    }
}

/// Whether the loops that a team would share leave most of it idle, while the points could fill the GPU.
fn has_short_rows(cx: &Context, nest: &Nest) -> Option<Expr> {
    let declared = Effects::of(&nest.body).declared;
    let varies = |var| declared.contains(&var) || nest.axes.iter().any(|axis| axis.var == var);
    let mut short = Some(nest.points().at_least(RESIDENT_BLOCKS * 4));
    visit::each(&nest.body, &mut |stmt| match stmt {
        Stmt::For(l) if can_share(cx, l) && !has_shared_loop(cx, &l.body) => {
            short = short.take().filter(|_| !l.count().uses(&varies)).map(|all| all & l.count().at_most(WARP));
        }
        _ => {}
    });
    short
}

fn block_for_each(cx: &mut Context, nest: &Nest, locals: Option<BlockLocals>) -> Block {
    cx.note(
        nest.origin,
        "one block for each iteration, whose threads share the inner loops and combine results with warp shuffles",
    );
    let mut grid = Grid::new([1, 1, 1].map(Expr::index));
    let work = cx.work(&nest.loops(), &mut grid.host);
    let threads = if nest.shape == Shape::WaveTiles { Expr::index(0) } else { work.cast(Ty::I64) / nest.points() / 16 };
    let threads = threads.max(WARP);
    grid.kernel.block[0] = cx.bind(&mut grid.host, power_of_two(threads, Expr::index(MAX_BLOCK)));
    let threads = Threads { thread: id(cx, &mut grid, Id::Thread(0)), size: id(cx, &mut grid, Id::BlockSize(0)) };
    let body = cooperative(cx, vec![Stmt::when(nest.within_box(), nest.body.clone())], threads);
    let body = block_per_point(cx, &mut grid, 0, &nest.axes.iter().collect::<Vec<_>>(), body);
    if let Some(BlockLocals { block, blocks }) = locals {
        grid.kernel.ids.push((block, Id::Block(0)));
        grid.kernel.grid[0] = (&grid.kernel.grid[0]).min(blocks);
    }
    finish(cx, grid, body)
}

/// A bound on the iterations of the loops in `block` that a team would share, in terms of what the host knows.
fn longest_shared_loop(cx: &Context, block: &[Stmt], ranges: Ranges, unknown: &BTreeSet<Var>) -> Option<Expr> {
    let bound = |e: &Expr, side: usize| {
        let end = e.clone().cast(Ty::I64).interval(ranges)?[side].clone();
        (!end.loads() && !end.uses(&|var| unknown.contains(&var) || cx.on_device.contains(&var))).then_some(end)
    };
    block.iter().filter(|stmt| visit::any(stmt.alone(), &Stmt::is_loop)).try_fold(Expr::index(0), |most, stmt| {
        let mut ranges = ranges.to_vec();
        if let Stmt::For(l) = stmt {
            let range = bound(&l.start, 0).zip(bound(&l.end, 1));
            if can_share(cx, l) && !has_shared_loop(cx, &l.body) {
                return range.map(|(start, end)| most.max(end - start));
            }
            ranges.extend(range.map(|(start, end)| (l.var, [start, end])));
        }
        let mut inner = stmt.blocks().into_iter().map(|inner| longest_shared_loop(cx, inner, &ranges, unknown));
        inner.try_fold(most, |most, other| Some(most.max(other?)))
    })
}

/// Serial code takes one block if that can share a loop of it.
pub fn gpu_serial(cx: &mut Context, kernel: Kernel) -> Kernel {
    if !has_shared_loop(cx, &kernel.body) {
        return kernel;
    }
    let longest = longest_shared_loop(cx, &kernel.body, &[], &Effects::of(&kernel.body).declared);
    let threads = power_of_two(longest.unwrap_or(Expr::index(MAX_BLOCK)).max(WARP), Expr::index(MAX_BLOCK));
    let mut grid = Grid { host: Vec::new(), kernel, parts: Vec::new() };
    let all = Threads { thread: id(cx, &mut grid, Id::Thread(0)), size: id(cx, &mut grid, Id::BlockSize(0)) };
    let body = cooperative(cx, std::mem::take(&mut grid.kernel.body), all);
    Kernel { block: [threads, Expr::index(1), Expr::index(1)], body, ..grid.kernel }
}
