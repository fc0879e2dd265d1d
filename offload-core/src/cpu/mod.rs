//! The plans for a nest on a CPU. A cost is in scalar operations of one thread.

pub mod compress;
pub mod lanes;
pub mod levels;
mod masks;
mod ordered_sums;
mod packing;
mod panels;
mod points;
mod rows;
mod strips;
mod tiles;
pub mod time_tiles;

use crate::access::miss::Miss;
use crate::access::nest::{Lineage, Nest};
use crate::access::strides::Along;
use crate::ir::{Block, Operators, Stmt, visit};
use crate::machine::Simd;
use crate::machine::cpu::CPU_LAUNCH;
use crate::plan::Context;
use crate::plan::choice::{Candidates, count, number};
use crate::transform::vectorise::Choice;
use crate::transform::vectorise::records::nest_with_records;
use lanes::{choose_across, speedup_within};
use points::CpuPoints;
use rows::{CpuRows, choose_turning};
use strips::Strips;
use tiles::{CpuTiles, TILED};

/// How much slower than their count of operations lanes are that gather, or that start anew on each short loop.
const SCATTERED: f64 = 2.5;
/// The operations beyond which a loop is not short.
const LONG: f64 = 8000.0;
/// The operations for the last few iterations of a loop on lanes, and for combining the lanes.
const COMBINING: f64 = 40.0;

/// The host's code for `nest`. With `by_size`, it may pick among several kernels.
pub fn cpu_nest(cx: &mut Context, nest: &Nest, simd: Simd, by_size: bool) -> Block {
    let mut candidates = Candidates::new(10.0 * CPU_LAUNCH);
    let nest = &nest_with_records(cx, nest);
    let work = cx.work(&nest.loops(), &mut candidates.sizes);
    let tiles = if nest.shape == Lineage::Parts { Err(Miss::OtherKind) } else { CpuTiles::plan(cx, nest, simd) };
    if let Some(tiles) = cx.consider(TILED, tiles) {
        let cost = tiles.cost(cx, nest, &mut candidates.sizes);
        candidates.add(tiles, cost);
    }

    let (last, body) = (&nest.axes[nest.axes.len() - 1], nest.point());
    let within = speedup_within(cx, &body, simd);
    // The points of a split reduction are few, unless they lie side by side.
    let is_few = nest.shape == Lineage::Parts && has_long_row(cx, &body);
    let across = (nest.work.is_none() && !is_few).then(|| choose_across(cx, &body, last, simd)).flatten();
    let is_contiguous = across.is_some_and(|choice| choice.contiguous);
    // Lanes that the last axis cannot fill are idle.
    let on_lanes = |choice: Choice| {
        let lanes = i64::from(choice.narrow);
        &work * count(last.len().max(1).div_ceil(lanes) * lanes) / count(last.len()) / number(choice.speedup)
    };
    if let Some(strips) = across.and_then(|choice| Strips::plan(cx, nest, choice)) {
        candidates.add(strips, on_lanes(across.expect("strips are on lanes")) * number(0.5));
    } else if let Some(phases) = CpuPoints::in_phases(cx, nest, simd).filter(|_| !is_contiguous) {
        candidates.add(phases, &work / number(SCATTERED * within));
    } else if let Some(choice) = across {
        candidates
            .add(CpuPoints::Across(choice), on_lanes(choice) * number(if is_contiguous { 1.0 } else { SCATTERED }));
    }
    let is_free = nest.work.is_none() && !is_few && last.unroll.is_none() && !last.open && !is_contiguous;
    if let Some(choice) = is_free.then(|| choose_turning(cx, &body, last.var, simd)).flatten() {
        let cost = CpuRows(choice).cost(cx, nest, &mut candidates.sizes);
        candidates.add(CpuRows(choice), cost);
    } else if across.is_none() || within > 1.0 {
        // Even a long inner loop lacks the loads that lanes across the iterations would share.
        let points = nest.axes.iter().fold(number(1.0), |all, axis| all * count(axis.len()));
        let least = if is_contiguous { 1.3 } else { SCATTERED };
        let slowness = (&points * number(LONG * SCATTERED) / &work).min(number(SCATTERED)).max(number(least));
        let cost = &work / number(within);
        let cost = if across.is_some() { cost * slowness + points * number(COMBINING) } else { cost };
        candidates.add(CpuPoints::Within { simd, speedup: within }, cost);
    } else if is_contiguous && visit::any(&body, &Stmt::is_loop) {
        // A few points may not fill enough lanes to repay their masks.
        candidates.add(CpuPoints::Within { simd, speedup: within }, work.clone());
    }
    // Hardly a processor still needs the baseline, so that is kept small.
    candidates.choose(cx, nest, by_size && simd != Simd::Baseline)
}

fn has_long_row(cx: &Context, body: &[Stmt]) -> bool {
    visit::any(body, &|stmt| matches!(stmt, Stmt::For(l) if Along::new(cx, &l.body, l.var).locality(&l.body) > 0.0))
}
