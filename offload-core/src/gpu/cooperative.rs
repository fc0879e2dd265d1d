//! Spreads inner loops over the threads of one block.

use crate::access::independence::spreadable;
use crate::access::strides::Along;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, For, Operators, Order, Stmt, Storage, Var, visit};
use crate::machine::gpu::WARP;
use crate::model::polls::has_polls;
use crate::plan::Context;
use crate::transform::reduction::{Partials, Unchecked, butterfly, commit, privatise, unchecked};

/// A GPU block, whose size is a multiple of `WARP`.
#[derive(Clone, Copy)]
pub struct Threads {
    pub thread: Var,
    pub size: Var,
}

/// Whether `block` holds a loop that a block can share, and that walks through neighbouring memory. Threads
/// do not agree on the outcome of a poll, so they cannot run code that has one in step.
pub fn has_shared_loop(cx: &Context, block: &[Stmt]) -> bool {
    finds_shared_loop(cx, block) && !has_polls(block)
}

fn finds_shared_loop(cx: &Context, block: &[Stmt]) -> bool {
    block.iter().any(|stmt| match stmt {
        Stmt::For(l) if can_share(cx, l) && Along::new(cx, &l.body, l.var).locality(&l.body) > 0.0 => true,
        Stmt::Loop(body, ..) if visit::any(body, &Stmt::is_check) => false,
        _ => stmt.blocks().into_iter().any(|inner| finds_shared_loop(cx, inner)),
    })
}

/// How many loops deep the deepest code of `block` is that a block cannot share.
pub fn depth_alone(cx: &Context, block: &[Stmt]) -> usize {
    let of = |stmt: &Stmt| match stmt {
        Stmt::For(l) if can_share(cx, l) && !has_shared_loop(cx, &l.body) => 0,
        _ => {
            let inner = stmt.blocks().into_iter().map(|inner| depth_alone(cx, inner)).max().unwrap_or(0);
            inner + usize::from(stmt.is_loop() && (inner > 0 || !has_shared_loop(cx, stmt.alone())))
        }
    };
    block.iter().map(of).max().unwrap_or(0)
}

/// Each GPU thread has its own copy of a local array, so a loop that fills one cannot be shared.
pub fn can_share(cx: &Context, l: &For) -> bool {
    let local = |array| cx.array(array).storage == Storage::Local;
    !Effects::of(&l.body).changed().any(local) && spreadable(cx.model, l).is_some()
}

/// `block` for all threads of a threads, which compute the same scalars and share its loops.
pub fn cooperative(cx: &mut Context, block: Block, threads: Threads) -> Block {
    let mut out = Vec::new();
    for mut stmt in block {
        let region = &cx.model.region;
        let shared_stores =
            Effects::of(stmt.alone()).changed().any(|array| region.array(array).storage != Storage::Local);
        let fence = shared_stores.then_some(Stmt::Barrier);
        match &stmt {
            Stmt::For(l) if can_share(cx, l) && !has_shared_loop(cx, &l.body) => {
                let spread = on_threads(cx, l, threads);
                out.extend(fence.iter().cloned().chain(spread).chain(fence.clone()));
            }
            Stmt::Store(..) | Stmt::Update(..) if shared_stores => {
                out.extend([Stmt::Barrier, Stmt::when(threads.thread.equals(0), vec![stmt]), Stmt::Barrier]);
            }
            Stmt::Loop(body, ..) if visit::any(body, &Stmt::is_check) => out.push(in_lock_step(cx, stmt, threads)),
            _ => {
                assert!(!stmt.is_poll(), "a block polls in step");
                stmt.blocks_mut()
                    .into_iter()
                    .for_each(|inner| *inner = cooperative(cx, std::mem::take(inner), threads));
                out.push(stmt);
            }
        }
    }
    out.dedup_by(|a, b| matches!((a, b), (Stmt::Barrier, Stmt::Barrier)));
    out
}

/// A statement that all threads run in step without sharing its loops, since a failed check must end it for all.
fn in_lock_step(cx: &mut Context, mut stmt: Stmt, threads: Threads) -> Stmt {
    visit::each_mut(std::slice::from_mut(&mut stmt), &mut |inner| {
        if let Stmt::For(l) = inner {
            l.hints.order = Some(Order::Sequential);
        }
    });
    stmt.blocks_mut().into_iter().for_each(|inner| *inner = cooperative(cx, std::mem::take(inner), threads));
    stmt
}

fn on_threads(cx: &mut Context, l: &For, threads: Threads) -> Block {
    let carries = spreadable(cx.model, l).unwrap_or_default();
    let Unchecked { before: mut out, body, carries, after } = unchecked(cx.model, l, &carries);
    let counter = cx.counter();
    let mut own = l.iteration(counter.into(), body);
    let parts = privatise(cx.model, &mut own, &carries, counter);
    out.extend(parts.iter().flat_map(Partials::declare));
    out.push(
        Stmt::repeat(counter, threads.thread.into(), l.count(), threads.size.into(), l.hints.unroll, own)
            .opened(l.open),
    );
    if parts.is_empty() {
        return out;
    }

    // Each warp leaves its result in shared memory, and then each warp combines them all.
    out.extend(butterfly(cx, &parts, WARP as u32));
    let (warp, lane) = (threads.thread >> i64::from(WARP.ilog2()), threads.thread & (WARP - 1));
    let (mut save, mut restore, mut reset) = (Vec::new(), Vec::new(), Vec::new());
    for (&var, initial) in parts.iter().flat_map(|part| part.own.iter().zip(&part.initial)) {
        let tile = cx.temporary(var.ty, Storage::Tile, [Expr::index(WARP)]);
        out.push(Stmt::Alloc(tile));
        save.push(cx.store(tile, [warp.clone()], var.into()));
        restore.push(Stmt::set(var, cx.load(tile, [lane.clone()])));
        reset.push(Stmt::set(var, initial.clone()));
    }
    let mut across = vec![Stmt::when((&lane).equals(0), save), Stmt::Barrier];
    across.extend([Stmt::If((lane * WARP).below(threads.size), restore, reset), Stmt::Barrier]);
    across.extend(butterfly(cx, &parts, WARP as u32));
    out.push(Stmt::when(threads.size.above(WARP), across));
    [out, commit(cx, &parts), after].concat()
}
