//! Loops. Those with a hint are written out here, and LLVM and the GPU's driver are told to leave them as they are.

use super::lower::{Lowering, StackSlot};
use super::text::BlockName;
use crate::ir::{BinOp, Expr, For, Label, Operators, Stmt, Ty, UnOp, Unroll, visit};

/// A counted loop's bounds as atoms, and its variable.
struct Counter<'a> {
    l: &'a For,
    end: Expr,
    step: Expr,
    slot: StackSlot,
    targets: Vec<Label>,
    /// Which lanes have failed a check, if that ends the loop.
    failed: Option<StackSlot>,
}

fn targets(body: &[Stmt]) -> Vec<Label> {
    let mut labels = Vec::new();
    visit::each(body, &mut |stmt| {
        if let Stmt::Break(label, _) = stmt {
            labels.push(*label);
        }
    });
    labels
}

impl Lowering<'_> {
    /// Runs `round` once, and again while the condition that it returns holds. It is told where the loop ends.
    pub fn repeat(&mut self, rolled: bool, round: impl FnOnce(&mut Self, BlockName) -> Expr) {
        let (head, end) = (self.out.new_block(), self.out.new_block());
        self.out.enter(head);
        let again = round(self, end);
        let again = self.out.eval(&again);
        let hint = match rolled {
            true => {
                format!(
                    ", !llvm.loop {}",
                    self.out.module.node(
                        "distinct !{SELF, !{!\"llvm.loop.unroll.disable\"}, !{!\"llvm.loop.isvectorized\", i32 1}}"
                    )
                )
            }
            false => String::new(),
        };
        self.out.line(&format!("br {}, label {head}, label {end}{hint}", self.out.typed(&again)));
        self.out.start(end);
    }

    pub fn endless(&mut self, body: &[Stmt], unroll: Option<Unroll>) {
        let copies = if let Some(Unroll::By(copies)) = unroll { copies.max(1) } else { 1 };
        let targets = targets(body);
        self.repeat(unroll.is_some(), |this, end| {
            for _ in 0..copies {
                this.scoped(|this| {
                    this.drop_lanes(&targets, end);
                    this.statements(body);
                });
            }
            Expr::TRUE
        });
    }

    /// The body for one value of the variable. It goes to `end` if all lanes have left.
    fn iteration(&mut self, counter: &Counter, value: Expr, end: BlockName) {
        self.scoped(|this| {
            this.drop_lanes(&counter.targets, end);
            if let Some(failed) = &counter.failed {
                let sound = &this.mask.clone() & !this.read(failed);
                let any = this.any_lane(&sound);
                this.out.require(&any, end, Some(true));
            }
            let value = this.out.eval(&value);
            this.declare(counter.l.var, value.into());
            this.statements(&counter.l.body);
        });
    }

    pub fn counted(&mut self, l: &For) {
        let [start, end, step] = [&l.start, &l.end, &l.step].map(|e| self.atom(e));
        let slot = self.new_slot(l.var.ty, self.out.is_wide(&start) || self.out.is_wide(&step));
        self.write(&slot, &start);
        let runs = self.out.eval(&(&start).op(if l.inclusive { BinOp::Le } else { BinOp::Lt }, &end));
        let has = |test: &dyn Fn(&Stmt) -> bool| visit::any(&l.body, test);
        let mut together = has(&|stmt| matches!(stmt, Stmt::Barrier));
        visit::each_expr(&l.body, &mut |e| together |= self.on_gpu() && matches!(e, Expr::Unary(UnOp::Exchange(_), _)));
        let stops = l.open && !together && has(&|stmt| matches!(stmt, Stmt::Fail(..)));
        let failed = stops.then(|| self.new_slot(Ty::Bool, self.out.lanes > 1));
        failed.iter().for_each(|slot| self.write(slot, &Expr::FALSE));
        self.watching.extend(failed.clone());
        let counter = Counter { l, end, step, slot, targets: targets(&l.body), failed };
        let (copies, done) = (l.unroll_factor().unwrap_or(1), self.out.new_block());

        if let Some(trips) = l.trips().filter(|&trips| trips <= copies.into()) {
            (0..trips as i64).for_each(|at| self.iteration(&counter, &start + &counter.step * at, done));
        } else if self.out.is_wide(&runs) {
            self.lane_by_lane(&counter, runs, copies);
        } else {
            self.out.require(&runs, done, None);
            if copies > 1 {
                self.in_groups(&counter, &start, copies, done);
            }
            if l.trips().is_none_or(|trips| copies == 1 || trips % i128::from(copies) != 0) {
                self.repeat(l.hints.unroll.is_some(), |this, end| {
                    let value = this.read(&counter.slot);
                    this.iteration(&counter, value.clone(), end);
                    this.step(&counter, &value)
                });
            }
        }
        self.out.enter(done);
        self.watching.truncate(self.watching.len() - usize::from(stops));
    }

    /// Moves on from the iteration at `value`, and returns whether there is another.
    fn step(&mut self, counter: &Counter, value: &Expr) -> Expr {
        let (ty, plain) =
            (value.ty(), !counter.l.inclusive && !self.out.is_wide(value) && !self.out.is_wide(&counter.end));
        let next = if plain {
            let exact = if ty.is_signed() { "nsw" } else { "nuw" };
            self.out.value(
                ty,
                false,
                &format!("add {exact} {}, {}", self.out.typed(value), self.out.text(&counter.step)),
            )
        } else {
            self.out.eval(&(value + &counter.step))
        };
        self.write(&counter.slot, &next);
        if counter.l.inclusive { value } else { &next }.below(&counter.end)
    }

    /// All whole groups of `copies` iterations of a loop that is not empty. Goes to `done` if no iteration is left.
    fn in_groups(&mut self, counter: &Counter, start: &Expr, copies: u32, done: BlockName) {
        // Distances are unsigned and 64 bits wide, so that none overflows.
        let far = |e: &Expr| e.clone().cast(Ty::I64).cast(Ty::U64);
        let last = self.out.eval(&(far(&counter.end) - i64::from(!counter.l.inclusive)));
        let span = self.out.eval(&(far(&counter.step) * i64::from(copies - 1)));
        let group = self.out.eval(&(&span + far(&counter.step)));
        self.when(&(&last - far(start)).at_least(&span), None, |this| {
            this.repeat(true, |this, _| {
                let value = this.read(&counter.slot);
                (0..copies).for_each(|at| this.iteration(counter, &value + &counter.step * i64::from(at), done));
                this.write(&counter.slot, &(&value + group.clone().cast(value.ty())));
                (&last - far(&value)).at_least(&group + &span)
            });
            let finished = far(&this.read(&counter.slot)) - &group;
            let more = this.out.eval(&(&last - finished.cast(start.ty()).cast(Ty::I64).cast(Ty::U64)).at_least(&group));
            this.out.require(&more, done, None);
        });
    }

    /// A loop whose lanes run different numbers of iterations. `runs` says which have any.
    fn lane_by_lane(&mut self, counter: &Counter, runs: Expr, copies: u32) {
        let running = self.new_mask(&self.mask & runs);
        self.repeat(counter.l.hints.unroll.is_some(), |this, end| {
            for _ in 0..copies {
                this.scoped(|this| {
                    let (value, lanes) = (this.read(&counter.slot), this.read_mask(&running));
                    this.mask = this.out.eval(&lanes);
                    let any = this.any_lane(&this.mask.clone());
                    this.out.require(&any, end, None);
                    this.iteration(counter, value.clone(), end);
                    let again = this.step(counter, &value);
                    this.write_mask(&running, &this.mask & again);
                });
            }
            Expr::TRUE
        });
    }
}
