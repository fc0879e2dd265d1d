//! Parallel loops as the points of a box.

use super::strides::{Along, Stride};
use crate::ir::poly::Poly;
use crate::ir::{Block, Expr, For, Operators, Origin, Region, Stmt, Var, visit};
use std::collections::HashMap;

/// Independent instances of `body`, one for each point of the axes.
#[derive(Clone)]
pub struct Nest {
    /// Outermost first. Neighbours along the last axis touch neighbouring memory, if any do.
    pub axes: Vec<Axis>,
    /// Whether there is any point. The bounds mean nothing otherwise.
    pub occupied: Expr,
    /// Which points within the bounds count.
    pub inside: Expr,
    pub body: Block,
    /// The nest is parallel only where this holds of the parameters.
    pub guard: Expr,
    pub origin: Origin,
    pub shape: Lineage,
    /// If the points are tiles for CPU threads, whose bounds hide it: an `F64` estimate of all their operations.
    pub work: Option<Expr>,
    /// If the points are tiles for GPU blocks: the most iterations of their outer parallel loops.
    pub side: Option<i64>,
}

/// How a nest relates to the user's loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lineage {
    AsWritten,
    /// Loops were interchanged, split or fused.
    Rearranged,
    /// One front of a wave through loops that all carry dependences.
    Wavefront,

    /// One part of the work for a block of a sequential loop's iterations.
    Blocked,
    /// Each point takes a band of rows through several time steps.
    TimeTiles,
    /// Each point is a run of the iterations of one loop.
    Chunks,
    /// The chunks of each point's reduction, or the combining of those.
    Parts,
    /// Each point is a thread of a GPU warp, and works with the others.
    Warps,
}

#[derive(Clone)]
pub struct Axis {
    /// An `I64`.
    pub var: Var,
    /// The least value and one past the greatest, over the whole nest.
    pub bounds: [Expr; 2],
    /// The same, given the axes before this one.
    pub tight: [Expr; 2],
    /// How many points along it the user wants a thread to take at a time.
    pub unroll: Option<u32>,
    /// As for a `For`. Such an axis is its nest's only one.
    pub open: bool,
}

impl Axis {
    /// An axis whose bounds are the same at every point.
    pub fn new(var: Var, start: Expr, end: Expr) -> Axis {
        Axis { var, bounds: [start.clone(), end.clone()], tight: [start, end], unroll: None, open: false }
    }

    pub fn len(&self) -> Expr {
        &self.bounds[1] - &self.bounds[0]
    }
}

impl Nest {
    /// A nest of all points within the bounds of `axes`.
    pub fn boxed(axes: Vec<Axis>, body: Block, origin: Origin) -> Nest {
        let occupied = axes.iter().fold(Expr::TRUE, |all, axis| all & axis.len().above(0));
        Nest {
            axes,
            occupied,
            inside: Expr::TRUE,
            body,
            guard: Expr::TRUE,
            origin,
            shape: Lineage::AsWritten,
            work: None,
            side: None,
        }
    }

    /// The number of points in the bounding box.
    pub fn points(&self) -> Expr {
        self.axes.iter().fold(Expr::index(1), |all, axis| all * axis.len())
    }

    /// Which points of the bounding box count.
    pub fn within_box(&self) -> Expr {
        self.axes.iter().fold(self.inside.clone(), |all, axis| {
            let [start, end] = &axis.tight;
            let from = if *start == axis.bounds[0] { Expr::TRUE } else { axis.var.at_least(start) };
            all & from & if *end == axis.bounds[1] { Expr::TRUE } else { axis.var.below(end) }
        })
    }

    /// The body for any point within the tight bounds.
    pub fn point(&self) -> Block {
        if self.inside == Expr::TRUE {
            self.body.clone()
        } else {
            vec![Stmt::when(self.inside.clone(), self.body.clone())]
        }
    }

    /// The same nest for a last axis of one point. If a size is that axis's length, it becomes 1 too.
    pub fn without_last_axis(&self) -> Nest {
        let mut nest = self.clone();
        let last = nest.axes.pop().expect("a nest has an axis");
        let size = Poly::of(&last.len()).and_then(|len| len.vars().find(|&var| len == var.into()));
        let values = HashMap::from_iter(
            size.map(|var| (var, Expr::int(var.ty, 1))).into_iter().chain([(last.var, last.bounds[0].clone())]),
        );
        visit::substitute(&mut nest.body, &values);
        nest
    }

    /// The nest as plain loops.
    pub fn loops(&self) -> Block {
        self.axes.iter().rev().fold(self.body.clone(), |body, axis| {
            let [start, end] = axis.tight.clone();
            vec![For::new(axis.var, start, end, body, self.origin).into()]
        })
    }
}

/// An outer axis along which some access is contiguous, although it jumps along the last one.
pub fn transposed_axis(region: &Region, nest: &Nest) -> Option<usize> {
    let (last, outer) = nest.axes.split_last()?;
    let across = Along::new(region, &nest.body, last.var);
    outer.iter().rposition(|axis| {
        let (down, mut found) = (Along::new(region, &nest.body, axis.var), false);
        visit::each_access(&nest.body, &mut |access, _| {
            found |= (across.stride(access), down.stride(access)) == (Stride::Long, Stride::Unit)
        });
        found
    })
}
