//! The plan in which each point has a block, whose threads share its inner loops.

use super::cooperative::{
    Crew, Layout, can_share, cooperative, depth_alone, has_any_shared_loop, has_shared_loop, is_shared,
};
use super::{WAITING, resident, time, with_traffic};
use crate::access::nest::{Lineage, Nest};
use crate::ir::For;
use crate::ir::visit::{Effects, depth};
use crate::ir::{Array, ArrayId, Block, Expr, Id, Kernel, Operators, Ranges, Stmt, Storage, Ty, Var, visit};
use crate::machine::gpu::{GPU_ROOM, MAX_BLOCK, RESIDENT_BLOCKS, WARP};

use crate::plan::Context;
use crate::plan::choice::{Plan, count, number};
use crate::transform::bind::grid::{Grid, block_per_point, finish, id, power_of_two};
use crate::transform::relocate::relocate;
use std::collections::BTreeSet;
use std::fmt::{Display, Formatter};

/// The operations with which each thread combines the results of a shared loop.
pub const COMBINING: f64 = 30.0;

#[derive(Default)]
pub struct Blocks {
    /// The nest, if its local arrays have been moved to where all threads of a block reach them.
    shared: Option<(Nest, BlockLocals)>,
}

impl Blocks {
    /// Whether the points are tiles or chunks that were cut for a block each.
    pub fn are_needed(cx: &Context, nest: &Nest) -> bool {
        let needs_block = |stmt: &Stmt| match stmt {
            Stmt::Alloc(array) => cx.array(*array).storage == Storage::Tile,
            _ => matches!(stmt, Stmt::For(l) if can_share(cx, l)),
        };
        match nest.shape {
            Lineage::Chunks => nest.body.iter().any(needs_block),
            Lineage::Parts => has_shared_loop(cx, &nest.body),
            _ => nest.side.is_some(),
        }
    }

    pub fn plan(cx: &mut Context, nest: &Nest) -> Option<Blocks> {
        let shared =
            with_block_locals(cx, nest).filter(|(shared, _)| depth_alone(cx, &shared.body) < depth(&shared.body));
        has_shared_loop(cx, &shared.as_ref().map_or(nest, |it| &it.0).body).then_some(Blocks { shared })
    }

    pub fn cost(&self, cx: &mut Context, nest: &Nest, sizes: &mut Block) -> Expr {
        let nest = self.shared.as_ref().map_or(nest, |it| &it.0);
        let l = first_shared(cx, &nest.body, false);
        let (work, points) = (with_traffic(cx, &nest.loops(), &l.body, l.var, false, sizes), count(nest.points()));
        let threads = threads_for(cx, nest, sizes).cast(Ty::F64) * points;
        time(work + &threads * number(COMBINING), threads / number(WAITING))
    }
}

/// The first loop of `block` that a crew shares. There must be one.
pub fn first_shared<'a>(cx: &Context, block: &'a [Stmt], takes_any: bool) -> &'a For {
    let mut first = None;
    visit::each(block, &mut |stmt| match stmt {
        Stmt::For(l) if first.is_none() && is_shared(cx, l, takes_any) => first = Some(l),
        _ => {}
    });
    first.expect("a loop is shared")
}

/// How many threads a point has work for.
pub fn worthwhile_threads(cx: &mut Context, nest: &Nest, host: &mut Block) -> Expr {
    cx.work(&nest.loops(), host).cast(Ty::I64) / nest.points().max(1) / 16
}

fn threads_for(cx: &mut Context, nest: &Nest, host: &mut Block) -> Expr {
    let Some(side) = nest.side else { return worthwhile_threads(cx, nest, host).max(WARP).min(MAX_BLOCK) };
    let is_nested = |stmt: &Stmt| matches!(stmt, Stmt::For(l) if can_share(cx, l) && has_any_shared_loop(cx, &l.body));
    let is_alone = nest.points().as_int() == Some(1);
    Expr::index(if is_alone || visit::any(&nest.body, &is_nested) { MAX_BLOCK } else { side.max(WARP) })
}

/// `body` in which a loop that only fills tiles does not wait for each load.
fn with_copies(cx: &Context, mut body: Block) -> Block {
    let is_far = |array| cx.array(array).storage.is_main_memory();
    for fill in body.iter_mut().filter(|it| it.is_loop() && Effects::of(it.alone()).loaded.into_iter().all(is_far)) {
        visit::each_mut(std::slice::from_mut(fill), &mut |stmt| match stmt {
            Stmt::Store(to, from @ Expr::Load(_))
                if cx.array(to.array).storage == Storage::Tile && matches!(to.ty.bytes(), 4 | 8) =>
            {
                *stmt = Stmt::Copy(to.clone(), from.clone());
            }
            _ => {}
        });
    }
    body
}

