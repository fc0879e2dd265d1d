//! Maps the scheduled steps to one kind of device. The result is the host's program, with its kernels in it.

mod abreast;
mod at_hand;
mod beside;
mod cells;
mod checks;
mod chunks;
mod cpu;
mod cpu_strips;
mod cpu_tiles;
mod forecast;
mod gpu;
mod gpu_filter;
mod gpu_overlap;
mod gpu_points;
mod gpu_rows;
mod gpu_scan;
mod gpu_tiles;
mod gpu_time;
mod gpu_wide;
mod histogram;
mod in_order;
mod interior;
mod lanes;
mod locals;
mod phases;
mod polls;
mod private;
mod records;
mod reuse;
mod rounds;
mod sift;
mod simd;
mod team;

use crate::compile::Remark;
use crate::ir::{Array, ArrayId, Block, Expr, Origin, Region, Stmt, Storage, Ty, Var, visit};
use crate::model::{Model, work};
use crate::schedule::{Nest, Step, strides::MAX_RECORD};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Gpu,
    Cpu(Simd),
}

/// A level of the x86-64 instruction set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Simd {
    Baseline,
    Avx2,
    Avx512,
}

impl Simd {
    pub fn bits(self) -> u32 {
        128 << self as u32
    }

    pub fn registers(self) -> u32 {
        if self == Simd::Avx512 { 32 } else { 16 }
    }

    /// The elements from one lane to the next at which `count` in a row are stored from whole registers.
    pub fn record_steps(self, count: u32) -> RangeInclusive<u32> {
        count..=if self == Simd::Avx512 { MAX_RECORD as u32 } else { count }
    }
}

pub struct Program {
    /// Its last statement has all the launches, and none of the allocations. Its loads read scratch memory back from
    /// the device.
    pub body: Block,
    /// The variables that hold the region's outputs at the end of `body`, unless a check has failed.
    pub outputs: Vec<Var>,
    /// The `I64`s in which `Fail` leaves its record.
    pub record: Option<ArrayId>,
    pub report: Vec<Remark>,
}

pub use checks::{RECORD_SITE, RECORD_TICKET, RECORD_WORDS};
pub use forecast::{Forecast, forecast};
pub use gpu::MAX_BLOCK;

pub fn program(model: &mut Model, steps: &[Step], device: Device) -> Program {
    let mut target = Target { model, device, scratch: Vec::new(), on_device: BTreeSet::new(), report: Vec::new() };
    let steps = target.expand(steps);
    cells::connect(target, steps)
}

struct Target<'a> {
    model: &'a mut Model,
    device: Device,
    /// Allocated once, before the first kernel.
    scratch: Vec<ArrayId>,
    /// The variables that serial code declares. Their values live in the device's memory.
    on_device: BTreeSet<Var>,
    report: Vec<Remark>,
}

