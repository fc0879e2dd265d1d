//! Chooses which loop of a CPU kernel runs on SIMD lanes, and on how many.

use super::ordered_sums::{in_order, ordered_folds};
use super::rows::{choose_turning, turning};
use crate::access::independence::spreadable;
use crate::access::nest::Axis;
use crate::access::strides::{Along, Stride, each_weighted};
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Dim, Expr, For, Stmt, Storage, Ty, UnOp, Unroll, Var, visit};
use crate::machine::Simd;
use crate::machine::cpu::{LATENCY, STACK_BYTES};
use crate::model::{polls, work};
use crate::plan::Context;
use crate::transform::peel::interior;
use crate::transform::vectorise::folds::on_lanes;
use crate::transform::vectorise::records::shuffled;
use crate::transform::vectorise::{Choice, across_lanes};
use std::collections::BTreeSet;

/// The operations of a scalar loop whose own counting would take much of its time.
const TINY: f64 = 8.0;
/// How often the statements of two nested long loops are taken to run, at least.
const CORE_WEIGHT: f64 = 256.0;

/// How `body` would do with `var` across the lanes, if that is any gain.
pub fn choose(cx: &Context, body: &[Stmt], var: Var, simd: Simd, carries: bool) -> Option<Choice> {
    let region = &cx.model.region;
    let along = Along::new(region, body, var);
    let (effects, records) = (Effects::of(body), shuffled(body, &along, simd));
    let mut bits = 64;
    visit::each_expr(body, &mut |e| {
        if (e.ty().is_float() || matches!(e, Expr::Load(_))) && along.divergence.varies(e) {
            bits = bits.min(e.ty().bits().max(16));
        }
    });
    visit::each_access(body, &mut |access, _| bits = bits.min(access.ty.bits().max(16)));
    let (mut floats, mut only_bytes) = (false, true);
    visit::each_expr(body, &mut |e| {
        floats |= e.ty().is_float();
        only_bytes &= e.ty().bits() <= 8 || !along.divergence.varies(e) || along.slope(e).is_some();
    });
    let narrow = (simd.bits() / bits.max(if floats { 32 } else { 16 })).min(32);

    let (mut scalar, mut vector, mut size) = (0.0, 0.0, 0.0);
    let (mut waiting, mut chains) = (0.0, carries);
    // Lanes that start their loops in different places share no memory, and short loops overlap anyway.
    let (mut diverges, mut masked_gathers) = (false, 0.0);
    each_weighted(body, 1.0, &mut |stmt, weight| {
        size += work::operations(stmt);
        scalar += weight * work::operations(stmt);
        let shuffled = stmt.stores().is_some_and(|access| records.contains(&access));
        vector += weight * if shuffled { 4.0 } else { vector_cost(cx, stmt, &along, narrow, simd) };
        if let Stmt::Assign(var, ..) = stmt
            && var.ty.is_float()
            && (weight > 1.0 || carries)
            && !diverges
        {
            (waiting, chains) = (f64::max(waiting, weight * LATENCY), true);
        }
        // An integer that goes through several steps in each round is waited for too.
        chains |= weight > 1.0 && !diverges && matches!(stmt, Stmt::Assign(var, ..) if var.ty.bits() <= 32);
        if matches!(stmt, Stmt::If(..)) && along.divergence.affects(stmt) {
            // Under a mask, lanes that lie apart are gathered.
            visit::each_access(stmt.alone(), &mut |access, _| {
                let is_apart = matches!(along.stride(access), Stride::Long | Stride::Short);
                masked_gathers += f64::from(u8::from(along.stride(access) == Stride::Unknown));
                vector += if is_apart { weight * f64::from(narrow) * 2.0 } else { 0.0 }
            });
        }
        diverges |= matches!(stmt, Stmt::For(l) if along.divergence.varies(&l.start));
    });
    diverges |=
        !along.divergence.labels.is_empty() || visit::any(body, &|s| s.is_loop() && along.divergence.affects(s));
    // All lanes wait for the longest of their lists, and within that for the slowest item.
    let is_ragged = |s: &Stmt| matches!(s, Stmt::For(l) if along.slope(&l.end).is_none());
    let is_uneven = |s: &Stmt| !is_ragged(s) && visit::depth(s.alone()) > 0 && along.divergence.affects(s);
    let is_search = |s: &Stmt| matches!(s, Stmt::For(l) if visit::escape(&l.body).is_some() && !Effects::of(&l.body).loaded.is_empty());
    let idling = match (diverges, visit::any(body, &is_ragged)) {
        (false, _) => 1.0,
        (true, false) if visit::any(body, &is_search) => 4.0,
        (true, false) => 1.5,
        (true, true) if visit::any(body, &is_uneven) => return None,
        (true, true) => 4.0 * f64::max(waiting / scalar, 1.0),
    };
    let speedup = f64::max(scalar, waiting) * f64::from(narrow) / (vector * idling).max(1.0);

    // Several registers of lanes at a time hide the latency of a chain, as long as they stay in registers.
    let loops = visit::any(body, &Stmt::is_loop);
    let mut scatters = false;
    let (mut gathers, mut jumps, mut maskable) = (false, false, simd.has_masks(32) && !loops);
    visit::each_access(body, &mut |access, writes| {
        maskable &= (simd.is_avx512() || (!writes && access.ty.bits() >= 32))
            && matches!(along.stride(access), Stride::Zero | Stride::Unit);
        gathers |= along.stride(access) == Stride::Unknown;
        jumps |= along.stride(access) == Stride::Long;
        scatters |= writes && along.stride(access) == Stride::Short && !records.contains(&access);
    });
    let together = match size {
        // Hardly a processor still needs this version, so it is kept small.
        _ if simd == Simd::Baseline => 1,
        ..=100.0 if !diverges && has_tight_core(body, &along) => 4,
        _ if gathers || ((scatters || !records.is_empty()) && !chains) || !effects.allocated.is_empty() => 1,
        _ if jumps => 1 + u32::from(chains && narrow <= 4),
        ..=16.0 if (chains || !loops) && !diverges => 4,
        ..=60.0 => 2,
        _ => 1,
    };
    // What a loop carries may take half of the registers.
    let carried: u32 = effects.carried().map(|var| var.ty.bits()).sum();
    let together =
        if together * narrow * carried > simd.registers() / 2 * simd.bits() { together.div_ceil(2) } else { together };
    let wide = (narrow * together.max(1 + u32::from(only_bytes))).min(64);
    let bytes = effects
        .allocated
        .iter()
        .map(|&id| Some(region.array(id).count().as_int()? * i128::from(region.array(id).ty.bytes())));
    let fits = bytes.sum::<Option<i128>>().is_some_and(|bytes| bytes * i128::from(wide) <= STACK_BYTES);
    let simple = !visit::any(body, &|stmt| matches!(stmt, Stmt::Lanes(..))) && !polls::stalls_in_lock_step(body);
    // A loop that does little but gather is bound by its loads either way.
    let only_gathers = gathers && size <= 20.0 + 12.0 * masked_gathers;
    (fits && simple && !only_gathers && speedup > if scatters { 1.5 } else { 1.2 }).then_some(Choice {
        simd,
        interior: [wide; 2],
        narrow,
        wide,
        speedup,
        maskable,
        contiguous: !gathers && !jumps,
        turns: false,
        open: false,
    })
}

