//! What is known at a point of the code, and what follows from it.

use std::collections::HashMap;

use super::prover::{self, Prover};
use super::sum::Sum;
use super::term::{Age, Sign, Term, TermNode, Terms};
use crate::ir::{BinOp, Ty, UnOp};

/// How far into a term a choice is looked for.
const DEPTH: u32 = 6;
/// So many of the latest facts are searched for one that implies a condition, or that bounds a value.
const RECENT: usize = 48;

/// Conditions that hold.
#[derive(Clone, Default)]
pub struct Conditions(Vec<Term>);

impl Conditions {
    pub fn assume(&mut self, terms: &mut Terms, cond: Term) {
        let parts = terms.conjuncts(cond);
        self.0.extend(parts.iter().copied().chain((parts.len() > 1).then_some(cond)));
    }

    pub fn keep_common(&mut self, other: &Conditions) {
        let shared = self.0.iter().zip(&other.0).take_while(|(a, b)| a == b).count();
        let rest = self.0.split_off(shared);
        self.0.extend(rest.into_iter().filter(|fact| other.0[shared..].contains(fact)));
    }

    pub fn recent(&self) -> &[Term] {
        &self.0[self.0.len().saturating_sub(RECENT)..]
    }

    fn holds(&self, terms: &Terms, cond: Term) -> bool {
        self.0.contains(&cond) || self.recent().iter().any(|&fact| terms.implies(fact, cond))
    }

    /// The simplest term that equals this one here.
    pub fn refine(&self, terms: &mut Terms, term: Term) -> Term {
        self.refine_within(terms, term, DEPTH)
    }

    pub fn decide(&self, terms: &mut Terms, cond: Term) -> Option<bool> {
        let cond = self.refine(terms, cond);
        terms.constant(cond).map(|bits| bits == 1)
    }

    fn refine_within(&self, terms: &mut Terms, term: Term, depth: u32) -> Term {
        let info = terms[term];
        if info.ty == Ty::Bool && terms.constant(term).is_none() {
            let opposite = terms.not(term);
            if self.holds(terms, term) {
                return Term::TRUE;
            } else if self.holds(terms, opposite) {
                return Term::FALSE;
            }
        }
        let is_compound = info.ty == Ty::Bool && info.node.operands().all(|it| terms[it].ty == Ty::Bool);
        if depth == 0 || !(info.has_choice || is_compound) {
            return term;
        }
        let within = |terms: &mut Terms, it| self.refine_within(terms, it, depth - 1);
        let operands = match info.node {
            TermNode::Atom(_) => {
                let meaning = terms.meanings.get(&term).copied().map(|meaning| within(terms, meaning));
                return meaning
                    .filter(|&it| !matches!(terms[it].node, TermNode::Select(..)) && terms.meanings[&term] != it)
                    .unwrap_or(term);
            }
            TermNode::Select(cond, a, b) => match within(terms, cond) {
                Term::TRUE => return self.refine_within(terms, a, depth),
                Term::FALSE => return self.refine_within(terms, b, depth),
                _ if info.ty.is_float() => return term,
                cond => vec![cond, within(terms, a), within(terms, b)],
            },
            TermNode::Binary(op @ (BinOp::Min | BinOp::Max | BinOp::SaturatingSub), sign, a, b)
                if op != BinOp::SaturatingSub || sign == Sign::Unsigned =>
            {
                let (a, b) = (within(terms, a), within(terms, b));
                let mut is_first = |a, b| {
                    let at_most = terms.le(sign, a, b);
                    self.holds(terms, at_most)
                };
                match (op, is_first(a, b), is_first(b, a)) {
                    (BinOp::Min, true, _) | (BinOp::Max, _, true) => return a,
                    (BinOp::Min, _, true) | (BinOp::Max, true, _) => return b,
                    (BinOp::SaturatingSub, _, true) => return terms.sub(a, b),
                    (BinOp::SaturatingSub, true, _) => return terms.int(info.ty, 0),
                    _ => vec![a, b],
                }
            }
            node => node.operands().map(|it| within(terms, it)).collect(),
        };
        let rebuilt = terms.rebuilt(term, &operands);
        if rebuilt != term && info.ty == Ty::Bool { self.refine_within(terms, rebuilt, 0) } else { rebuilt }
    }

    /// Drops the special case for an atom being 0 where the general one gives the same.
    pub fn without_zero_case(&self, terms: &mut Terms, term: Term, atom: Term) -> Term {
        if !matches!(terms[atom].node, TermNode::Atom(_))
            || terms[atom].ty != Ty::U64
            || !matches!(terms[term].ty, Ty::U64 | Ty::Bool)
        {
            return term;
        }
        let is_zero = terms.is(atom, 0);
        let general = terms.replace(term, is_zero, Term::FALSE);
        let [own, other] = [term, general].map(|it| {
            let first = terms.replace(it, atom, Term::ZERO);
            self.refine(terms, first)
        });
        let agree = own == other
            || terms[term].ty == Ty::U64 && terms.expanded(own).minus(&terms.expanded(other)).is_zero(Ty::U64);
        if agree { general } else { term }
    }

