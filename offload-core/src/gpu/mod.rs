//! The plans for a nest on a GPU. A cost is the time of the whole GPU, in operations of one thread.

mod ahead;
pub mod blocks;
pub mod cooperative;
pub mod crews;
pub mod overlap;
mod patches;
mod pipeline;
mod points;
mod rows;
mod spans;
mod stacks;
mod tiles;
mod time_tiles;
mod wide;

use crate::access::nest::{Lineage, Nest};
use crate::access::strides::{Along, Stride};
use crate::ir::{Ty, UnOp};
use crews::{Columns, Teams};
use spans::Spans;

use crate::ir::{Block, Expr, Operators, Stmt, Storage, Var, visit};
use crate::machine::Device;
use crate::machine::gpu::{MAX_BLOCK, MULTIPROCESSORS, RESIDENT_BLOCKS, SECTOR, TRAFFIC};
use crate::model::polls::has_polls;
use crate::model::work;
use crate::plan::Context;
use crate::plan::choice::{Candidates, count, number};
use crate::transform::words::Dots;
use blocks::Blocks;
use patches::{PATCHED, Patches};
use points::{Points, may_all_fail};
use rows::Rows;
use std::collections::HashMap;
use tiles::Tiles;
use wide::in_runs;

/// The threads that keep the GPU busy.
const BUSY: i64 = MULTIPROCESSORS * MAX_BLOCK;
/// How many times more it takes of threads that wait for each load, and do not fetch ahead.
pub const WAITING: f64 = (RESIDENT_BLOCKS / MULTIPROCESSORS) as f64;
/// How much slower the second-level cache makes a kernel in which many blocks read the same operands.
const REREADING: i64 = 4;
/// What any launch takes.
const OVERHEAD: f64 = 2000.0;

/// The host's code for `nest`. With `by_size`, it may pick among several kernels.
pub fn gpu_nest(cx: &mut Context, nest: &Nest, by_size: bool) -> Block {
    let nest = &with_blocks_in_words(cx, nest);
    let mut candidates = Candidates::new(OVERHEAD);
    if Blocks::are_needed(cx, nest) {
        candidates.add(Blocks::default(), number(0.0));
    } else if may_all_fail(nest) || has_polls(&nest.body) || matches!(nest.shape, Lineage::Warps | Lineage::Parts) {
        candidates.add(Points::General, number(0.0));
    } else {
        let reuse = Tiles::propose(cx, nest, &mut candidates);
        let patches = Patches::plan(cx, nest);
        if let Some(patches) = cx.consider(PATCHED, patches) {
            let work = cx.work(&nest.loops(), &mut candidates.sizes);
            candidates.add(patches, work / number(BUSY as f64));
        } else {
            let spans = reuse.is_none().then(|| Spans::plan(cx, nest)).flatten();
            untiled(cx, nest, reuse, &mut candidates);
            if let Some(spans) = spans {
                cx.note(nest.origin, &spans);
                let otherwise = if spans.fit == Expr::TRUE { Vec::new() } else { candidates.choose(cx, nest, by_size) };
                return vec![Stmt::If(spans.fit.clone(), spans.emit(cx, nest), otherwise)];
            }
        }
    }
    candidates.choose(cx, nest, by_size)
}

/// The nest in which a thread takes a whole block of bytes, a word at a time, so that threads can share the loop around it.
fn with_blocks_in_words(cx: &mut Context, nest: &Nest) -> Nest {
    let body = visit::flat_map(nest.body.clone(), &mut |stmt, out| match &stmt {
        Stmt::For(l) if l.trips().is_some_and(|trips| trips <= 32 && trips % 4 == 0) => {
            let dots = Dots::of(l, Device::Gpu, true)
                .filter(|dots| dots.elements(cx).is_some() && nest.within_box() == Expr::TRUE);
            out.extend(dots.map_or(vec![stmt], |dots| dots.code(cx, &|_| false, false)))
        }
        _ => out.push(stmt),
    });
    Nest { body, ..nest.clone() }
}

