//! What the plans of both devices share.

pub mod locals;

use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Expr, Origin, Region, Remark, Stmt, Storage, Var};
use crate::machine::Device;
use crate::model::{Model, work};
use crate::schedule::Step;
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

    pub fn note(&mut self, at: Origin, message: impl Display) {
        let message = format!("{}: {message}", if self.device == Device::Gpu { "GPU" } else { "CPU" });
        if !self.report.iter().any(|said| said.at == at && said.message == message) {
            self.report.push(Remark { at, message, notes: Vec::new() });
        }
    }

    /// Appends to `out` what the `F64` count of the operations in `block` needs.
    pub fn work(&mut self, block: &[Stmt], out: &mut Block) -> Expr {
        work::estimate(&mut self.model.region, block, &|var| !self.on_device.contains(&var), &|_| None, out)
    }

    pub fn serial(&mut self, code: Block) -> Step {
        self.on_device.extend(code.iter().filter(|stmt| matches!(stmt, Stmt::Let(..))).filter_map(Stmt::declares));
        Step::Serial(code)
    }
}
