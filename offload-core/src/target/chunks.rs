//! Reductions and scans: the iterations are cut into chunks, whose results are combined in order.
//!
//! The chunks depend on the sizes alone, so a float sum has the same bits whatever the number of threads.

use super::private::{Part, Unchecked, identity};
use super::team::WARP;
use super::{Device, Target};
use crate::ir::{BinOp, Block, Expr, For, Hints, Operators, Stmt, Ty, Unroll, Var, visit, visit::Effects};
use crate::model::carried::{self, Carry, Fold};
use crate::model::scan;
use crate::model::verdict::Parallel;
use crate::schedule::{Axis, Nest, Shape, Step, promote};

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
}

impl Chunks {
    /// The iterations of one chunk of `l`, with another body.
    pub fn run(&self, l: &For, body: Block, independent: bool) -> Stmt {
        let start = self.chunk * &self.size;
        let end = (&start + &self.size).lesser(&self.total);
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
        Step::Nest(Nest { shape: Shape::Chunks, ..Nest::boxed(vec![axis], body, l.origin) })
    }
}

impl Target<'_> {
    pub(super) fn in_chunks(&mut self, l: &For, parallel: &Parallel) -> Vec<Step> {
        self.chunked(l, parallel, true)
    }

    fn chunked(&mut self, l: &For, parallel: &Parallel, outermost: bool) -> Vec<Step> {
        let is_scan = |carry: &Carry| matches!(carry, Carry::Fold(fold) if fold.observed);
        let (scans, others): (Vec<Carry>, Vec<Carry>) = parallel.carries.iter().cloned().partition(is_scan);
        let scans: Vec<&Fold> =
            scans.iter().filter_map(|c| if let Carry::Fold(fold) = c { Some(fold) } else { None }).collect();

        // The operations that make a chunk worth having, and how many chunks can be put to use.
        let (least_work, limit) = match self.device {
            Device::Cpu(_) => (65_536.0, 256),
            Device::Gpu if scans.is_empty() => (8192.0, 1024),
            Device::Gpu => (8192.0, 16_384),
        };
        let mut host = Vec::new();
        let total = self.bind(&mut host, l.count());
        let work = self.work(Stmt::from(l.clone()).alone(), &mut host);
        let mut wanted = (&work / Expr::float(Ty::F64, least_work)).cast(Ty::I64).lesser(limit);
        let copies = self.histogram_copies(&parallel.histograms, &work, &mut host);
        if self.device != Device::Gpu && !parallel.histograms.is_empty() {
            wanted = wanted.lesser(&copies.most);
        }
        let mut size = (&total).over(wanted.greater(1)).greater(1);
        if self.device == Device::Gpu {
            // Each warp then starts on a sector.
            size = Expr::select((&size).above(WARP), (&size + (WARP - 1)) & -WARP, size);
        }
        let size = self.bind(&mut host, size);
        let count = self.bind(&mut host, (&total).over(&size));
        let chunks = Chunks { total, size, count, limit, chunk: self.counter(), counter: self.counter() };
        let mut steps: Vec<Step> = host.into_iter().map(Step::Host).collect();

        let Unchecked { before, mut body, carries, after } = self.unchecked(l, &others);
        if scans.is_empty() && visit::any(&body, &Stmt::is_loop) {
            body = promote::run(
                self.region(),
                body,
                &promote::Apart { exempt: parallel.histograms.clone(), ..Default::default() },
            );
        }
        let running = self.starting_values(l, &scans, &chunks, &mut body, &mut steps, outermost);
        let mut start = running.start.clone();
        let parts = self.privatise(&mut body, &carries, chunks.counter);
        start.extend(parts.iter().flat_map(Part::declare));
        let (finish, combine) = self.partial_results(l, &parts, &chunks);

        // A warp cannot stop when one of its threads fails.
        let endless = l.open && visit::any(&body, &Stmt::is_check);
        if parallel.histograms.is_empty() && self.device == Device::Gpu && !scans.is_empty() && !endless {
            steps.push(self.scan_on_warps(l, &chunks, &running, &parts, [start, body, finish]));
        } else if parallel.histograms.is_empty() {
            let mut run = chunks.run(l, body, scans.is_empty());
            if let (Stmt::For(each), Device::Cpu(_), false) = (&run, self.device, scans.is_empty()) {
                run = self.sifted(each).unwrap_or(run);
            }
            steps.push(chunks.nest(l, [start, vec![run], finish].concat()));
        } else {
            steps.extend(self.histograms(l, &parallel.histograms, &chunks, &copies, [start, body, finish]));
        }
        if !parts.is_empty() {
            steps.push(self.serial([before, vec![combine], after].concat()));
        }
        steps
    }

    /// Code that saves a chunk's private variables, and a loop that applies those of all chunks.
    fn partial_results(&mut self, l: &For, parts: &[Part], chunks: &Chunks) -> (Block, Stmt) {
        let (mut save, mut apply) = (Vec::new(), Vec::new());
        let each = self.counter();
        for part in parts {
            let mut copy = Vec::new();
            for &var in &part.own {
                let array = self.scratch(var.ty, [Expr::index(chunks.limit)]);
                save.push(self.store(array, [chunks.chunk.into()], var.into()));
                let value = self.load(array, [each.into()]);
                copy.push(self.bind(&mut apply, value));
            }
            apply.extend(part.apply(&copy));
        }
        (save, For::new(each, Expr::index(0), chunks.count.clone(), apply, l.origin).into())
    }

    /// Appends the steps that find the value of each scan at the start of each chunk, and its final value.
    /// `body` is rewritten to use the running values.
    fn starting_values(
        &mut self,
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
        let names = stand_ins.into_iter().map(|var| (var, self.region().new_var("", var.ty))).collect();
        visit::rename(&mut totals, &names);
        let (mut zero, mut save, mut prefix, mut start) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let each = self.counter();
        let (mut stores, mut sums) = (Vec::new(), Vec::new());
        for fold in scans {
            let array = self.scratch(fold.var.ty, [Expr::index(chunks.limit)]);
            let sum = self.region().declare(&mut zero, identity(fold.op, fold.var.ty));
            visit::rename(&mut totals, &[(fold.var, sum)].into());
            save.push(self.store(array, [chunks.chunk.into()], sum.into()));

            let total = self.load(array, [each.into()]);
            let total = self.bind(&mut prefix, total);
            stores.extend([
                self.store(array, [each.into()], fold.var.into()),
                Stmt::set(fold.var, fold.var.op(fold.op, total)),
            ]);

            let first = self.load(array, [chunks.chunk.into()]);
            let running = self.region().declare(&mut start, first);
            visit::rename(body, &[(fold.var, running)].into());
            sums.push((fold.op, running, sum));
        }
        steps.push(chunks.nest(l, [zero, vec![chunks.run(l, totals.clone(), true)], save].concat()));

        let prefix = For::new(each, Expr::index(0), chunks.count.clone(), [prefix, stores].concat(), l.origin);
        // A GPU has too many chunks for one thread, so their totals are scanned in chunks once more.
        match carried::classify(&prefix, &|_| true) {
            Ok(carries) if outermost && self.device == Device::Gpu => {
                steps.extend(self.chunked(
                    &prefix,
                    &Parallel { guard: Expr::TRUE, carries, histograms: Vec::new() },
                    false,
                ));
            }
            _ => steps.push(self.serial(vec![prefix.into()])),
        }
        Running { start, sums, steps: totals }
    }
}
