//! The plans in which a block has several points, each with a crew that shares its inner loops.

use super::blocks::{COMBINING, first_shared, worthwhile_threads};
use super::cooperative::{Crew, Layout, cooperative, has_any_shared_loop, has_shared_loop, keeps_in_step, log2};
use super::{WAITING, resident, time, with_traffic};
use crate::access::nest::Nest;
use crate::access::strides::Along;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, Id, Operators, Stmt, Ty, visit};
use crate::machine::gpu::{MAX_BLOCK, MULTIPROCESSORS, SECTOR, WARP};
use crate::plan::Context;
use crate::plan::choice::{Candidates, Plan, count, number};
use crate::transform::bind::grid::{Grid, block_per_point, finish, id, over_blocks, power_of_two};
use crate::transform::split::flatten;
use std::fmt::{Display, Formatter};

/// Up to a warp walks along each point's rows.
pub struct Teams;

/// Neighbouring threads have neighbouring points, and take turns going down their columns.
pub struct Columns;

/// With a team for each point, each thread should have a few iterations.
fn team_size(cx: &mut Context, nest: &Nest, host: &mut Block) -> Expr {
    (worthwhile_threads(cx, nest, host) / 2).max(4).min(WARP)
}

impl Teams {
    pub fn propose(cx: &mut Context, nest: &Nest, rereading: &Expr, candidates: &mut Candidates) {
        if has_shared_loop(cx, &nest.body) && Effects::of(&nest.body).allocated.is_empty() && !nest.axes[0].open {
            let (l, sizes) = (first_shared(cx, &nest.body, false), &mut candidates.sizes);
            let work = with_traffic(cx, &nest.loops(), &l.body, l.var, false, sizes);
            let threads = team_size(cx, nest, sizes).cast(Ty::F64) * count(nest.points());
            let cost = time(work + &threads * number(COMBINING / 2.0), threads / number(WAITING));
            candidates.add(Teams, cost * rereading);
        }
    }
}

impl Display for Teams {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        f.write_str("up to a warp for each iteration, whose threads share the inner loops")
    }
}

impl Plan for Teams {
    fn name(&self) -> &'static str {
        "run with a warp for each iteration"
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let mut grid = Grid::new([MAX_BLOCK, 1, 1].map(Expr::index));
        grid.kernel.resident = resident(nest);
        let size = team_size(cx, nest, &mut grid.host);
        let size = cx.bind(&mut grid.host, power_of_two(size, Expr::index(WARP)));
        let (flat, thread, first) = (flatten(cx, nest), id(cx, &mut grid, Id::Thread(0)), cx.counter());
        let (point, crew) =
            (&flat.axes[0], Crew { thread, size: size.clone(), layout: Layout::Team, takes_any: false });
        let own = Stmt::when(point.var.below(point.len()), cooperative(cx, flat.body.clone(), &crew));
        let body = vec![Stmt::Let(point.var, first + (thread >> log2(&size))), own];
        let all = over_blocks(cx, &mut grid, 0, first, point.bounds.clone(), Expr::index(MAX_BLOCK) / size, body);
        finish(grid, vec![all])
    }
}

impl Columns {
    /// Whether the points' loops can be shared, and walk down columns or read what all points read.
    pub fn suit(cx: &Context, nest: &Nest) -> bool {
        let x = &nest.axes[nest.axes.len() - 1];
        let is_regular = nest.within_box() == Expr::TRUE && has_any_shared_loop(cx, &nest.body);
        let is_across = || Along::new(cx, &nest.body, x.var).locality(&nest.body) > 0.0;
        is_regular && !x.open && is_across() && keeps_in_step(cx, &nest.body, x.var)
    }

    /// Fewer points than this leave multiprocessors without a block.
    pub const FEWEST: i64 = MULTIPROCESSORS * SECTOR;

    /// As many points to a block as leave two blocks for each multiprocessor, and at least a sector's worth.
    fn width(nest: &Nest) -> Expr {
        let mut least = 1;
        visit::each_access(&nest.body, &mut |access, _| least = least.max(4 * SECTOR / access.ty.bytes() as i64));
        (nest.points() / (4 * MULTIPROCESSORS)).max(least).min(WARP)
    }

    /// `work` is that of a thread for each point.
    pub fn cost(nest: &Nest, work: Expr) -> Expr {
        let threads = count(nest.points()) * count(Expr::index(MAX_BLOCK) / Columns::width(nest));
        time(work + &threads * number(COMBINING), threads / number(WAITING))
    }
}

impl Display for Columns {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        f.write_str("a block for a few neighbouring iterations, whose threads take turns in the inner loops")
    }
}

impl Plan for Columns {
    fn name(&self) -> &'static str {
        "run with several threads for each column"
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let (x, outer) = nest.axes.split_last().expect("a nest has an axis");
        let mut grid = Grid::new([MAX_BLOCK, 1, 1].map(Expr::index));

        grid.kernel.resident = resident(nest).filter(|&blocks| blocks > 3);
        let width = power_of_two(Columns::width(nest), Expr::index(WARP));
        let width = cx.bind(&mut grid.host, width);
        let size = cx.bind(&mut grid.host, Expr::index(MAX_BLOCK) / &width);
        let (thread, first, [start, end]) = (id(cx, &mut grid, Id::Thread(0)), cx.counter(), x.bounds.clone());
        // A crew with no point repeats the scalars of the nearest.
        let (own, mut body) = (first + (thread & (&width - 1)), Vec::new());
        let has_point = cx.bind(&mut body, (&own).at_least(&start) & (&own).below(&end));
        body.push(Stmt::Let(x.var, own.max(&start).min(&end - 1)));
        let crew = Crew { thread, size, layout: Layout::Column(width.clone(), has_point), takes_any: true };
        body.extend(cooperative(cx, nest.body.clone(), &crew));
        let all = over_blocks(cx, &mut grid, 0, first, [start & (Expr::index(0) - &width), end], width, body);
        let body = block_per_point(cx, &mut grid, 1, &Vec::from_iter(outer), vec![all]);
        finish(grid, body)
    }
}
