//! Chooses how a nest maps to GPU blocks and threads. The kernel or the host loops over the grid, so any trip
//! count fits the limits.

use super::Target;
use super::gpu_points::may_all_fail;
use super::locals::BlockLocals;
use super::team::{Team, WARP};
use crate::ir::{
    Block, Expr, For, Hints, Id, Kernel, Operators, Origin, Ranges, Stmt, Storage, Ty, UnOp, Unroll, Var, visit,
    visit::Effects,
};
use crate::model::polls::has_polls;
use crate::schedule::strides::Along;
use crate::schedule::{Axis, Nest, Shape, depth};
use std::collections::BTreeSet;

/// The most threads that a block has. Any kernel's registers allow this many.
pub const MAX_BLOCK: i64 = 256;
/// The `f32`s that memory delivers at least.
pub const SECTOR: i64 = 8;
/// About as many blocks as a large GPU runs at a time.
pub const RESIDENT_BLOCKS: i64 = 1024;
pub const MAX_GRID: [i64; 3] = [i32::MAX as i64, 65_535, 65_535];

/// The least power of two that is not below a positive `value`, or `most`.
pub fn power_of_two(value: Expr, most: Expr) -> Expr {
    let bits = Expr::index(64) - Expr::unary(UnOp::LeadingZeros, value.lesser(most) - 1);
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

impl Target<'_> {
    pub(super) fn id(&mut self, grid: &mut Grid, id: Id) -> Var {
        let var = self.counter();
        grid.kernel.ids.push((var, id));
        var
    }

    /// Runs `body` for `var` in `start..end` by `size`, one value at a time for each block along `side` of the grid.
    pub(super) fn over_blocks(
        &mut self,
        grid: &mut Grid,
        side: usize,
        var: Var,
        [start, end]: [Expr; 2],
        size: Expr,
        body: Block,
    ) -> Stmt {
        grid.kernel.grid[side] = (&end - &start).over(&size).lesser(MAX_GRID[side]);
        let (block, blocks) = (self.id(grid, Id::Block(side)), self.id(grid, Id::GridSize(side)));
        if has_polls(&body) {
            // Each block takes one run, so that none waits for an earlier iteration in a block that has yet to start.
            let run = (&end - &start).over(&size).over(blocks) * &size;
            let first = start + block * &run;
            return Stmt::repeat(var, first.clone(), (first + run).lesser(end), size, None, body);
        }
        Stmt::repeat(var, start + block * &size, end, blocks * size, None, body)
    }

    /// Like `over_blocks`, but it is the host that loops, if the grid is too large for one launch. A kernel's own loop
    /// would hold all that its rounds share in registers. Only local arrays need one, since they may shrink the grid.
    pub(super) fn block_each(
        &mut self,
        grid: &mut Grid,
        side: usize,
        var: Var,
        [start, end]: [Expr; 2],
        size: Expr,
        body: Block,
    ) -> Block {
        if Effects::of(&body).allocated.iter().any(|&array| self.model.region.array(array).storage == Storage::Local) {
            return vec![self.over_blocks(grid, side, var, [start, end], size, body)];
        }
        let (first, block) = (self.counter(), self.id(grid, Id::Block(side)));
        grid.kernel.grid[side] = (&end - first).over(&size).lesser(MAX_GRID[side]);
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
    pub(super) fn block_per_point(&mut self, grid: &mut Grid, side: usize, axes: &[&Axis], body: Block) -> Block {
        if axes.is_empty() {
            return body;
        }
        let lens: Vec<Expr> = axes.iter().map(|axis| axis.len()).collect();
        let (flat, mut inner) = (self.counter(), Vec::new());
        for (axis, place) in axes.iter().zip(self.unflatten(flat.into(), &lens, &mut inner)) {
            inner.push(Stmt::Let(axis.var, &axis.bounds[0] + place));
        }
        let total = lens.into_iter().fold(Expr::index(1), |total, len| total * len);
        let (range, body) = ([Expr::index(0), total], [inner, body].concat());
        if grid.parts.is_empty() {
            vec![self.over_blocks(grid, side, flat, range, Expr::index(1), body)]
        } else {
            self.block_each(grid, side, flat, range, Expr::index(1), body)
        }
    }

    pub(super) fn finish(&mut self, mut grid: Grid, body: Block) -> Block {
        grid.kernel.body = body;
        let launch = self.with_locals(grid.kernel);
        [grid.host, grid.parts.iter().fold(launch, |inner, part| vec![part.with_body(inner).into()])].concat()
    }

    pub(super) fn gpu_nest(&mut self, nest: &Nest) -> Block {
        let last = &nest.axes[nest.axes.len() - 1];
        let hinted = nest.axes.iter().any(|axis| axis.unroll.is_some());
        let coalesced = Along::new(&self.model.region, &nest.body, last.var).locality(&nest.body) > 0.0;
        let needs_team = |stmt: &Stmt| match stmt {
            Stmt::Alloc(array) => self.model.region.array(*array).storage == Storage::Tile,
            _ => matches!(stmt, Stmt::For(l) if self.suits_team(l)),
        };
        if nest.shape == Shape::WaveTiles || (nest.shape == Shape::Chunks && nest.body.iter().any(needs_team)) {
            return self.team_per_point(nest, None);
        }
        if hinted || may_all_fail(nest) || has_polls(&nest.body) || nest.shape == Shape::Warps {
            return self.thread_per_point(nest);
        }
        if let Some(code) = self.gpu_contraction(nest).or_else(|| self.gpu_filter(nest)) {
            return code;
        }
        // The loops within a block are too short for a team.
        if let Some(code) =
            (nest.shape == Shape::Blocked && depth(&nest.body) > 1).then(|| self.gpu_rows(nest)).flatten()
        {
            return code;
        }
        let (shared, locals) = self
            .with_block_locals(nest)
            .filter(|(shared, _)| self.depth_alone(&shared.body) < depth(&shared.body))
            .unzip();
        let shared = shared.as_ref().unwrap_or(nest);
        if coalesced || !self.has_team_loop(&shared.body) {
            return self.on_own_threads(nest);
        }
        let teams = self.team_per_point(shared, locals);
        match self.has_short_rows(shared).filter(|short| *short != Expr::FALSE) {
            Some(short) => vec![Stmt::If(short, self.on_own_threads(nest), teams)],
            None => teams,
        }
    }

    /// Whether the loops that a team would share leave most of it idle, while the points could fill the GPU.
    fn has_short_rows(&self, nest: &Nest) -> Option<Expr> {
        let declared = Effects::of(&nest.body).declared;
        let varies = |var| declared.contains(&var) || nest.axes.iter().any(|axis| axis.var == var);
        let mut short = Some(nest.points().at_least(RESIDENT_BLOCKS * 4));
        visit::each(&nest.body, &mut |stmt| match stmt {
            Stmt::For(l) if self.suits_team(l) && !self.has_team_loop(&l.body) => {
                short = short.take().filter(|_| !l.count().uses(&varies)).map(|all| all & l.count().at_most(WARP));
            }
            _ => {}
        });
        short
    }

    fn team_per_point(&mut self, nest: &Nest, locals: Option<BlockLocals>) -> Block {
        self.note(
            nest.origin,
            "one block for each iteration, whose threads share the inner loops and combine results with warp shuffles",
        );
        let mut grid = Grid::new([1, 1, 1].map(Expr::index));
        let work = self.work(&nest.loops(), &mut grid.host);
        let threads =
            if nest.shape == Shape::WaveTiles { Expr::index(0) } else { work.cast(Ty::I64) / nest.points() / 16 };
        let threads = threads.greater(WARP);
        grid.kernel.block[0] = self.bind(&mut grid.host, power_of_two(threads, Expr::index(MAX_BLOCK)));
        let team = Team { thread: self.id(&mut grid, Id::Thread(0)), size: self.id(&mut grid, Id::BlockSize(0)) };
        let body = self.as_team(vec![Stmt::when(nest.within_box(), nest.body.clone())], team);
        let body = self.block_per_point(&mut grid, 0, &nest.axes.iter().collect::<Vec<_>>(), body);
        if let Some(BlockLocals { block, blocks, arrays }) = locals {
            grid.kernel.ids.push((block, Id::Block(0)));
            grid.kernel.grid[0] = (&grid.kernel.grid[0]).lesser(blocks);
            self.scratch.extend(arrays);
        }
        self.finish(grid, body)
    }

    /// A bound on the iterations of the loops in `block` that a team would share, in terms of what the host knows.
    fn longest_team_loop(&self, block: &[Stmt], ranges: Ranges, unknown: &BTreeSet<Var>) -> Option<Expr> {
        let bound = |e: &Expr, side: usize| {
            let end = e.clone().cast(Ty::I64).interval(ranges)?[side].clone();
            (!end.loads() && !end.uses(&|var| unknown.contains(&var) || self.on_device.contains(&var))).then_some(end)
        };
        block.iter().filter(|stmt| visit::any(stmt.alone(), &Stmt::is_loop)).try_fold(Expr::index(0), |most, stmt| {
            let mut ranges = ranges.to_vec();
            if let Stmt::For(l) = stmt {
                let range = bound(&l.start, 0).zip(bound(&l.end, 1));
                if self.suits_team(l) && !self.has_team_loop(&l.body) {
                    return range.map(|(start, end)| most.greater(end - start));
                }
                ranges.extend(range.map(|(start, end)| (l.var, [start, end])));
            }
            let mut inner = stmt.blocks().into_iter().map(|inner| self.longest_team_loop(inner, &ranges, unknown));
            inner.try_fold(most, |most, other| Some(most.greater(other?)))
        })
    }

    /// Serial code takes one block if that can share a loop of it.
    pub(super) fn gpu_serial(&mut self, kernel: Kernel) -> Kernel {
        if !self.has_team_loop(&kernel.body) {
            return kernel;
        }
        let longest = self.longest_team_loop(&kernel.body, &[], &Effects::of(&kernel.body).declared);
        let threads = power_of_two(longest.unwrap_or(Expr::index(MAX_BLOCK)).greater(WARP), Expr::index(MAX_BLOCK));
        let mut grid = Grid { host: Vec::new(), kernel, parts: Vec::new() };
        let team = Team { thread: self.id(&mut grid, Id::Thread(0)), size: self.id(&mut grid, Id::BlockSize(0)) };
        let body = self.as_team(std::mem::take(&mut grid.kernel.body), team);
        Kernel { block: [threads, Expr::index(1), Expr::index(1)], body, ..grid.kernel }
    }
}
