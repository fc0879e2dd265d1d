//! Values that are packed into a wider integer, as rustc passes small structs and arrays, and taken out again.

use super::term::{Sign::Unsigned, Term, TermNode, Terms};
use crate::ir::{BinOp, Ty};

/// How far into a term its set bits are looked for.
const DEPTH: u32 = 24;

impl Terms {
    /// The bits that may be set.
    fn possible(&self, term: Term, depth: u32) -> u128 {
        let info = self[term];
        let within = |it: Term| self.possible(it, depth - 1);
        let amount = |it: Term| self.constant(it).map(|by| by as u32 % info.ty.bits());
        let all = u128::MAX.checked_shr(info.most.leading_zeros()).unwrap_or(0);
        all & match info.node {
            TermNode::Const(bits) => bits,
            _ if depth == 0 => all,
            TermNode::Binary(BinOp::Or, _, a, b) => {
                self.possible(a, depth / 2 + depth / 4) | self.possible(b, depth / 2 + depth / 4)
            }
            TermNode::Binary(BinOp::And, _, a, b) => within(a) & self.constant(b).unwrap_or(all),
            TermNode::Binary(BinOp::Shl, _, a, b) => amount(b).map_or(all, |by| within(a) << by),
            TermNode::Cast(Unsigned, a) if self[a].ty.is_int() => within(a),
            _ => all,
        }
    }

    /// A simpler term that has the same bits as this one wherever `wanted` has a bit.
    fn demanded(&mut self, term: Term, wanted: u128) -> Term {
        match self[term].node {
            _ if self.possible(term, DEPTH) & wanted == 0 => self.int(self[term].ty, 0),
            TermNode::Binary(BinOp::Or, _, a, b) if self.possible(a, DEPTH) & wanted == 0 => self.demanded(b, wanted),
            TermNode::Binary(BinOp::Or, _, a, b) if self.possible(b, DEPTH) & wanted == 0 => self.demanded(a, wanted),
            TermNode::Binary(BinOp::And, _, a, b) if self.constant(b).is_some_and(|mask| mask & wanted == wanted) => {
                self.demanded(a, wanted)
            }
            _ => term,
        }
    }

    /// `a & b` or `a >> b`, for a constant `b`, where that leaves only a part of `a`.
    pub(super) fn masked(&mut self, op: BinOp, a: Term, b: Term) -> Option<Term> {
        let (ty, constant) = (self[a].ty, self.constant(b)?);
        let by = constant as u32 % ty.bits();
        let wanted = if op == BinOp::And { constant } else { ty.mask() << by & ty.mask() };
        let part = self.demanded(a, wanted);
        match self[part].node {
            _ if part != a => Some(self.binary(op, Unsigned, part, b)),
            _ if op == BinOp::And && self.possible(a, DEPTH) & !wanted == 0 => Some(a),
            TermNode::Binary(BinOp::Shl, _, x, y) if op == BinOp::Shr && y == b && self[x].most <= ty.mask() >> by => {
                Some(x)
            }
            _ => None,
        }
    }

    /// The value of that type whose lowest bit is bit `first` of an integer.
    pub fn extract(&mut self, term: Term, first: u32, ty: Ty) -> Term {
        let whole = self[term].ty;
        if ty.is_float() || whole.is_float() {
            let term = self.bitcast(term, Ty::int(whole.bits().max(8), false));
            let bits = self.extract(term, first, if ty.is_float() { Ty::int(ty.bits(), false) } else { ty });
            return self.bitcast(bits, ty);
        } else if whole == ty && first == 0 {
            return term;
        }
        let term = self.demanded(term, ty.mask() << first & whole.mask());
        let amount = |terms: &Terms, it: Term| terms.constant(it).map(|by| by as u32 % whole.bits());
        match self[term].node {
            TermNode::Const(bits) => return self.bits(ty, bits >> first),
            TermNode::Undefined => return self.undefined(ty),
            TermNode::Binary(BinOp::Shl, _, a, b) if first + ty.bits() <= whole.bits() => {
                if let Some(rest) = amount(self, b).and_then(|by| first.checked_sub(by)) {
                    return self.extract(a, rest, ty);
                }
            }
            TermNode::Binary(BinOp::Shr, Unsigned, a, b) => {
                if let Some(from) = amount(self, b).map(|by| first + by).filter(|from| from + ty.bits() <= whole.bits())
                {
                    return self.extract(a, from, ty);
                }
            }
            TermNode::Cast(_, a)
                if !self[a].ty.is_float() && first + ty.bits() <= self[a].ty.bits().min(whole.bits()) =>
            {
                return self.extract(a, first, ty);
            }
            TermNode::Cast(sign, a) if !self[a].ty.is_float() && first == 0 && self[a].ty.bits() < ty.bits() => {
                return self.cast(sign, a, ty);
            }
            TermNode::Select(cond, a, b) if self.is_packed(a) || self.is_packed(b) => {
                let [a, b] = [a, b].map(|arm| self.extract(arm, first, ty));
                return self.select(cond, a, b);
            }
            _ => {}
        }
        let by = self.int(whole, first.into());
        let shifted =
            if first == 0 { term } else { self.intern(TermNode::Binary(BinOp::Shr, Unsigned, term, by), whole) };
        if ty == Ty::Bool {
            let one = self.int(whole, 1);
            let lowest = self.and(shifted, one);
            let is_clear = self.is(lowest, 0);
            return self.not(is_clear);
        }
        if ty == whole { shifted } else { self.intern(TermNode::Cast(Unsigned, shifted), ty) }
    }

    fn is_packed(&self, term: Term) -> bool {
        match self[term].node {
            TermNode::Const(_) | TermNode::Binary(BinOp::Or, ..) => true,
            TermNode::Cast(_, a) => self[a].ty.bits() < self[term].ty.bits(),
            _ => false,
        }
    }

    /// The value of that type that is made of these parts, each with the number of its first byte.
    pub fn pack(&mut self, parts: &[(u64, Term)], ty: Ty) -> Term {
        let whole = if ty == Ty::Bool { Ty::U8 } else { Ty::int(ty.bits(), false) };
        let mut packed = None;
        for &(byte, part) in parts {
            if self.is_undefined(part) {
                continue;
            }
            let part =
                if self[part].ty.is_float() { self.bitcast(part, Ty::int(self[part].ty.bits(), false)) } else { part };
            let (wide, by) = (self.cast(Unsigned, part, whole), self.int(whole, i128::from(byte) * 8));
            let placed = self.binary(BinOp::Shl, Unsigned, wide, by);
            packed = Some(packed.map_or(placed, |rest| self.or(rest, placed)));
        }
        match packed {
            Some(packed) => self.extract(packed, 0, ty),
            None => self.undefined(ty),
        }
    }
}
