//! The state of the lowering within one function, and its variables.

use super::ramps::Lowered;
use super::text::{BlockName, Module, Writer};
use super::{Target, fusing, kernel::Kernels};
use crate::ir::{ArrayId, Divergence, Expr, Label, Operators, Origin, Region, Stmt, Ty, Var, visit, visit::Effects};
use crate::machine::Device;
use std::collections::{BTreeSet, HashMap};
use std::mem::{replace, take};
use std::rc::Rc;

/// A variable on the stack.
#[derive(Clone)]
pub struct StackSlot {
    address: String,
    ty: Ty,
    pub wide: bool,
}

#[derive(Clone)]
enum Residence {
    /// With the number of declarations around it.
    Fixed(Rc<Lowered>, usize),
    /// With the lanes that were active at the declaration.
    Mutable(StackSlot, Expr),
}

/// Where an array's first element is.
#[derive(Clone)]
pub struct Base {
    pub pointer: String,
    /// LLVM's type of the pointer.
    pub space: &'static str,
    /// Whether each lane has a copy. The copies of an element are neighbours.
    pub per_lane: bool,
    /// The metadata of its loads, and of its stores.
    pub tags: [String; 2],
}

/// How a `Break` is done.
#[derive(Clone)]
pub enum Exit {
    Jump(BlockName),
    /// The lanes that have not left yet.
    Lanes(StackSlot),
}

pub struct Lowering<'a> {
    pub out: Writer<'a>,
    pub target: Target<'a>,
    pub region: &'a Region,
    /// Present in the host's function, which launches them.
    pub kernels: Option<Kernels>,
    pub arrays: HashMap<ArrayId, Base>,
    /// The memory of each local array on that many lanes, which all copies of its code share.
    pub stack: HashMap<(ArrayId, u32), String>,
    pub exits: HashMap<Label, Exit>,
    /// The `Bool` atom of the active lanes. There is at least one wherever memory is touched.
    pub mask: Expr,
    /// The integer type in which masks are kept, which suits the comparisons that make them.
    pub mask_ty: Ty,
    pub divergence: Divergence,
    /// The labels that some lanes have gone to, in the order of the `Break`s.
    pub left: Vec<Label>,
    /// For each open loop around this code, the lanes that have failed a check in it.
    pub watching: Vec<StackSlot>,
    /// Whether this code runs only at the edges of a loop, and had better be small than fast.
    pub cold: bool,
    /// As for a `Kernel`.
    pub is_narrow: bool,
    /// Whether the function has a `Copy`, for which its barriers must wait.
    pub has_copies: bool,
    /// Within `Teams`: the `U32` mask of the team's lanes, and the first of them.
    pub team: Option<[Expr; 2]>,
    mutable: BTreeSet<Var>,
    /// The variables that are not fused into any sum.
    rounded: BTreeSet<Var>,
    bindings: HashMap<Var, Residence>,
    shadowed: Vec<(Var, Option<Residence>)>,
}

