//! Reads a loop's tests as ends that its counters move towards, and counts the steps to each.

use std::collections::HashMap;

use super::count::Solver;
use super::term::{Sign, Term, TermNode, with_sign};
use crate::ir::{BinOp, Ty, UnOp};

/// That a value which takes equal steps has not reached an end.
#[derive(Clone, Copy)]
pub struct Limit {
    pub moving: Term,
    /// How far it moves, and whether up.
    pub step: Term,
    pub rises: bool,
    pub end: Term,
    /// `Lt` or `Le` as it rises, or `Ne`.
    pub test: BinOp,
    pub sign: Sign,
}

impl Solver<'_, '_> {
    /// The tests as limits, and those among them that never change.
    pub(super) fn limits(&mut self, tests: &[Term]) -> Option<(Vec<Limit>, Term)> {
        let (mut limits, mut fixed) = (Vec::new(), Term::TRUE);
        for test in self.without_differences(tests) {
            let atoms = self.terms.parts([test], |it| !self.is_fixed(it));
            let stands = |it: &Term| {
                !matches!(self.terms[*it].node, TermNode::Atom(_))
                    || self.steps.get(it).is_some_and(|&step| self.terms.constant(step) == Some(0))
            };
            match atoms.iter().all(stands) {
                true => fixed = self.terms.and(fixed, test),
                false => limits.push(self.limit(test)?),
            }
        }
        (!limits.is_empty()).then_some((limits, fixed))
    }

    /// `x >= a && x - a > b`, as `nth` tests for the room that it needs, becomes `x > a + b`.
    fn without_differences(&mut self, tests: &[Term]) -> Vec<Term> {
        let mut tests = tests.to_vec();
        for at in 0..tests.len() {
            let (is_strict, difference, b) = match self.terms[tests[at]].node {
                TermNode::Binary(BinOp::Lt, Sign::Unsigned, b, difference) => (true, difference, b),
                TermNode::Unary(UnOp::Not, below) => match self.terms[below].node {
                    TermNode::Binary(BinOp::Lt, Sign::Unsigned, difference, b) => (false, difference, b),
                    _ => continue,
                },
                _ => continue,
            };
            let TermNode::Binary(BinOp::Sub, _, x, a) = self.terms[difference].node else { continue };
            let fits = self.terms.le(Sign::Unsigned, a, x);
            if let Some(other) =
                tests.iter().position(|it| *it == fits).filter(|_| self.is_fixed(a) && self.is_fixed(b))
            {
                let (sum, overflows) =
                    (self.terms.add(a, b), self.terms.binary(BinOp::AddOverflows, Sign::Unsigned, a, b));
                tests[at] = if is_strict {
                    self.terms.lt(Sign::Unsigned, sum, x)
                } else {
                    self.terms.le(Sign::Unsigned, sum, x)
                };
                tests[other] = self.terms.not(overflows);
            }
        }
        tests
    }

    fn limit(&mut self, test: Term) -> Option<Limit> {
        let (inner, holds) =
            if let TermNode::Unary(UnOp::Not, inner) = self.terms[test].node { (inner, false) } else { (test, true) };
        let TermNode::Binary(op, sign, a, b) = self.terms[inner].node else { return None };
        let ty = Some(self.terms[a].ty).filter(|ty| ty.is_int())?;
        let (test, low, high) = match (op, holds) {
            (BinOp::Lt, true) => (BinOp::Lt, a, b),
            (BinOp::Lt, false) => (BinOp::Le, b, a),
            (BinOp::Eq, false) => (BinOp::Ne, a, b),
            (BinOp::Eq, true) if self.terms.constant(b) == Some(0) => (BinOp::Le, a, b),
            (BinOp::AddOverflows, false) if sign == Sign::Unsigned && self.is_fixed(b) => {
                (BinOp::Le, a, self.terms.not(b))
            }
            _ => return None,
        };
        let (moving, end) = match (self.is_fixed(low), self.is_fixed(high)) {
            (false, true) => (low, high),
            (true, false) => (high, low),
            _ if test == BinOp::Ne => (self.terms.sub(low, high), self.terms.int(ty, 0)),
            _ => return None,
        };
        let step = self.step_of(moving)?;
        let (step, rises) = self.magnitude(step);
        let suits = if test == BinOp::Ne { self.terms.constant(step) == Some(1) } else { rises == (moving == low) };
        suits.then_some(Limit { moving, step, rises, end, test, sign })
    }