impl Target<'_> {
    fn region(&mut self) -> &mut Region {
        &mut self.model.region
    }

    fn counter(&mut self) -> Var {
        self.region().new_var("", Ty::I64)
    }

    fn bind(&mut self, block: &mut Block, value: Expr) -> Expr {
        self.region().bind(block, value)
    }

    fn array(&mut self, ty: Ty, storage: Storage, lens: impl IntoIterator<Item = Expr>) -> ArrayId {
        let scratch = matches!(storage, Storage::Scratch { .. });
        let lens = lens.into_iter().map(|len| len.cast(Ty::U64)).collect();
        let array = self.region().new_array(Array::dense("", ty, storage, lens));
        self.scratch.extend(scratch.then_some(array));
        array
    }

    fn scratch(&mut self, ty: Ty, lens: impl IntoIterator<Item = Expr>) -> ArrayId {
        self.array(ty, Storage::Scratch { zeroed: false }, lens)
    }

    fn load(&self, array: ArrayId, index: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::Load(self.model.region.element(array, index))
    }

    fn store(&self, array: ArrayId, index: impl IntoIterator<Item = Expr>, value: Expr) -> Stmt {
        Stmt::Store(self.model.region.element(array, index), value)
    }

    /// Appends one point's share of each phase, with variables of its own.
    fn append_renamed<const N: usize>(&mut self, mut parts: [Block; N], phases: &mut [Block; N]) {
        let names = visit::fresh_names(self.region(), &parts.concat());
        for (part, phase) in parts.iter_mut().zip(phases) {
            visit::rename(part, &names);
            phase.append(part);
        }
    }

    fn note(&mut self, at: Origin, message: impl Into<String>) {
        let device = if self.device == Device::Gpu { "GPU" } else { "CPU" };
        let message = format!("{device}: {}", message.into());
        if !self.report.iter().any(|said| said.at == at && said.message == message) {
            self.report.push(Remark { at, message, notes: Vec::new() });
        }
    }

    /// Appends to `out` what the `F64` count of the operations in `block` needs.
    fn work(&mut self, block: &[Stmt], out: &mut Block) -> Expr {
        work::estimate(&mut self.model.region, block, &|var| !self.on_device.contains(&var), &|_| None, out)
    }

    /// Replaces the steps that differ between devices by nests and serial code.
    fn expand(&mut self, steps: &[Step]) -> Vec<Step> {
        let (mut out, mut shared) = (Vec::new(), BTreeMap::new());
        for mut step in steps.iter().cloned() {
            shared.iter().for_each(|(&local, &scratch)| step.redirect(local, scratch));
            match &step {
                Step::Alloc(array) => {
                    let local = self.model.region.array(*array).clone();
                    // After a failed check, later kernels read what has been skipped, which a checker would report.
                    let zeroed = self.device == Device::Gpu && visit::any(&self.model.region.body, &Stmt::is_check);
                    shared.insert(
                        *array,
                        self.array(local.ty, Storage::Scratch { zeroed }, local.dims.into_iter().map(|dim| dim.len)),
                    );
                }
                Step::ByDevice { cpu, gpu } => {
                    out.extend(self.expand(if self.device == Device::Gpu { gpu } else { cpu }))
                }
                Step::Rounds(l, one_by_one) => out.extend(self.rounds(l, one_by_one)),
                Step::Reduce(l, parallel) => match self.with_row_at_hand(&l.body, l.var, l.count(), &[l.var]) {
                    Some((pays, body)) => {
                        let [yes, no] = [&l.with_body(body), l].map(|l| self.in_chunks(l, parallel));
                        out.push(Step::If(pays, yes, no));
                    }
                    None => out.extend(self.in_chunks(l, parallel)),
                },
                Step::Repeat(head, inner) => out.push(Step::Repeat(head.clone(), self.expand(inner))),
                Step::Scope(label, inner) => out.push(Step::Scope(*label, self.expand(inner))),
                Step::If(cond, yes, no) => out.push(Step::If(cond.clone(), self.expand(yes), self.expand(no))),
                Step::Serial(code) => out.push(self.serial(code.clone())),
                _ => out.push(step),
            }
        }
        out
    }

    fn serial(&mut self, code: Block) -> Step {
        self.on_device.extend(code.iter().filter(|stmt| matches!(stmt, Stmt::Let(..))).filter_map(Stmt::declares));
        Step::Serial(code)
    }

    /// Host code that launches `nest`.
    fn launch(&mut self, nest: &Nest) -> Stmt {
        let vars: Vec<Var> = nest.axes.iter().map(|axis| axis.var).collect();
        let points = if self.device == Device::Gpu { nest.points() } else { nest.axes[vars.len() - 1].len() };
        let variant = self.with_row_at_hand(&nest.body, vars[vars.len() - 1], points, &vars);
        let mut map = |nest: &Nest| match self.device {
            Device::Gpu => self.gpu_nest(nest),
            Device::Cpu(simd) => self.cpu_nest(nest, simd),
        };
        let mut code = map(nest);
        if let Some((pays, body)) = variant {
            code = vec![Stmt::If(pays, map(&Nest { body, ..nest.clone() }), code)];
        }
        Stmt::when(nest.occupied.clone(), code)
    }
}
