//! Binds loops to the blocks of a GPU. The kernel or the host loops over the grid, so any trip count fits the limits.

use crate::access::nest::Axis;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, For, Hints, Id, Kernel, Operators, Origin, Region, Stmt, Storage, UnOp, Unroll, Var};
use crate::machine::gpu::MAX_GRID;
use crate::model::polls::has_polls;
use crate::transform::split::unflatten;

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
    pub fn around(kernel: Kernel) -> Grid {
        Grid { host: Vec::new(), kernel, parts: Vec::new() }
    }

    pub fn new(block: [Expr; 3]) -> Grid {
        Grid::around(Kernel { block, ..Kernel::empty() })
    }
}

pub fn id(region: &mut Region, grid: &mut Grid, id: Id) -> Var {
    let var = region.counter();
    grid.kernel.ids.push((var, id));
    var
}

/// Runs `body` for `var` in `start..end` by `size`, one value at a time for each block along `side` of the grid.
pub fn over_blocks(
    region: &mut Region,
    grid: &mut Grid,
    side: usize,
    var: Var,
    [start, end]: [Expr; 2],
    size: Expr,
    body: Block,
) -> Stmt {
    grid.kernel.grid[side] = (&end - &start).div_ceil(&size).min(MAX_GRID[side]);
    let (block, blocks) = (id(region, grid, Id::Block(side)), id(region, grid, Id::GridSize(side)));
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
    region: &mut Region,
    grid: &mut Grid,
    side: usize,
    var: Var,
    [start, end]: [Expr; 2],
    size: Expr,
    body: Block,
) -> Block {
    if Effects::of(&body).allocated.iter().any(|&array| region.array(array).storage == Storage::Local) {
        return vec![over_blocks(region, grid, side, var, [start, end], size, body)];
    }
    let (first, block) = (region.counter(), id(region, grid, Id::Block(side)));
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
pub fn block_per_point(region: &mut Region, grid: &mut Grid, side: usize, axes: &[&Axis], body: Block) -> Block {
    if axes.is_empty() {
        return body;
    }
    let lens: Vec<Expr> = axes.iter().map(|axis| axis.len()).collect();
    let (flat, mut inner) = (region.counter(), Vec::new());
    for (axis, place) in axes.iter().zip(unflatten(region, flat.into(), &lens, &mut inner)) {
        inner.push(Stmt::Let(axis.var, &axis.bounds[0] + place));
    }
    let total = lens.into_iter().fold(Expr::index(1), |total, len| total * len);
    let (range, body) = ([Expr::index(0), total], [inner, body].concat());
    if grid.parts.is_empty() {
        vec![over_blocks(region, grid, side, flat, range, Expr::index(1), body)]
    } else {
        block_each(region, grid, side, flat, range, Expr::index(1), body)
    }
}

/// The host's code, with the launch.
pub fn finish(mut grid: Grid, body: Block) -> Block {
    grid.kernel.body = body;
    let launch = vec![Stmt::Launch(Box::new(grid.kernel))];
    [grid.host, grid.parts.iter().fold(launch, |inner, part| vec![part.with_body(inner).into()])].concat()
}
