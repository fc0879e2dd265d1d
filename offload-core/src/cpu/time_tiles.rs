//! Takes a band of rows through several steps of a stencil while it is in a CPU's cache.
//!
//! The rows are skewed: each sweep lags behind the ones before it by as many rows as it reaches. Bands that shrink by the lag
//! are independent, and so are the growing wedges between them, which follow. On a ring, one more wedge joins the last band to
//! the first. Nothing is computed twice, and no memory is added.

use crate::access::flow::contain;
use crate::access::nest::{Axis, Lineage, Nest};
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, For, Operators, Stmt, Ty, UnOp, Unroll};
use crate::machine::cpu::L1_BYTES;
use crate::model::facts::Facts;
use crate::plan::Context;
use crate::plan::choice::{count, number};
use crate::schedule::Step;
use crate::schedule::copies::back_and_forth;
use crate::schedule::stencil::{Iter, Stencil, Sweep, hull};
use crate::transform::interchange::unswitch;
use std::collections::BTreeSet;
use std::fmt::{Display, Formatter};

/// The steps that a band takes at a time: as many as its rows stay in the cache for, within these limits.
const STEPS: [i64; 2] = [4, 64];

pub struct Bands {
    l: For,
    stencil: Stencil,
    /// If it goes back and forth in place of a copy, the sizes for which that is right.
    without_copy: Option<Expr>,
    /// The lag of each sweep within a step, and of one step behind the one before.
    lags: Vec<i64>,
    period: i64,
}

/// How many rows apart two points can be that touch one element, at least one of them writing it.
fn reach(facts: &Facts, a: &Sweep, b: &Sweep) -> i64 {
    // The sweeps of two borders mostly keep apart.
    let are_borders = [a, b].iter().all(|it| it.iters.iter().any(Option::is_none));
    let pairs = a.touches.iter().flat_map(|x| b.touches.iter().map(move |y| (x, y)));
    let conflicts = pairs.filter(|(x, y)| x.access.array == y.access.array && (x.writes || y.writes));
    let conflicts = conflicts.filter(|(x, y)| !are_borders || x.may_meet(facts, y));
    let apart =
        conflicts.map(|(x, y)| (x.distances[0].1, y.distances[0].1)).map(|(x, y)| (x[1] - y[0]).max(y[1] - x[0]));
    apart.max().unwrap_or(0)
}

impl Bands {
    pub fn plan(cx: &mut Context, l: &For, stencil: &Stencil) -> Bands {
        let (l, stencil, without_copy) = match back_and_forth(cx.model, l, stencil) {
            Some((l, stencil, is_right)) => (l, stencil, Some(is_right)),
            None => (l.clone(), stencil.clone(), None),
        };
        let (mut lags, mut period, facts) = (Vec::new(), 1, &cx.model.facts);
        for sweep in &stencil.sweeps {
            let lag = stencil
                .sweeps
                .iter()
                .zip(&lags)
                .map(|(earlier, lag)| lag + reach(facts, earlier, sweep))
                .max()
                .unwrap_or(0);
            lags.push(lag);
            period = stencil
                .sweeps
                .iter()
                .zip(&lags)
                .map(|(next, own)| lag + reach(facts, sweep, next) - own)
                .fold(period, i64::max);
        }
        Bands { l, stencil, without_copy, lags, period }
    }

