//! Loops that walk down the columns of a matrix on the CPU. A task keeps the variables of a strip of columns, and takes
//! a few rows at a time, so that memory is read in the order in which it lies.

use super::lanes::vectorise;
use crate::access::flow::can_abandon;
use crate::access::nest::{Lineage, Nest};
use crate::access::strides::{Along, Stride};
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, Operators, Stmt, Storage, Ty, UnOp, Unroll, visit};
use crate::machine::cpu::STREAMS;
use crate::model::work;
use crate::plan::Context;
use crate::plan::choice::{Plan, number};
use crate::transform::bind::tasks::Tasks;
use crate::transform::distribute::Expansion;
use crate::transform::split::split;
use crate::transform::vectorise::Choice;
use std::fmt::{Display, Formatter};

/// The most bits of a row of a strip, whose variables stay in the first-level cache.
const STRIP_BITS: i64 = 8 * (16 << 10);
/// A processor prefetches past the end of a strip, and takes lines away from the thread that stores there. So such
/// strips are this wide, unless an iteration has more than a few operations to hide that.
const STORED_BYTES: i64 = 1024;
const LIGHT: f64 = 16.0;
const MAX_LOOPS: usize = 3;

/// The loops that walk down are split, and the last axis is distributed and moved into their outer halves.
pub struct Strips {
    /// The body in parts. Each loop that walks down is one, and so is the code between them.
    parts: Vec<(bool, Block)>,
    choice: Choice,
}

/// Whether `stmt` is a long loop that all points run alike, and that takes each from row to row.
fn walks_down(cx: &Context, nest: &Nest, stmt: &Stmt) -> bool {
    let Stmt::For(l) = stmt else { return false };
    let (x, declared) = (nest.axes[nest.axes.len() - 1].var, Effects::of(&nest.body).declared);
    let uniform = |e: &Expr| !e.uses(&|var| var == x || declared.contains(&var));
    let [across, down] = [x, l.var].map(|var| Along::new(cx, &l.body, var));
    let (mut streams, mut jumps) = (false, false);
    visit::each_access(&l.body, &mut |access, _| {
        streams |= (across.stride(access), down.stride(access)) == (Stride::Unit, Stride::Long);
        jumps |= !matches!(across.stride(access), Stride::Unit | Stride::Zero);
    });
    let plain = l.is_regular() && !l.open && l.hints.unroll.is_none() && !visit::any(&l.body, &Stmt::is_loop);
    plain && streams && !jumps && uniform(&l.start) && uniform(&l.end) && l.trips().is_none_or(|trips| trips > 64)
}

impl Strips {
    pub fn plan(cx: &Context, nest: &Nest, choice: Choice) -> Option<Strips> {
        let axis = nest.axes.last()?;
        let regular =
            nest.inside == Expr::TRUE && axis.unroll.is_none() && !axis.open && nest.shape != Lineage::Blocked;
        (regular && !can_abandon(&nest.body) && Effects::of(&nest.body).allocated.is_empty()).then_some(())?;
        let mut parts: Vec<(bool, Block)> = Vec::new();
        for stmt in &nest.body {
            match (parts.last_mut(), walks_down(cx, nest, stmt)) {
                (Some((false, part)), false) => part.push(stmt.clone()),
                (_, walks) => parts.push((walks, vec![stmt.clone()])),
            }
        }
        (1..=MAX_LOOPS).contains(&parts.iter().filter(|part| part.0).count()).then_some(Strips { parts, choice })
    }
}

impl Display for Strips {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        write!(
            f,
            "threads take strips of the iterations, and run {STREAMS} rounds of an inner loop across a strip at a time"
        )
    }
}

impl Plan for Strips {
    fn name(&self) -> &'static str {
        "run in strips"
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let (at, lanes, mut host) = (nest.axes.len() - 1, i64::from(self.choice.wide), Vec::new());
        let axis = &nest.axes[at];
        let work = cx.work(&nest.loops(), &mut host) / number(self.choice.speedup);
        let work = cx.bind(&mut host, work);
        let rows = nest.axes[..at].iter().fold(Expr::index(1), |all, axis| all * axis.len());
        let mut threads = Expr::unary(UnOp::Threads, work.clone().cast(Ty::I64));
        threads = Expr::select((&rows).at_least(&threads * 4), Expr::index(1), threads);
        for (_, part) in self.parts.iter().filter(|part| part.0 && work::size(&part.1) <= LIGHT) {
            for array in Effects::of(part).stored {
                threads = threads.min(axis.len() * cx.array(array).ty.bytes() as i64 / STORED_BYTES);
            }
        }
        let threads = cx.bind(&mut host, threads.max(1));
        let columns = (STRIP_BITS / i64::from(self.choice.simd.bits() / self.choice.narrow)).min(4096);
        let strips = axis.len().div_ceil(columns).div_ceil(&threads) * threads;
        let mut sizes = vec![Expr::index(1); at];
        sizes.push(cx.bind(&mut host, axis.len().div_ceil(strips).div_ceil(lanes) * lanes));
        let tasks = Tasks::new(cx, nest, &sizes, host);

        let parts = Vec::from_iter(self.parts.iter().map(|part| part.1.clone()));
        let passed = Expansion::of(cx, &parts, Storage::Tile, &sizes[at..]);
        let mut code = Vec::new();
        for (walks, part) in &self.parts {
            let across = |cx: &mut Context, part| {
                let part = passed.part(cx, part, &[axis.var - &tasks.ranges[at][0]]);
                vectorise(cx, axis.var, tasks.range(nest, at), part, self.choice, None)
            };
            match &part[0] {
                Stmt::For(l) if *walks => {
                    let [rounds, mut round] = split(cx, l, STREAMS);
                    // With a load of its own for each row, the processor sees which way each goes.
                    round.hints.unroll = (work::size(&l.body) <= LIGHT).then_some(Unroll::By(STREAMS as u32));
                    code.push(rounds.with_body(across(cx, vec![round.into()])).into());
                }
                _ => code.extend(across(cx, part.clone())),
            }
        }
        let body = [passed.allocs(), tasks.loops(nest, at, code)].concat();
        tasks.launch(cx, work, body)
    }
}
