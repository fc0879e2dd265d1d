//! What the plans of both devices share.

pub mod choice;
pub mod operands;
pub mod reuse;

use crate::access::miss::Planned;
use crate::access::nest::Nest;
use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Expr, For, Origin, Region, Remark, Stmt, Storage, Var, visit};
use crate::machine::Device;
use crate::model::{Model, work};
use crate::schedule::Step;
use choice::number;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::{Deref, DerefMut};

/// The making of one device's program. It stands for the region, to which steps add their variables and arrays.
pub struct Context<'a> {
    pub model: &'a mut Model,
    pub device: Device,
    /// The variables that serial code declares. Their values live in the device's memory.
    pub on_device: BTreeSet<Var>,
    pub report: Vec<Remark>,
    /// The arrays from this one on are the program's own.
    first_array: u32,
}

impl Deref for Context<'_> {
    type Target = Region;
    fn deref(&self) -> &Region {
        &self.model.region
    }
}

impl DerefMut for Context<'_> {
    fn deref_mut(&mut self) -> &mut Region {
        &mut self.model.region
    }
}

impl<'a> Context<'a> {
    pub fn new(model: &'a mut Model, device: Device) -> Context<'a> {
        let first_array = model.region.arrays.len() as u32;
        Context { model, device, on_device: BTreeSet::new(), report: Vec::new(), first_array }
    }

    /// The scratch arrays that `code` uses, which are allocated before the first kernel.
    pub fn scratch_in(&self, code: &[Stmt]) -> Vec<ArrayId> {
        let is_own =
            |id: &ArrayId| id.0 >= self.first_array && matches!(self.array(*id).storage, Storage::Scratch { .. });
        Vec::from_iter(BTreeSet::from_iter(Effects::of(code).arrays().filter(is_own)))
    }

    /// Where an array of the user's code goes that no thread has to itself.
    pub fn shared_storage(&self) -> Storage {
        // After a failed check, later loops read what has been skipped, which a checker would report.
        Storage::Scratch { zeroed: self.device == Device::Gpu && visit::any(&self.model.region.body, &Stmt::is_check) }
    }

    pub fn note(&mut self, at: Origin, message: impl Display) {
        let message = format!("{}: {message}", if self.device == Device::Gpu { "GPU" } else { "CPU" });
        if !self.report.iter().any(|said| said.at == at && said.message == message) {
            self.report.push(Remark { at, message, notes: Vec::new() });
        }
    }

    /// The plan, or else the report says why it is not `what`.
    pub fn consider<T>(&mut self, what: &str, plan: Planned<T>) -> Option<T> {
        plan.map_err(|miss| miss.remark(what).into_iter().for_each(|it| self.note(it.at, it.message))).ok()
    }

    /// Appends to `out` what the `F64` count of the operations in `block` needs.
    pub fn work(&mut self, block: &[Stmt], out: &mut Block) -> Expr {
        self.cost(block, &|_| None, out)
    }

    /// Likewise for the iterations of `l` at all points of `nest`.
    pub fn iterations(&mut self, nest: &Nest, l: &For, out: &mut Block) -> Expr {
        let loops = Nest { body: vec![l.with_body(vec![Stmt::Barrier]).into()], ..nest.clone() }.loops();
        self.cost(&loops, &|stmt| stmt.blocks().is_empty().then_some(1.0), out)
    }

    /// Likewise with the cost of each statement for which `own` has one.
    pub fn cost(&mut self, block: &[Stmt], own: &dyn Fn(&Stmt) -> Option<f64>, out: &mut Block) -> Expr {
        // The host fetches the bounds of a launch in any case.
        let mut fetched = Effects::default();
        block.iter().filter(|stmt| stmt.is_loop()).flat_map(Stmt::exprs).for_each(|bound| fetched.add(bound));
        work::estimate(
            &mut self.model.region,
            block,
            &|var| !self.on_device.contains(&var) || fetched.read.contains(&var),
            &|stmt| own(stmt).map(number),
            out,
        )
    }

    /// Gives a copy of the model's code variables of its own, with the same verdicts on its loops.
    pub fn freshen(&mut self, code: &mut [Stmt]) {
        let names = visit::fresh_names(self, code);
        visit::rename(code, &names);
        let verdicts =
            Vec::from_iter(names.iter().filter_map(|(old, &new)| Some((new, self.model.verdicts.get(old)?.clone()))));
        self.model.verdicts.extend(verdicts);
    }

    pub fn serial(&mut self, code: Block) -> Step {
        self.on_device.extend(code.iter().filter(|stmt| matches!(stmt, Stmt::Let(..))).filter_map(Stmt::declares));
        Step::Serial(code)
    }
}
