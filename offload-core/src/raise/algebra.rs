//! The constructors of terms, with the identities that hold for every value.

use super::term::{Sign, Sign::*, Term, TermNode, Terms, with_sign};
use crate::ir::{BinOp, BinOp::*, Expr, Ty, UnOp};

impl Terms {
    pub fn unary(&mut self, op: UnOp, a: Term) -> Term {
        let ty = self[a].ty;
        let sign = if op == UnOp::Abs { Signed } else { Unsigned };
        if let Some(folded) = self.literal(a, sign).and_then(|a| self.folded(Expr::unary(op, a))) {
            return folded;
        }
        match (op, self[a].node) {
            (UnOp::Not, TermNode::Unary(UnOp::Not, inner)) => inner,
            _ => self.intern(TermNode::Unary(op, a), ty),
        }
    }

    pub fn not(&mut self, a: Term) -> Term {
        self.unary(UnOp::Not, a)
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        self.binary(Add, Unsigned, a, b)
    }

    pub fn sub(&mut self, a: Term, b: Term) -> Term {
        self.binary(Sub, Unsigned, a, b)
    }

    pub fn mul(&mut self, a: Term, b: Term) -> Term {
        self.binary(Mul, Unsigned, a, b)
    }

    pub fn plus(&mut self, a: Term, constant: i128) -> Term {
        let constant = self.int(self[a].ty, constant);
        self.add(a, constant)
    }

    pub fn times(&mut self, a: Term, constant: i128) -> Term {
        let constant = self.int(self[a].ty, constant);
        self.mul(a, constant)
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        self.binary(And, Unsigned, a, b)
    }

    pub fn or(&mut self, a: Term, b: Term) -> Term {
        self.binary(Or, Unsigned, a, b)
    }

    pub fn all(&mut self, conds: impl IntoIterator<Item = Term>) -> Term {
        conds.into_iter().fold(Term::TRUE, |all, cond| self.and(all, cond))
    }

    pub fn eq(&mut self, a: Term, b: Term) -> Term {
        self.binary(Eq, Unsigned, a, b)
    }

    pub fn is(&mut self, a: Term, constant: i128) -> Term {
        let constant = self.int(self[a].ty, constant);
        self.eq(a, constant)
    }

    pub fn lt(&mut self, sign: Sign, a: Term, b: Term) -> Term {
        self.binary(Lt, sign, a, b)
    }

    /// Of integers.
    pub fn le(&mut self, sign: Sign, a: Term, b: Term) -> Term {
        let above = self.lt(sign, b, a);
        self.not(above)
    }

    pub fn binary(&mut self, op: BinOp, sign: Sign, a: Term, b: Term) -> Term {
        let ty = self[a].ty;
        if let (Some(x), Some(y)) = (self.literal(a, sign), self.literal(b, sign))
            && !(ty == Ty::Bool && matches!(op, Add | Sub))
            && let Some(folded) = self.folded(Expr::binary(op, x, y))
        {
            return folded;
        }
        let is_test = op.is_comparison() || op.overflow_of().is_some();
        let commutes = matches!(op, Add | Mul | And | Or | Xor | Eq | Min | Max | AddOverflows | MulOverflows);
        let (a, b) = if commutes && !ty.is_float() && self.constant(a).is_some() { (b, a) } else { (a, b) };
        let simpler = match ty {
            _ if ty.is_float() => None,
            Ty::Bool => self.logic(op, a, b),
            _ if is_test => self.test(op, sign, a, b),
            _ => self.arithmetic(op, sign, a, b),
        };
        // Equality has one spelling, and so does a float's test for being a number.
        let (a, b) = if op == Eq && self.constant(b).is_none() && b < a { (b, a) } else { (a, b) };
        simpler.unwrap_or_else(|| self.intern(TermNode::Binary(op, sign, a, b), if is_test { Ty::Bool } else { ty }))
    }

