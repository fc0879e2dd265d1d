//! Iterations that each reduce a row, as those of a matrix times a vector do, take a register's worth of rows at a time.

use super::lanes::{speedup_within, vectorise_within};
use super::points::task_sizes;
use crate::access::nest::{Axis, Nest};
use crate::access::strides::{Along, Stride};
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, For, Operators, Stmt, Var, visit};
use crate::machine::Simd;
use crate::machine::cpu::FAST_STREAMS;
use crate::model::carried::Carry;
use crate::model::work;
use crate::plan::Context;
use crate::plan::choice::{Plan, count, number};
use crate::transform::bind::tasks::Tasks;
use crate::transform::prefetch::prefetch_elements;
use crate::transform::stage::Point;
use crate::transform::vectorise::Choice;
use crate::transform::vectorise::folds::on_lanes;
use crate::transform::vectorise::walks::{Lanes, along_rows, each_walk};
use std::collections::HashMap;
use std::fmt::{Display, Formatter};

/// What the rows gain by sharing their loads, and the combining of their lanes.
const GAIN: f64 = 1.25;
/// The operations for the last few elements of a row, and for its share of the transposition.
const ENDS: f64 = 10.0;

/// With less work than this, the rows are taken to be in a core's own cache.
const CACHED_WORK: f64 = 2e5;

/// How `body` would do with `var` across lanes that turn, if no other loop of it would have to gather.
pub fn choose_turning(cx: &Context, body: &[Stmt], var: Var, simd: Simd) -> Option<Choice> {
    let is_irregular = |stmt: &Stmt| stmt.may_stop() || matches!(stmt, Stmt::Lanes(..) | Stmt::Loop(..));
    let is_plain = !visit::any(body, &is_irregular) && Effects::of(body).allocated.is_empty();
    (simd != Simd::Baseline && visit::depth(body) > 0 && is_plain).then_some(())?;
    let (across, mut walks, mut lanes) = (Along::new(cx, body, var), Vec::new(), u32::MAX);
    each_walk(cx.model, body, &across, simd, &mut |walk| {
        let l = &walk.l;
        let most = l.trips().map_or(u32::MAX, |trips| 1 << (trips.min(1 << 20) / i128::from(walk.run())).ilog2());
        lanes = lanes.min(most).min(simd.bits() / walk.bits());
        walks.push(l.var);
    });
    let gathers = |stmt: &Stmt| {
        let mut is_apart = across.divergence.affects(stmt);
        visit::each_access(stmt.alone(), &mut |access, _| {
            is_apart |= !matches!(across.stride(access), Stride::Zero | Stride::Unit)
        });
        matches!(stmt, Stmt::For(l) if is_apart && visit::depth(&l.body) == 0 && !walks.contains(&l.var))
    };
    (!walks.is_empty() && !visit::any(body, &gathers)).then(|| Choice {
        simd,
        interior: [lanes; 2],
        narrow: lanes,
        wide: lanes,
        speedup: GAIN * speedup_within(cx, body, simd),
        maskable: false,
        contiguous: false,
        turns: true,
        open: false,
    })
}

/// `l` on such lanes. The last few iterations have a row each.
pub fn turning(cx: &mut Context, l: &For, carries: &[Carry], choice: Choice) -> Block {
    let rest = vectorise_within(cx, l.body.clone(), choice.simd);
    on_lanes(cx.model, l, carries, choice, Some(rest))
}

/// Unless the nest is small, its last axis is cut into a few stretches, of which the lanes take some rows each. Each is then one
/// long stream of memory, which a processor fetches far better than neighbouring short rows.
pub struct CpuRows(pub Choice);

impl CpuRows {
    pub fn cost(&self, cx: &mut Context, nest: &Nest, sizes: &mut Block) -> Expr {
        let (Choice { simd, wide, .. }, last, loops) = (self.0, &nest.axes[nest.axes.len() - 1], nest.loops());
        let (lanes, mut walked) = (f64::from(wide), Vec::new());
        each_walk(cx.model, &nest.body, &Along::new(cx, &nest.body, last.var), simd, &mut |walk| {
            // About four of a row's operations are done at a time, since loads are shared and a multiply-add is one.
            walked.push((walk.l.var, walk.operations() / (4.0 * lanes)))
        });
        let mut each = HashMap::new();
        visit::each(&loops, &mut |stmt| {
            let Some(&(_, operations)) = walked.iter().find(|it| stmt.declares() == Some(it.0)) else { return };
            let body = stmt.blocks()[0];
            each.extend(body.iter().map(|inner| (std::ptr::from_ref(inner), operations / body.len() as f64)));
        });
        let own = |stmt: &Stmt| {
            stmt.blocks()
                .is_empty()
                .then(|| each.get(&std::ptr::from_ref(stmt)).copied().unwrap_or(work::operations(stmt) * 2.0 / lanes))
        };
        cx.cost(&loops, &own, sizes) + count(nest.points()) * number(ENDS)
    }
}

impl Display for CpuRows {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        write!(f, "threads share the iterations, and take {} at a time, with SIMD lanes along their rows", self.0.wide)
    }
}

