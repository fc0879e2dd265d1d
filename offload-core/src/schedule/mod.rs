//! Decides what runs where: sequential loops on the host, parallel nests as kernels.

mod blocked;
mod code;
pub mod copies;
mod grid;
mod host;
mod in_order;
pub mod leaves;
mod nest;
mod pivots;
mod polyhedral;
mod problem;
mod row_totals;
mod staging;
pub mod stencil;
mod wave_tiles;
mod wavefront;

pub use code::as_code;
pub use host::plan;

use crate::access::miss::Planned;
use crate::access::nest::Nest;
use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Expr, For, Label, Stmt, visit};
use crate::model::verdict::Parallel;
use stencil::Stencil;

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
    /// A sequential loop that a device may run several iterations to a launch, what it is as a stencil, and the steps that run
    /// it one by one.
    Rounds(For, Planned<Stencil>, Vec<Step>),
    ByDevice {
        cpu: Vec<Step>,
        gpu: Vec<Step>,
    },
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
            Step::Rounds(l, stencil, inner) => {
                rename(&mut l.body);
                if let Ok(stencil) = stencil {
                    stencil.sweeps.iter_mut().for_each(|sweep| rename(&mut sweep.body));
                    stencil.rename(from, to);
                }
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
            Step::Repeat(_, inner) | Step::Scope(_, inner) | Step::Rounds(.., inner) => each(inner, f),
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
