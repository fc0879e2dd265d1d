//! A chunk of a scan on one GPU warp, whose threads take neighbouring iterations and pass totals by shuffles.

use super::chunks::{Chunks, Running};
use crate::access::nest::{Axis, Lineage, Nest};
use crate::ir::{Block, Expr, For, Operators, Stmt, UnOp, Unroll, visit};
use crate::machine::gpu::WARP;
use crate::plan::Context;
use crate::schedule::Step;
use crate::transform::reduction::{Partials, butterfly, identity};

/// The nest for all chunks, given the code for a chunk's start, iterations and end.
pub fn scan_on_warps(
    cx: &mut Context,
    l: &For,
    chunks: &Chunks,
    running: &Running,
    parts: &[Partials],
    code: [Block; 3],
) -> Step {
    let [start, mut body, finish] = code;
    let (thread, base) = (cx.counter(), cx.counter());
    let lane = thread & (WARP - 1);
    let first = chunks.chunk * &chunks.size;
    let end = (&first + &chunks.size).min(&chunks.total);
    let iteration =
        |body| Stmt::when(chunks.counter.below(&end), vec![Stmt::Unit(l.iteration(chunks.counter.into(), body))]);

    let mut round = vec![Stmt::Let(chunks.counter, base + &lane)];
    round.extend(running.sums.iter().map(|&(op, _, step)| Stmt::Let(step, identity(op, step.ty))));
    round.push(iteration(running.steps.clone()));
    let mut advance = Vec::new();
    for &(op, so_far, step) in &running.sums {
        let (mut before, mut total) = (Expr::from(so_far), Expr::from(step));
        for mask in (0..WARP.ilog2()).map(|bit| 1 << bit) {
            let other = cx.bind(&mut round, Expr::unary(UnOp::Exchange(mask), total.clone()));
            let is_later = (&lane & i64::from(mask)).above(0);
            before = cx.bind(&mut round, Expr::select(is_later, (&before).op(op, &other), before));
            total = cx.bind(&mut round, total.op(op, other));
        }
        let own = cx.declare(&mut round, before);
        visit::rename(&mut body, &[(so_far, own)].into());
        advance.push(Stmt::set(so_far, so_far.op(op, total)));
    }
    round.extend([iteration(body)].into_iter().chain(advance));

    let unroll = Some(Unroll::By(l.unroll_factor().unwrap_or(4)));
    let mut all = [vec![Stmt::Let(chunks.chunk, thread >> i64::from(WARP.ilog2()))], start].concat();
    all.push(Stmt::repeat(base, first, end.clone(), Expr::index(WARP), unroll, round));
    all.extend(butterfly(cx, parts, WARP as u32));
    all.push(Stmt::when(lane.equals(0), finish));
    let axis = Axis::new(thread, Expr::index(0), &chunks.count * WARP);
    Step::Nest(Nest { shape: Lineage::Warps, ..Nest::boxed(vec![axis], all, l.origin) })
}