    /// When the sizes suit the plan, and its steps.
    pub fn steps(&self, cx: &mut Context) -> (Expr, Vec<Step>) {
        let (l, period, ring) = (&self.l, self.period, self.stencil.periods[0].as_ref());
        let [low, high] = hull(self.stencil.sweeps.iter().map(|sweep| sweep.area[..1].to_vec())).remove(0);
        let suits = ring.map_or(Expr::TRUE, |len| (&high - &low).at_most(len) & len.at_least(2 * period));
        let suits = suits & self.without_copy.as_ref().unwrap_or(&Expr::TRUE);
        let mut host = Vec::new();
        let (low, steps) = (cx.bind(&mut host, low), cx.bind(&mut host, l.count()));
        let rows = cx.bind(&mut host, ring.cloned().unwrap_or((high - &low).max(1)));
        let total = cx.work(Stmt::from(l.clone()).alone(), &mut host);
        let step_work = cx.bind(&mut host, total / count(steps.clone()));
        let effects = Effects::of(&l.body);
        let shared = BTreeSet::from_iter(effects.arrays().filter(|array| !effects.allocated.contains(array)));
        let bytes = shared.into_iter().fold(Expr::index(1), |sum, array| sum + cx.array(array).bytes());
        let row_bytes = cx.bind(&mut host, bytes.div_ceil(&rows));

        // A band is wide enough for the wedges on both sides, and mostly so wide that they are a small part of it.
        let threads = cx.bind(&mut host, Expr::unary(UnOp::Threads, step_work.clone().cast(Ty::I64) / 2));
        let wanted = cx.bind(&mut host, Expr::select((&threads).above(1), threads * 2, Expr::index(1)));
        let cached = Expr::unary(UnOp::Cached, &row_bytes * (period * 3) / 2).max(STEPS[0]).min(STEPS[1]);
        let alone = if ring.is_some() { &rows / (2 * period) } else { cached.clone() };
        let most = Expr::select((&wanted).above(1), &rows / (&wanted * (6 * period)), alone);
        let depth = cx.bind(&mut host, cached.min(most).max(1));
        let bands = cx.bind(&mut host, (&rows / (&depth * (2 * period))).min(wanted).max(1));
        // The rows that a sweep does before the next one follows stay in the first-level cache.
        let stride = cx.bind(&mut host, (Expr::index(L1_BYTES) / row_bytes).max(1));
        let stride = cx.bind(&mut host, Expr::select((&rows).at_most(&stride * 2), &rows + &depth * period, stride));

        let [first, wedge, band, front, step] = [(); 5].map(|()| cx.counter());
        let (mut round, mut tile) = (Vec::new(), Vec::new());
        let count = cx.bind(&mut round, (&steps - first).min(&depth));
        let most = &count * period;
        // The edges without lag. On a line, the outermost ones are so far out that they never cut anything off.
        let beyond = if ring.is_some() { Expr::index(0) } else { most.clone() };
        let edge = |at: Expr| {
            let inner = Expr::select((&at).equals(&bands), &low + &rows + &beyond, &low + &at * &rows / &bands);
            Expr::select(at.equals(0), &low - &beyond, inner)
        };
        let (top, bottom) = (cx.bind(&mut tile, edge(band + wedge)), cx.bind(&mut tile, edge(band + 1)));
        let inwards = cx.bind(&mut tile, Expr::index(1) - wedge * 2);
        let mut each_step = Vec::new();
        for (sweep, &lag) in self.stencil.sweeps.iter().zip(&self.lags) {
            let lag = step * period + lag;
            let range =
                [(front - &lag).max(&top + &inwards * &lag), (front + &stride - &lag).min(&bottom - &inwards * lag)];
            each_step.extend(match ring {
                None => in_rows(sweep, range),
                Some(len) => {
                    let turn = cx.counter();
                    let turns = [Expr::index(0), (&range[1]).above(&low + len).cast(Ty::I64) + 1];
                    vec![Stmt::rolled(turn, turns, 1, in_rows(sweep, range.map(|end| end - turn * len)))]
                }
            });
        }
        let unroll = Some(Unroll::By(l.unroll_factor().unwrap_or(1)));
        let in_time = Stmt::repeat(
            step,
            Expr::index(0),
            count.clone(),
            Expr::index(1),
            unroll,
            l.iteration(first + step, each_step),
        );
        let last = &bottom + wedge * &most * 2;
        let last = if ring.is_some() { last } else { last.min(&low + &rows + &most) };
        tile.push(Stmt::rolled(front, [top.max(&low), last], stride, vec![in_time]));

        let wedges = &bands - i64::from(ring.is_none());
        let share = (&most * &wedges).cast(Ty::F64) / rows.cast(Ty::F64);
        let work = step_work * count.cast(Ty::F64) * Expr::select(wedge.equals(0), number(1.0), share);
        let axis = Axis::new(band, Expr::index(0), Expr::select(wedge.equals(0), bands, wedges));
        let nest = Nest { shape: Lineage::TimeTiles, work: Some(work), ..Nest::boxed(vec![axis], tile, l.origin) };
        let phases = Step::Repeat(Stmt::rolled(wedge, [0, 2].map(Expr::index), 1, Vec::new()), vec![Step::Nest(nest)]);
        let round = round.into_iter().map(Step::Host).chain([phases]).collect();
        let rounds = Step::Repeat(Stmt::rolled(first, [Expr::index(0), steps], depth, Vec::new()), round);
        (suits, host.into_iter().map(Step::Host).chain([rounds]).collect())
    }
}

/// The part of `sweep` in a range of rows.
fn in_rows(sweep: &Sweep, [from, to]: [Expr; 2]) -> Block {
    let around = |body: Block, l: &For| vec![For { independent: true, ..l.with_body(body) }.into()];
    let is_rows = |l: &&For| sweep.iters[0].as_ref().is_some_and(|iter| iter.var == l.var);
    let row = sweep.loops.iter().filter(|l| !is_rows(l)).rfold(contain(sweep.body.clone()), around);
    let (Some(Iter { zero, sign, .. }), Some(l)) = (&sweep.iters[0], sweep.loops.iter().find(is_rows)) else {
        return unswitch(vec![Stmt::when((&sweep.area[0][0]).at_least(from) & (&sweep.area[0][0]).below(to), row)]);
    };
    let [start, end] = if *sign > 0 { [from - zero, to - zero] } else { [zero - to + 1, zero - from + 1] };
    unswitch(around(row, &For { start: start.max(&l.start), end: end.min(&l.end), ..l.clone() }))
}

impl Display for Bands {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        f.write_str("each thread takes a band of rows through several steps while it is in the cache")?;
        self.without_copy
            .iter()
            .try_for_each(|_| f.write_str("; the steps go back and forth between the arrays, and do not copy"))
    }
}
