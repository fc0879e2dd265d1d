//! Maps the scheduled steps to one kind of device. The result is the host's program, with its kernels in it.

mod cells;
mod checks;
mod chunks;
mod few_points;
mod forecast;
mod histogram;
mod locals;
mod pieces;
mod polls;
mod rounds;
mod row_copy;
mod row_tables;
mod safety;
mod warp_scan;

use crate::access::nest::{Lineage, Nest};
use crate::cpu::cpu_nest;
use crate::gpu::gpu_nest;
use crate::ir::{ArrayId, Block, Expr, Operators, Remark, Stmt, Var};
use crate::machine::{Device, Simd};
use crate::model::Model;
use crate::plan::Context;
use crate::plan::reuse::Contraction;
use crate::schedule::Step;
use chunks::in_chunks;
use locals::place_locals;
use rounds::rounds;
use row_copy::with_row_copy;
use std::collections::BTreeMap;

pub struct Program {
    /// Its last statement has all the launches, and none of the allocations. Its loads read scratch memory back from
    /// the device.
    pub body: Block,
    /// The variables that hold the region's outputs at the end of `body`, unless a check has failed.
    pub outputs: Vec<Var>,
    /// The `I64`s in which `Fail` leaves its record.
    pub record: Option<ArrayId>,
    /// Whether the host must look at that.
    pub may_fail: Expr,
    pub report: Vec<Remark>,
}

pub use checks::{RECORD_SITE, RECORD_TICKET, RECORD_WORDS};
pub use forecast::{Forecast, forecast};

pub fn build(model: &mut Model, steps: &[Step], device: Device) -> Program {
    let mut cx = Context::new(model, device);
    let in_pieces = (device == Device::Gpu).then(|| pieces::cut(&mut cx, steps)).flatten();
    let steps = in_pieces.unwrap_or_else(|| expand(&mut cx, steps));
    let mut program = cells::connect(cx, steps);
    if device != Device::Gpu {
        row_tables::look_up(&mut model.region, &mut program.body);
    }
    program
}

/// Replaces the steps that differ between devices by nests and serial code.
pub fn expand(cx: &mut Context, steps: &[Step]) -> Vec<Step> {
    let (mut out, mut shared) = (Vec::new(), BTreeMap::new());
    for mut step in steps.iter().cloned() {
        shared.iter().for_each(|(&local, &scratch)| step.redirect(local, scratch));
        match &step {
            Step::Alloc(array) => {
                let local = cx.array(*array).clone();
                let storage = cx.shared_storage();
                shared.insert(*array, cx.temporary(local.ty, storage, local.dims.into_iter().map(|dim| dim.len)));
            }
            Step::ByDevice { cpu, gpu } => out.extend(expand(cx, if cx.device == Device::Gpu { gpu } else { cpu })),
            Step::Rounds(l, stencil, one_by_one) => out.extend(rounds(cx, l, stencil, one_by_one)),
            Step::Reduce(l, parallel) => match with_row_copy(cx, &l.body, l.var, l.count(), &[l.var]) {
                Some((pays, body)) => {
                    let [yes, no] = [&l.with_body(body), l].map(|l| in_chunks(cx, l, parallel));
                    out.push(Step::If(pays, yes, no));
                }
                None => out.extend(in_chunks(cx, l, parallel)),
            },
            Step::Repeat(head, inner) => out.push(Step::Repeat(head.clone(), expand(cx, inner))),
            Step::Scope(label, inner) => out.push(Step::Scope(*label, expand(cx, inner))),
            Step::If(cond, yes, no) => out.push(Step::If(cond.clone(), expand(cx, yes), expand(cx, no))),
            Step::Serial(code) => out.push(cx.serial(code.clone())),
            Step::Nest(nest) => out.push(few_points::with_long_reductions(cx, nest).unwrap_or(step)),
            _ => out.push(step),
        }
    }
    out
}

/// Host code that launches `nest`.
pub fn launch(cx: &mut Context, nest: &Nest) -> Stmt {
    let vars: Vec<Var> = nest.axes.iter().map(|axis| axis.var).collect();
    let points = if cx.device == Device::Gpu { nest.points() } else { nest.axes[vars.len() - 1].len() };
    let variant = (nest.shape != Lineage::Parts && nest.side.is_none())
        .then(|| with_row_copy(cx, &nest.body, vars[vars.len() - 1], points, &vars))
        .flatten();
    // These have the sizes that they were cut to.
    let by_size = !matches!(nest.shape, Lineage::Blocked | Lineage::Parts);
    let map = |cx: &mut Context, nest: &Nest| {
        let code = match cx.device {
            Device::Gpu => gpu_nest(cx, nest, by_size),
            Device::Cpu(simd) => cpu_nest(cx, nest, simd, by_size),
        };
        place_locals(cx, code)
    };
    let mut code = map(cx, nest);
    if let Some((pays, body)) = variant {
        code = vec![Stmt::If(pays, map(cx, &Nest { body, ..nest.clone() }), code)];
    }
    if by_size && may_be_one_column(cx, nest) {
        code = vec![Stmt::If(nest.axes[vars.len() - 1].len().equals(1), map(cx, &nest.without_last_axis()), code)];
    }
    Stmt::when(nest.occupied.clone(), code)
}

/// Whether the nest is a product whose columns are counted apart from its rows, so that it may be called for a vector.
fn may_be_one_column(cx: &mut Context, nest: &Nest) -> bool {
    let [.., rows, columns] = &nest.axes[..] else { return false };
    let is_free = columns.len().as_int().is_none() && columns.len() != rows.len() && nest.within_box() == Expr::TRUE;
    is_free && cx.device != Device::Cpu(Simd::Baseline) && Contraction::of(cx.model, nest, cx.device).is_ok()
}
