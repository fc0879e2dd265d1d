//! Reductions and scans: the iterations are cut into chunks, whose results are combined in order.
//!
//! The chunks depend on the sizes alone, so a float sum has the same bits whatever the number of threads.

use super::histogram::{histogram_copies, histograms};
use super::warp_scan::scan_on_warps;
use crate::access::nest::{Axis, Lineage, Nest};
use crate::cpu::compress::compressed;
use crate::cpu::lanes::choose;
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, For, Hints, Operators, Stmt, Ty, UnOp, Unroll, Var, visit};
use crate::machine::gpu::WARP;
use crate::machine::{Device, Simd};
use crate::model::carried::{Carry, Fold};
use crate::model::verdict::Parallel;
use crate::model::{carried, scan, work};
use crate::plan::Context;
use crate::schedule::Step;
use crate::simplify;
use crate::transform::promote;
use crate::transform::reduction::{Partials, Unchecked, identity, privatise, unchecked};

/// The iterations `0..total` in `count` runs of `size`.
pub struct Chunks {
    pub total: Expr,
    pub size: Expr,
    pub count: Expr,
    /// The most that `count` can be.
    pub limit: i64,
    /// The number of the chunk, and of the iteration.
    pub chunk: Var,
    pub counter: Var,
}

/// The scans of a loop, within a chunk.
#[derive(Default)]
pub struct Running {
    /// Declares the value of each at the start of the chunk.
    start: Block,
    /// Each one's operator, the variable of its running value, and the one that `steps` adds to.
    pub sums: Vec<(BinOp, Var, Var)>,
    /// The part of an iteration that only accumulates.
    pub steps: Block,
    /// On a CPU the last chunk needs no total. It saves the running values, and a later step applies them.
    finish: [Block; 2],
}

impl Chunks {
    /// The iterations of one chunk of `l`, with another body.
    pub fn run(&self, l: &For, body: Block, independent: bool) -> Stmt {
        let start = self.chunk * &self.size;
        let end = (&start + &self.size).min(&self.total);
        let body = l.iteration(self.counter.into(), body);
        let unroll = l.unroll_factor().map(Unroll::By);
        For {
            independent,
            open: l.open,
            hints: Hints { unroll, order: None },
            ..For::new(self.counter, start, end, body, l.origin)
        }
        .into()
    }

    pub fn nest(&self, l: &For, body: Block) -> Step {
        let axis = Axis::new(self.chunk, Expr::index(0), self.count.clone());
        Step::Nest(Nest { shape: Lineage::Chunks, ..Nest::boxed(vec![axis], body, l.origin) })
    }
}

pub fn in_chunks(cx: &mut Context, l: &For, parallel: &Parallel) -> Vec<Step> {
    chunked(cx, l, parallel, true)
}