/// Whether nearly all the time goes to a few operations, two long loops deep, that move whole registers.
fn has_tight_core(body: &[Stmt], along: &Along) -> bool {
    let (mut size, mut whole) = (0.0, true);
    each_weighted(body, 1.0, &mut |stmt, weight| {
        // Positions and tests of them are kept track of beside the lanes.
        let is_position = matches!(stmt, Stmt::Let(_, value) if !value.ty().is_float() && along.slope(value).is_some());
        if weight >= CORE_WEIGHT && !is_position {
            size += work::operations(stmt);
            visit::own_accesses(stmt, &mut |access, _| {
                whole &= matches!(along.stride(access), Stride::Zero | Stride::Unit)
            });
        }
    });
    whole && (1.0..=16.0).contains(&size)
}

fn vector_cost(cx: &Context, stmt: &Stmt, along: &Along, lanes: u32, simd: Simd) -> f64 {
    let all = f64::from(lanes);
    let registers = |ty: Ty| f64::from((lanes * ty.bits()).div_ceil(simd.bits()));
    let mut cost = 0.0;
    visit::own_accesses(stmt, &mut |access, writes| {
        let near = |dim: &Dim| dim.stride.as_int().is_some_and(|bytes| bytes <= 4 * i128::from(access.ty.bytes()));
        let fixed = cx.array(access.array).dims.last().is_some_and(near);
        cost += match along.stride(access) {
            Stride::Zero if cx.array(access.array).storage == Storage::Local => registers(access.ty),
            Stride::Zero if matches!(stmt, Stmt::Update(..)) => all * 3.0,
            Stride::Zero => 1.0,
            Stride::Unit => registers(access.ty),
            Stride::Short if !writes && fixed => all * 0.75,
            Stride::Short | Stride::Long => all * if writes { 2.0 } else { 1.5 },
            Stride::Unknown if matches!(stmt, Stmt::Update(..)) => all * 7.0,
            Stride::Unknown => all * 3.0,
        }
    });
    let mut pending = stmt.exprs();
    pending.drain(..stmt.stores().map_or(0, |access| access.index.len()));
    pending.truncate(if stmt.is_check() { 1 } else { usize::MAX });
    while let Some(e) = pending.pop() {
        let widest = e.children().iter().map(Expr::ty).chain([e.ty()]).max_by_key(|ty| ty.bits()).unwrap_or(e.ty());
        cost += match e {
            Expr::Const(..) | Expr::Var(_) | Expr::Load(_) => continue,
            _ if along.slope(e).is_some() => 1.0,
            _ if widest.bits() == 128 => all * 4.0,
            // Small results go through 32 bits.
            Expr::Cast(ty, from)
                if !simd.converts_longs()
                    && ty.is_float() != from.ty().is_float()
                    && [*ty, from.ty()].iter().any(|it| it.is_int() && it.bits() == 64) =>
            {
                if ty.is_float() {
                    all * 3.0
                } else {
                    registers(widest) * 4.0
                }
            }
            // Signed ones are mostly coordinates, which go through 32 bits. The others may be hashes.
            Expr::Binary(BinOp::Div | BinOp::Rem, _) if widest == Ty::U64 => all * 7.0,
            Expr::Binary(BinOp::Div | BinOp::Rem, x) if widest.is_int() && x[1].as_int().is_none() => {
                // A search by trial division takes as long as its slowest lane.
                all * if along.divergence.labels.is_empty() { 2.5 } else { 7.0 }
            }
            Expr::Binary(BinOp::Div | BinOp::Rem, _) => registers(widest) * 6.0,
            // Lanes look these up four bits at a time.
            Expr::Unary(UnOp::CountOnes, _) if !simd.counts_ones() => registers(widest) * 7.0,
            Expr::Unary(UnOp::LeadingZeros | UnOp::TrailingZeros, _) if !simd.converts_longs() => {
                registers(widest) * f64::from(widest.bits().ilog2()) * 4.0
            }
            Expr::Binary(BinOp::MulOverflows, _) if widest.bits() == 64 => all * 3.0,
            Expr::Binary(BinOp::Mul, _) if widest.is_int() && widest.bits() == 64 => registers(widest) * 3.0,
            _ => registers(widest),
        };
        pending.extend(e.children());
    }
    cost
}

