//! Conditions on two floats as the set of outcomes for which they hold, so that `partial_cmp` and a `match` on it become
//! one comparison again.

use super::term::{Sign::Unsigned, Term, TermNode, Terms};
use crate::ir::{BinOp, UnOp};

/// The outcomes, as the bits of LLVM's predicates.
const EQUAL: u32 = 1;
const GREATER: u32 = 2;
const LESS: u32 = 4;
pub const UNORDERED: u32 = 8;
const ORDERED: u32 = EQUAL | GREATER | LESS;

impl Terms {
    /// That `a` and `b` compare in one of these ways.
    pub fn related(&mut self, a: Term, b: Term, outcomes: u32) -> Term {
        if outcomes & UNORDERED != 0 {
            let opposite = self.related(a, b, !outcomes & ORDERED);
            return self.not(opposite);
        }
        let mut test = |op, a, b| self.binary(op, Unsigned, a, b);
        let (op, x, y) = match outcomes {
            0 => return Term::FALSE,
            EQUAL => return test(BinOp::Eq, a, b),
            GREATER => return test(BinOp::Lt, b, a),
            LESS => return test(BinOp::Lt, a, b),
            _ if outcomes == GREATER | EQUAL => return test(BinOp::Le, b, a),
            _ if outcomes == LESS | EQUAL => return test(BinOp::Le, a, b),
            ORDERED => (BinOp::And, test(BinOp::Eq, a, a), test(BinOp::Eq, b, b)),
            _ => (BinOp::Or, test(BinOp::Lt, a, b), test(BinOp::Lt, b, a)),
        };
        match (x, y) {
            (Term::TRUE, other) | (other, Term::TRUE) if op == BinOp::And => other,
            _ if x == y => x,
            _ => self.intern(TermNode::Binary(op, Unsigned, x.min(y), x.max(y)), crate::ir::Ty::Bool),
        }
    }

    /// The reverse of [`Terms::related`], with the older operand first.
    fn relation(&self, cond: Term) -> Option<(Term, Term, u32)> {
        let (a, b, outcomes) = match self[cond].node {
            TermNode::Unary(UnOp::Not, inner) => return self.relation(inner).map(|(a, b, it)| (a, b, it ^ 15)),
            TermNode::Binary(BinOp::Eq, _, a, b) if self[a].ty.is_float() => (a, b, EQUAL),
            TermNode::Binary(BinOp::Lt, _, a, b) if self[a].ty.is_float() => (a, b, LESS),
            TermNode::Binary(BinOp::Le, _, a, b) if self[a].ty.is_float() => (a, b, LESS | EQUAL),
            TermNode::Binary(op, _, x, y) => match (op, self[x].node, self[y].node) {
                (BinOp::And, TermNode::Binary(BinOp::Eq, _, a, p), TermNode::Binary(BinOp::Eq, _, b, q))
                    if (a, b) == (p, q) && self[a].ty.is_float() =>
                {
                    (a, b, ORDERED)
                }
                (BinOp::Or, TermNode::Binary(BinOp::Lt, _, a, b), TermNode::Binary(BinOp::Lt, _, p, q))
                    if (a, b) == (q, p) && self[a].ty.is_float() =>
                {
                    (a, b, LESS | GREATER)
                }
                _ => return None,
            },
            _ => return None,
        };
        let mirrored = outcomes & EQUAL | (outcomes & LESS) >> 1 | (outcomes & GREATER) << 1;
        (a != b).then_some(if a < b { (a, b, outcomes) } else { (b, a, mirrored) })
    }

    /// `x & y` or `x | y`, if both are about the same two floats.
    pub(super) fn joint_relation(&mut self, op: BinOp, x: Term, y: Term) -> Option<Term> {
        let ((a, b, first), (p, q, second)) = (self.relation(x)?, self.relation(y)?);
        ((a, b) == (p, q)).then(|| self.related(a, b, if op == BinOp::And { first & second } else { first | second }))
    }
}