fn chunked(cx: &mut Context, l: &For, parallel: &Parallel, outermost: bool) -> Vec<Step> {
    let is_scan = |carry: &Carry| matches!(carry, Carry::Fold(fold) if fold.observed);
    let (scans, others): (Vec<Carry>, Vec<Carry>) = parallel.carries.iter().cloned().partition(is_scan);
    let scans: Vec<&Fold> =
        scans.iter().filter_map(|c| if let Carry::Fold(fold) = c { Some(fold) } else { None }).collect();

    // The operations that make a chunk worth having, and how many chunks can be put to use.
    let (least_work, limit) = match cx.device {
        Device::Cpu(_) => (65_536.0, 256),
        Device::Gpu if scans.is_empty() => (8192.0, 1024),
        Device::Gpu if outermost => (8192.0, 16_384),
        Device::Gpu => (1024.0, 256),
    };
    let mut host = Vec::new();
    let total = cx.bind(&mut host, l.count());
    let work = cx.work(Stmt::from(l.clone()).alone(), &mut host);
    let mut wanted = (&work / Expr::float(Ty::F64, least_work)).cast(Ty::I64).min(limit);
    let copies = histogram_copies(cx, &parallel.histograms, &work, &mut host);
    if cx.device != Device::Gpu && !parallel.histograms.is_empty() {
        wanted = wanted.min(&copies.most);
    }
    let is_exact = |carry: &Carry| !matches!(carry, Carry::Fold(fold) if fold.var.ty.is_float());
    if let (Device::Cpu(simd), false, true) = (cx.device, scans.is_empty(), parallel.carries.iter().all(is_exact)) {
        let least = threads_for_two_passes(cx, l, &scans, simd);
        wanted = Expr::select(
            Expr::unary(UnOp::Threads, work.clone().cast(Ty::I64)).at_least(least),
            wanted,
            Expr::index(1),
        );
    }
    let mut size = (&total).div_ceil(wanted.max(1)).max(1);
    if cx.device == Device::Gpu {
        // Each warp then starts on a sector.
        size = Expr::select((&size).above(WARP), (&size + (WARP - 1)) & -WARP, size);
    }
    let size = cx.bind(&mut host, size);
    let count = cx.bind(&mut host, (&total).div_ceil(&size));
    let chunks = Chunks { total, size, count, limit, chunk: cx.counter(), counter: cx.counter() };
    let mut steps: Vec<Step> = host.into_iter().map(Step::Host).collect();
    let first = steps.len();

    let Unchecked { before, mut body, carries, after } = unchecked(cx.model, l, &others);
    if scans.is_empty() && visit::any(&body, &Stmt::is_loop) {
        body = promote::run(cx, body, &promote::Apart { exempt: parallel.histograms.clone(), ..Default::default() });
    }
    let running = starting_values(cx, l, &scans, &chunks, &mut body, &mut steps, outermost);
    let mut start = running.start.clone();
    let parts = privatise(cx.model, &mut body, &carries, chunks.counter);
    start.extend(parts.iter().flat_map(Partials::declare));
    let (mut finish, combine) = partial_results(cx, l, &parts, &chunks);
    finish.extend(running.finish[0].clone());

    // A warp cannot stop when one of its threads fails.
    let endless = l.open && visit::any(&body, &Stmt::is_check);
    if parallel.histograms.is_empty() && cx.device == Device::Gpu && !scans.is_empty() && !endless {
        steps.push(scan_on_warps(cx, l, &chunks, &running, &parts, [start, body, finish]));
    } else if parallel.histograms.is_empty() {
        let mut run = chunks.run(l, body, scans.is_empty());
        if let (Stmt::For(each), Device::Cpu(simd), false) = (&run, cx.device, scans.is_empty()) {
            run = compressed(cx, each, simd).unwrap_or(run);
        }
        steps.push(chunks.nest(l, [start, vec![run], finish].concat()));
    } else {
        steps.extend(histograms(cx, l, &parallel.histograms, &chunks, &copies, [start, body, finish]));
    }
    if !running.finish[1].is_empty() {
        steps.push(cx.serial(running.finish[1].clone()));
    }
    if !parts.is_empty() {
        steps.push(cx.serial([before, vec![combine], after].concat()));
    }
    if cx.device != Device::Gpu && !parallel.histograms.is_empty() {
        // One thread needs no copy of a table.
        let mut whole = vec![Stmt::from(l.clone())];
        cx.freshen(&mut whole);
        let apart = steps.split_off(first);
        steps.push(Step::If((&chunks.count).above(1), apart, vec![Step::Serial(whole)]));
    }
    steps
}

/// With fewer threads than this, finding the chunks' totals first takes longer than one thread does with the whole.
fn threads_for_two_passes(cx: &Context, l: &For, scans: &[&Fold], simd: Simd) -> i64 {
    let totals = simplify::prune(scan::totals_only(&l.body, scans), &Vec::from_iter(scans.iter().map(|fold| fold.var)));
    let first = work::size(&totals) / choose(cx, &totals, l.var, simd, true).map_or(1.0, |choice| choice.speedup);
    (1.3 * (1.0 + first / work::size(&l.body))).ceil() as i64
}