    /// Makes sure of a condition, at build time or before the launch.
    pub(super) fn require(&mut self, cond: Term) -> Option<()> {
        match self.survey.before.decide(self.terms, cond) {
            Some(holds) => holds.then_some(()),
            None => (self.terms[cond].age == 0).then(|| self.assumptions.push(cond)),
        }
    }

    /// How many iterations pass a limit when the variables start from these values, as a `U64`, and when the step that
    /// passes it does not wrap.
    pub(super) fn trips(&mut self, limit: &Limit, from: &HashMap<Term, Term>) -> Option<(Term, Term)> {
        let Limit { moving, step, rises, end, test, sign } = *limit;
        let first = Some(self.with(moving, from)).filter(|&first| self.is_fixed(first))?;
        let (ty, (low, high)) = (self.terms[first].ty, if rises { (first, end) } else { (end, first) });
        let gap = self.terms.sub(high, low);
        if test == BinOp::Ne {
            return Some((self.terms.cast(Sign::Unsigned, gap, Ty::U64), Term::TRUE));
        }
        let zero = self.terms.int(ty, 0);
        let moves = self.terms.lt(sign, zero, step);
        self.require(moves)?;
        let mut stays = Term::TRUE;
        if !self.cannot_wrap(limit) {
            let overshoot = self.terms.plus(step, -i128::from(test == BinOp::Lt));
            let wraps = match (rises, sign) {
                (false, Sign::Unsigned) => self.terms.lt(sign, end, overshoot),
                _ => self.terms.binary(
                    if rises { BinOp::AddOverflows } else { BinOp::SubOverflows },
                    sign,
                    end,
                    overshoot,
                ),
            };
            stays = self.terms.not(wraps);
        }
        if test == BinOp::Lt && self.terms.constant(step) == Some(1) {
            let top = self.terms.binary(BinOp::Max, sign, high, low);
            let gap = self.terms.sub(top, low);
            return Some((self.terms.cast(Sign::Unsigned, gap, Ty::U64), stays));
        } else if test == BinOp::Le && sign == Sign::Unsigned && !rises && end == step {
            let whole = self.terms.binary(BinOp::Div, sign, first, step);
            return Some((self.terms.cast(sign, whole, Ty::U64), stays));
        }
        let room = self.terms.plus(gap, -i128::from(test == BinOp::Lt));
        let steps = self.terms.binary(BinOp::Div, Sign::Unsigned, room, step);
        let steps = self.terms.cast(Sign::Unsigned, steps, Ty::U64);
        let (all, runs) = (
            self.terms.plus(steps, 1),
            if test == BinOp::Lt { self.terms.lt(sign, low, high) } else { self.terms.le(sign, low, high) },
        );
        Some((self.terms.select(runs, all, Term::ZERO), stays))
    }

    /// Whether the step that passes the end stays within the type, or else panics.
    fn cannot_wrap(&mut self, limit: &Limit) -> bool {
        let Limit { moving, step, rises, end, sign, .. } = *limit;
        let ty = with_sign(self.terms[moving].ty, sign);
        let wraps = match (rises, sign) {
            (false, Sign::Unsigned) => self.terms.lt(sign, moving, step),
            _ => self.terms.binary(if rises { BinOp::AddOverflows } else { BinOp::SubOverflows }, sign, moving, step),
        };
        !rises && !ty.is_signed() && end == step || self.survey.after.decide(self.terms, wraps) == Some(false)
    }
}
