//! Loops that walk down the columns of a matrix on the CPU. A task keeps the variables of a strip of columns, and takes
//! a few rows at a time, so that memory is read in the order in which it lies.

use super::lanes::vectorise;
use super::tasks;
use crate::access::flow::can_abandon;
use crate::access::nest::{Nest, Shape};
use crate::access::reuse::is_regular;
use crate::access::strides::{Along, Stride};
use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Expr, For, Operators, Stmt, Storage, Ty, UnOp, Unroll, Var, visit};
use crate::machine::cpu::STREAMS;
use crate::model::work;
use crate::plan::Context;
use crate::transform::vectorise::Choice;
use std::collections::BTreeMap;

/// The most columns of a strip, whose variables stay in the first-level cache.
const COLUMNS: i64 = 2048;
/// A processor prefetches past the end of a strip, and takes lines away from the thread that stores there. So such
/// strips are this wide, unless an iteration has more than a few operations to hide that.
const STORED_BYTES: i64 = 1024;
const LIGHT: f64 = 16.0;
const MAX_LOOPS: usize = 3;

/// Whether `stmt` is a long loop that all points run alike, and that takes each from row to row.
fn walks_down(cx: &Context, nest: &Nest, stmt: &Stmt) -> bool {
    let Stmt::For(l) = stmt else { return false };
    let (x, declared) = (nest.axes[0].var, Effects::of(&nest.body).declared);
    let uniform = |e: &Expr| !e.uses(&|var| var == x || declared.contains(&var));
    let [across, down] = [x, l.var].map(|var| Along::new(cx, &l.body, var));
    let (mut streams, mut jumps) = (false, false);
    visit::each_access(&l.body, &mut |access, _| {
        streams |= (across.stride(access), down.stride(access)) == (Stride::Unit, Stride::Long);
        jumps |= !matches!(across.stride(access), Stride::Unit | Stride::Zero);
    });
    let plain = is_regular(l) && !l.open && l.hints.unroll.is_none() && !visit::any(&l.body, &Stmt::is_loop);
    plain && streams && !jumps && uniform(&l.start) && uniform(&l.end) && l.trips().is_none_or(|trips| trips > 64)
}

pub fn cpu_strips(cx: &mut Context, nest: &Nest, choice: Choice) -> Option<Block> {
    let [axis] = &nest.axes[..] else { return None };
    let loops: Vec<bool> = nest.body.iter().map(|stmt| walks_down(cx, nest, stmt)).collect();
    let regular = nest.inside == Expr::TRUE && axis.unroll.is_none() && !axis.open && nest.shape != Shape::Blocked;
    let whole = !can_abandon(&nest.body) && Effects::of(&nest.body).allocated.is_empty();
    (regular && whole && (1..=MAX_LOOPS).contains(&loops.iter().filter(|&&walks| walks).count())).then_some(())?;
    cx.note(
        nest.origin,
        format!(
            "threads take strips of the iterations, and run {STREAMS} rounds of an inner loop across a strip at a time"
        ),
    );

    // Each such loop is a part of its own, and so is the code between them.
    let mut parts: Vec<(bool, Block)> = Vec::new();
    for (stmt, walks) in nest.body.iter().zip(loops) {
        match parts.last_mut() {
            Some((false, part)) if !walks => part.push(stmt.clone()),
            _ => parts.push((walks, vec![stmt.clone()])),
        }
    }
    let mut host = Vec::new();
    let work = cx.work(&nest.loops(), &mut host) / Expr::float(Ty::F64, choice.speedup);
    let work = cx.bind(&mut host, work);
    let mut threads = Expr::unary(UnOp::Threads, work.clone().cast(Ty::I64));
    for (_, part) in parts.iter().filter(|part| part.0 && work::size(&part.1) <= LIGHT) {
        for array in Effects::of(part).stored {
            threads = threads.min(axis.len() * cx.array(array).ty.bytes() as i64 / STORED_BYTES);
        }
    }
    let strips = axis.len().div_ceil(COLUMNS).max(threads);
    let size =
        cx.bind(&mut host, axis.len().div_ceil(strips).div_ceil(i64::from(choice.wide)) * i64::from(choice.wide));

    Some(tasks(cx, nest, std::slice::from_ref(&size), work, host, |cx, ranges| {
        let declared = Effects::of(&nest.body).declared;
        let passed = parts.iter().flat_map(|(_, part)| visit::free(part)).filter(|var| declared.contains(var));
        let mut states: BTreeMap<Var, ArrayId> = BTreeMap::new();
        passed.for_each(|var| {
            _ = states.entry(var).or_insert_with(|| cx.temporary(var.ty, Storage::Tile, [size.clone()]))
        });
        let mut code: Block = states.values().map(|&array| Stmt::Alloc(array)).collect();
        for (walks, mut part) in parts {
            let (used, effects, first) = (visit::free(&part), Effects::of(&part), cx.counter());
            let rounds = match &mut part[0] {
                Stmt::For(l) if walks => {
                    let all = [l.start.clone(), l.end.clone()];
                    **l = For { start: first.into(), end: (first + STREAMS).min(&l.end), ..(**l).clone() };
                    Some(all)
                }
                _ => None,
            };
            let place = [axis.var - &ranges[0][0]];
            for (&var, &array) in &states {
                if used.contains(&var) {
                    part.insert(0, Stmt::Let(var, cx.load(array, place.clone())));
                }
                if effects.declared.contains(&var) || effects.assigned.contains(&var) {
                    part.push(cx.store(array, place.clone(), var.into()));
                }
            }
            let across = vectorise(cx, axis.var, ranges[0].clone(), part, choice, None);
            match rounds {
                Some([start, end]) => {
                    code.push(Stmt::repeat(first, start, end, Expr::index(STREAMS), Some(Unroll::By(1)), across))
                }
                None => code.extend(across),
            }
        }
        code
    }))
}