/// The best gain that `vectorise_within` finds for a loop in `block`.
pub fn speedup_within(cx: &Context, block: &[Stmt], simd: Simd) -> f64 {
    let best = |stmt: &Stmt| {
        let own = if let Stmt::For(l) = stmt {
            choose_for(cx, l, simd).or_else(|| Some(ordered_folds(cx, l, simd)?.1)).map_or(1.0, |choice| choice.speedup)
        } else {
            1.0
        };
        let inner = stmt.blocks().into_iter().filter(|_| !is_sealed(stmt)).map(|inner| speedup_within(cx, inner, simd));
        inner.fold(own, f64::max)
    };
    block.iter().map(best).fold(1.0, f64::max)
}

fn choose_for(cx: &Context, l: &For, simd: Simd) -> Option<Choice> {
    let carries = spreadable(cx.model, l)?;
    let is_plain = l.is_regular() && !l.open && l.hints.unroll.is_none();
    if let Some(choice) = is_plain.then(|| choose_turning(cx, &l.body, l.var, simd)).flatten() {
        return Some(choice);
    }
    let choice = choose(cx, &l.body, l.var, simd, !carries.is_empty())?;
    // A short loop fills fewer lanes.
    let most = l.trips().map_or(u32::MAX, |trips| 1 << trips.min(1 << 20).ilog2());
    Some(Choice { narrow: choice.narrow.min(most), wide: choice.wide.min(most), open: l.open, ..choice })
}