    fn arithmetic(&mut self, op: BinOp, sign: Sign, a: Term, b: Term) -> Option<Term> {
        let (ty, known) = (self[a].ty, self.constant(b));
        Some(match (op, self[a].node, known) {
            (Add | Sub | Or | Xor | Shl | Shr | SaturatingAdd | SaturatingSub, _, Some(0))
            | (Mul | Div, _, Some(1)) => a,
            (Mul | And, _, Some(0)) => b,
            (Shl | Shr | Div | Rem, TermNode::Const(0), _) => a,
            (Rem, _, Some(1)) => self.int(ty, 0),
            // Whole steps do not change how an address is aligned.
            (Rem, _, Some(by)) if by.is_power_of_two() && self[a].has_base => {
                let sum = self.sum(a);
                let rest = sum.only(|_, factor| factor % by as i128 != 0).plus_constant(sum.constant);
                let rest = (rest.addends.len() < sum.addends.len()).then(|| self.total(&rest, ty))?;
                self.binary(Rem, sign, rest, b)
            }
            (Sub | Xor | SaturatingSub, ..) if a == b => self.int(ty, 0),
            (Min | Max | And | Or, ..) if a == b => a,
            (Add | Sub, TermNode::Undefined, _) => a,
            (Xor, _, Some(mask)) if mask == ty.mask() => self.not(a),
            (Sub, _, Some(_)) => self.plus(a, self.signed(b)?.wrapping_neg()),
            (Add, TermNode::Binary(Add, _, x, y), Some(_)) if self.constant(y).is_some() => {
                let sum = self.add(y, b);
                self.add(x, sum)
            }
            (Sub, ..) => return self.difference(a, b),
            (Min, _, Some(bound)) if sign == Unsigned && self[a].most <= bound => a,
            (Min, _, Some(0)) if sign == Unsigned => b,
            (Max, _, Some(0)) if sign == Unsigned => a,
            (SaturatingAdd, TermNode::Const(0), _) => b,
            (Max, TermNode::Binary(Max, inner, x, y), _) | (Min, TermNode::Binary(Min, inner, x, y), _)
                if inner == sign && (b == x || b == y) =>
            {
                a
            }
            (And | Shr, _, Some(_)) if sign == Unsigned => return self.masked(op, a, b),
            (_, TermNode::Cast(Unsigned, x), _) if matches!(op, And | Or | Xor) && self[x].ty == Ty::Bool => {
                let y = self.as_flag(b)?;
                let joined = self.binary(op, Unsigned, x, y);
                self.cast(Unsigned, joined, ty)
            }
            _ => return None,
        })
    }

    /// `a - b` where something cancels.
    fn difference(&mut self, a: Term, b: Term) -> Option<Term> {
        if let TermNode::Binary(Min, Unsigned, x, y) = self[b].node
            && (a == x || a == y)
        {
            return Some(self.binary(SaturatingSub, Unsigned, a, if a == x { y } else { x }));
        }
        let is_sum = |term: Term| matches!(self[term].node, TermNode::Binary(Add | Sub | Mul, ..));
        (self[a].ty == Ty::U64 && (is_sum(a) || is_sum(b) || self[a].has_base)).then_some(())?;
        let is_address = self[a].has_base && self[b].has_base;
        let shallow = self.sum(a).minus(&self.sum(b));
        if is_address && !shallow.addends.keys().any(|&addend| self[addend].has_base) {
            return Some(self.total(&shallow, Ty::U64));
        }
        let (left, right) = (self.expanded(a), self.expanded(b));
        let deep = left.minus(&right);
        let cancels = deep.addends.len() <= 1 && deep.addends.len() < left.addends.len() + right.addends.len();
        (cancels && deep.addends.values().all(|&factor| factor > 0)).then(|| self.total(&deep, Ty::U64))
    }

    /// The `Bool` that an integer is the value of, if it can only be 0 or 1.
    pub fn as_flag(&mut self, term: Term) -> Option<Term> {
        match self[term].node {
            _ if self[term].ty.is_float() => None,
            TermNode::Const(bits @ (0 | 1)) => Some(self.bits(Ty::Bool, bits)),
            TermNode::Cast(Unsigned, inner) if self[inner].ty == Ty::Bool => Some(inner),
            // The tag of an `Option<usize>` after a join.
            TermNode::Atom(_) if self[term].ty == Ty::U64 && self[term].most == 1 => Some(self.is(term, 1)),
            _ => None,
        }
    }

    /// Whether a value is one of a few constants, or of addresses that no constant equals.
    fn is_choice_of_constants(&self, term: Term, depth: u32) -> bool {
        let is_leaf = |arm: Term| self.constant(arm).is_some() || self[arm].has_base;
        let decides = |arm: Term| is_leaf(arm) || depth > 0 && self.is_choice_of_constants(arm, depth - 1);
        match self[term].node {
            TermNode::Select(_, a, b) => decides(a) || decides(b),
            TermNode::Cast(_, flag) => self[flag].ty == Ty::Bool,
            _ => false,
        }
    }

