//! Updates at subscripts that may repeat go to copies of the array, which are then folded into it.
//!
//! A CPU chunk has a copy of its own. So has a GPU block, in shared memory, if the array is small enough; otherwise
//! all blocks share one. Threads that share a copy update it atomically.

use super::chunks::Chunks;
use super::private::{identity, total_fits};
use super::{Device, Target};
use crate::ir::{Access, ArrayId, BinOp, Block, Expr, For, Operators, Stmt, Storage, Ty, Var, visit};
use crate::model::carried::Fold;
use crate::model::scatter::{self, Update};
use crate::schedule::{Axis, Nest, Step};

/// The bytes of shared memory that a block's copies may take.
const SHARED_BYTES: i64 = 32 << 10;
/// The elements that all copies of an array may have together, unless there is only one.
const ROOM: i64 = 4 << 20;

pub struct Copies {
    /// How many copies there is room for. It depends on inputs alone.
    room: Expr,
    /// How many are worth setting up and folding.
    pub most: Expr,
}

/// One array's accumulators: its own values, and the estimates that check them for overflow.
struct Bins {
    array: ArrayId,
    fold: Fold,
    len: Expr,
    copies: Vec<ArrayId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Home {
    PerChunk,
    SharedMemory,
    Single,
}

impl Target<'_> {
    pub(super) fn histogram_copies(&mut self, arrays: &[ArrayId], work: &Expr, host: &mut Block) -> Copies {
        let region = &self.model.region;
        let len =
            arrays.iter().fold(Expr::index(1), |len, &array| len.greater(region.array(array).count().cast(Ty::I64)));
        let limit = if self.device == Device::Gpu { 1024 } else { 32 };
        let room = (Expr::index(ROOM) / &len).lesser(limit).greater(1);
        let most = (work.clone().cast(Ty::I64) / (len * 32)).lesser(&room).greater(1);
        Copies { room, most: self.bind(host, most) }
    }

    /// The steps that run the chunks of `l`, given the code for a chunk's start, iterations and end.
    pub(super) fn histograms(
        &mut self,
        l: &For,
        arrays: &[ArrayId],
        chunks: &Chunks,
        copies: &Copies,
        code: [Block; 3],
    ) -> Vec<Step> {
        let mut all = Vec::new();
        for &array in arrays {
            let fold = scatter::histogram(self.region(), &l.body, array).expect("the model has found these updates");
            let len = self.model.region.array(array).count().cast(Ty::I64);
            let types = [Some(self.accumulator(&fold)), fold.check.as_ref().map(|_| Ty::F64)];
            let copies =
                types.into_iter().flatten().map(|ty| self.scratch(ty, [copies.room.clone(), len.clone()])).collect();
            all.push(Bins { array, fold, len, copies });
        }
        if self.device != Device::Gpu {
            return self.accumulate(l, &all, chunks, code, Home::PerChunk);
        }
        let bytes: u64 =
            all.iter().flat_map(|bins| &bins.copies).map(|&copy| self.model.region.array(copy).ty.bytes()).sum();
        let capacity = SHARED_BYTES / bytes as i64;
        let fits =
            all.iter().fold((&chunks.count).at_most(&copies.room), |fits, bins| fits & (&bins.len).at_most(capacity));
        let shared = self.accumulate(l, &all, chunks, code.clone(), Home::SharedMemory);
        vec![Step::If(fits, shared, self.accumulate(l, &all, chunks, code, Home::Single))]
    }

    /// A GPU has no narrow atomics, and its `f32` one flushes subnormals.
    fn accumulator(&self, fold: &Fold) -> Ty {
        match fold.var.ty {
            ty if self.device != Device::Gpu => ty,
            Ty::F32 if fold.op == BinOp::Add => Ty::F64,
            ty if ty.bits() < 32 => Ty::int(32, ty.is_signed()),
            ty => ty,
        }
    }

    fn accumulate(&mut self, l: &For, all: &[Bins], chunks: &Chunks, code: [Block; 3], home: Home) -> Vec<Step> {
        let [mut start, mut body, mut finish] = code;
        let (mut before, mut after) = (Vec::new(), Vec::new());
        let row = if home == Home::Single { Expr::index(0) } else { chunks.chunk.into() };
        let bytes: u64 =
            all.iter().flat_map(|bins| &bins.copies).map(|&copy| self.model.region.array(copy).ty.bytes()).sum();
        for bins in all {
            let bin = self.counter();
            let each_bin = |body: Block| {
                Stmt::from(For { independent: true, ..For::new(bin, Expr::index(0), bins.len.clone(), body, l.origin) })
            };
            let (mut targets, mut clear, mut flush) = (Vec::new(), Vec::new(), Vec::new());
            for &copy in &bins.copies {
                let ty = self.model.region.array(copy).ty;
                let mut target = self.model.region.element(copy, [row.clone(), bin.into()]);
                if home == Home::SharedMemory {
                    let tile = self.array(ty, Storage::Tile, [Expr::index(SHARED_BYTES / bytes as i64)]);
                    start.push(Stmt::Alloc(tile));
                    flush.push(Stmt::Store(target, self.load(tile, [bin.into()])));
                    target = self.model.region.element(tile, [bin.into()]);
                }
                clear.push(Stmt::Store(target.clone(), identity(bins.fold.op, bins.fold.var.ty).cast(ty)));
                targets.push(target);
            }
            match home {
                Home::Single => before.push(Step::Nest(Nest::boxed(
                    vec![Axis::new(bin, Expr::index(0), bins.len.clone())],
                    clear,
                    l.origin,
                ))),
                _ => start.push(each_bin(clear)),
            }
            finish.extend((home == Home::SharedMemory).then(|| each_bin(flush)));
            self.redirect(&mut body, bins, &targets);
            let count = if home == Home::Single { Expr::index(1) } else { chunks.count.clone() };
            after.push(self.fold_copies(l, bins, count));
        }
        let run = chunks.run(l, body, true);
        [before, vec![chunks.nest(l, [start, vec![run], finish].concat())], after].concat()
    }