/// Code that saves a chunk's private variables, and a loop that applies those of all chunks.
fn partial_results(cx: &mut Context, l: &For, parts: &[Partials], chunks: &Chunks) -> (Block, Stmt) {
    let (mut save, mut apply) = (Vec::new(), Vec::new());
    let each = cx.counter();
    for part in parts {
        let mut copy = Vec::new();
        for &var in &part.own {
            let array = cx.scratch(var.ty, [Expr::index(chunks.limit)]);
            save.push(cx.store(array, [chunks.chunk.into()], var.into()));
            let value = cx.load(array, [each.into()]);
            copy.push(cx.bind(&mut apply, value));
        }
        apply.extend(part.apply(&copy));
    }
    (save, For::new(each, Expr::index(0), chunks.count.clone(), apply, l.origin).into())
}

/// Appends the steps that find the value of each scan at the start of each chunk, and its final value.
/// `body` is rewritten to use the running values.
fn starting_values(
    cx: &mut Context,
    l: &For,
    scans: &[&Fold],
    chunks: &Chunks,
    body: &mut Block,
    steps: &mut Vec<Step>,
    outermost: bool,
) -> Running {
    if scans.is_empty() {
        return Running::default();
    }
    let mut totals = scan::totals_only(&l.body, scans);
    // Its stand-ins for the other carried variables may end up in the scope of those.
    let stand_ins = &Effects::of(&totals).declared - &Effects::of(&l.body).declared;
    let names = stand_ins.into_iter().map(|var| (var, cx.new_var("", var.ty))).collect();
    visit::rename(&mut totals, &names);
    let (mut zero, mut save, mut prefix, mut start) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let each = cx.counter();
    let (mut stores, mut sums, [mut keep, mut apply]) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
    let last = &chunks.count - 1;
    for fold in scans {
        let array = cx.scratch(fold.var.ty, [Expr::index(chunks.limit)]);
        let sum = cx.declare(&mut zero, identity(fold.op, fold.var.ty));
        visit::rename(&mut totals, &[(fold.var, sum)].into());
        save.push(cx.store(array, [chunks.chunk.into()], sum.into()));

        let total = cx.load(array, [each.into()]);
        let total = cx.bind(&mut prefix, total);
        stores.extend([
            cx.store(array, [each.into()], fold.var.into()),
            Stmt::set(fold.var, fold.var.op(fold.op, total)),
        ]);

        let first = cx.load(array, [chunks.chunk.into()]);
        let running = cx.declare(&mut start, first);
        visit::rename(body, &[(fold.var, running)].into());
        sums.push((fold.op, running, sum));
        if cx.device != Device::Gpu {
            keep.push(cx.store(array, [chunks.chunk.into()], running.into()));
            apply.push(Stmt::when((&last).at_least(0), vec![Stmt::set(fold.var, cx.load(array, [last.clone()]))]));
        }
    }
    let mut run = chunks.run(l, totals.clone(), true);
    if cx.device != Device::Gpu {
        run = Stmt::when(Expr::from(chunks.chunk).below(&last), vec![run]);
    }
    steps.push(chunks.nest(l, [zero, vec![run], save].concat()));

    let prefix = For::new(each, Expr::index(0), chunks.count.clone(), [prefix, stores].concat(), l.origin);
    // A GPU has too many chunks for one thread, so their totals are scanned in chunks once more.
    match carried::classify(&prefix, &|_| true) {
        Ok(carries) if outermost && cx.device == Device::Gpu => {
            steps.extend(chunked(cx, &prefix, &Parallel { guard: Expr::TRUE, carries, histograms: Vec::new() }, false));
        }
        _ => steps.push(cx.serial(vec![prefix.into()])),
    }
    Running { start, sums, steps: totals, finish: [keep, apply] }
}
