//! Decides conditions on integers by linear arithmetic, wrapping included. It is far slower than `facts`, and is for the
//! few loops that cannot be counted without it.

use std::cell::Cell;
use std::collections::HashMap;

use super::facts::Conditions;
use super::term::{Age, Sign, Term, TermNode, Terms};
use crate::ir::{BinOp, Ty, UnOp};
use crate::isl::{self, PwAff, Set};

/// isl's operations for one question.
const BUDGET: u32 = 300_000;
/// So many questions about one loop may use up their budget.
const PATIENCE: u32 = 10;

thread_local! {
    static PATIENCE_LEFT: Cell<u32> = const { Cell::new(0) };
}

/// Gives the provers their time for a new subject, or none.
pub fn start(has_time: bool) {
    PATIENCE_LEFT.set(if has_time { PATIENCE } else { 0 });
    isl::budget(BUDGET);
}

/// Without it they prove nothing.
pub fn has_time() -> bool {
    PATIENCE_LEFT.get() > 0
}

fn start_question() {
    let was_too_hard = !Set::nothing().is_surely_empty();
    PATIENCE_LEFT.set(PATIENCE_LEFT.get().saturating_sub(was_too_hard.into()));
    isl::budget(if PATIENCE_LEFT.get() > 0 { BUDGET } else { 1 });
}

/// What is taken to hold.
#[derive(Clone)]
pub struct Prover {
    cases: Set,
    /// Without a sign.
    values: HashMap<Term, PwAff>,
    /// A choice that is this old is not looked into.
    outer: Age,
}

fn power(bits: u32) -> PwAff {
    PwAff::constant(1 << bits)
}

impl Prover {
    /// It starts from those facts that compare a part of the `subjects`.
    pub fn new(terms: &Terms, facts: &Conditions, subjects: &[Term], outer: Age) -> Prover {
        start_question();
        let mut prover = Prover { cases: Set::everything(), values: HashMap::new(), outer };
        let parts = terms.parts(subjects.iter().copied(), |it| terms.constant(it).is_none());
        for &fact in facts.recent() {
            let test = if let TermNode::Unary(UnOp::Not, inner) = terms[fact].node { inner } else { fact };
            if let TermNode::Binary(BinOp::Lt | BinOp::Eq, _, a, b) = terms[test].node
                && (parts.contains(&a) || parts.contains(&b))
                && (terms.constant(b).is_some()
                    || test == fact
                    || !matches!(terms[test].node, TermNode::Binary(BinOp::Eq, ..)))
            {
                prover = prover.given(terms, fact);
            }
        }
        prover
    }

    pub fn given(&self, terms: &Terms, cond: Term) -> Prover {
        start_question();
        let mut prover = self.clone();
        prover.assume(terms, cond, true);
        prover
    }

    fn assume(&mut self, terms: &Terms, cond: Term, holds: bool) {
        match terms[cond].node {
            TermNode::Unary(UnOp::Not, inner) => self.assume(terms, inner, !holds),
            TermNode::Binary(op @ (BinOp::And | BinOp::Or), _, a, b)
                if holds == (op == BinOp::And) && self.opens(terms, cond) =>
            {
                [a, b].into_iter().for_each(|side| self.assume(terms, side, holds))
            }
            _ => self.cases = self.cases_of(terms, cond, holds, self.cases.clone()).and(&self.cases),
        }
    }

    fn opens(&self, terms: &Terms, term: Term) -> bool {
        terms[term].age > self.outer
    }

    pub fn is_impossible(&self) -> bool {
        self.cases.is_surely_empty()
    }

    pub fn decide(&self, terms: &Terms, cond: Term) -> Option<bool> {
        [true, false].into_iter().find(|&holds| self.excludes(terms, cond, !holds))
    }

    fn excludes(&self, terms: &Terms, cond: Term, holds: bool) -> bool {
        start_question();
        let mut prover = self.clone();
        prover.assume(terms, cond, holds);
        prover.is_impossible()
    }

    pub fn proves(&self, terms: &Terms, cond: Term) -> bool {
        self.excludes(terms, cond, false)
    }

