//! Values as terms over what is not known: inputs, loads and variables. Equal terms are the same number.
//!
//! A term is pure and total, so it may be computed wherever its atoms are in scope. An integer has no sign, as in LLVM.
//! An address is an integer with a [`Node::Base`] among its addends.

use std::collections::{BTreeSet, HashMap};

use super::object::ObjectId;
use crate::ir::{BinOp, Expr, Ty, UnOp};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct Term(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Sign {
    Unsigned,
    Signed,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum TermNode {
    Const(u128),
    /// Any value will do.
    Undefined,
    Atom(u32),
    /// The address of an object, or of the row with that number if it has rows.
    Base(ObjectId, Term),
    Unary(UnOp, Term),
    /// The comparisons of integers are `Eq` and `Lt`, and floats also have `Le`.
    Binary(BinOp, Sign, Term, Term),
    /// The sign is that of the integer on the narrower or the other side.
    Cast(Sign, Term),
    Bitcast(Term),
    Select(Term, Term, Term),
    Fma(Term, Term, Term),
}

/// When an atom was made. An input is older than everything.
pub type Age = u32;

#[derive(Clone, Copy)]
pub struct Info {
    pub node: TermNode,
    /// `Bool`, unsigned or a float.
    pub ty: Ty,
    /// That of its youngest atom.
    pub age: Age,
    /// Its greatest value as an unsigned integer.
    pub most: u128,
    pub has_base: bool,
    /// Whether knowing a condition might simplify it.
    pub has_choice: bool,
}

pub struct Terms {
    list: Vec<Info>,
    known: HashMap<(TermNode, Ty), Term>,
    atoms: u32,
    /// What an atom equals, where that is not how it is computed.
    pub meanings: HashMap<Term, Term>,
    /// The address of each window, as an input.
    pub numbers: HashMap<ObjectId, Term>,
    /// Those among them that have been taken not to be 0.
    pub not_null: BTreeSet<Term>,
}

impl Term {
    pub const FALSE: Term = Term(0);
    pub const TRUE: Term = Term(1);
    /// As a `U64`.
    pub const ZERO: Term = Term(2);
}

pub fn unsigned(ty: Ty) -> Ty {
    if ty.is_signed() { Ty::int(ty.bits(), false) } else { ty }
}

pub fn with_sign(ty: Ty, sign: Sign) -> Ty {
    if ty.is_int() { Ty::int(ty.bits(), sign == Sign::Signed) } else { ty }
}

impl TermNode {
    pub fn operands(self) -> impl Iterator<Item = Term> {
        let (all, count) = match self {
            TermNode::Const(_) | TermNode::Undefined | TermNode::Atom(_) => ([Term::ZERO; 3], 0),
            TermNode::Base(_, a) | TermNode::Unary(_, a) | TermNode::Cast(_, a) | TermNode::Bitcast(a) => ([a; 3], 1),
            TermNode::Binary(_, _, a, b) => ([a, b, b], 2),
            TermNode::Select(a, b, c) | TermNode::Fma(a, b, c) => ([a, b, c], 3),
        };
        all.into_iter().take(count)
    }
}

impl std::ops::Index<Term> for Terms {
    type Output = Info;

    fn index(&self, term: Term) -> &Info {
        &self.list[term.0 as usize]
    }
}

impl Terms {
    pub fn new() -> Terms {
        let mut terms = Terms {
            list: Vec::new(),
            known: HashMap::new(),
            atoms: 0,
            meanings: HashMap::new(),
            numbers: HashMap::new(),
            not_null: BTreeSet::new(),
        };
        [(Ty::Bool, 0), (Ty::Bool, 1), (Ty::U64, 0)].into_iter().for_each(|(ty, bits)| _ = terms.bits(ty, bits));
        terms
    }

    pub fn count(&self) -> u32 {
        self.list.len() as u32
    }

    /// The age of the youngest atom so far.
    pub fn now(&self) -> Age {
        self.atoms
    }

    /// The term as it stands, with nothing simplified.
    pub fn intern(&mut self, node: TermNode, ty: Ty) -> Term {
        if let Some(&known) = self.known.get(&(node, ty)) {
            return known;
        }
        let mut info = Info { node, ty, age: 0, most: self.most(node, ty), has_base: false, has_choice: false };
        for operand in node.operands() {
            info.age = info.age.max(self[operand].age);
            info.has_base |= self[operand].has_base;
            info.has_choice |= self[operand].has_choice;
        }
        info.has_base = info.has_base && ty != Ty::Bool || matches!(node, TermNode::Base(..));
        info.has_choice |=
            matches!(node, TermNode::Select(..) | TermNode::Binary(BinOp::Min | BinOp::Max | BinOp::SaturatingSub, ..));
        info.has_choice &= !ty.is_float() || matches!(node, TermNode::Select(..));
        info.has_choice |= matches!(node, TermNode::Cast(_, a) if self[a].ty == Ty::Bool);
        self.list.push(info);
        self.known.insert((node, ty), Term(self.count() - 1));
        Term(self.count() - 1)
    }

    fn most(&self, node: TermNode, ty: Ty) -> u128 {
        let most = |term: Term| self[term].most;
        let bound = match node {
            _ if ty.is_float() => None,
            TermNode::Const(bits) => Some(bits),
            TermNode::Cast(Sign::Unsigned, a) if !self[a].ty.is_float() => Some(most(a)),
            TermNode::Select(_, a, b) | TermNode::Binary(BinOp::Max, Sign::Unsigned, a, b) => {
                Some(most(a).max(most(b)))
            }
            TermNode::Unary(UnOp::CountOnes | UnOp::LeadingZeros | UnOp::TrailingZeros, _) => Some(ty.bits().into()),
            TermNode::Binary(op, Sign::Unsigned, a, b) if self[a].ty == ty => match (op, self.constant(b)) {
                (BinOp::Add, _) => most(a).checked_add(most(b)),
                (BinOp::Mul, _) => most(a).checked_mul(most(b)),
                (BinOp::And | BinOp::Min, _) => Some(most(a).min(most(b))),
                (BinOp::Or | BinOp::Xor, _) => u128::MAX.checked_shr((most(a) | most(b)).leading_zeros()),
                (BinOp::Shl, Some(by)) => most(a).checked_mul(1 << (by % u128::from(ty.bits()))),
                (BinOp::Shr, Some(by)) => Some(most(a) >> (by % u128::from(ty.bits()))),
                (BinOp::Div, Some(by @ 1..)) => Some(most(a) / by),
                (BinOp::Rem, Some(by @ 1..)) => Some(most(a).min(by - 1)),
                (BinOp::Shr | BinOp::SaturatingSub, _) => Some(most(a)),
                _ => None,
            },
            _ => None,
        };
        bound.filter(|&bound| bound <= ty.mask()).unwrap_or(ty.mask())
    }

    /// A value that is not known, and at most `most`.
    pub fn atom(&mut self, ty: Ty, most: u128) -> Term {
        self.atoms += 1;
        let term = self.intern(TermNode::Atom(self.atoms), ty);
        (self.list[term.0 as usize].age, self.list[term.0 as usize].most) = (self.atoms, most.min(ty.mask()));
        term
    }

    /// An atom that the host knows.
    pub fn input(&mut self, ty: Ty, most: u128) -> Term {
        let term = self.atom(ty, most);
        self.list[term.0 as usize].age = 0;
        term
    }

    pub fn set_meaning(&mut self, atom: Term, meaning: Term) {
        self.list[atom.0 as usize].has_choice = true;
        self.meanings.insert(atom, meaning);
    }

    pub fn bits(&mut self, ty: Ty, bits: u128) -> Term {
        self.intern(TermNode::Const(bits & ty.mask()), ty)
    }

    pub fn int(&mut self, ty: Ty, value: i128) -> Term {
        self.bits(ty, value as u128)
    }

    /// A `U64`.
    pub fn size(&mut self, value: u64) -> Term {
        self.bits(Ty::U64, value.into())
    }

    pub fn undefined(&mut self, ty: Ty) -> Term {
        self.intern(TermNode::Undefined, ty)
    }

    pub fn is_undefined(&self, term: Term) -> bool {
        self[term].node == TermNode::Undefined
    }

    pub fn constant(&self, term: Term) -> Option<u128> {
        if let TermNode::Const(bits) = self[term].node { Some(bits) } else { None }
    }

    /// A constant integer, read with a sign.
    pub fn signed(&self, term: Term) -> Option<i128> {
        self.literal(term, Sign::Signed).filter(|it| it.ty().is_int())?.as_int()
    }

    pub fn literal(&self, term: Term, sign: Sign) -> Option<Expr> {
        Some(Expr::Const(with_sign(self[term].ty, sign), self.constant(term)?))
    }

    /// What the IR has folded, if it has.
    pub fn folded(&mut self, expr: Expr) -> Option<Term> {
        if let Expr::Const(ty, bits) = expr { Some(self.bits(unsigned(ty), bits)) } else { None }
    }

    /// The term with these operands in place of its own, simplified.
    pub fn rebuilt(&mut self, term: Term, operands: &[Term]) -> Term {
        let Info { node, ty, .. } = self[term];
        if node.operands().eq(operands.iter().copied()) {
            return term;
        }
        match (node, operands) {
            (TermNode::Base(object, _), &[row]) => self.intern(TermNode::Base(object, row), ty),
            (TermNode::Unary(op, _), &[a]) => self.unary(op, a),
            (TermNode::Binary(op, sign, ..), &[a, b]) => self.binary(op, sign, a, b),
            (TermNode::Cast(sign, _), &[a]) => self.cast(sign, a, ty),
            (TermNode::Bitcast(_), &[a]) => self.bitcast(a, ty),
            (TermNode::Select(..), &[cond, a, b]) => self.select(cond, a, b),
            (_, &[a, b, c]) => self.intern(TermNode::Fma(a, b, c), ty),
            _ => term,
        }
    }

    /// Replaces atoms, none of which is as old as `since`. Others of that age are replaced by their meanings.
    pub fn substitute(&mut self, term: Term, since: Age, values: &mut HashMap<Term, Term>) -> Term {
        if self[term].age <= since {
            return term;
        }
        if let Some(&known) = values.get(&term) {
            return known;
        }
        let result = match self.meanings.get(&term) {
            Some(&meaning) => self.substitute(meaning, since, values),
            None => {
                let operands = Vec::from_iter(self[term].node.operands().map(|it| self.substitute(it, since, values)));
                self.rebuilt(term, &operands)
            }
        };
        values.insert(term, result);
        result
    }

    /// The term with one part in place of another.
    pub fn replace(&mut self, term: Term, old: Term, new: Term) -> Term {
        // A term's number is above those of its parts.
        let mut parts = self.parts([term], |it| it >= old && self[it].age >= self[old].age);
        parts.sort_unstable();
        let mut values = HashMap::from([(old, new)]);
        for part in parts.into_iter().filter(|&it| it != old) {
            let operands = Vec::from_iter(self[part].node.operands().map(|it| *values.get(&it).unwrap_or(&it)));
            values.insert(part, self.rebuilt(part, &operands));
        }
        *values.get(&term).unwrap_or(&term)
    }

    /// The terms within these that `enters` accepts, each once, and none before one that it was found in.
    pub fn parts(&self, terms: impl IntoIterator<Item = Term>, enters: impl Fn(Term) -> bool) -> Vec<Term> {
        let (mut seen, mut pending) = (std::collections::HashSet::new(), Vec::from_iter(terms));
        let mut found = Vec::new();
        while let Some(term) = pending.pop() {
            if enters(term) && seen.insert(term) {
                found.push(term);
                pending.extend(self[term].node.operands());
            }
        }
        found
    }
}
