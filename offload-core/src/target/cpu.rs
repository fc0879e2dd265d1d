//! Maps a nest to tasks for CPU threads. A task is a box of points.

use super::simd::Choice;
use super::{Simd, Target};
use crate::ir::{Block, Expr, Id, Kernel, Operators, Stmt, Ty, Unroll, visit};
use crate::schedule::Nest;
use crate::schedule::strides::{Along, Stride};

/// The operations that make a task worth finding its box, and enough tasks to balance any machine's threads.
const TASK_WORK: f64 = 16_384.0;
const MAX_TASKS: i64 = 1024;
/// A box that keeps the cache lines of a transposed access until they are used up, even if all fall into one set.
const TRANSPOSE_TILE: [i64; 2] = [256, 16];

/// The part of each axis that one task covers.
pub type Ranges = Vec<[Expr; 2]>;

impl Target<'_> {
    pub(super) fn cpu_nest(&mut self, nest: &Nest, simd: Simd) -> Block {
        if let Some(code) = nest.work.is_none().then(|| self.cpu_contraction(nest, simd)).flatten() {
            return code;
        }
        let nest = &self.nest_with_records(nest);
        let (last, outer) = nest.axes.split_last().expect("a nest has an axis");
        let body = vec![Stmt::when(nest.inside.clone(), nest.body.clone())];
        let body = if nest.inside == Expr::TRUE { nest.body.clone() } else { body };
        let within = self.speedup_within(&body, simd);
        let across = nest.work.is_none().then(|| self.choose(&body, last.var, simd, false)).flatten();
        let across = across
            .filter(|choice| choice.speedup * if choice.contiguous { 2.5 } else { 1.0 } >= within)
            .map(|choice| Choice { open: last.open, ..choice });
        if let Some(code) = across.and_then(|choice| self.cpu_strips(nest, choice)) {
            return code;
        }
        let is_free = nest.work.is_none() && last.unroll.is_none() && !last.open;
        let phases = (is_free && across.is_none_or(|choice| !choice.contiguous))
            .then(|| self.phases(&body, last.var, simd))
            .flatten();
        let across = phases.as_ref().map(|phases| phases.choice).or(across);
        let transposed = self.transposed_axis(nest).filter(|_| nest.work.is_none());
        self.note(
            nest.origin,
            match across {
                _ if phases.is_some() => {
                    "threads share the iterations; SIMD lanes run across them for the sums, and then along each"
                        .to_owned()
                }
                Some(choice) => {
                    format!("threads share the iterations, and take {} at a time on SIMD lanes", choice.wide)
                }
                None if within > 1.0 => "threads share the iterations, and inner loops use SIMD lanes".to_owned(),
                None => "threads share the iterations; SIMD lanes would not help".to_owned(),
            },
        );

        let mut host = Vec::new();
        let work = nest.work.clone().unwrap_or_else(|| self.work(&nest.loops(), &mut host));
        let work = self.bind(&mut host, work);
        let mut wanted = (&work / Expr::float(Ty::F64, TASK_WORK)).cast(Ty::I64).lesser(MAX_TASKS).greater(1);
        let mut sizes = Vec::new();
        for (at, axis) in nest.axes.iter().enumerate() {
            let lanes = across.filter(|_| at == outer.len()).map_or(1, |choice| choice.wide);
            let multiple = i64::from(lanes * axis.unroll.unwrap_or(1));
            let size = match transposed {
                _ if nest.work.is_some() => Expr::index(1),
                Some(other) if at == other => Expr::index(TRANSPOSE_TILE[0]),
                Some(_) if at == outer.len() => Expr::index(TRANSPOSE_TILE[1].max(multiple)),
                _ => axis.len().over(&wanted).over(multiple) * multiple,
            };
            let size = self.bind(&mut host, size);
            wanted = self.bind(&mut host, wanted.over(axis.len().over(&size)));
            sizes.push(size);
        }

        let work = work / Expr::float(Ty::F64, across.map_or(within, |choice| choice.speedup));
        self.tasks(nest, &sizes, work, host, |target, ranges| {
            let clip = |at: usize| {
                let (axis, [from, to]) = (&nest.axes[at], ranges[at].clone());
                if axis.tight == axis.bounds {
                    [from, to]
                } else {
                    [from.greater(&axis.tight[0]), to.lesser(&axis.tight[1])]
                }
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
                (Some(phases), _) => target.in_phases(last.var, clip(outer.len()), body, phases, simd),
                (_, Some(choice)) => target.across_lanes(last.var, clip(outer.len()), body, choice, last.unroll),
                _ => scalar_loop(outer.len(), target.vectorise_within(body, simd)),
            };
            (0..outer.len()).rev().fold(innermost, |body, at| scalar_loop(at, body))
        })
    }

    /// An outer axis along which some access is contiguous, although it jumps along the last one.
    pub(super) fn transposed_axis(&self, nest: &Nest) -> Option<usize> {
        let (last, outer) = nest.axes.split_last()?;
        let across = Along::new(&self.model.region, &nest.body, last.var);
        outer.iter().rposition(|axis| {
            let (down, mut found) = (Along::new(&self.model.region, &nest.body, axis.var), false);
            visit::each_access(&nest.body, &mut |access, _| {
                found |= (across.stride(access), down.stride(access)) == (Stride::Long, Stride::Unit)
            });
            found
        })
    }

    /// Appends to `host` the launch of one task for each box of `sizes`. `code` gives what a task does.
    pub(super) fn tasks(
        &mut self,
        nest: &Nest,
        sizes: &[Expr],
        work: Expr,
        mut host: Block,
        code: impl FnOnce(&mut Self, &Ranges) -> Block,
    ) -> Block {
        let counts: Vec<Expr> =
            nest.axes.iter().zip(sizes).map(|(axis, size)| self.bind(&mut host, axis.len().over(size))).collect();
        let (task, first, end) = (self.counter(), self.counter(), self.counter());
        let mut body = Vec::new();
        let places = self.unflatten(task.into(), &counts, &mut body);
        let mut ranges = Vec::new();
        for ((axis, size), place) in nest.axes.iter().zip(sizes).zip(places) {
            let from = self.bind(&mut body, &axis.bounds[0] + place * size);
            let to = self.bind(&mut body, (&from + size).lesser(&axis.bounds[1]));
            ranges.push([from, to]);
        }
        body.extend(code(self, &ranges));
        let total = counts.into_iter().fold(Expr::index(1), |total, count| total * count);
        let kernel = Kernel {
            grid: [total, Expr::index(1), Expr::index(1)],
            work,
            ids: vec![(first, Id::FirstTask), (end, Id::EndTask)],
            body: vec![Stmt::repeat(task, first.into(), end.into(), Expr::index(1), Some(Unroll::By(1)), body)],
            ..Kernel::empty()
        };
        host.extend(self.with_locals(kernel));
        host
    }

    /// The coordinates of the element at position `flat` in a row-major box.
    pub(super) fn unflatten(&mut self, flat: Expr, lens: &[Expr], out: &mut Block) -> Vec<Expr> {
        let mut rest = flat.cast(Ty::U64);
        let mut places = Vec::new();
        for (at, len) in lens.iter().enumerate().rev() {
            let len = len.clone().cast(Ty::U64);
            places.insert(0, self.bind(out, if at == 0 { rest.clone() } else { &rest % &len }.cast(Ty::I64)));
            rest = rest / len;
        }
        places
    }
}