    /// The term without the choices that are decided.
    pub fn simplest(&self, terms: &mut Terms, term: Term) -> Term {
        let is_open = |it: Term| terms[it].age > self.outer && (terms[it].has_choice || terms[it].ty == Ty::Bool);
        let mut parts = terms.parts([term], is_open);
        parts.sort_unstable();
        let mut values = HashMap::new();
        for part in parts {
            let operands = Vec::from_iter(terms[part].node.operands().map(|it| *values.get(&it).unwrap_or(&it)));
            let mut value = terms.rebuilt(part, &operands);
            if terms[value].ty == Ty::Bool {
                value = self.decide(terms, value).map_or(value, |holds| if holds { Term::TRUE } else { Term::FALSE });
            } else if let TermNode::Binary(BinOp::Min | BinOp::Max, _, a, b) = terms[value].node {
                let is_it = |side: &Term| {
                    let same = terms.eq(value, *side);
                    self.proves(terms, same)
                };
                value = [a, b].into_iter().find(is_it).unwrap_or(value);
            }
            values.insert(part, value);
        }
        *values.get(&term).unwrap_or(&term)
    }

    fn never(&self, cases: &Set) -> bool {
        self.cases.and(cases).is_surely_empty()
    }

    /// Those among the cases `within` in which a condition has that value.
    fn cases_of(&mut self, terms: &Terms, cond: Term, holds: bool, within: Set) -> Set {
        if within.is_surely_empty() {
            return Set::nothing();
        }
        let [yes, no] = [Term::TRUE, Term::FALSE].map(|it| (it, holds));
        let (which, arms) = match terms[cond].node {
            TermNode::Const(bits) => return if holds == (bits == 1) { within } else { Set::nothing() },
            TermNode::Unary(UnOp::Not, inner) => return self.cases_of(terms, inner, !holds, within),
            TermNode::Binary(BinOp::And, _, a, b) if self.opens(terms, cond) => (a, [(b, holds), no]),
            TermNode::Binary(BinOp::Or, _, a, b) if self.opens(terms, cond) => (a, [yes, (b, holds)]),
            TermNode::Binary(BinOp::Xor, _, a, b) if self.opens(terms, cond) => (a, [(b, !holds), (b, holds)]),
            TermNode::Select(which, a, b) if self.opens(terms, cond) => (which, [(a, holds), (b, holds)]),
            _ => return self.test(terms, cond, holds).and(&within),
        };
        let mut all = Set::nothing();
        for ((arm, holds), side) in arms.into_iter().zip([true, false]) {
            if terms.constant(arm).is_none_or(|bits| holds == (bits == 1)) {
                let taken = self.cases_of(terms, which, side, within.clone());
                all = all.or(&self.cases_of(terms, arm, holds, taken));
            }
        }
        all
    }

    /// When a condition that is not made of others has that value.
    fn test(&mut self, terms: &Terms, cond: Term, holds: bool) -> Set {
        use BinOp::{AddOverflows, Eq, Lt, SubOverflows};
        let (op, sign, a, b) = match terms[cond].node {
            TermNode::Binary(op @ (Eq | Lt | AddOverflows | SubOverflows), sign, a, b)
                if terms[a].ty.is_int() && terms[a].ty.bits() <= 64 =>
            {
                (op, sign, a, b)
            }
            _ => return self.unknown(terms, cond).equals(&PwAff::constant(holds.into())),
        };
        let [x, y] = [a, b].map(|it| self.with_sign(terms, it, sign));
        let [least, most] = <[_; 2]>::from(super::term::with_sign(terms[a].ty, sign).range()).map(PwAff::constant);
        let result = x.plus(&y.times(if op == AddOverflows { 1 } else { -1 }));
        match (op, holds) {
            (Eq, true) => x.equals(&y),
            (Eq, false) => x.below(&y).or(&y.below(&x)),
            (Lt, true) => x.below(&y),
            (Lt, false) => y.at_most(&x),
            (_, true) => result.below(&least).or(&most.below(&result)),
            (_, false) => least.at_most(&result).and(&result.at_most(&most)),
        }
    }

    /// `yes` or `no`, by a condition.
    fn choice(&mut self, terms: &Terms, which: Term, yes: PwAff, no: PwAff) -> PwAff {
        let [taken, other] = [true, false].map(|holds| self.cases_of(terms, which, holds, Set::everything()));
        if self.never(&other) { yes } else { self.unless(no, &taken, &yes) }
    }

    fn unknown(&mut self, terms: &Terms, term: Term) -> PwAff {
        let value = PwAff::variable(&format!("t{}", term.0));
        let most = PwAff::constant(terms[term].most as i128);
        self.cases = self.cases.and(&PwAff::constant(0).at_most(&value)).and(&value.at_most(&most));
        value
    }