impl Plan for CpuRows {
    fn name(&self) -> &'static str {
        "vectorised along several rows"
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let (Choice { simd, wide: count, speedup, .. }, at, mut host) = (self.0, nest.axes.len() - 1, Vec::new());
        let (last, work) = (&nest.axes[at], cx.work(&nest.loops(), &mut host));
        let (work, [lane, place], lanes) = (cx.bind(&mut host, work), [(); 2].map(|()| cx.counter()), i64::from(count));
        // A place is a row for each lane, or else one of the rows that are left over.
        let mut places = nest.clone();
        let all = |len: Expr| len.clone().max(0) / lanes + len.max(0) % lanes;
        let most = if last.tight == last.bounds { all(last.len()) } else { last.len() / lanes + (lanes - 1) };
        places.axes[at] = Axis::new(place, Expr::index(0), most);
        // Rows that serve all of another axis stay in the cache while a task goes through that.
        let order = Vec::from_iter((0..=at).map(|nth| if shares_rows(cx, nest) { at - nth } else { nth }));
        let sizes = task_sizes(cx, &places, &order, 1, &(&work / number(4.0)), &mut host);
        let tasks = Tasks::new(cx, &places, &sizes, host);

        let (mut code, [from, to]) = (Vec::new(), tasks.range(&places, at));
        let [start, len] =
            [last.tight[0].clone(), (&last.tight[1] - &last.tight[0]).max(0)].map(|it| cx.bind(&mut code, it));
        let step = cx.bind(&mut code, &len / lanes);
        let (first, mut body) = (&start + place * lanes, nest.point());
        let has_blocks = prefetch_next_rows(cx, &mut body, last.var, &first + lanes, self.0);
        let mut rounds = |row: Expr, streams| {
            let own = Stmt::Let(last.var, row.clone());
            let rows = Lanes { simd, count, lane, var: last.var, row, streams };
            let together = [vec![own], along_rows(cx.model, &rows, body.clone())].concat();
            let mut rounds = vec![Stmt::rolled(
                place,
                [from.clone(), (&to).min(&step)],
                1,
                vec![Stmt::Lanes(lane, count, together)],
            )];
            visit::freshen(cx, &mut rounds);
            rounds
        };
        let near = rounds(first + lane, None);
        if has_blocks {
            code.extend(near);
        } else {
            let streams = count.min(FAST_STREAMS);
            let stretch = (lane & i64::from(streams - 1)) * &step + place;
            let row = &start + stretch * i64::from(count / streams) + (lane >> i64::from(streams.ilog2()));
            code.push(Stmt::If((&work).below(number(CACHED_WORK)), near, rounds(row, Some(streams))));
        }
        let rest = [from.max(&step), to.min(all(len))].map(|end| end + &start + &step * (lanes - 1));
        code.push(Stmt::rolled(last.var, rest, 1, vectorise_within(cx, nest.point(), simd)));
        let body = tasks.loops(&places, at, code);
        tasks.launch(cx, work / number(speedup), body)
    }
}

/// Where a loop has a walk for each block of a row, all rows advance together, and are best neighbours. Each of its iterations
/// then asks for a share of the rows from `next` on. Says whether there is such a loop.
fn prefetch_next_rows(cx: &mut Context, body: &mut Block, row: Var, next: Expr, choice: Choice) -> bool {
    let (across, lanes, mut has_blocks) = (Along::new(cx, body, row), Expr::index(choice.wide.into()), false);
    let mut found = Vec::new();
    for (at, stmt) in body.iter().enumerate().filter(|it| !across.divergence.affects(it.1)) {
        let Stmt::For(l) = stmt else { continue };
        each_walk(cx.model, &l.body, &across, choice.simd, &mut |walk| found.push((at, walk)));
    }
    let own = across.divergence.vars.clone();
    for (at, walk) in found {
        let Stmt::For(l) = &mut body[at] else { continue };
        let share = &l.start + (l.var - &l.start) * &lanes;
        let point = Point::from([(row, next.clone()), (l.var, share), (walk.l.var, walk.l.start.clone())]);
        let mut unknown = Effects::of(&l.body).declared;
        unknown.extend(&own);
        let lines = prefetch_elements(cx, &walk.streams, &unknown, &point, l.var, &lanes);
        has_blocks |= !lines.is_empty();
        l.body.extend(lines);
    }
    has_blocks
}

/// Whether the rows along the nest's last axis are the same for each point of the axis before it.
fn shares_rows(cx: &Context, nest: &Nest) -> bool {
    let [.., y, x] = &nest.axes[..] else { return false };
    let ([down, across], mut are_shared) = ([y, x].map(|axis| Along::new(cx, &nest.body, axis.var)), true);
    for stmt in nest.body.iter().filter(|stmt| stmt.is_loop()) {
        visit::each_access(stmt.alone(), &mut |access, _| {
            are_shared &= across.stride(access) == Stride::Zero || down.stride(access) == Stride::Zero
        });
    }
    are_shared
}