    /// The same for the start of a row, where a carry is still to be done. It looks through what was computed `since`.
    pub fn without_late_case(&self, terms: &mut Terms, term: Term, [column, row]: [Term; 2], since: Age) -> Term {
        let whole = terms.substitute(term, since, &mut HashMap::new());
        let [is_start, is_first_row] = [column, row].map(|it| terms.is(it, 0));
        let general = terms.replace(whole, is_start, Term::FALSE);
        if general == whole || !terms[term].ty.is_int() {
            return term;
        }
        prover::start(true);
        let prover = Prover::new(terms, self, &[whole], since);
        let general = prover.simplest(terms, general);
        let agree = |is_first: bool| {
            let rows = if is_first { is_first_row } else { terms.not(is_first_row) };
            let own = prover.given(terms, is_start).given(terms, rows).simplest(terms, whole);
            let mut zeros =
                HashMap::from_iter([column].into_iter().chain(is_first.then_some(row)).map(|it| (it, Term::ZERO)));
            let [own, other] = [own, general].map(|it| terms.substitute(it, since, &mut zeros));
            terms.expanded(own).minus(&terms.expanded(other)).is_zero(terms[term].ty)
        };
        if [true, false].into_iter().all(agree) { general } else { term }
    }

    /// The least and the greatest value of an unsigned term.
    pub fn range(&self, terms: &Terms, term: Term) -> (u128, u128) {
        self.range_within(terms, term, DEPTH)
    }

    fn range_within(&self, terms: &Terms, term: Term, depth: u32) -> (u128, u128) {
        let info = terms[term];
        if let Some(bits) = terms.constant(term) {
            return (bits, bits);
        } else if depth == 0 || info.ty.bits() > 64 {
            return (0, info.most);
        }
        let within = |it: Term| self.range_within(terms, it, depth - 1);
        let computed = match info.node {
            TermNode::Cast(Sign::Unsigned, a) if !terms[a].ty.is_float() => Some(within(a)),
            TermNode::Select(_, a, b) => Some((within(a), within(b))).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))),
            TermNode::Binary(op, Sign::Unsigned, a, b) if terms[a].ty == info.ty => {
                match (op, within(a), within(b), terms.signed(b)) {
                    (BinOp::Add, x, _, Some(by @ ..0)) => {
                        x.0.checked_sub(by.unsigned_abs()).map(|least| (least, x.1 - by.unsigned_abs()))
                    }
                    (BinOp::Add, x, y, _) => Some((x.0 + y.0, x.1 + y.1)),
                    (BinOp::Sub, x, y, _) => x.0.checked_sub(y.1).map(|least| (least, x.1 - y.0)),
                    (BinOp::Mul, x, y, _) => Some((x.0 * y.0, x.1 * y.1)),
                    (BinOp::Min, x, y, _) => Some((x.0.min(y.0), x.1.min(y.1))),
                    (BinOp::Max, x, y, _) => Some((x.0.max(y.0), x.1.max(y.1))),
                    (BinOp::Div, x, y, _) if y.0 > 0 => Some((x.0 / y.1, x.1 / y.0)),
                    (BinOp::Rem, _, y, _) if y.0 > 0 => Some((0, y.1 - 1)),
                    (BinOp::SaturatingSub, x, y, _) => Some((x.0.saturating_sub(y.1), x.1.saturating_sub(y.0))),
                    _ => None,
                }
            }
            _ => None,
        };
        let (mut least, mut most) = computed.filter(|it| it.1 <= info.ty.mask()).unwrap_or((0, info.most));
        for &fact in &self.0 {
            let (cond, holds) =
                if let TermNode::Unary(UnOp::Not, inner) = terms[fact].node { (inner, false) } else { (fact, true) };
            match (terms[cond].node, holds) {
                (TermNode::Binary(BinOp::Lt, Sign::Unsigned, a, b), true) if a == term => {
                    most = most.min(within(b).1.saturating_sub(1))
                }
                (TermNode::Binary(BinOp::Lt, Sign::Unsigned, a, b), true) if b == term => {
                    least = least.max(self.range_within(terms, a, 0).0 + 1)
                }
                (TermNode::Binary(BinOp::Lt, Sign::Unsigned, a, b), false) if b == term => most = most.min(within(a).1),
                (TermNode::Binary(BinOp::Lt, Sign::Unsigned, a, b), false) if a == term => {
                    least = least.max(self.range_within(terms, b, 0).0)
                }
                (TermNode::Binary(BinOp::Eq, _, a, b), true) if a == term && terms.constant(b).is_some() => {
                    return within(b);
                }
                (TermNode::Binary(BinOp::Eq, _, a, b), false) if a == term && terms.constant(b) == Some(0) => {
                    least = least.max(1)
                }
                _ => {}
            }
        }
        (least, most.min(info.most).max(least))
    }

    /// The least and the greatest value of an offset, if each of its addends is small.
    pub fn reach(&self, terms: &Terms, offset: &Sum) -> Option<(i128, i128)> {
        offset.addends.iter().try_fold((offset.constant, offset.constant), |(low, high), (&term, &factor)| {
            let (least, most) = Some(self.range(terms, term)).filter(|range| range.1 < 1 << 40)?;
            let ends = [least, most].map(|end| end as i128 * factor);
            Some((low + ends[0].min(ends[1]), high + ends[0].max(ends[1])))
        })
    }
}

impl Terms {
    /// Conditions that all hold just when this one does.
    pub fn conjuncts(&mut self, cond: Term) -> Vec<Term> {
        let sides = match self[cond].node {
            TermNode::Const(1) => return Vec::new(),
            TermNode::Binary(BinOp::And, _, a, b) => [a, b],
            TermNode::Unary(UnOp::Not, inner) => match self[inner].node {
                TermNode::Binary(BinOp::Or, _, a, b) => [self.not(a), self.not(b)],
                _ => return vec![cond],
            },
            _ => return vec![cond],
        };
        sides.into_iter().flat_map(|side| self.conjuncts(side)).collect()
    }
}