    /// Whether each arm of a choice is a constant, or such a choice again.
    pub fn is_among_constants(&self, term: Term) -> bool {
        match self[term].node {
            TermNode::Select(_, a, b) => self.is_among_constants(a) && self.is_among_constants(b),
            TermNode::Cast(_, flag) => self[flag].ty == Ty::Bool,
            node => matches!(node, TermNode::Const(_)),
        }
    }

    /// The condition and the arms of a choice.
    pub fn arms(&mut self, term: Term) -> Option<(Term, Term, Term)> {
        match self[term].node {
            TermNode::Select(cond, a, b) => Some((cond, a, b)),
            TermNode::Cast(sign, flag) if self[flag].ty == Ty::Bool && !self[term].ty.is_float() => {
                let one = if sign == Signed { -1 } else { 1 };
                Some((flag, self.int(self[term].ty, one), self.int(self[term].ty, 0)))
            }
            _ => None,
        }
    }

    fn test(&mut self, op: BinOp, sign: Sign, a: Term, b: Term) -> Option<Term> {
        let (ty, known) = (self[a].ty, self.constant(b));
        for (choice, other) in [(a, b), (b, a)] {
            if self.constant(other).is_some() && op.is_comparison() && self.is_choice_of_constants(choice, 4) {
                let (cond, yes, no) = self.arms(choice)?;
                let [yes, no] = [yes, no]
                    .map(|arm| if choice == a { self.binary(op, sign, arm, b) } else { self.binary(op, sign, a, arm) });
                return Some(self.select(cond, yes, no));
            }
        }
        if self[a].has_base || self[b].has_base {
            return self.test_addresses(op, a, b);
        }
        let top = with_sign(ty, sign).range().1 as u128;
        let is_natural = self[a].most <= top && self[b].most <= top && ty != Ty::U128;
        Some(match (op, self[a].node, known) {
            (Eq, ..) if a == b => Term::TRUE,
            (Lt, ..) if a == b => Term::FALSE,
            (Eq, _, Some(value)) if value > self[a].most => Term::FALSE,
            (Lt, _, Some(value)) if is_natural && self[a].most < value => Term::TRUE,
            (Lt, _, Some(0)) if is_natural => Term::FALSE,
            (Lt, TermNode::Const(value), _) if is_natural && self[b].most <= value => Term::FALSE,
            (Lt, _, Some(1)) if sign == Unsigned => self.is(a, 0),
            (Lt, TermNode::Const(0), _) if sign == Unsigned => {
                let is_zero = self.is(b, 0);
                self.not(is_zero)
            }
            (Eq, TermNode::Binary(SaturatingSub, Unsigned, x, y), Some(0)) => self.le(Unsigned, x, y),
            (Eq, TermNode::Binary(Sub, _, x, y), Some(0)) => self.eq(x, y),
            (Eq, TermNode::Binary(Add, _, x, y), Some(_)) if self.constant(y).is_some() => {
                let rest = self.sub(b, y);
                self.eq(x, rest)
            }
            (Eq, TermNode::Cast(Unsigned, x), Some(value)) if self[x].ty.is_int() && self[x].ty.bits() < ty.bits() => {
                self.is(x, value as i128)
            }
            (AddOverflows | SubOverflows, _, Some(0)) | (MulOverflows, _, Some(0 | 1)) => Term::FALSE,
            (AddOverflows, ..) if is_natural && self[a].most + self[b].most <= top => Term::FALSE,
            (MulOverflows, ..) if is_natural && self[a].most.checked_mul(self[b].most)? <= top => Term::FALSE,
            _ => return None,
        })
    }