impl Display for Blocks {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        f.write_str(
            "one block for each iteration, whose threads share the inner loops and combine results with warp shuffles",
        )
    }
}

impl Plan for Blocks {
    fn name(&self) -> &'static str {
        "run with a block for each iteration"
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let nest = self.shared.as_ref().map_or(nest, |it| &it.0);
        let mut grid = Grid::new([1, 1, 1].map(Expr::index));
        let threads = threads_for(cx, nest, &mut grid.host);
        grid.kernel.block[0] = cx.bind(&mut grid.host, power_of_two(threads, Expr::index(MAX_BLOCK)));
        grid.kernel.resident = resident(nest);
        let size = grid.kernel.block[0].clone();
        let crew = Crew {
            thread: id(cx, &mut grid, Id::Thread(0)),
            size,
            layout: Layout::Block(nest.side),
            takes_any: nest.side.is_some(),
        };
        let body = if nest.side.is_some() { with_copies(cx, nest.body.clone()) } else { nest.body.clone() };
        let body = cooperative(cx, vec![Stmt::when(nest.within_box(), body)], &crew);
        let body = block_per_point(cx, &mut grid, 0, &Vec::from_iter(&nest.axes), body);
        if let Some((_, BlockLocals { block, blocks })) = &self.shared {
            grid.kernel.ids.push((*block, Id::Block(0)));
            grid.kernel.grid[0] = (&grid.kernel.grid[0]).min(blocks);
        }
        finish(grid, body)
    }
}

/// Scratch arrays whose first subscript is the number of a GPU block, which is below `blocks`.
struct BlockLocals {
    block: Var,
    blocks: Expr,
}

/// The nest with a copy of each local array for each GPU block, if all have sizes that are not constants.
fn with_block_locals(cx: &mut Context, nest: &Nest) -> Option<(Nest, BlockLocals)> {
    let locals: Vec<(ArrayId, Array)> =
        Effects::of(&nest.body).allocated.into_iter().map(|id| (id, cx.array(id).clone())).collect();
    let suits = |(_, array): &(ArrayId, Array)| array.storage == Storage::Local && array.count().as_int().is_none();
    (!locals.is_empty() && locals.iter().all(suits)).then_some(())?;
    let bytes = locals.iter().fold(Expr::index(1), |all, (_, array)| all + array.bytes());
    let (block, blocks) = (cx.counter(), (Expr::index(GPU_ROOM) / bytes).min(RESIDENT_BLOCKS * 4).max(1));
    let mut body = nest.body.clone();
    for (old, local) in locals {
        let lens = [blocks.clone().cast(Ty::U64)].into_iter().chain(local.dims.into_iter().map(|dim| dim.len));
        let storage = cx.shared_storage();
        let new = cx.temporary(local.ty, storage, lens);
        body = relocate(body, old, None, new, &|index| index.insert(0, Expr::from(block).cast(Ty::U64)));
    }
    Some((Nest { body, ..nest.clone() }, BlockLocals { block, blocks }))
}

/// A bound on the iterations of the loops in `block` that its threads would share, in terms of what the host knows.
fn longest_shared_loop(cx: &Context, block: &[Stmt], ranges: Ranges, unknown: &BTreeSet<Var>) -> Option<Expr> {
    let bound = |e: &Expr, side: usize| {
        let end = e.clone().cast(Ty::I64).interval(ranges)?[side].clone();
        (!end.loads() && !end.uses(&|var| unknown.contains(&var) || cx.on_device.contains(&var))).then_some(end)
    };
    block.iter().filter(|stmt| visit::any(stmt.alone(), &Stmt::is_loop)).try_fold(Expr::index(0), |most, stmt| {
        let mut ranges = ranges.to_vec();
        if let Stmt::For(l) = stmt {
            let range = bound(&l.start, 0).zip(bound(&l.end, 1));
            if is_shared(cx, l, false) {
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
    let mut grid = Grid::around(kernel);
    let [thread, size] = [Id::Thread(0), Id::BlockSize(0)].map(|which| id(cx, &mut grid, which));
    let all = Crew { thread, size: size.into(), layout: Layout::Block(None), takes_any: false };
    let body = cooperative(cx, std::mem::take(&mut grid.kernel.body), &all);
    Kernel { block: [threads, Expr::index(1), Expr::index(1)], body, ..grid.kernel }
}
