//! Updates at subscripts that may repeat go to copies of the array, which are then folded into it.
//!
//! A CPU chunk has a copy of its own. So has a GPU block, in shared memory, if the array is small enough; otherwise
//! all blocks share one. Threads that share a copy update it atomically.

use super::chunks::Chunks;
use crate::access::nest::{Axis, Nest};
use crate::ir::{Access, ArrayId, BinOp, Block, Expr, For, Operators, Stmt, Storage, Ty, Var, visit};
use crate::machine::Device;
use crate::model::carried::Fold;
use crate::model::scatter;
use crate::model::scatter::Update;
use crate::plan::Context;
use crate::schedule::Step;
use crate::transform::reduction::{estimate, identity, total_fits};

/// The bytes of shared memory that a block's copies may take.
const BIN_BYTES: i64 = 32 << 10;
/// The elements that all copies of an array may have together, unless a GPU has only one.
const ROOM: i64 = 2 << 20;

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
enum Placement {
    PerChunk,
    SharedMemory,
    Single,
}

pub fn histogram_copies(cx: &mut Context, arrays: &[ArrayId], work: &Expr, host: &mut Block) -> Copies {
    let region = &cx.model.region;
    let len = arrays.iter().fold(Expr::index(1), |len, &array| len.max(region.array(array).count().cast(Ty::I64)));
    let limit = if cx.device == Device::Gpu { 1024 } else { 32 };
    let room = (Expr::index(ROOM) / &len).min(limit).max(i64::from(cx.device == Device::Gpu));
    let most = (work.clone().cast(Ty::I64) / (len * 32)).min(&room).max(1);
    Copies { room, most: cx.bind(host, most) }
}

/// The steps that run the chunks of `l`, given the code for a chunk's start, iterations and end.
pub fn histograms(
    cx: &mut Context,
    l: &For,
    arrays: &[ArrayId],
    chunks: &Chunks,
    copies: &Copies,
    code: [Block; 3],
) -> Vec<Step> {
    let mut all = Vec::new();
    for &array in arrays {
        let fold = scatter::histogram(cx, &l.body, array).expect("the model has found these updates");
        let len = cx.array(array).count().cast(Ty::I64);
        let types = [Some(accumulator(cx, &fold)), fold.check.as_ref().map(|_| Ty::F64)];
        let copies = types.into_iter().flatten().map(|ty| cx.scratch(ty, [copies.room.clone(), len.clone()])).collect();
        all.push(Bins { array, fold, len, copies });
    }
    if cx.device != Device::Gpu {
        return accumulate(cx, l, &all, chunks, code, Placement::PerChunk);
    }
    let bytes: u64 = all.iter().flat_map(|bins| &bins.copies).map(|&copy| cx.array(copy).ty.bytes()).sum();
    let capacity = BIN_BYTES / bytes as i64;
    let fits =
        all.iter().fold((&chunks.count).at_most(&copies.room), |fits, bins| fits & (&bins.len).at_most(capacity));
    let shared = accumulate(cx, l, &all, chunks, code.clone(), Placement::SharedMemory);
    vec![Step::If(fits, shared, accumulate(cx, l, &all, chunks, code, Placement::Single))]
}

/// A GPU has no narrow atomics, and its `f32` one flushes subnormals.
fn accumulator(cx: &Context, fold: &Fold) -> Ty {
    match fold.var.ty {
        ty if cx.device != Device::Gpu => ty,
        Ty::F32 if fold.op == BinOp::Add => Ty::F64,
        ty if ty.bits() < 32 => Ty::int(32, ty.is_signed()),
        ty => ty,
    }
}