    /// Addresses in one object compare as their offsets do, and none is a constant.
    fn test_addresses(&mut self, op: BinOp, a: Term, b: Term) -> Option<Term> {
        if op == Eq && self.constant(b).is_some() {
            let sum = self.sum(a);
            if let [base] = Vec::from_iter(sum.addends.keys().copied().filter(|&it| self[it].has_base))[..]
                && let TermNode::Base(object, _) = self[base].node
                && !object.is_wild()
            {
                // A raw pointer may be any number, but moving one that is not null does not make it so.
                let Some(&number) = self.numbers.get(&object) else { return Some(Term::FALSE) };
                (b == Term::ZERO && a != base).then_some(())?;
                self.not_null.insert(number);
                return Some(Term::FALSE);
            }
        }
        let gap = self.sum(a).minus(&self.sum(b));
        let is_choice = |it: &&Term| self[**it].has_base && matches!(self[**it].node, TermNode::Select(..));
        if let Some(&choice) =
            gap.addends.keys().find(is_choice).filter(|_| op.is_comparison() && gap.addends.len() <= 8)
        {
            let (cond, yes, no) = self.arms(choice)?;
            let [yes, no] = [yes, no].map(|arm| {
                let [a, b] = [a, b].map(|side| self.with_addend(side, choice, arm));
                self.binary(op, Unsigned, a, b)
            });
            return Some(self.select(cond, yes, no));
        }
        (op.is_comparison() && !gap.addends.keys().any(|&addend| self[addend].has_base)).then_some(())?;
        let [left, right] = gap.divided(gap.divisor().max(1)).sides().map(|side| self.total(&side, Ty::U64));
        if op == Eq {
            return Some(self.eq(left, right));
        }
        let gap = self.sub(left, right);
        Some(self.lt(Signed, gap, Term::ZERO))
    }

    /// Whether `b` surely holds where `a` does.
    pub fn implies(&self, a: Term, b: Term) -> bool {
        match (self[a].node, self[b].node) {
            _ if a == b => true,
            (TermNode::Binary(Eq, _, x, value), _) if self.compared_at(b, x, value) == Some(true) => true,
            (TermNode::Binary(Lt, sign, x, y), TermNode::Unary(UnOp::Not, other)) => match self[other].node {
                TermNode::Binary(Lt | Le, theirs, p, q) if (theirs, p, q) == (sign, y, x) => true,
                TermNode::Binary(Lt, theirs, p, q) if theirs == sign => {
                    p == y && self.is_step(q, x, 1) || q == x && self.is_step(p, y, -1)
                }
                TermNode::Binary(Eq, _, p, q) if (p, q) == (x, y) || (p, q) == (y, x) => true,
                TermNode::Binary(Eq, _, p, q) => {
                    sign == Unsigned && p == y && self.constant(q) == Some(0) && self[p].ty.is_int()
                }
                _ => false,
            },
            (TermNode::Binary(Eq, _, x, y), TermNode::Unary(UnOp::Not, other)) => match self[other].node {
                TermNode::Binary(Lt, _, p, q) => (p, q) == (x, y) || (p, q) == (y, x),
                TermNode::Binary(Eq, _, p, q) => {
                    p == x && q != y && self[x].ty.is_int() && self.constant(q).and(self.constant(y)).is_some()
                }
                _ => false,
            },
            // Floats that compare are numbers.
            (TermNode::Binary(Lt | Le | Eq, _, x, y), TermNode::Binary(Eq, _, p, q)) if p == q => p == x || p == y,
            (TermNode::Binary(Lt, _, x, y), TermNode::Binary(Le, _, p, q)) => (x, y) == (p, q),
            (TermNode::Binary(And, _, x, y), _) if self[a].ty == Ty::Bool => self.implies(x, b) || self.implies(y, b),
            _ => false,
        }
    }

    /// What a comparison of `x` with a constant gives where `x` is that constant `value`.
    fn compared_at(&self, test: Term, x: Term, value: Term) -> Option<bool> {
        match self[test].node {
            TermNode::Unary(UnOp::Not, inner) => self.compared_at(inner, x, value).map(|holds| !holds),
            TermNode::Binary(Lt, Unsigned, a, b) if self[x].ty.is_int() => {
                let [a, b] = [a, b].map(|it| self.constant(if it == x { value } else { it }));
                Some(a? < b?)
            }
            _ => None,
        }
    }

    fn is_step(&self, to: Term, from: Term, by: i128) -> bool {
        matches!(self[to].node, TermNode::Binary(Add, _, a, b) if a == from && self.signed(b) == Some(by))
    }

