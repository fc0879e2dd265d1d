//! Plans in which a CPU thread takes the points of its box one register, or one point, after the other.

use super::lanes::{choose, speedup_within, vectorise, vectorise_within};
use crate::access::flow::can_abandon;
use crate::access::nest::{Nest, transposed_axis};
use crate::ir::visit::{Effects, depth};
use crate::ir::{Block, Expr, For, Operators, Stmt, Storage, Ty, Unroll, visit};
use crate::machine::Simd;
use crate::plan::Context;
use crate::plan::choice::{Plan, number};
use crate::transform::bind::tasks::Tasks;
use crate::transform::distribute::Expansion;
use crate::transform::split::split;
use crate::transform::vectorise::Choice;
use std::fmt::{Display, Formatter};

/// The operations that make a task worth finding its box, and enough tasks to balance any machine's threads.
const TASK_WORK: f64 = 16_384.0;
const MAX_TASKS: i64 = 1024;
/// A box that keeps the cache lines of a transposed access until they are used up, even if all fall into one set.
const TRANSPOSE_TILE: [i64; 2] = [256, 16];

pub enum CpuPoints {
    /// The last axis is vectorised.
    Across(Choice),
    /// Inner loops are, if that is any gain.
    Within { simd: Simd, speedup: f64 },
    /// The last axis is split and distributed, for rows that are summed in order and then rewritten, as in a layer norm. So
    /// many statements are vectorised across a few rows, and the others along each.
    Phases { across: usize, choice: Choice },
}

impl CpuPoints {
    pub fn in_phases(cx: &Context, nest: &Nest, simd: Simd) -> Option<CpuPoints> {
        let (body, last) = (nest.point(), nest.axes.last()?);
        let is_ordered = |stmt: &Stmt| depth(stmt.alone()) > 0 && speedup_within(cx, stmt.alone(), simd) == 1.0;
        let (first, second) = body.split_at(body.iter().rposition(is_ordered)? + 1);
        let splits = speedup_within(cx, first, simd) == 1.0 && speedup_within(cx, second, simd) > 1.0;
        let plain = !can_abandon(&body) && visit::escape(&body).is_none() && Effects::of(first).allocated.is_empty();
        let is_free = nest.work.is_none() && last.unroll.is_none() && !last.open;
        (splits && plain && is_free && simd != Simd::Baseline).then_some(())?;
        Some(CpuPoints::Phases { across: first.len(), choice: choose(cx, first, last.var, simd, false)? })
    }

    /// The lanes across the last axis, and the gain over scalar code.
    fn lanes(&self) -> (u32, f64) {
        match self {
            CpuPoints::Across(choice) | CpuPoints::Phases { choice, .. } => (choice.wide, choice.speedup),
            CpuPoints::Within { speedup, .. } => (1, *speedup),
        }
    }
}

/// The sides of a task's box. The axes are cut in `order` until there are tasks enough, and the last into multiples of `lanes`.
pub fn task_sizes(
    cx: &mut Context,
    nest: &Nest,
    order: &[usize],
    lanes: u32,
    work: &Expr,
    host: &mut Block,
) -> Vec<Expr> {
    let (last, transposed) = (nest.axes.len() - 1, transposed_axis(cx, nest));
    let mut wanted = (work / number(TASK_WORK)).cast(Ty::I64).min(MAX_TASKS).max(1);
    let mut sizes = vec![Expr::index(1); nest.axes.len()];
    for (at, axis) in order.iter().map(|&at| (at, &nest.axes[at])) {
        let multiple = i64::from(if at == last { lanes } else { 1 } * axis.unroll.unwrap_or(1));
        let size = match transposed {
            _ if nest.work.is_some() => Expr::index(1),
            Some(other) if at == other => Expr::index(TRANSPOSE_TILE[0]),
            Some(_) if at == last => Expr::index(TRANSPOSE_TILE[1].max(multiple)),
            _ => axis.len().div_ceil(&wanted).div_ceil(multiple) * multiple,
        };
        sizes[at] = cx.bind(host, size);
        wanted = cx.bind(host, (&wanted).div_ceil(axis.len().div_ceil(&sizes[at])));
    }
    sizes
}

impl Display for CpuPoints {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        f.write_str("threads share the iterations")?;
        match self {
            CpuPoints::Across(choice) => write!(f, ", and take {} at a time on SIMD lanes", choice.wide),
            CpuPoints::Within { speedup: 1.0, .. } => f.write_str("; SIMD lanes would not help"),
            CpuPoints::Within { .. } => f.write_str(", and inner loops use SIMD lanes"),
            CpuPoints::Phases { .. } => f.write_str("; SIMD lanes run across them for the sums, and then along each"),
        }
    }
}

impl Plan for CpuPoints {
    fn name(&self) -> &'static str {
        match self {
            CpuPoints::Across(_) => "vectorised across the iterations",
            CpuPoints::Within { .. } => "vectorised along inner loops",
            CpuPoints::Phases { .. } => "vectorised in two phases",
        }
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let (at, body, mut host) = (nest.axes.len() - 1, nest.point(), Vec::new());
        let work = nest.work.clone().unwrap_or_else(|| cx.work(&nest.loops(), &mut host));
        let work = cx.bind(&mut host, work);
        let sizes = task_sizes(cx, nest, &Vec::from_iter(0..=at), self.lanes().0, &work, &mut host);
        let tasks = Tasks::new(cx, nest, &sizes, host);
        let (last, [start, end]) = (&nest.axes[at], tasks.range(nest, at));
        let innermost = match *self {
            CpuPoints::Across(choice) => vectorise(cx, last.var, [start, end], body, choice, last.unroll),
            CpuPoints::Within { simd, speedup } => {
                // Where our own lanes do not help, LLVM may yet find a way after it has simplified the body.
                let unroll = last.unroll.or((speedup > 1.0 || nest.work.is_some()).then_some(1)).map(Unroll::By);
                let body = vectorise_within(cx, body, simd);
                vec![Stmt::repeat(last.var, start, end, Expr::index(1), unroll, body).opened(last.open)]
            }
            CpuPoints::Phases { across, choice } => {
                let rows = i64::from(choice.wide);
                let [groups, group] = split(cx, &For::new(last.var, start, end, Vec::new(), nest.origin), rows);
                let parts = [body[..across].to_vec(), body[across..].to_vec()];
                let passed = Expansion::of(cx, &parts, Storage::Local, &[Expr::index(rows)]);
                let [first, second] = parts.map(|part| passed.part(cx, part, &[last.var - groups.var]));
                let range = [group.start, group.end];
                let first = vectorise(cx, last.var, range.clone(), first, choice, None);
                let second = Stmt::rolled(last.var, range, 1, vectorise_within(cx, second, choice.simd));
                vec![groups.with_body([passed.allocs(), first, vec![second]].concat()).into()]
            }
        };
        let body = tasks.loops(nest, at, innermost);
        tasks.launch(cx, work / number(self.lanes().1), body)
    }
}
