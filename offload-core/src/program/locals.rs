//! Moves the local arrays that do not fit a kernel's stack, or whose size is not constant, into other memory.

use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Expr, Id, Kernel, Operators, Region, Stmt, Storage, Ty, visit};
use crate::machine::Device;
use crate::machine::cpu::STACK_BYTES;
use crate::machine::gpu::{GPU_ROOM, LOCAL_BYTES, MAX_BLOCK, RESIDENT_BLOCKS};
use crate::plan::Context;
use crate::simplify;
use crate::transform::relocate::relocate;

/// The local arrays that do not fit into `room` bytes. The smallest get it, since they are the likeliest to end up in
/// registers.
fn beyond(region: &Region, body: &[Stmt], mut room: i128) -> Vec<ArrayId> {
    let mut locals = Effects::of(body).allocated;
    // An array with a copy for each SIMD lane can only be on the stack, and the choice of lanes has limited its size.
    visit::each(body, &mut |stmt| {
        if let Stmt::Lanes(_, _, inner) = stmt {
            locals = &locals - &Effects::of(inner).allocated;
        }
    });
    let size = |id: ArrayId| region.array(id).bytes().as_int().unwrap_or(i128::MAX);
    let mut locals = Vec::from_iter(locals.into_iter().filter(|&id| region.array(id).storage == Storage::Local));
    locals.sort_by_key(|&id| size(id));
    locals.retain(|&id| {
        room = room.saturating_sub(size(id));
        room < 0
    });
    locals
}

/// `host` with the arrays of its kernels in their places.
pub fn place_locals(cx: &mut Context, host: Block) -> Block {
    visit::flat_map(host, &mut |stmt, out| match stmt {
        Stmt::Launch(kernel) => out.extend(with_locals(cx, *kernel)),
        _ => out.push(stmt),
    })
}

/// Host code that launches `kernel`.
pub fn with_locals(cx: &mut Context, mut kernel: Kernel) -> Block {
    let region = &cx.model.region;
    let large = beyond(region, &kernel.body, if cx.device == Device::Gpu { LOCAL_BYTES } else { STACK_BYTES });
    let total = large.iter().fold(Expr::index(1), |total, &id| total + region.array(id).bytes());

    kernel.resident = kernel.resident.or((!large.is_empty()).then_some(1));
    let mut host = Vec::new();
    let own_column =
        (cx.device == Device::Gpu && !large.is_empty()).then(|| limit_threads(cx, &mut kernel, total, &mut host));
    for old in large {
        let local = cx.array(old).clone();
        let lens = local.dims.into_iter().map(|dim| dim.len);
        let storage = cx.shared_storage();
        let new = match &own_column {
            Some((threads, _)) => cx.temporary(local.ty, storage, lens.chain([threads.clone()])),
            None => cx.temporary(local.ty, Storage::Tile, lens),
        };
        let own = own_column.as_ref().map(|(_, own)| own.clone().cast(Ty::U64));
        let alloc = own.is_none().then_some(Stmt::Alloc(new));
        kernel.body = relocate(kernel.body, old, alloc, new, &|index| index.extend(own.clone()));
    }
    if cx.device == Device::Gpu {
        clear_locals(cx, &mut kernel.body);
    }
    host.push(Stmt::Launch(Box::new(kernel)));
    host
}

/// Zeroes the user's arrays that are only filled in part, as a `Vec`'s room is. LLVM may load any element ahead of the
/// test that it is there, which a checker would report.
fn clear_locals(cx: &mut Context, block: &mut Block) {
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| clear_locals(cx, inner));
    for at in (0..block.len()).rev() {
        let (Stmt::Alloc(id), region) = (&block[at], &mut **cx) else { continue };
        let array = region.array(*id);
        let is_the_users = array.storage == Storage::Local && !array.name.is_empty() && array.dims.len() == 1;
        if is_the_users && !simplify::overwrites_first(region, &block[at..], *id) {
            let clearing = region.clear(*id);
            block.insert(at + 1, clearing.into());
        }
    }
}

/// Shrinks the grid, whose blocks loop over the rest. Returns the most threads there can be, and each one's number.
fn limit_threads(cx: &mut Context, kernel: &mut Kernel, bytes_each: Expr, host: &mut Block) -> (Expr, Expr) {
    let block = kernel.block.iter().try_fold(1, |size, side| Some(size * side.as_int()? as i64)).unwrap_or(MAX_BLOCK);
    let blocks = (Expr::index(GPU_ROOM / block) / bytes_each).min(RESIDENT_BLOCKS).max(1);
    let mut left = blocks.clone();
    for side in &mut kernel.grid {
        *side = cx.bind(host, (&*side).min(&left).max(1));
        left = left / &*side;
    }
    let mut own = Expr::index(0);
    for axis in (0..3).rev() {
        for (id, size) in [(Id::Block(axis), Id::GridSize(axis)), (Id::Thread(axis), Id::BlockSize(axis))] {
            let (place, count) = (cx.counter(), cx.counter());
            kernel.ids.extend([(place, id), (count, size)]);
            own = own * count + place;
        }
    }
    let mut first = Vec::new();
    let own = cx.bind(&mut first, own);
    kernel.body.splice(0..0, first);
    (blocks * block, own)
}