    fn logic(&mut self, op: BinOp, a: Term, b: Term) -> Option<Term> {
        if let Some(joint) = matches!(op, And | Or).then(|| self.joint_relation(op, a, b)).flatten() {
            return Some(joint);
        }
        let (not_a, not_b) = (self.not(a), self.not(b));
        Some(match op {
            Add | Sub | Xor if b == Term::TRUE => not_a,
            Add | Sub | Xor if b == Term::FALSE => a,
            Add | Sub => self.binary(Xor, Unsigned, a, b),
            Mul | Min => self.and(a, b),
            Max => self.or(a, b),
            Eq => self.binary(Xor, Unsigned, not_a, b),
            Lt => self.and(not_a, b),
            And if b == Term::TRUE || self.implies(a, b) => a,
            And if b == Term::FALSE || self.implies(b, a) => b,
            And if self.implies(a, not_b) || self.implies(b, not_a) => Term::FALSE,
            And => return self.strictly(a, b).or_else(|| self.strictly(b, a)),
            Or if b == Term::FALSE || self.implies(b, a) => a,
            Or if b == Term::TRUE || self.implies(a, b) => b,
            Or if self.implies(not_a, b) || self.implies(not_b, a) => Term::TRUE,
            Or => {
                let neither = self.strictly(not_a, not_b).or_else(|| self.strictly(not_b, not_a))?;
                self.not(neither)
            }
            _ => return None,
        })
    }

    /// `x >= y && x != y` or `x >= y && x <= y`, on integers.
    fn strictly(&mut self, at_least: Term, differ: Term) -> Option<Term> {
        let (TermNode::Unary(UnOp::Not, below), TermNode::Unary(UnOp::Not, same)) =
            (self[at_least].node, self[differ].node)
        else {
            return None;
        };
        let TermNode::Binary(Lt, sign, x, y) = self[below].node else { return None };
        self[x].ty.is_int().then_some(())?;
        if self[same].node == TermNode::Binary(Lt, sign, y, x) {
            return Some(self.eq(x, y));
        }
        (self.eq(x, y) == same).then(|| self.lt(sign, y, x))
    }

    pub fn select(&mut self, cond: Term, a: Term, b: Term) -> Term {
        let ty = self[a].ty;
        match (self[cond].node, self[a].node, self[b].node) {
            _ if cond == Term::TRUE || a == b || self.is_undefined(b) => a,
            _ if cond == Term::FALSE || self.is_undefined(a) => b,
            (TermNode::Unary(UnOp::Not, inner), ..) => self.select(inner, b, a),
            (_, TermNode::Select(inner, a, _), _) if inner == cond => self.select(cond, a, b),
            (_, _, TermNode::Select(inner, _, b)) if inner == cond => self.select(cond, a, b),
            (TermNode::Binary(And, _, p, q), _, TermNode::Select(inner, x, y)) if inner == p || inner == q => {
                let first = self.select(if inner == p { q } else { p }, a, x);
                self.select(inner, first, y)
            }
            _ => {
                let simpler =
                    if ty == Ty::Bool { self.select_flag(cond, a, b) } else { self.select_integer(cond, a, b) };
                simpler.unwrap_or_else(|| self.intern(TermNode::Select(cond, a, b), ty))
            }
        }
    }

    fn select_flag(&mut self, cond: Term, a: Term, b: Term) -> Option<Term> {
        let otherwise = self.not(cond);
        Some(match (a, b) {
            (Term::TRUE, _) => self.or(cond, b),
            (Term::FALSE, _) => self.and(otherwise, b),
            (_, Term::TRUE) => self.or(otherwise, a),
            (_, Term::FALSE) => self.and(cond, a),
            _ if a == cond => self.or(cond, b),
            _ if b == cond => self.and(cond, a),
            _ => return None,
        })
    }