/// The plans in which a point has a thread or a block to itself.
fn untiled(cx: &mut Context, nest: &Nest, reuse: Option<Expr>, candidates: &mut Candidates) {
    let is_product = reuse.is_some();
    let rereading = reuse.map_or(number(1.0), |points| count((points / 8).min(REREADING)));
    let x = nest.axes[nest.axes.len() - 1].var;
    let work =
        [false, true].map(|is_staged| with_traffic(cx, &nest.loops(), &nest.body, x, is_staged, &mut candidates.sizes));
    let [direct, staged] = work.clone().map(|work| time(work, count(nest.points()) / number(WAITING)) * &rereading);
    if nest.axes.iter().any(|axis| axis.unroll.is_some()) {
        return candidates.add(Points::General, direct);
    }

    if let Some((runs, aligned)) = in_runs(cx, nest) {
        candidates.add(Points::Runs(runs.into(), aligned), staged);
    } else if let Some(tiles) = Tiles::against_the_grain(cx, nest) {
        candidates.add(tiles, staged);
    } else if let Some(rows) = Rows::plan(cx, nest) {
        candidates.add(rows, staged);
    } else {
        candidates.add(Points::BySize, direct);
    }
    if Columns::suit(cx, nest) {
        candidates.add(Columns, Columns::cost(nest, work[0].clone()) * &rereading);
    }
    if !is_coalesced(cx, nest)
        && let Some(blocks) = Blocks::plan(cx, nest)
    {
        let cost = blocks.cost(cx, nest, &mut candidates.sizes);
        candidates.add(blocks, cost * &rereading);
        if !is_product {
            Teams::propose(cx, nest, &rereading, candidates);
        }
    }
}

/// Whether neighbouring points touch neighbouring memory, and none walks where the data leads it.
fn is_coalesced(cx: &Context, nest: &Nest) -> bool {
    let (along, mut is_known) = (Along::new(cx, &nest.body, nest.axes[nest.axes.len() - 1].var), true);
    visit::each(&nest.body, &mut |stmt| is_known &= !matches!(stmt, Stmt::For(l) if along.slope(&l.start).is_none()));
    is_known && along.locality(&nest.body) > 0.0
}

/// How many the card has, as an `F64`. No choice that changes the order of a sum depends on it.
pub fn multiprocessors(cx: &mut Context, host: &mut Block) -> Expr {
    cx.bind(host, Expr::unary(UnOp::Threads, Expr::index(MULTIPROCESSORS)).cast(Ty::F64))
}

/// The loads that a loop makes ahead would tempt the assembler to spill, so it is told how many blocks share the registers.
fn resident(nest: &Nest) -> Option<u32> {
    let (size, mut loops) = (work::size(&nest.body), 0);
    visit::each(&nest.body, &mut |stmt| loops += usize::from(stmt.is_loop()));
    Some(if size > 200.0 || nest.side.is_some() {
        1
    } else if size > 16.0 || loops > 1 {
        3
    } else {
        4
    })
}

/// How long that many threads take for `work`.
pub fn time(work: Expr, threads: Expr) -> Expr {
    work / threads.min(BUSY)
}

/// The operations of `code` with its accesses to memory, if neighbouring threads differ in the variable `x` of `body`. Those
/// that `are_staged` coalesce whatever their strides.
pub fn with_traffic(cx: &mut Context, code: &[Stmt], body: &[Stmt], x: Var, are_staged: bool, out: &mut Block) -> Expr {
    let (along, mut shares) = (Along::new(cx, body, x), HashMap::new());
    visit::each_access(body, &mut |access, _| {
        let sectors = match along.stride(access) {
            _ if cx.array(access.array).storage == Storage::Local => 0.0,
            Stride::Zero => 0.25,
            Stride::Unit => 1.0,
            Stride::Short | Stride::Long if are_staged => 1.0,
            Stride::Short => 2.0,
            Stride::Long if along.is_in_next_line(access) => 2.0,
            Stride::Long | Stride::Unknown => SECTOR as f64,
        };
        shares.insert(access.clone(), sectors);
    });
    let own = |stmt: &Stmt| {
        let mut traffic = None;
        visit::own_accesses(stmt, &mut |access, _| {
            *traffic.get_or_insert(0.0) += shares.get(access).unwrap_or(&1.0) * TRAFFIC
        });
        traffic.filter(|_| stmt.blocks().is_empty()).map(|traffic| work::operations(stmt) + traffic)
    };
    cx.cost(code, &own, out)
}