impl<'a> Lowering<'a> {
    pub fn new(module: &'a mut Module, target: Target<'a>, body: &[Stmt], origin: Origin) -> Lowering<'a> {
        Lowering {
            out: Writer::new(module, target, origin),
            region: target.region,
            target,
            kernels: None,
            arrays: HashMap::new(),
            stack: HashMap::new(),
            exits: HashMap::new(),
            mask: Expr::TRUE,
            mask_ty: Ty::I32,
            divergence: Divergence::default(),
            left: Vec::new(),
            watching: Vec::new(),
            cold: false,
            is_narrow: false,
            team: None,
            has_copies: visit::any(body, &|stmt| matches!(stmt, Stmt::Copy(..))),
            mutable: Effects::of(body).assigned,
            rounded: if target.fuses() { fusing::seen_rounded(body) } else { BTreeSet::new() },
            bindings: HashMap::new(),
            shadowed: Vec::new(),
        }
    }

    /// Whether the function being written runs on a GPU.
    pub fn on_gpu(&self) -> bool {
        self.target.device == Device::Gpu && self.kernels.is_none()
    }

    pub fn new_slot(&mut self, ty: Ty, wide: bool) -> StackSlot {
        StackSlot { address: self.out.slot(&self.out.type_of(ty, wide), 16), ty, wide }
    }

    pub fn read(&mut self, slot: &StackSlot) -> Expr {
        let ty = self.out.type_of(slot.ty, slot.wide);
        self.out.value(slot.ty, slot.wide, &format!("load {ty}, ptr {}, align 16", slot.address))
    }

    /// Stores an expression of atoms.
    pub fn write(&mut self, slot: &StackSlot, value: &Expr) {
        let atom = self.out.eval(value);
        assert!(slot.wide || !self.out.is_wide(&atom), "a variable that all lanes share is given different values");
        let atom = if slot.wide { self.out.spread(&atom) } else { atom };
        self.out.line(&format!("store {}, ptr {}, align 16", self.out.typed(&atom), slot.address));
    }

    pub fn declare(&mut self, var: Var, mut value: Lowered) {
        assert!(var.ty == value.all.ty(), "{var} is declared with a value of another type");
        if self.rounded.contains(&var) {
            value.products.clear();
        }
        let binding = if self.mutable.contains(&var) {
            let slot = self.new_slot(var.ty, self.divergence.vars.contains(&var));
            self.write(&slot, &value.all);
            Residence::Mutable(slot, self.mask.clone())
        } else {
            Residence::Fixed(Rc::new(value), self.shadowed.len())
        };
        self.shadowed.push((var, self.bindings.insert(var, binding)));
    }

    fn binding(&self, var: Var) -> Residence {
        self.bindings.get(&var).unwrap_or_else(|| panic!("{var} is used outside its scope")).clone()
    }

    pub fn variable(&mut self, var: Var) -> Lowered {
        match self.binding(var) {
            Residence::Fixed(value, _) => Rc::unwrap_or_clone(value),
            Residence::Mutable(slot, _) => self.read(&slot).into(),
        }
    }

    /// Whether `var` may differ from lane to lane.
    pub fn varies(&self, var: Var) -> bool {
        !matches!(self.bindings.get(&var), Some(Residence::Fixed(value, _)) if !self.out.is_wide(&value.all))
    }

    /// How late the last thing that an expression of the program's needs was declared, from 1 on.
    pub fn recency(&self, expr: &Expr) -> usize {
        let own = match expr {
            Expr::Var(var) => match self.bindings.get(var) {
                Some(Residence::Fixed(_, depth)) => depth + 1,
                _ => usize::MAX,
            },
            Expr::Load(_) => usize::MAX,
            _ => 1,
        };
        expr.children().iter().map(|child| self.recency(child)).fold(own, usize::max)
    }

    pub fn assign(&mut self, var: Var, mut value: Expr) {
        let Residence::Mutable(slot, mask) = self.binding(var) else { unreachable!("{var} is assigned") };
        if slot.wide && mask != self.mask {
            value = Expr::select(self.mask.clone(), value, self.read(&slot));
        }
        self.write(&slot, &value);
    }

    /// Runs `inside`, and then forgets its declarations and its changes to the mask.
    pub fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let (outer, mask) = (self.shadowed.len(), self.mask.clone());
        inside(self);
        for (var, binding) in self.shadowed.split_off(outer).into_iter().rev() {
            match binding {
                Some(binding) => self.bindings.insert(var, binding),
                None => self.bindings.remove(&var),
            };
        }
        self.mask = mask;
    }

    /// Runs `inside` as scalar code, in which `vars` have their values in `lane`. Its assignments go back there.
    pub fn in_lane(&mut self, lane: &Expr, vars: &Effects, inside: impl FnOnce(&mut Self)) {
        self.scoped(|this| {
            let mut changed = Vec::new();
            for var in vars.free() {
                let value = this.variable(var);
                let mut own = |e: &Expr| {
                    let atom = this.out.eval(e);
                    this.out.extract(&atom, lane)
                };
                let products = value.products.iter().map(|factors| factors.each_ref().map(&mut own)).collect();
                let value = Lowered { all: own(&value.all), ramp: None, products };
                let binding = match this.binding(var) {
                    Residence::Fixed(_, depth) => Residence::Fixed(Rc::new(value), depth),
                    Residence::Mutable(all, _) => {
                        let slot = this.new_slot(var.ty, false);
                        this.write(&slot, &value.all);
                        changed.extend(vars.assigned.contains(&var).then(|| (all, slot.clone())));
                        Residence::Mutable(slot, Expr::TRUE)
                    }
                };
                this.shadowed.push((var, this.bindings.insert(var, binding)));
            }
            let outer = (replace(&mut this.out.lanes, 1), take(&mut this.divergence));
            this.mask = Expr::TRUE;
            inside(this);
            (this.out.lanes, this.divergence) = outer;
            for (all, own) in changed {
                let is_own = this.out.iota(Ty::I32).equals(lane.clone().cast(Ty::I32));
                let value = Expr::select(is_own, this.read(&own), this.read(&all));
                this.write(&all, &value);
            }
        });
    }

    /// The atom for an expression of the program's.
    pub fn atom(&mut self, expr: &Expr) -> Expr {
        let value = self.value(expr);
        self.out.eval(&value.all)
    }

    /// Writes `arm(true)` for when the shared condition holds, and `arm(false)` for the other case. If they give
    /// atoms, the result is the one that was reached.
    pub fn branch(
        &mut self,
        cond: &Expr,
        likely: Option<bool>,
        mut arm: impl FnMut(&mut Self, bool) -> Option<Expr>,
    ) -> Option<Expr> {
        let cond = self.out.eval(cond);
        if let Some(known) = cond.as_int() {
            return arm(self, known == 1);
        }
        let (otherwise, end, cold) = (self.out.new_block(), self.out.new_block(), self.cold);
        self.out.require(&cond, otherwise, likely);
        let [yes, no] = [(true, otherwise), (false, end)].map(|(taken, next)| {
            self.cold = cold || likely == Some(!taken);
            let result = arm(self, taken).map(|atom| (atom, self.out.current()));
            self.out.jump(end);
            self.out.start(next);
            result
        });
        self.cold = cold;
        let ((yes, first), (no, second)) = yes.zip(no)?;
        let phi = format!(
            "phi {} [{}, {first}], [{}, {second}]",
            self.out.argument(&yes).0,
            self.out.text(&yes),
            self.out.text(&no)
        );
        Some(self.out.value(yes.ty(), self.out.is_wide(&yes), &phi))
    }

    /// Runs `inside` if the shared condition holds.
    pub fn when(&mut self, cond: &Expr, likely: Option<bool>, mut inside: impl FnMut(&mut Self)) {
        self.branch(cond, likely, |this, taken| {
            taken.then(|| inside(this));
            None
        });
    }
}