    /// `usual`, but `other` in those cases.
    fn unless(&self, usual: PwAff, cases: &Set, other: &PwAff) -> PwAff {
        if self.never(cases) { usual } else { other.within_else(cases, &usual) }
    }

    fn with_sign(&mut self, terms: &Terms, term: Term, sign: Sign) -> PwAff {
        let (value, bits) = (self.value(terms, term), terms[term].ty.bits());
        match sign {
            Sign::Unsigned => value,
            Sign::Signed => {
                let (is_negative, less) = (power(bits - 1).at_most(&value), value.plus(&power(bits).times(-1)));
                self.unless(value, &is_negative, &less)
            }
        }
    }

    /// For a number that is less than one turn beyond its type.
    fn wrapped(&self, value: PwAff, ty: Ty) -> PwAff {
        let turn = power(ty.bits());
        let once = self.unless(value.clone(), &turn.at_most(&value), &value.plus(&turn.times(-1)));
        self.unless(once, &value.below(&PwAff::constant(0)), &value.plus(&turn))
    }

    fn value(&mut self, terms: &Terms, term: Term) -> PwAff {
        if let Some(known) = self.values.get(&term) {
            return known.clone();
        }
        let value = self.computed(terms, term).unwrap_or_else(|| self.unknown(terms, term));
        self.values.entry(term).or_insert(value).clone()
    }

    fn computed(&mut self, terms: &Terms, term: Term) -> Option<PwAff> {
        let (ty, is_recent) = (terms[term].ty, self.opens(terms, term));
        let if_within = |this: &Self, value: PwAff| this.never(&power(ty.bits()).at_most(&value)).then_some(value);
        Some(match terms[term].node {
            TermNode::Const(bits) => PwAff::constant(bits as i128),
            TermNode::Binary(op @ (BinOp::Add | BinOp::Sub), _, a, b) => {
                let b = terms.signed(b).map_or_else(|| self.value(terms, b), PwAff::constant);
                let sum = self.value(terms, a).plus(&b.times(if op == BinOp::Add { 1 } else { -1 }));
                self.wrapped(sum, ty)
            }
            TermNode::Binary(BinOp::And, _, a, b) if terms.constant(b) == Some(1) => {
                let value = self.value(terms, a);
                self.unless(
                    value.clone(),
                    &PwAff::constant(1).below(&value),
                    &value.plus(&value.floor_div(2).times(-2)),
                )
            }
            TermNode::Binary(BinOp::Rem, Sign::Unsigned, a, b) if terms.constant(b).is_some_and(|by| by > 0) => {
                let (rest, whole) = (self.unknown(terms, term), self.value(terms, a));
                self.cases = self.cases.and(&rest.at_most(&whole));
                rest
            }
            TermNode::Binary(BinOp::Mul, _, a, b) => {
                let factor = terms.signed(b).filter(|it| *it > 0)?;
                let product = self.value(terms, a).times(factor);
                if_within(self, product)?
            }
            TermNode::Binary(op @ (BinOp::Min | BinOp::Max | BinOp::SaturatingSub), Sign::Unsigned, a, b)
                if is_recent =>
            {
                let [a, b] = [a, b].map(|it| self.value(terms, it));
                let [if_less, otherwise] = match op {
                    BinOp::Min => [a.clone(), b.clone()],
                    BinOp::Max => [b.clone(), a.clone()],
                    _ => [PwAff::constant(0), a.plus(&b.times(-1))],
                };
                self.unless(otherwise, &a.below(&b), &if_less)
            }
            TermNode::Select(which, a, b) if is_recent => {
                let [a, b] = [a, b].map(|it| self.value(terms, it));
                self.choice(terms, which, a, b)
            }
            TermNode::Cast(Sign::Unsigned, a) if terms[a].ty == Ty::Bool => {
                self.choice(terms, a, PwAff::constant(1), PwAff::constant(0))
            }
            TermNode::Cast(sign, a) if terms[a].ty.is_int() && terms[a].ty.bits() < ty.bits() => {
                let value = self.with_sign(terms, a, sign);
                self.wrapped(value, ty)
            }
            TermNode::Cast(_, a) if terms[a].ty.is_int() && terms[a].ty.bits() <= 64 => {
                let value = self.value(terms, a);
                if_within(self, value)?
            }
            _ => return None,
        })
    }
}
