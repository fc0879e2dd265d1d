//! Statements. On SIMD lanes, control flow that differs between lanes becomes a mask of the active ones.

use super::lower::{Exit, Lowering, StackSlot};
use super::ramps::Ramp;
use super::text::BlockName;
use crate::ir::{Divergence, Expr, Label, Operators, Stmt, Ty, UnOp, Var, visit, visit::Effects};
use crate::machine::Device;
use crate::model::work;
use std::ops::Range;

/// The operations that are quicker done than skipped.
const CHEAP: f64 = 24.0;
/// The operations that are worth a second copy, for when all lanes agree on a condition.
const SMALL: f64 = 200.0;
/// The operations that are worth a scalar copy, for when few lanes take them.
const COSTLY: Range<f64> = 80.0..800.0;

fn size(block: &[Stmt]) -> f64 {
    let mut total = 0.0;
    visit::each(block, &mut |stmt| total += if stmt.is_loop() { SMALL / 2.0 } else { work::operations(stmt) });
    total
}

impl Lowering<'_> {
    pub fn block(&mut self, block: &[Stmt]) {
        self.scoped(|this| this.statements(block));
    }

    /// Like `block`, but the declarations stay.
    pub fn statements(&mut self, block: &[Stmt]) {
        let (mut end, mut stored, around) = (None, 0, self.out.origin);
        // What does not say where it is from is computed for the next statement that does.
        let mut origins = Vec::new();
        for stmt in block.iter().rev().filter(|_| self.target.settings.has_lines) {
            origins.push(stmt.origin().or(origins.last().copied()).unwrap_or(around));
        }
        for (at, stmt) in block.iter().enumerate() {
            self.out.origin = origins.pop().unwrap_or(around);
            if at >= stored {
                stored = at + self.store_record(&block[at..]).unwrap_or(0);
            }
            if at < stored {
                continue;
            }
            let before = self.left.len();
            self.stmt(stmt);
            if self.left.len() > before && at + 1 < block.len() {
                let (labels, end) = (self.left[before..].to_vec(), *end.get_or_insert_with(|| self.out.new_block()));
                self.drop_lanes(&labels, end);
            }
        }
        self.out.origin = around;
        end.into_iter().for_each(|end| self.out.enter(end));
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Let(var, value) => {
                let value = self.value(value);
                self.declare(*var, value);
            }
            Stmt::Assign(var, value, _) => {
                let value = self.atom(value);
                self.assign(*var, value);
            }
            Stmt::Alloc(array) => self.alloc(*array),
            Stmt::Store(access, value) => self.store(access, value),
            Stmt::Update(op, access, value) => self.update(*op, access, value),
            Stmt::Copy(to, from) => self.start_copy(to, from),
            Stmt::If(cond, yes, no) => self.conditional(cond, [yes, no]),
            Stmt::For(l) => self.counted(l),
            Stmt::Loop(body, hints, _) => self.endless(body, hints.unroll),
            Stmt::Scope(label, body) => self.scope(*label, body),
            Stmt::Break(label, _) => self.leave(*label),
            Stmt::Lanes(lane, count, body) => self.lanes(*lane, *count, body),
            Stmt::Fail(site, words) => self.fail(*site, words),
            Stmt::Teams(size, body) => self.teams(size, body),
            Stmt::Barrier => self.barrier(),
            Stmt::Prefetch(address) => self.prefetch(address),
            Stmt::Launch(kernel) => self.launch(kernel),
            Stmt::Ready(buffer, ends) => self.ready(*buffer, ends),
            Stmt::Check(_) | Stmt::Unit(_) => unreachable!("checks have been lowered"),
        }
    }

    fn lanes(&mut self, lane: Var, count: u32, body: &[Stmt]) {
        assert!(self.out.lanes == 1, "lanes within lanes");
        self.divergence = Divergence::of_lanes(body, lane);
        let (mut doubles, mut singles) = (false, false);
        visit::each_expr(body, &mut |e| {
            (doubles, singles) = (doubles | (e.ty() == Ty::F64), singles | (e.ty() == Ty::F32))
        });
        self.mask_ty = match self.target.device {
            Device::Cpu(simd) if simd.is_avx512() => Ty::Bool,
            _ if doubles && !singles => Ty::I64,
            _ => Ty::I32,
        };
        self.out.lanes = count;
        self.scoped(|this| {
            let numbers = this.on_ramp(Ramp { first: Expr::index(0), step: Expr::index(1), holds: Expr::TRUE }, None);
            this.declare(lane, numbers);
            this.statements(body);
        });
        (self.out.lanes, self.divergence) = (1, Divergence::default());
    }

    /// One bit for each lane of a mask.
    pub fn lane_bits(&mut self, mask: &Expr) -> Expr {
        let (mask, lanes) = (self.out.eval(mask), self.out.lanes);
        if !self.out.is_wide(&mask) {
            return Expr::select(mask, Expr::int(Ty::U64, (1 << lanes) - 1), Expr::int(Ty::U64, 0));
        }
        let bits = self.out.named(&format!("bitcast {} to i{lanes}", self.out.typed(&mask)));
        self.out.value(
            Ty::U64,
            false,
            &format!("{} i{lanes} {bits} to i64", if lanes < 64 { "zext" } else { "bitcast" }),
        )
    }

    pub fn any_lane(&mut self, mask: &Expr) -> Expr {
        let any = self.lane_bits(mask).above(0);
        self.out.eval(&any)
    }

    pub fn all_lanes(&mut self, mask: &Expr) -> Expr {
        self.lane_bits(mask).equals(Expr::int(Ty::U64, (1 << self.out.lanes) - 1))
    }

    /// A loop over the `I64` numbers of the lanes in `mask`, of which there is at least one.
    pub fn each_lane(&mut self, mask: &Expr, mut each: impl FnMut(&mut Self, &Expr)) {
        if self.out.lanes == 1 {
            return each(self, &Expr::index(0));
        }
        let (pending, bits) = (self.new_slot(Ty::U64, false), self.lane_bits(mask));
        self.write(&pending, &bits);
        self.repeat(true, |this, _| {
            let bits = this.read(&pending);
            let lane = this.out.eval(&Expr::unary(UnOp::TrailingZeros, bits.clone()).cast(Ty::I64));
            each(this, &lane);
            let rest = this.out.eval(&(&bits & (&bits - 1)));
            this.write(&pending, &rest);
            rest.above(0)
        });
    }

    pub fn new_mask(&mut self, lanes: Expr) -> StackSlot {
        let slot = self.new_slot(self.mask_ty, true);
        self.write_mask(&slot, lanes);
        slot
    }

    pub fn write_mask(&mut self, slot: &StackSlot, lanes: Expr) {
        self.write(slot, &Expr::select(lanes, Expr::int(self.mask_ty, -1), Expr::int(self.mask_ty, 0)));
    }

    pub fn read_mask(&mut self, slot: &StackSlot) -> Expr {
        let kept = self.read(slot);
        if self.mask_ty == Ty::Bool { kept } else { kept.below(0) }
    }

    /// Takes the lanes that have gone to `labels` out of the mask, and goes to `end` if none is left.
    pub fn drop_lanes(&mut self, labels: &[Label], end: BlockName) {
        let mut mask = self.mask.clone();
        for (at, label) in labels.iter().enumerate() {
            if let Some(Exit::Lanes(staying)) = self.exits.get(label).filter(|_| !labels[..at].contains(label)) {
                mask = mask & self.read_mask(&staying.clone());
            }
        }
        if mask != self.mask {
            self.mask = self.out.eval(&mask);
            let any = self.any_lane(&self.mask.clone());
            self.out.require(&any, end, None);
        }
    }

    fn scope(&mut self, label: Label, body: &[Stmt]) {
        let end = self.out.new_block();
        let diverges = self.divergence.labels.contains(&label);
        let exit = if diverges { Exit::Lanes(self.new_mask(Expr::TRUE)) } else { Exit::Jump(end) };
        self.exits.insert(label, exit);
        self.block(body);
        self.exits.remove(&label);
        self.left.retain(|&left| left != label);
        self.out.enter(end);
    }

    fn leave(&mut self, label: Label) {
        match self.exits.get(&label).unwrap_or_else(|| panic!("{label:?} is left from outside")).clone() {
            Exit::Jump(end) => {
                let unreached = self.out.new_block();
                self.out.jump(end);
                self.out.start(unreached);
            }
            Exit::Lanes(staying) => {
                let kept = self.read(&staying);
                self.write(&staying, &Expr::select(self.mask.clone(), Expr::int(self.mask_ty, 0), kept));
                self.left.push(label);
            }
        }
    }

    fn conditional(&mut self, cond: &Expr, arms: [&[Stmt]; 2]) {
        // A choice of a value is no branch to mispredict.
        if let ([Stmt::Assign(var, value @ Expr::Var(_), _)], [], 1) = (arms[0], arms[1], self.out.lanes) {
            return self.statements(Stmt::set(*var, Expr::select(cond.clone(), value.clone(), (*var).into())).alone());
        }
        let cond = self.value(cond);
        let likely = matches!(arms[0].first(), Some(Stmt::Fail(..))).then_some(false);
        let shared = |this: &mut Self, cond: &Expr| {
            this.branch(cond, likely, |this, taken| {
                this.block(arms[usize::from(!taken)]);
                None
            })
        };
        if !self.out.is_wide(&cond.all) {
            shared(self, &cond.all);
            return;
        }
        let worthwhile = !self.cold && likely.is_none() && size(arms[0]) + size(arms[1]) <= SMALL;
        let is_by_data = cond.ramp.is_none();
        let ramp = cond.ramp.filter(|_| worthwhile && !arms.iter().all(|arm| is_cheap(arm)));
        let (agree, first) = ramp.map_or((Expr::FALSE, Expr::FALSE), |ramp| (ramp.holds, ramp.first));
        self.branch(&agree, Some(true), |this, agree| {
            if agree {
                return shared(this, &first);
            }
            for (arm, taken) in arms.into_iter().zip([cond.all.clone(), !&cond.all]).filter(|(arm, _)| !arm.is_empty())
            {
                this.scoped(|this| {
                    this.mask = this.out.eval(&(&this.mask & taken));
                    let needed = if is_cheap(arm) { Expr::TRUE } else { this.any_lane(&this.mask.clone()) };
                    this.when(&needed, likely, |this| if is_by_data { this.sparse(arm) } else { this.block(arm) });
                });
            }
            None
        });
    }

    /// A costly arm takes as long for one lane as for all registers of them, so a few lanes run it one by one.
    fn sparse(&mut self, arm: &[Stmt]) {
        let (effects, mut bits, mut is_apart) = (Effects::of(arm), 0, true);
        visit::each_expr(arm, &mut |e| {
            bits = bits.max(if e.ty().is_float() { e.ty().bits() } else { 0 });
            is_apart &= !matches!(e, Expr::Unary(op, _) if op.is_of_machine());
        });
        let Device::Cpu(simd) = self.target.device else { return self.block(arm) };
        let few = self.out.lanes * bits / simd.bits() / 2;
        let is_closed = visit::escape(arm).is_none()
            && !visit::any(arm, &|stmt| matches!(stmt, Stmt::Fail(..) | Stmt::Alloc(_)))
            && effects.arrays().into_iter().all(|array| !self.arrays.get(&array).is_some_and(|base| base.per_lane));
        if self.cold || few < 2 || !is_apart || !is_closed || !COSTLY.contains(&size(arm)) {
            return self.block(arm);
        }
        let mask = self.mask.clone();
        let active = Expr::unary(UnOp::CountOnes, self.lane_bits(&mask));
        self.branch(&active.at_most(i64::from(few)), None, |this, is_few| {
            match is_few {
                true => this.each_lane(&mask, |this, lane| this.in_lane(lane, &effects, |this| this.block(arm))),
                false => this.block(arm),
            }
            None
        });
    }
}

/// Whether `block` does no harm, and takes little time, when no lane is active.
fn is_cheap(block: &[Stmt]) -> bool {
    let pure = |stmt: &Stmt| matches!(stmt, Stmt::Let(..) | Stmt::Assign(..) | Stmt::If(..) | Stmt::Break(..));
    !visit::any(block, &|stmt| !pure(stmt) || stmt.exprs().into_iter().any(Expr::loads)) && size(block) <= CHEAP
}