fn accumulate(
    cx: &mut Context,
    l: &For,
    all: &[Bins],
    chunks: &Chunks,
    code: [Block; 3],
    home: Placement,
) -> Vec<Step> {
    let [mut start, mut body, mut finish] = code;
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let row = if home == Placement::Single { Expr::index(0) } else { chunks.chunk.into() };
    let bytes: u64 = all.iter().flat_map(|bins| &bins.copies).map(|&copy| cx.array(copy).ty.bytes()).sum();
    for bins in all {
        let bin = cx.counter();
        let each_bin = |body: Block| {
            Stmt::from(For { independent: true, ..For::new(bin, Expr::index(0), bins.len.clone(), body, l.origin) })
        };
        let (mut targets, mut clear, mut flush) = (Vec::new(), Vec::new(), Vec::new());
        for &copy in &bins.copies {
            let ty = cx.array(copy).ty;
            let mut copy_place = cx.element(copy, [row.clone(), bin.into()]);
            if home == Placement::SharedMemory {
                let tile = cx.temporary(ty, Storage::Tile, [Expr::index(BIN_BYTES / bytes as i64)]);
                start.push(Stmt::Alloc(tile));
                flush.push(Stmt::Store(copy_place, cx.load(tile, [bin.into()])));
                copy_place = cx.element(tile, [bin.into()]);
            }
            clear.push(Stmt::Store(copy_place.clone(), identity(bins.fold.op, bins.fold.var.ty).cast(ty)));
            targets.push(copy_place);
        }
        match home {
            Placement::Single => before.push(Step::Nest(Nest::boxed(
                vec![Axis::new(bin, Expr::index(0), bins.len.clone())],
                clear,
                l.origin,
            ))),
            _ => start.push(each_bin(clear)),
        }
        finish.extend((home == Placement::SharedMemory).then(|| each_bin(flush)));
        redirect(cx, &mut body, bins, &targets);
        let count = if home == Placement::Single { Expr::index(1) } else { chunks.count.clone() };
        after.push(fold_copies(cx, l, bins, count));
    }
    let run = chunks.run(l, body, true);
    [before, vec![chunks.nest(l, [start, vec![run], finish].concat())], after].concat()
}

/// Makes each update in `body` go to `targets`, whose last subscript is replaced.
fn redirect(cx: &mut Context, body: &mut Block, bins: &Bins, targets: &[Access]) {
    let mut updates = Vec::new();
    let mut marks = Vec::new();
    scatter::rewrite_updates(cx, body, bins.array, &mut |region, update| {
        updates.push(update);
        marks.push(region.new_var("", Ty::Bool));
        vec![Stmt::Let(marks[marks.len() - 1], Expr::TRUE)]
    });
    let mut replacements: Vec<(Var, Block)> = Vec::new();
    for (Update { element, mut statements, fold, .. }, mark) in updates.into_iter().zip(marks) {
        let bin = flat_index(cx, bins.array, &element.index);
        let mut vars = vec![fold.var];
        vars.extend(fold.check.is_some().then(|| estimate(cx.model, &mut statements, &fold)));
        for (&var, copy_place) in vars.iter().zip(targets) {
            let mut copy_place = copy_place.clone();
            *copy_place.index.last_mut().expect("a copy has a subscript for the bin") = bin.clone();
            let value = Expr::from(var).cast(copy_place.ty);
            statements.insert(0, Stmt::Let(var, identity(fold.op, var.ty)));
            statements.push(Stmt::Update(fold.op, copy_place, value));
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

fn flat_index(cx: &Context, array: ArrayId, index: &[Expr]) -> Expr {
    let dims = &cx.array(array).dims;
    index.iter().zip(dims).fold(Expr::int(Ty::U64, 0), |flat, (subscript, dim)| flat * &dim.len + subscript)
}

/// Folds `count` copies into the array. An element that no iteration updated is not touched.
fn fold_copies(cx: &mut Context, l: &For, bins: &Bins, count: Expr) -> Step {
    let mut lens: Vec<Expr> = cx.array(bins.array).dims.iter().map(|dim| dim.len.clone().cast(Ty::I64)).collect();
    let rank = lens.len();
    lens.resize(rank.max(1), Expr::index(1));
    let axes: Vec<Axis> = lens.into_iter().map(|len| Axis::new(cx.counter(), Expr::index(0), len)).collect();
    let element = cx.element(bins.array, axes[..rank].iter().map(|axis| axis.var.into()));
    let bin = flat_index(cx, bins.array, &element.index);

    let (op, ty, each) = (bins.fold.op, element.ty, cx.counter());
    let (mut body, mut sums, mut totals, mut touched) = (Vec::new(), Vec::new(), Vec::new(), Expr::FALSE);
    for &copy in &bins.copies {
        let neutral = identity(op, ty).cast(cx.array(copy).ty);
        let total = cx.declare(&mut body, neutral.clone());
        sums.push(Stmt::set(total, total.op(op, cx.load(copy, [each.into(), bin.clone()]))));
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
    let old = cx.bind(&mut update, Expr::Load(element.clone()));
    let total = if ty == Ty::Bool { totals[0].op(BinOp::Ne, 0) } else { Expr::from(totals[0]).cast(ty) };
    let new = cx.bind(&mut update, (&old).op(op, total));
    update.extend(
        bins.fold.check.iter().map(|check| total_fits(l, check, new.clone(), old.clone().cast(Ty::F64) + totals[1])),
    );
    update.push(Stmt::Store(element, new));
    body.push(Stmt::when(touched, update));
    Step::Nest(Nest::boxed(axes, body, l.origin))
}
