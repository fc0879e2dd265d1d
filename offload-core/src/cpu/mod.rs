//! Maps a nest to tasks for CPU threads. A task is a box of points.

pub mod compress;
pub mod lanes;
mod ordered_sums;
mod phases;
mod strips;
mod tiles;

use crate::access::nest::{Nest, transposed_axis};
use crate::ir::{Block, Expr, Id, Kernel, Operators, Stmt, Ty, Unroll};
use crate::machine::Simd;
use crate::plan::Context;
use crate::plan::locals::with_locals;
use crate::transform::split::unflatten;
use crate::transform::vectorise::Choice;
use crate::transform::vectorise::records::nest_with_records;
use lanes::{choose, speedup_within, vectorise, vectorise_within};
use phases::{in_phases, phases};
use strips::cpu_strips;
use tiles::cpu_contraction;

/// The operations that make a task worth finding its box, and enough tasks to balance any machine's threads.
const TASK_WORK: f64 = 16_384.0;
const MAX_TASKS: i64 = 1024;
/// A box that keeps the cache lines of a transposed access until they are used up, even if all fall into one set.
const TRANSPOSE_TILE: [i64; 2] = [256, 16];

/// The part of each axis that one task covers.
pub type Ranges = Vec<[Expr; 2]>;

pub fn cpu_nest(cx: &mut Context, nest: &Nest, simd: Simd) -> Block {
    if let Some(code) = nest.work.is_none().then(|| cpu_contraction(cx, nest, simd)).flatten() {
        return code;
    }
    let nest = &nest_with_records(cx, nest);
    let (last, outer) = nest.axes.split_last().expect("a nest has an axis");
    let body = vec![Stmt::when(nest.inside.clone(), nest.body.clone())];
    let body = if nest.inside == Expr::TRUE { nest.body.clone() } else { body };
    let within = speedup_within(cx, &body, simd);
    let across = nest.work.is_none().then(|| choose(cx, &body, last.var, simd, false)).flatten();
    let across = across
        .filter(|choice| choice.speedup * if choice.contiguous { 2.5 } else { 1.0 } >= within)
        .map(|choice| Choice { open: last.open, ..choice });
    if let Some(code) = across.and_then(|choice| cpu_strips(cx, nest, choice)) {
        return code;
    }
    let is_free = nest.work.is_none() && last.unroll.is_none() && !last.open;
    let phases = (is_free && across.is_none_or(|choice| !choice.contiguous))
        .then(|| phases(cx, &body, last.var, simd))
        .flatten();
    let across = phases.as_ref().map(|phases| phases.choice).or(across);
    let transposed = transposed_axis(cx, nest).filter(|_| nest.work.is_none());
    cx.note(
        nest.origin,
        match across {
            _ if phases.is_some() => {
                "threads share the iterations; SIMD lanes run across them for the sums, and then along each".to_owned()
            }
            Some(choice) => {
                format!("threads share the iterations, and take {} at a time on SIMD lanes", choice.wide)
            }
            None if within > 1.0 => "threads share the iterations, and inner loops use SIMD lanes".to_owned(),
            None => "threads share the iterations; SIMD lanes would not help".to_owned(),
        },
    );

    let mut host = Vec::new();
    let work = nest.work.clone().unwrap_or_else(|| cx.work(&nest.loops(), &mut host));
    let work = cx.bind(&mut host, work);
    let mut wanted = (&work / Expr::float(Ty::F64, TASK_WORK)).cast(Ty::I64).min(MAX_TASKS).max(1);
    let mut sizes = Vec::new();
    for (at, axis) in nest.axes.iter().enumerate() {
        let lanes = across.filter(|_| at == outer.len()).map_or(1, |choice| choice.wide);
        let multiple = i64::from(lanes * axis.unroll.unwrap_or(1));
        let size = match transposed {
            _ if nest.work.is_some() => Expr::index(1),
            Some(other) if at == other => Expr::index(TRANSPOSE_TILE[0]),
            Some(_) if at == outer.len() => Expr::index(TRANSPOSE_TILE[1].max(multiple)),
            _ => axis.len().div_ceil(&wanted).div_ceil(multiple) * multiple,
        };
        let size = cx.bind(&mut host, size);
        wanted = cx.bind(&mut host, wanted.div_ceil(axis.len().div_ceil(&size)));
        sizes.push(size);
    }

    let work = work / Expr::float(Ty::F64, across.map_or(within, |choice| choice.speedup));
    tasks(cx, nest, &sizes, work, host, |cx, ranges| {
        let clip = |at: usize| {
            let (axis, [from, to]) = (&nest.axes[at], ranges[at].clone());
            if axis.tight == axis.bounds { [from, to] } else { [from.max(&axis.tight[0]), to.min(&axis.tight[1])] }
        };
        let scalar_loop = |at: usize, body: Block| {
            // Where our own lanes do not help, LLVM may yet find a way after it has simplified the body.
            let free = at == outer.len() && within == 1.0 && nest.work.is_none();
            let ([start, end], unroll) = (clip(at), nest.axes[at].unroll.or((!free).then_some(1)));
            vec![
                Stmt::repeat(nest.axes[at].var, start, end, Expr::index(1), unroll.map(Unroll::By), body)
                    .opened(nest.axes[at].open),
            ]
        };
        let innermost = match (phases, across) {
            (Some(phases), _) => in_phases(cx, last.var, clip(outer.len()), body, phases, simd),
            (_, Some(choice)) => vectorise(cx, last.var, clip(outer.len()), body, choice, last.unroll),
            _ => scalar_loop(outer.len(), vectorise_within(cx, body, simd)),
        };
        (0..outer.len()).rev().fold(innermost, |body, at| scalar_loop(at, body))
    })
}

/// Appends to `host` the launch of one task for each box of `sizes`. `code` gives what a task does.
pub fn tasks(
    cx: &mut Context,
    nest: &Nest,
    sizes: &[Expr],
    work: Expr,
    mut host: Block,
    code: impl FnOnce(&mut Context, &Ranges) -> Block,
) -> Block {
    let counts: Vec<Expr> =
        nest.axes.iter().zip(sizes).map(|(axis, size)| cx.bind(&mut host, axis.len().div_ceil(size))).collect();
    let (task, first, end) = (cx.counter(), cx.counter(), cx.counter());
    let mut body = Vec::new();
    let places = unflatten(cx, task.into(), &counts, &mut body);
    let mut ranges = Vec::new();
    for ((axis, size), place) in nest.axes.iter().zip(sizes).zip(places) {
        let from = cx.bind(&mut body, &axis.bounds[0] + place * size);
        let to = cx.bind(&mut body, (&from + size).min(&axis.bounds[1]));
        ranges.push([from, to]);
    }
    body.extend(code(cx, &ranges));
    let total = counts.into_iter().fold(Expr::index(1), |total, count| total * count);
    let kernel = Kernel {
        grid: [total, Expr::index(1), Expr::index(1)],
        work,
        ids: vec![(first, Id::FirstTask), (end, Id::EndTask)],
        body: vec![Stmt::repeat(task, first.into(), end.into(), Expr::index(1), Some(Unroll::By(1)), body)],
        ..Kernel::empty()
    };
    host.extend(with_locals(cx, kernel));
    host
}
