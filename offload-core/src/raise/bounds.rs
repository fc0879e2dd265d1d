//! Upper bounds of sizes, which the host can compute before the region runs.

use super::term::{self, Sign::Unsigned, Term};
use super::{Conditions, Raiser};
use crate::ir::{BinOp, Ty};

pub struct Bound {
    pub term: Term,
    /// If not, it holds unless a difference wraps.
    pub is_sure: bool,
}

impl Raiser<'_> {
    /// Saturates.
    pub(super) fn product(&mut self, a: Term, b: Term) -> Term {
        let (overflows, product, most) =
            (self.terms.binary(BinOp::MulOverflows, Unsigned, a, b), self.terms.mul(a, b), self.terms.size(u64::MAX));
        self.terms.select(overflows, most, product)
    }

    /// A term of inputs that a `U64` does not exceed.
    pub(super) fn upper_bound(&mut self, term: Term, facts: &Conditions) -> Option<Bound> {
        self.bound_within(term, facts, 12)
    }

    fn bound_within(&mut self, term: Term, facts: &Conditions, depth: u32) -> Option<Bound> {
        let (info, depth) = (self.terms[term], depth.checked_sub(1)?);
        if info.age == 0
            && !self.mentions_address(term)
            && info.ty.is_int()
            && info.ty.bits() <= 64
            && !self.mentions_room(term)
        {
            return Some(Bound { term: self.terms.cast(Unsigned, term, Ty::U64), is_sure: true });
        }
        let small = Some(facts.range(&self.terms, term).1).filter(|&most| most <= 1 << 16);
        let mut bound = |it: Term| self.bound_within(it, facts, depth);
        let found = match info.node {
            term::TermNode::Atom(_) => {
                self.run.counters.get(&term).copied().and_then(|end| self.bound_within(end, facts, depth))
            }
            term::TermNode::Cast(Unsigned, a) => bound(a),
            term::TermNode::Binary(
                op @ (BinOp::Add | BinOp::SaturatingAdd | BinOp::Mul | BinOp::Max),
                Unsigned,
                a,
                b,
            ) => {
                let first = a;
                match (bound(a), bound(b), op == BinOp::Add && self.terms.signed(b).is_some_and(|by| by < 0)) {
                    (Some(a), _, true) => {
                        let zero = self.terms.int(info.ty, 0);
                        let taken = self.terms.sub(zero, b);
                        let wraps = self.terms.lt(Unsigned, first, taken);
                        let stays = facts.range(&self.terms, term).1 < info.ty.mask()
                            || facts.decide(&mut self.terms, wraps) == Some(false);
                        Some(Bound { is_sure: a.is_sure && stays, ..a })
                    }
                    (Some(a), Some(b), _) => {
                        let term = match op {
                            BinOp::Mul => self.product(a.term, b.term),
                            _ => self.terms.binary(
                                if op == BinOp::Max { op } else { BinOp::SaturatingAdd },
                                Unsigned,
                                a.term,
                                b.term,
                            ),
                        };
                        Some(Bound { term, is_sure: a.is_sure && b.is_sure })
                    }
                    _ => None,
                }
            }
            term::TermNode::Select(cond, a, b) => {
                let [a, b] = [(cond, a), (self.terms.not(cond), b)].map(|(cond, arm)| {
                    let mut facts = facts.clone();
                    facts.assume(&mut self.terms, cond);
                    self.bound_within(arm, &facts, depth)
                });
                a.zip(b).map(|(a, b)| Bound {
                    term: self.terms.binary(BinOp::Max, Unsigned, a.term, b.term),
                    is_sure: a.is_sure && b.is_sure,
                })
            }
            term::TermNode::Binary(BinOp::Min | BinOp::And, Unsigned, a, b) => match (bound(a), bound(b)) {
                (Some(a), Some(b)) if a.is_sure && b.is_sure => {
                    Some(Bound { term: self.terms.binary(BinOp::Min, Unsigned, a.term, b.term), is_sure: true })
                }
                (Some(sure @ Bound { is_sure: true, .. }), _) => Some(sure),
                (a, b) => b.or(a),
            },
            term::TermNode::Binary(BinOp::SaturatingSub | BinOp::Div | BinOp::Shr, Unsigned, a, _) => bound(a),
            term::TermNode::Binary(BinOp::Rem, Unsigned, a, b) => bound(b).or_else(|| bound(a)),
            term::TermNode::Binary(BinOp::Sub, _, a, b) => bound(a).map(|bound| {
                let wraps = self.terms.lt(Unsigned, a, b);
                Bound { is_sure: bound.is_sure && facts.decide(&mut self.terms, wraps) == Some(false), ..bound }
            }),
            _ => None,
        };
        match (small.map(|most| (most, self.terms.bits(Ty::U64, most))), found) {
            (Some((257.., small)), Some(Bound { term, is_sure: true })) => {
                Some(Bound { term: self.terms.binary(BinOp::Min, Unsigned, term, small), is_sure: true })
            }
            (Some((_, term)), _) => Some(Bound { term, is_sure: true }),
            (None, found) => found,
        }
    }
}