    /// Makes each update in `body` go to `targets`, whose last subscript is replaced.
    fn redirect(&mut self, body: &mut Block, bins: &Bins, targets: &[Access]) {
        let mut updates = Vec::new();
        let mut marks = Vec::new();
        scatter::rewrite_updates(self.region(), body, bins.array, &mut |region, update| {
            updates.push(update);
            marks.push(region.new_var("", Ty::Bool));
            vec![Stmt::Let(marks[marks.len() - 1], Expr::TRUE)]
        });
        let mut replacements: Vec<(Var, Block)> = Vec::new();
        for (Update { element, mut statements, fold, .. }, mark) in updates.into_iter().zip(marks) {
            let bin = self.flat_index(bins.array, &element.index);
            let mut vars = vec![fold.var];
            vars.extend(fold.check.is_some().then(|| self.estimate(&mut statements, &fold)));
            for (&var, target) in vars.iter().zip(targets) {
                let mut target = target.clone();
                *target.index.last_mut().expect("a copy has a subscript for the bin") = bin.clone();
                let value = Expr::from(var).cast(target.ty);
                statements.insert(0, Stmt::Let(var, identity(fold.op, var.ty)));
                statements.push(Stmt::Update(fold.op, target, value));
            }
            replacements.push((mark, statements));
        }
        *body = visit::flat_map(std::mem::take(body), &mut |stmt, out| match replacements
            .iter()
            .find(|(mark, _)| stmt.declares() == Some(*mark))
        {
            Some((_, statements)) => out.extend_from_slice(statements),
            None => out.push(stmt),
        });
    }

    fn flat_index(&self, array: ArrayId, index: &[Expr]) -> Expr {
        let dims = &self.model.region.array(array).dims;
        index.iter().zip(dims).fold(Expr::int(Ty::U64, 0), |flat, (subscript, dim)| flat * &dim.len + subscript)
    }

    /// Folds `count` copies into the array. An element that no iteration updated is not touched.
    fn fold_copies(&mut self, l: &For, bins: &Bins, count: Expr) -> Step {
        let mut lens: Vec<Expr> =
            self.model.region.array(bins.array).dims.iter().map(|dim| dim.len.clone().cast(Ty::I64)).collect();
        let rank = lens.len();
        lens.resize(rank.max(1), Expr::index(1));
        let axes: Vec<Axis> = lens.into_iter().map(|len| Axis::new(self.counter(), Expr::index(0), len)).collect();
        let element = self.model.region.element(bins.array, axes[..rank].iter().map(|axis| axis.var.into()));
        let bin = self.flat_index(bins.array, &element.index);

        let (op, ty, each) = (bins.fold.op, element.ty, self.counter());
        let (mut body, mut sums, mut totals, mut touched) = (Vec::new(), Vec::new(), Vec::new(), Expr::FALSE);
        for &copy in &bins.copies {
            let neutral = identity(op, ty).cast(self.model.region.array(copy).ty);
            let total = self.region().declare(&mut body, neutral.clone());
            sums.push(Stmt::set(total, total.op(op, self.load(copy, [each.into(), bin.clone()]))));
            let bits = Ty::int(total.ty.bits().max(8), false);
            let as_bits = |e: Expr| if total.ty == Ty::Bool { e } else { e.bitcast(bits) };
            // The least or greatest of no floats is a NaN, whose bits do not last.
            let from_nan = neutral.as_float().is_some_and(f64::is_nan);
            touched =
                touched | if from_nan { total.equals(total) } else { !as_bits(total.into()).equals(as_bits(neutral)) };
            totals.push(total);
        }
        body.push(For::new(each, Expr::index(0), count, sums, l.origin).into());

        let mut update = Vec::new();
        let old = self.bind(&mut update, Expr::Load(element.clone()));
        let total = if ty == Ty::Bool { totals[0].op(BinOp::Ne, 0) } else { Expr::from(totals[0]).cast(ty) };
        let new = self.bind(&mut update, (&old).op(op, total));
        update.extend(
            bins.fold
                .check
                .iter()
                .map(|check| total_fits(l, check, new.clone(), old.clone().cast(Ty::F64) + totals[1])),
        );
        update.push(Stmt::Store(element, new));
        body.push(Stmt::when(touched, update));
        Step::Nest(Nest::boxed(axes, body, l.origin))
    }
}
