//! Loops. A body is evaluated until it relies on nothing that it changes.

use super::builder::{Counted, Definition, Repetition};
use super::rotation::Rotation;
use super::value::Value;
use super::{Evaluator, Result, Stop, survived};
use crate::front::boundary::Loops;
use crate::front::tree::Node;
use crate::ir::{Block, Expr, For, Hints, Order, Stmt, Ty, Unroll, Var};

/// The longest loop that is unrolled to keep an array in scalars, and the most copies that a nest of them may make.
const MAX_UNROLLED_TRIPS: u64 = 80;
const MAX_UNROLLED_COPIES: u64 = 512;
const MAX_LOOP_NESTING: usize = 16;

pub struct Range {
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
}

impl Range {
    /// The first value and the number of values, if they are constant.
    fn constant(&self) -> Option<(i128, u64)> {
        let (start, end) = (self.start.as_int()?, self.end.as_int()?);
        Some((start, end.checked_sub(start)?.checked_add(self.inclusive.into())?.max(0).try_into().ok()?))
    }
}

pub type Iteration<'a, 'b> = &'a mut dyn FnMut(&mut Evaluator<'b>, Expr) -> Result<()>;

impl<'b> Evaluator<'b> {
    /// The statements of a loop's body. `counter` describes a counted loop, given its variable.
    pub(super) fn repeat(
        &mut self,
        counter: Option<(&Range, bool)>,
        body: Iteration<'_, 'b>,
    ) -> Result<(Block, Option<Var>)> {
        // A recursive call starts the next iteration from anywhere.
        let rounds = (counter.is_none() && self.recursions.is_empty())
            .then(|| self.builder.var("", Ty::U64, Definition::Snapshot, 0));
        if self.builder.open.iter().filter(|open| open.repeats.is_some()).count() >= MAX_LOOP_NESTING {
            return Err(self.unsupported(format!("loops nest more than {MAX_LOOP_NESTING} deep here")));
        }
        loop {
            self.clock += 1;
            let pushes = self.memory.pushes.len();
            self.builder.begin(None);
            let counted = counter.map(|(range, may_unroll)| {
                let var = self.builder.var("", range.start.ty(), Definition::Counter, self.builder.depth());
                Counted {
                    var,
                    start: range.start.clone(),
                    end: range.end.clone(),
                    inclusive: range.inclusive,
                    may_unroll,
                }
            });
            let (var, depth) = (counted.as_ref().map(|counted| counted.var), self.builder.depth());
            self.builder.open[depth].repeats = Some(Repetition { entered: self.clock, stale: false, counted, rounds });
            self.clock += 1;
            let outcome = survived(body(self, var.map_or(Expr::FALSE, Expr::from)));
            let block = self.builder.end();
            if outcome.is_ok() && !block.repeats.as_ref().is_some_and(|repetition| repetition.stale) {
                rounds.into_iter().try_for_each(|rounds| self.bound_rounds(rounds, &block.stmts))?;
                return Ok((self.with_allocations(block), var));
            }
            self.memory.pushes.truncate(pushes);
            match outcome {
                Err(Stop::Unroll(counter)) if Some(counter) == var => return Ok((Vec::new(), None)),
                other => other?,
            };
        }
    }

    /// Runs the body for each number of a range.
    pub(super) fn count(&mut self, range: Range, hints: Hints, kind: Loops, body: Iteration<'_, 'b>) -> Result<()> {
        let ty = range.start.ty();
        if !ty.is_int() || ty.bits() > 64 || range.end.ty() != ty {
            return Err(self.unsupported("a loop must count with an integer of at most 64 bits"));
        }
        let outermost = self.builder.loop_depth() == 0;
        let allowed = !outermost || self.request.is_some_and(|request| request.unroll_outermost);
        let unhinted = hints.order.is_none() && matches!(hints.unroll, None | Some(Unroll::Full));
        let short =
            |&(_, trips): &(i128, u64)| trips <= MAX_UNROLLED_TRIPS && trips * self.unrolled <= MAX_UNROLLED_COPIES;
        let unrollable = range.constant().filter(|range| self.is_constant() || allowed && unhinted && short(range));
        let mut repeated = Ok((Vec::new(), None));
        if !self.is_constant() {
            if outermost && !self.lessons.cannot_group && hints.unroll.is_none() && hints.order != Some(Order::Parallel)
            {
                self.rotation = Rotation::Possible;
            }
            repeated = self.repeat(Some((&range, unrollable.is_some())), body);
        }
        if outermost {
            let grouped = matches!(repeated, Err(Stop::Rotate)).then(|| self.count_in_groups(&range, hints, body));
            self.rotation = Rotation::Off;
            if let Some(outcome) = grouped {
                return outcome;
            }
        }
        if let (block, Some(var)) = repeated? {
            self.loops = self.loops.max(kind);
            self.incidental.extend((kind == Loops::Copies).then_some(var));
            let counted = For::new(var, range.start, range.end, block, self.origin());
            self.builder.push(For { inclusive: range.inclusive, hints, ..counted }.into());
            return Ok(());
        }
        let (start, trips) = unrollable.ok_or_else(|| self.unsupported("this range is not constant"))?;
        self.unrolled_outermost |= outermost;
        let outer = self.unrolled;
        self.unrolled = outer.saturating_mul(trips.max(1));
        let outcome = (0..trips).try_for_each(|k| body(self, Expr::int(ty, start + i128::from(k))));
        self.unrolled = outer;
        outcome
    }

    /// A loop of the evaluator's own, which fills or copies that many elements.
    pub(super) fn each(&mut self, len: Expr, body: Iteration<'_, 'b>) -> Result<()> {
        let range = Range { start: super::value::usize(0), end: len, inclusive: false };
        self.count(range, Hints::default(), Loops::Copies, body)
    }

    pub(super) fn forever(&mut self, body: &Node, hints: Hints) -> Result<Value> {
        while self.is_constant() {
            self.eval(body)?;
        }
        // A loop of the library's carries out one of the user's, whose hints still wait.
        let hints = if self.frame.is_users { hints } else { std::mem::take(&mut self.pending_hints) };
        let (block, _) = self.repeat(None, &mut |this, _| this.eval(body).map(drop))?;
        self.loops = self.loops.max(self.frame.loops);
        self.builder.push(Stmt::Loop(block, hints, self.origin()));
        Err(Stop::Diverged)
    }

    /// The counter of the outermost of the loops whose unrolling would make the expression constant.
    pub(super) fn unrolling_for(&self, expr: &Expr) -> Option<Var> {
        let counted = self.builder.open.iter().filter_map(|open| open.repeats.as_ref()?.counted.as_ref());
        let candidates: Vec<_> = counted.filter(|counted| counted.may_unroll).map(|counted| counted.var).collect();
        let (mut pending, mut seen) = (vec![expr], std::collections::HashSet::new());
        while let Some(expr) = pending.pop() {
            let mut hopeless = false;
            expr.visit(&mut |part| match part {
                Expr::Var(var) if seen.insert(*var) => match self.builder.definition(*var) {
                    Definition::Pure(inner) => pending.push(inner),
                    _ => hopeless |= !candidates.contains(var),
                },
                _ => {}
            });
            if hopeless {
                return None;
            }
        }
        candidates.into_iter().find(|var| seen.contains(var))
    }
}
