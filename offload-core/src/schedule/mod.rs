//! Decides what runs where: sequential loops on the host, parallel nests as kernels.

mod blocked;
mod code;
mod demote;
mod fission;
mod forward;
mod host;
mod in_order;
pub mod leaves;
mod nest;
mod polyhedral;
mod problem;
pub mod promote;
pub mod stencil;
pub mod strides;
mod time_tiles;
mod unflatten;
mod wavefront;

pub use code::as_code;
pub use host::plan;
pub use polyhedral::depth;

use crate::ir::{ArrayId, Block, Expr, For, Label, Operators, Origin, Stmt, Var, visit, visit::Effects};
use crate::model::verdict::Parallel;

/// One step of the host's program. Variables that the host's expressions use may come from kernels.
#[derive(Clone)]
pub enum Step {
    /// A `Let` or a `Break` that the host runs itself.
    Host(Stmt),
    Alloc(ArrayId),
    /// Ends the region if a check has failed. All that follows is later in source order.
    Stop,
    /// A `For` or a `Loop`, whose body is empty, around these steps.
    Repeat(Stmt, Vec<Step>),
    Scope(Label, Vec<Step>),
    If(Expr, Vec<Step>, Vec<Step>),
    /// Statements that one thread runs, where the data is.
    Serial(Block),
    Nest(Nest),
    /// A parallel loop whose iterations combine their results.
    Reduce(For, Parallel),
    /// A sequential loop that a device may run several iterations to a launch, and the steps that run it one by one.
    Rounds(For, Vec<Step>),
    ByDevice {
        cpu: Vec<Step>,
        gpu: Vec<Step>,
    },
}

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
    pub shape: Shape,
    /// If the points are tiles for CPU threads, whose bounds hide it: an `F64` estimate of all their operations.
    pub work: Option<Expr>,
}

/// How a nest relates to the user's loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    AsWritten,
    /// Loops were interchanged, split or fused.
    Rearranged,
    /// One front of a wave through loops that all carry dependences.
    Wavefront,
    /// The same, where each point is a tile with a wave of its own.
    WaveTiles,
    /// One part of the work for a block of a sequential loop's iterations.
    Blocked,
    /// Each point takes a band of rows through several time steps.
    TimeTiles,
    /// Each point is a run of the iterations of one loop.
    Chunks,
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
            shape: Shape::AsWritten,
            work: None,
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

    /// The nest as plain loops.
    pub fn loops(&self) -> Block {
        self.axes.iter().rev().fold(self.body.clone(), |body, axis| {
            let [start, end] = axis.tight.clone();
            vec![For::new(axis.var, start, end, body, self.origin).into()]
        })
    }
}

impl Step {
    /// Makes this step use the array `to` for `from`, except in code that declares a `from` of its own.
    pub fn redirect(&mut self, from: ArrayId, to: ArrayId) {
        let rename = |code: &mut Block| {
            if !Effects::of(code).allocated.contains(&from) {
                visit::map_accesses(code, &mut |access| {
                    access.array = if access.array == from { to } else { access.array }
                });
            }
        };
        let all = |steps: &mut [Step]| {
            steps
                .iter_mut()
                .take_while(|step| !matches!(step, Step::Alloc(again) if *again == from))
                .for_each(|step| step.redirect(from, to))
        };
        match self {
            Step::Host(_) | Step::Alloc(_) | Step::Stop => {}
            Step::Serial(code) | Step::Nest(Nest { body: code, .. }) => rename(code),
            Step::Reduce(l, parallel) => {
                rename(&mut l.body);
                parallel.histograms.iter_mut().filter(|array| **array == from).for_each(|array| *array = to);
            }
            Step::Rounds(l, inner) => {
                rename(&mut l.body);
                all(inner);
            }
            Step::Repeat(_, inner) | Step::Scope(_, inner) => all(inner),
            Step::If(_, a, b) | Step::ByDevice { cpu: a, gpu: b } => [a, b].into_iter().for_each(|inner| all(inner)),
        }
    }
}

/// Calls `f` on each step, outermost first.
pub fn each<'a>(steps: &'a [Step], f: &mut dyn FnMut(&'a Step)) {
    for step in steps {
        f(step);
        match step {
            Step::Repeat(_, inner) | Step::Scope(_, inner) | Step::Rounds(_, inner) => each(inner, f),
            Step::If(_, a, b) | Step::ByDevice { cpu: a, gpu: b } => {
                [a, b].into_iter().for_each(|inner| each(inner, f))
            }
            _ => {}
        }
    }
}

pub fn has_parallel(steps: &[Step]) -> bool {
    let mut found = false;
    each(steps, &mut |step| found |= matches!(step, Step::Nest(_) | Step::Reduce(..)));
    found
}
