//! Gives signs to integers, which have none in LLVM. Any choice is right, since a cast between the two keeps the bits.
//! A good one leaves no cast within a sum, where it would hide a reduction.

use std::collections::HashMap;

use super::Raiser;
use super::layout::Field;
use super::object::ObjectId;
use super::outside::Input;
use super::term::{self, Sign, Term, with_sign};
use super::tree::{self, Element, Node, Variable};
use crate::ir::{BinOp, Ty};

/// The sign of a test for overflow outweighs all others, since the back end pairs the test with its arithmetic.
const DECISIVE: i64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Signed {
    Term(Term),
    Variable(Variable),
    Array(ObjectId, Field),
}

/// Classes of what should have one sign, each with its votes for `Signed`.
#[derive(Default)]
pub struct Signs {
    numbers: HashMap<Signed, usize>,
    classes: Vec<(usize, i64)>,
    /// The atoms whose types are given.
    pub fixed: HashMap<Term, Ty>,
}

impl Signs {
    fn class(&mut self, member: Signed) -> usize {
        let mut number = *self.numbers.entry(member).or_insert(self.classes.len());
        self.classes.extend((number == self.classes.len()).then_some((number, 0)));
        while self.classes[number].0 != number {
            self.classes[number].0 = self.classes[self.classes[number].0].0;
            number = self.classes[number].0;
        }
        number
    }

    fn vote(&mut self, member: Signed, is_signed: bool, weight: i64) {
        let class = self.class(member);
        self.classes[class].1 += if is_signed { weight } else { -weight };
    }

    fn tie(&mut self, terms: &term::Terms, member: Signed, other: Term) {
        if let Some(ty) = self.fixed.get(&other) {
            return self.vote(member, ty.is_signed(), 1);
        }
        let (a, b) = (self.class(member), self.class(Signed::Term(other)));
        if a != b && !matches!(terms[other].node, term::TermNode::Const(_) | term::TermNode::Undefined) {
            (self.classes[a].1, self.classes[b].0) = (self.classes[a].1 + self.classes[b].1, a);
        }
    }

    pub fn type_of(&mut self, member: Signed, ty: Ty) -> Ty {
        let class = self.class(member);
        with_sign(ty, if self.classes[class].1 > 0 { Sign::Signed } else { Sign::Unsigned })
    }
}

/// Whether an operation gives the same bits for either sign.
pub fn is_signless(op: BinOp) -> bool {
    matches!(op, BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::And | BinOp::Or | BinOp::Xor | BinOp::Shl | BinOp::Eq)
}

impl Raiser<'_> {
    /// Whether the user's type gives the sign of an array.
    pub(super) fn is_typed(&self, element: &Element) -> bool {
        self.objects[element.object].ty.is_some()
    }

    pub(super) fn signs(&self, body: &[Node], results: &[Term]) -> Signs {
        let (mut signs, terms, mut used) = (Signs::default(), &self.terms, results.to_vec());
        let typed = |input: &Input| match *input {
            Input::Read(.., ty) => ty,
            Input::Feature(_) => Ty::Bool,
            _ => Ty::U64,
        };
        signs.fixed.extend(self.inputs.iter().map(|(input, atom)| (*atom, typed(input))));
        signs.fixed.extend(self.learnt.signed.iter().map(|&it| (it, with_sign(terms[it].ty, Sign::Signed))));
        let variable = |it: Variable| Signed::Variable(self.representative(it));
        tree::each(body, &mut |node| {
            let mut give = |signs: &mut Signs, member: Signed, term: Term| {
                signs.tie(terms, member, term);
                used.push(term);
            };
            match node {
                Node::Load(atom, element, _) if self.is_typed(element) => {
                    _ = signs.fixed.insert(*atom, element.field.ty)
                }
                Node::Store(element, value, _) if self.is_typed(element) => {
                    signs.vote(Signed::Term(*value), element.field.ty.is_signed(), 1);
                    used.push(*value);
                }
                Node::Load(value, element, _) | Node::Store(element, value, _) => {
                    give(&mut signs, Signed::Array(element.object, element.field), *value)
                }
                Node::Read(value, it) | Node::Declare(it, value, _) => give(&mut signs, variable(*it), *value),
                Node::Assign(moves, _) => moves.iter().for_each(|&(it, value)| give(&mut signs, variable(it), value)),
                Node::Jump { moves, .. } => {
                    self.run.moves[*moves].iter().for_each(|&(it, value)| give(&mut signs, variable(it), value))
                }
                Node::Value(term) | Node::If(term, ..) | Node::Check { cond: term, .. } => used.push(*term),
                Node::Loop(repeated) => {
                    if let Some(range) = &repeated.range {
                        signs.fixed.insert(range.counter, with_sign(terms[range.counter].ty, range.sign));
                        [range.start, range.end]
                            .into_iter()
                            .for_each(|end| signs.vote(Signed::Term(end), range.sign == Sign::Signed, 1));
                        used.extend([range.start, range.end]);
                    }
                }
                Node::Scope(..) | Node::Birth(_) | Node::Renewal(_) => {}
            }
        });
        for term in terms.parts(used, |_| true) {
            let own = Signed::Term(term);
            match terms[term].node {
                term::TermNode::Binary(op, sign, a, b) if terms[a].ty.is_int() => {
                    [a, b]
                        .into_iter()
                        .take(if matches!(op, BinOp::Shl | BinOp::Shr) { 1 } else { 2 })
                        .for_each(|it| signs.tie(terms, own, it));
                    if !is_signless(op) {
                        signs.vote(own, sign == Sign::Signed, if op.overflow_of().is_some() { DECISIVE } else { 2 });
                    }
                }
                term::TermNode::Select(_, a, b) => [a, b].into_iter().for_each(|it| signs.tie(terms, own, it)),
                term::TermNode::Unary(_, a) => signs.tie(terms, own, a),
                term::TermNode::Cast(sign, a) if terms[a].ty.is_float() => signs.vote(own, sign == Sign::Signed, 1),
                term::TermNode::Cast(sign, a)
                    if terms[term].ty.is_float() || terms[a].ty.bits() < terms[term].ty.bits() =>
                {
                    signs.vote(Signed::Term(a), sign == Sign::Signed, 2);
                    signs.vote(own, true, (sign == Sign::Signed).into());
                }
                _ => {}
            }
        }
        signs
    }
}