    fn select_integer(&mut self, cond: Term, a: Term, b: Term) -> Option<Term> {
        let ty = Some(self[a].ty).filter(|ty| ty.is_int())?;
        if let (Some(x), Some(y)) = (self.as_flag(a), self.as_flag(b)) {
            let flag = self.select(cond, x, y);
            return Some(self.cast(Unsigned, flag, ty));
        }
        let test = self[cond].node;
        match test {
            TermNode::Binary(Lt, sign, x, y) if (a, b) == (x, y) => return Some(self.binary(Min, sign, y, x)),
            TermNode::Binary(Lt, sign, x, y) if (a, b) == (y, x) => return Some(self.binary(Max, sign, x, y)),
            TermNode::Binary(Lt, Unsigned, x, y)
                if self[x].ty == ty && self.constant(a) == Some(0) && self.sub(x, y) == b =>
            {
                return Some(self.binary(SaturatingSub, Unsigned, x, y));
            }
            TermNode::Binary(Lt, Unsigned, x, y)
                if self[x].ty == ty && self.constant(b) == Some(0) && self.sub(y, x) == a =>
            {
                return Some(self.binary(SaturatingSub, Unsigned, y, x));
            }
            // The second arm also serves where the first is taken.
            TermNode::Binary(Eq, _, x, y) if self[x].ty.is_int() && self.agree_if_equal(x, y, a, b) => return Some(b),
            _ => {}
        }
        // Two addresses in one object.
        let (first, second) = self[a].has_base.then(|| (self.sum(a), self.sum(b)))?;
        let common = first.shared_with(&second);
        let [first, second] = [first, second].map(|sum| sum.minus(&common));
        let is_plain = |sum: &super::sum::Sum| !sum.addends.keys().any(|&addend| self[addend].has_base);
        (is_plain(&first) && is_plain(&second)).then_some(())?;
        let step = first.minus(&second).divisor().max(1);
        let step = super::sum::gcd(step, super::sum::gcd(first.variable().divisor(), second.variable().divisor()));
        let rest = first.constant.rem_euclid(step);
        let [x, y] = [first, second].map(|sum| self.total(&sum.plus_constant(-rest).divided(step), ty));
        let (choice, common) = (self.select(cond, x, y), self.total(&common.plus_constant(rest), ty));
        let offset = self.times(choice, step);
        Some(self.add(common, offset))
    }

    /// Whether `a == b` where `x == y`.
    fn agree_if_equal(&mut self, x: Term, y: Term, a: Term, b: Term) -> bool {
        if self[x].ty == self[a].ty {
            let (gap, zero) = (self.expanded(a).minus(&self.expanded(b)), self.expanded(x).minus(&self.expanded(y)));
            if gap.is_multiple_of(&zero, self[a].ty) {
                return true;
            }
        }
        // Only the counter of a loop is worth the search.
        let is_counter =
            matches!(self[x].node, TermNode::Atom(_)) && self.constant(y) == Some(0) && self[x].age > self[a].age;
        is_counter && self[x].age == self[b].age && {
            let first = self.substitute(b, self[x].age - 1, &mut [(x, y)].into());
            self.expanded(first).minus(&self.expanded(a)).is_zero(self[a].ty)
        }
    }

    pub fn cast(&mut self, sign: Sign, a: Term, ty: Ty) -> Term {
        let from = self[a].ty;
        if from == ty {
            return a;
        } else if self.is_undefined(a) && from.bits() > ty.bits() {
            return self.undefined(ty);
        } else if !from.is_float() && !ty.is_float() && ty.bits() < from.bits() {
            return self.extract(a, 0, ty);
        }
        let target = if from.is_float() { with_sign(ty, sign) } else { ty };
        let literal = self.literal(a, sign).filter(|_| from != Ty::Bool || sign == Unsigned);
        if let Some(folded) = literal.and_then(|a| self.folded(a.cast(target))) {
            return folded;
        }
        match self[a].node {
            TermNode::Const(bits) if from == Ty::Bool && ty.is_int() => self.int(ty, -(bits as i128)),
            TermNode::Cast(inner, x)
                if ty.is_int()
                    && from.is_int()
                    && !self[x].ty.is_float()
                    && self[x].ty.bits() < from.bits()
                    && (inner == sign || inner == Unsigned) =>
            {
                self.cast(inner, x, ty)
            }
            TermNode::Select(cond, x, y)
                if ty.is_int()
                    && from.is_int()
                    && [x, y]
                        .iter()
                        .all(|&arm| self.constant(arm).is_some() || self.is_choice_of_constants(arm, 2)) =>
            {
                let [x, y] = [x, y].map(|arm| self.cast(sign, arm, ty));
                self.select(cond, x, y)
            }
            _ => self.intern(TermNode::Cast(sign, a), ty),
        }
    }

    pub fn bitcast(&mut self, a: Term, ty: Ty) -> Term {
        match self[a].node {
            _ if self[a].ty == ty => a,
            TermNode::Const(bits) => self.bits(ty, bits),
            TermNode::Undefined => self.undefined(ty),
            TermNode::Bitcast(inner) => self.bitcast(inner, ty),
            TermNode::Select(cond, x, y)
                if [x, y].iter().any(|&arm| matches!(self[arm].node, TermNode::Bitcast(_))) =>
            {
                let [x, y] = [x, y].map(|arm| self.bitcast(arm, ty));
                self.select(cond, x, y)
            }
            _ => self.intern(TermNode::Bitcast(a), ty),
        }
    }
}