/// Vectorises the loops in `block` that gain by it.
pub fn vectorise_within(cx: &mut Context, block: Block, simd: Simd) -> Block {
    let mut out = Vec::new();
    let recurring = BTreeSet::from_iter(block.iter().filter_map(Stmt::stores).map(|access| access.array));
    for mut stmt in block {
        if let Stmt::For(l) = &stmt
            && let Some(choice) =
                choose_for(cx, l, simd).filter(|choice| choice.speedup > speedup_within(cx, &l.body, simd))
        {
            let carries = spreadable(cx.model, l).unwrap_or_default();
            let code = if choice.turns {
                turning(cx, l, &carries, choice)
            } else if carries.is_empty() {
                // With a name for the start, the subscripts stay polynomials.
                let (counter, l) = (cx.counter(), For { start: cx.bind(&mut out, l.start.clone()), ..(**l).clone() });
                let body = l.iteration(counter.into(), l.body.clone());
                vectorise(cx, counter, [Expr::index(0), l.count()], body, choice, l.unroll_factor())
            } else {
                // A register cannot be loaded until the stores of single elements into it have reached the cache.
                let maskable = choice.maskable && Effects::of(&l.body).loaded.is_disjoint(&recurring);
                on_lanes(cx.model, l, &carries, Choice { maskable, ..choice }, None)
            };
            out.extend(code);
            continue;
        }
        if let Stmt::For(l) = &stmt
            && let Some((folds, choice)) = ordered_folds(cx, l, simd)
            && choice.speedup > speedup_within(cx, &l.body, simd)
        {
            out.extend(in_order(cx, l, &folds, choice));
            continue;
        }
        if let Stmt::For(l) = &mut stmt
            && cx.model.reassociate
            && simd != Simd::Baseline
            && spreadable(cx.model, l).is_some()
            && work::size(&l.body) <= 2.0 * TINY
        {
            keep_products_apart(&mut l.body);
        }
        if let Stmt::For(l) = &mut stmt
            && l.hints.unroll.is_none()
            && l.trips().is_none()
            && !visit::any(&l.body, &Stmt::is_loop)
            && work::size(&l.body) <= TINY
        {
            l.hints.unroll = Some(Unroll::By(4));
        }
        if !is_sealed(&stmt) {
            stmt.blocks_mut().into_iter().for_each(|inner| *inner = vectorise_within(cx, std::mem::take(inner), simd));
        }
        out.push(stmt);
    }
    out
}

/// A short scalar loop waits for the sums that it carries, and a fused multiply-add takes up to twice as long as an addition.
fn keep_products_apart(body: &mut Block) {
    if Effects::of(body).carried().any(|var| var.ty.is_float()) {
        for stmt in body {
            if let Stmt::Let(var, value) = stmt
                && let (Expr::Binary(BinOp::Mul, sides), true) = (&*value, var.ty.is_float())
            {
                *value = Expr::Fma(Box::new([sides[0].clone(), sides[1].clone(), Expr::float(var.ty, -0.0)]));
            }
        }
    }
}

/// A failed check must end a `Loop` at once, which a vectorised loop inside it could not do.
fn is_sealed(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Loop(body, ..) if visit::any(body, &Stmt::is_check))
}

/// [`across_lanes`], with the lanes that suit the body once it is clear of its edges.
pub fn vectorise(
    cx: &mut Context,
    var: Var,
    range: [Expr; 2],
    body: Block,
    choice: Choice,
    unroll: Option<u32>,
) -> Block {
    let bodies = interior(cx, var, range.each_ref(), &body).map_or(Vec::new(), |interior| interior.bodies);
    let inner = |at: usize| choose(cx, bodies.get(at).or(bodies.first())?, var, choice.simd, false);
    let interior = [0, 1].map(|at| inner(at).map_or(choice.wide, |inner| inner.wide.max(choice.wide)));
    across_lanes(cx, var, range, body, Choice { interior, ..choice }, unroll)
}

/// How `body` would do with `axis` across the lanes. Most of its iterations are clear of the edges, so those decide.
pub fn choose_across(cx: &mut Context, body: &[Stmt], axis: &Axis, simd: Simd) -> Option<Choice> {
    let whole = choose(cx, body, axis.var, simd, false);
    let peels = axis.unroll.is_none() && !axis.open && simd != Simd::Baseline;
    let inner = peels.then(|| interior(cx, axis.var, axis.bounds.each_ref(), body)).flatten();
    let choice = match inner.and_then(|inner| {
        choose(cx, inner.bodies.iter().max_by_key(|it| work::size(it) as u64)?, axis.var, simd, false)
    }) {
        Some(inner) => Choice {
            speedup: inner.speedup,
            contiguous: inner.contiguous,
            ..whole.unwrap_or(Choice { maskable: false, ..inner })
        },
        None => whole?,
    };
    Some(Choice { open: axis.open, ..choice })
}
