//! GPU kernels in which each point of a nest belongs to one thread.

use super::ahead::Ahead;
use super::resident;
use super::stacks::in_stacks;
use crate::access::nest::{Axis, Nest};
use crate::access::strides::Along;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, Id, Kernel, Operators, Stmt, Ty, Unroll, visit};
use crate::machine::gpu::{MAX_BLOCK, MAX_GRID, MULTIPROCESSORS, RESIDENT_BLOCKS, SECTOR, WARP};
use crate::model::work;
use crate::plan::Context;
use crate::plan::choice::Plan;
use crate::transform::bind::grid::{Grid, block_per_point, finish, id, over_blocks, power_of_two};
use crate::transform::split::unflatten;
use std::fmt::{Display, Formatter};

/// Beside a body of more operations than this, a thread's index arithmetic does not count.
const LIGHT: f64 = 200.0;

/// Whether the nest may have far more points than could ever run, each of which fails a check.
pub fn may_all_fail(nest: &Nest) -> bool {
    nest.axes[0].open && visit::any(&nest.body, &Stmt::is_check)
}

/// The nest with idle points in front, so that each warp starts on a sector if the rows do.
fn on_sectors(nest: &Nest) -> Nest {
    let mut nest = nest.clone();
    nest.axes.last_mut().into_iter().for_each(|x| x.bounds[0] = &x.bounds[0] & -SECTOR);
    nest
}

/// The nest in which a walk down columns, or along a window, loads far ahead. There are seldom points enough to hide its waits.
fn with_loads_ahead(cx: &mut Context, mut nest: Nest) -> Nest {
    let x = nest.axes[nest.axes.len() - 1].var;
    nest.body = visit::flat_map(nest.body, &mut |stmt, out| match &stmt {
        Stmt::For(l) if l.is_regular() && l.trips().is_none_or(|trips| trips >= 64) => {
            let [across, down] = [x, l.var].map(|var| Along::new(cx, &l.body, var).locality(&l.body));
            let ahead =
                (across > 0.0 && (down < 0.0 || nest.axes.len() == 1)).then(|| Ahead::of(cx, l, false)).flatten();
            out.extend(ahead.map_or(vec![stmt], |ahead| ahead.far(cx)));
        }
        _ => out.push(stmt),
    });
    nest
}

pub enum Points {
    /// For any size, and with the iterations to a thread that the hints ask for.
    General,
    BySize,
    /// A thread takes a point of this nest, which is a run of 16 bytes, if that holds of the addresses.
    Runs(Box<Nest>, Expr),
}

impl Display for Points {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        f.write_str("one thread for each iteration, with neighbouring threads on neighbouring elements")?;
        f.write_str(if matches!(self, Points::Runs(..)) {
            "; it loads and stores up to 16 bytes at once, if the rows are aligned"
        } else {
            ""
        })
    }
}

impl Plan for Points {
    fn name(&self) -> &'static str {
        "run with a thread for each iteration"
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        match self {
            Points::General => thread_per_point(cx, nest),
            Points::BySize => {
                let nest = with_loads_ahead(cx, on_sectors(nest));
                if is_light(&nest) {
                    let stacked = in_stacks(cx, &nest);
                    by_size(cx, &stacked.unwrap_or(nest))
                } else {
                    thread_per_point(cx, &nest)
                }
            }
            Points::Runs(runs, aligned) => {
                vec![Stmt::If(aligned.clone(), thread_per_point(cx, runs), by_size(cx, &on_sectors(nest)))]
            }
        }
    }
}

fn is_light(nest: &Nest) -> bool {
    let takes_long = |stmt: &Stmt| stmt.is_loop() || matches!(stmt, Stmt::Alloc(_));
    !visit::any(&nest.body, &takes_long) && work::size(&nest.body) <= LIGHT
}

/// Setting up 64-bit addresses and loops over the grid would take most of a light body's time, so a launch of
/// usual size gets a kernel with neither.
fn by_size(cx: &mut Context, nest: &Nest) -> Block {
    let general = thread_per_point(cx, nest);

    let mut grid = shaped_grid(cx, nest);
    let (beyond, plane) = nest.axes.split_at(nest.axes.len().saturating_sub(2));
    let (mut body, mut inside, mut fits) = (Vec::new(), nest.within_box(), Expr::TRUE);
    for (side, axis) in plane.iter().rev().enumerate() {
        let ids = [Id::Block(side), Id::BlockSize(side), Id::Thread(side)];
        let [block, size, thread] = ids.map(|which| Expr::from(id(cx, &mut grid, which)).cast(Ty::U32));
        let own = cx.bind(&mut body, block * size + thread);
        let len = cx.bind(&mut grid.host, axis.len());
        body.push(Stmt::Let(axis.var, &axis.bounds[0] + own.clone().cast(Ty::I64)));
        inside = inside & own.below(len.clone().cast(Ty::U32));
        fits = fits & (&len).below(MAX_GRID[0]);
        grid.kernel.grid[side] = len.div_ceil(&grid.kernel.block[side]);
    }
    let lens: Vec<Expr> = beyond.iter().map(|axis| cx.bind(&mut grid.host, axis.len())).collect();
    let flat = id(cx, &mut grid, Id::Block(2));
    for (axis, place) in beyond.iter().zip(unflatten(cx, flat.into(), &lens, &mut body)) {
        body.push(Stmt::Let(axis.var, &axis.bounds[0] + place));
    }
    grid.kernel.grid[2] = lens.into_iter().fold(Expr::index(1), |total, len| total * len);
    body.push(Stmt::when(inside, nest.body.clone()));

    fits = grid.kernel.grid.iter().zip(MAX_GRID).fold(fits, |all, (side, most)| all & side.at_most(most));
    for array in Effects::of(&nest.body).arrays() {
        let dims = &cx.array(array).dims;
        let bytes =
            dims.iter().fold(Expr::int(Ty::U64, 0), |sum, dim| sum + (&dim.len).max(1) * &dim.stride - &dim.stride);
        fits = fits & bytes.below(Kernel::NARROW_BYTES);
    }
    grid.kernel.is_narrow = true;
    let host = std::mem::take(&mut grid.host);
    [host, vec![Stmt::If(fits, finish(grid, body), general)]].concat()
}

/// A block is as wide as the rows, up to a few warps, so that narrow arrays waste no threads.
fn shaped_grid(cx: &mut Context, nest: &Nest) -> Grid {
    let mut grid = Grid::new([MAX_BLOCK, 1, 1].map(Expr::index));
    grid.kernel.resident = resident(nest).filter(|_| nest.body.iter().any(Stmt::is_loop));
    if let [.., y, x] = &nest.axes[..] {
        let rows = power_of_two(y.len(), Expr::index(4));
        let width = cx.bind(&mut grid.host, power_of_two(x.len(), Expr::index(MAX_BLOCK) / rows));
        let height = cx.bind(&mut grid.host, Expr::index(MAX_BLOCK) / &width);
        grid.kernel.block = [width, height, Expr::index(1)];
    } else if visit::any(&nest.body, &Stmt::is_loop) {
        // Few points that take long should not crowd into few multiprocessors.
        let each = (nest.points() / (2 * MULTIPROCESSORS)).max(WARP);
        grid.kernel.block[0] = cx.bind(&mut grid.host, power_of_two(each, Expr::index(MAX_BLOCK)));
    }
    grid
}

fn thread_per_point(cx: &mut Context, nest: &Nest) -> Block {
    let mut grid = shaped_grid(cx, nest);
    let (beyond, plane) = nest.axes.split_at(nest.axes.len().saturating_sub(2));
    let mut body = vec![Stmt::when(nest.within_box(), nest.body.clone())];
    for (side, axis) in plane.iter().rev().enumerate() {
        let (thread, size) = (id(cx, &mut grid, Id::Thread(side)), grid.kernel.block[side].clone());
        let [start, end] = axis.bounds.clone();
        let each = i64::from(axis.unroll.unwrap_or(1));
        let first = cx.counter();
        let inner = copies(cx, axis, first.into(), size.clone(), body);
        let mut all = over_blocks(cx, &mut grid, side, first, [start, end], size * each, inner);
        if let Stmt::For(l) = &mut all {
            (l.start, l.open) = (&l.start + thread, axis.open);
            l.hints.unroll = axis.unroll.filter(|&each| each == 1).map(Unroll::By);
        }
        body = vec![all];
    }
    let mut outer = Vec::new();
    for axis in beyond.iter().rev() {
        let Some(each) = axis.unroll else {
            outer.insert(0, axis.clone());
            continue;
        };
        let group = Axis::new(cx.counter(), Expr::index(0), axis.len().div_ceil(i64::from(each)));
        body = copies(cx, axis, &axis.bounds[0] + group.var * i64::from(each), Expr::index(1), body);
        outer.insert(0, group);
    }
    let mut body = block_per_point(cx, &mut grid, 2, &outer.iter().collect::<Vec<_>>(), body);
    if let (Some(Stmt::For(l)), true) = (body.first_mut(), beyond.iter().any(|axis| axis.unroll == Some(1))) {
        l.hints.unroll = Some(Unroll::By(1));
    }
    if may_all_fail(nest) {
        grid.kernel.grid[0] = (&grid.kernel.grid[0]).min(RESIDENT_BLOCKS);
    }
    finish(grid, body)
}

/// `body` written out for as many points of `axis` as a thread takes, `step` apart from `first` on.
fn copies(cx: &mut Context, axis: &Axis, first: Expr, step: Expr, body: Block) -> Block {
    let each = axis.unroll.unwrap_or(1);
    if each == 1 {
        return [vec![Stmt::Let(axis.var, first)], body].concat();
    }
    let copy = cx.counter();
    let point = vec![Stmt::Let(axis.var, first + copy * step), Stmt::when(axis.var.below(&axis.bounds[1]), body)];
    vec![Stmt::repeat(copy, Expr::index(0), Expr::index(each.into()), Expr::index(1), Some(Unroll::Full), point)]
}
