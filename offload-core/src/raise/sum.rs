//! Integers and addresses as sums of terms with constant factors.

use std::collections::BTreeMap;

use super::object::ObjectId;
use super::term::{Sign, Term, TermNode, Terms};
use crate::ir::{BinOp, Ty};

/// A larger constant is data, such as a hash's factor, and no stride or offset.
const MAX_FACTOR: i128 = 1 << 40;
/// A sum is followed through so many operations, and a product is multiplied out into so many addends.
const MAX_STEPS: u32 = 48;
const MAX_PRODUCT: usize = 8;

/// Equals its term modulo the size of the type. For an offset within an object it is the true value.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Sum {
    pub addends: BTreeMap<Term, i128>,
    pub constant: i128,
}

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl Sum {
    fn push(&mut self, term: Term, factor: i128) {
        *self.addends.entry(term).or_default() += factor;
        if self.addends[&term] == 0 {
            self.addends.remove(&term);
        }
    }

    pub fn minus(&self, other: &Sum) -> Sum {
        let mut sum = self.plus_constant(-other.constant);
        other.addends.iter().for_each(|(&term, factor)| sum.push(term, -factor));
        sum
    }

    pub fn plus_constant(&self, constant: i128) -> Sum {
        Sum { addends: self.addends.clone(), constant: self.constant + constant }
    }

    /// Without the constant.
    pub fn variable(&self) -> Sum {
        self.plus_constant(-self.constant)
    }

    /// The addends that pass the test.
    pub fn only(&self, test: impl Fn(Term, i128) -> bool) -> Sum {
        Sum { addends: self.addends.iter().map(|(&a, &b)| (a, b)).filter(|&(a, b)| test(a, b)).collect(), constant: 0 }
    }

    /// The addends that both have.
    pub fn shared_with(&self, other: &Sum) -> Sum {
        self.only(|term, factor| other.addends.get(&term) == Some(&factor))
    }

    /// The greatest number that it is a multiple of, or 0.
    pub fn divisor(&self) -> i128 {
        self.addends.values().fold(self.constant.abs(), |all, &factor| gcd(all, factor))
    }

    pub fn divided(&self, by: i128) -> Sum {
        Sum {
            addends: self.addends.iter().map(|(&term, factor)| (term, factor / by)).collect(),
            constant: self.constant / by,
        }
    }

    /// What is added, and what is taken away.
    pub fn sides(&self) -> [Sum; 2] {
        [1, -1].map(|sign| {
            self.only(|_, factor| factor.signum() == sign).divided(sign).plus_constant((self.constant * sign).max(0))
        })
    }

    pub fn is_zero(&self, ty: Ty) -> bool {
        self.addends.is_empty() && self.constant as u128 & ty.mask() == 0
    }

    pub fn is_multiple_of(&self, other: &Sum, ty: Ty) -> bool {
        let Some((term, &unit)) = other.addends.first_key_value() else { return false };
        let times = self.addends.get(term).map_or(0, |factor| factor / unit);
        let addends = other.addends.iter().map(|(&term, factor)| (term, factor * times)).collect();
        self.minus(&Sum { addends, constant: other.constant * times }).is_zero(ty)
    }
}

/// One of the places that an address may be.
#[derive(Clone)]
pub struct Pointee {
    /// It is the first one for which this holds, or else the last.
    pub when: Term,
    pub object: ObjectId,
    pub row: Term,
    pub offset: Sum,
}

impl Terms {
    /// Keeps what is multiplied as it was written, as the index of an element is.
    pub fn sum(&mut self, term: Term) -> Sum {
        let mut sum = Sum::default();
        self.collect(term, 1, false, &mut MAX_STEPS.clone(), &mut sum);
        sum
    }

    /// Multiplies products out, so that equal values are more often equal sums.
    pub fn expanded(&mut self, term: Term) -> Sum {
        let mut sum = Sum::default();
        self.collect(term, 1, true, &mut MAX_STEPS.clone(), &mut sum);
        sum
    }

    pub fn multiplied_out(&mut self, term: Term) -> Term {
        let sum = self.expanded(term);
        self.total(&sum, self[term].ty)
    }

    fn collect(&mut self, term: Term, factor: i128, deep: bool, steps: &mut u32, sum: &mut Sum) {
        let small = |terms: &Terms, it: Term| terms.signed(it).filter(|it| it.unsigned_abs() <= MAX_FACTOR as u128);
        if let Some(value) = small(self, term) {
            return sum.constant += factor * value;
        }
        let TermNode::Binary(op, _, a, b) = self[term].node else { return sum.push(term, factor) };
        if *steps == 0 && !self[term].has_base {
            return sum.push(term, factor);
        }
        *steps = steps.saturating_sub(1);
        let scale = match (op, small(self, b)) {
            (BinOp::Mul, Some(by)) => Some(by),
            (BinOp::Shl, Some(by @ 0..32)) if deep && by < self[term].ty.bits().into() => Some(1 << by),
            _ => None,
        };
        match (op, scale.map(|by| by * factor).filter(|it| it.abs() <= MAX_FACTOR)) {
            (BinOp::Add | BinOp::Sub, _) => {
                self.collect(a, factor, deep, steps, sum);
                self.collect(b, if op == BinOp::Add { factor } else { -factor }, deep, steps, sum);
            }
            (_, Some(scaled))
                if deep
                    || matches!(self[a].node, TermNode::Binary(BinOp::Mul, _, _, by) if small(self, by).is_some()) =>
            {
                self.collect(a, scaled, deep, steps, sum)
            }
            (_, Some(scaled)) => sum.push(a, scaled),
            (BinOp::Mul, _) if deep && self.constant(b).is_none() => {
                self.multiply_out(term, [a, b], factor, steps, sum)
            }
            _ => sum.push(term, factor),
        }
    }

    fn multiply_out(&mut self, product: Term, sides: [Term; 2], factor: i128, steps: &mut u32, sum: &mut Sum) {
        let [left, right] = sides.map(|side| {
            let mut own = Sum::default();
            self.collect(side, 1, true, steps, &mut own);
            let addends = own.addends.into_iter().map(|(term, factor)| (Some(term), factor));
            Vec::from_iter(addends.chain((own.constant != 0).then_some((None, own.constant))))
        });
        let largest = |side: &[(Option<Term>, i128)]| side.iter().map(|it| it.1.abs()).max().unwrap_or(0);
        let reach = largest(&left).saturating_mul(largest(&right)).saturating_mul(factor.abs());
        if left.len() * right.len() > MAX_PRODUCT || reach > MAX_FACTOR {
            return sum.push(product, factor);
        }
        for (&(a, x), &(b, y)) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
            match (a, b) {
                (Some(a), Some(b)) => sum.push(self.mul(a.min(b), a.max(b)), factor * x * y),
                (Some(only), None) | (None, Some(only)) => sum.push(only, factor * x * y),
                (None, None) => sum.constant += factor * x * y,
            }
        }
    }

    pub fn total(&mut self, sum: &Sum, ty: Ty) -> Term {
        let mut total = self.int(ty, 0);
        for (&term, &factor) in sum.addends.iter().filter(|it| *it.1 > 0) {
            let addend = self.times(term, factor);
            total = self.add(total, addend);
        }
        let starts_with_constant = self.constant(total).is_some();
        total = if starts_with_constant { self.int(ty, sum.constant) } else { total };
        for (&term, &factor) in sum.addends.iter().filter(|it| *it.1 < 0) {
            let taken = self.times(term, -factor);
            total = self.intern(TermNode::Binary(BinOp::Sub, Sign::Unsigned, total, taken), ty);
        }
        if starts_with_constant { total } else { self.plus(total, sum.constant) }
    }

    /// An address that is known to lead somewhere, without the choices that do not.
    pub fn without_dangling(&mut self, address: Term) -> Term {
        let (TermNode::Select(cond, a, b), true) = (self[address].node, self[address].has_base) else { return address };
        let [a, b] =
            [a, b].map(|arm| if self[arm].has_base { self.without_dangling(arm) } else { self.undefined(Ty::U64) });
        self.select(cond, a, b)
    }

    /// A sum with another term in the place of one of its addends.
    pub fn with_addend(&mut self, term: Term, old: Term, new: Term) -> Term {
        let mut sum = self.sum(term);
        let Some(factor) = sum.addends.remove(&old) else { return term };
        let (rest, own) = (self.total(&sum, Ty::U64), self.times(new, factor));
        self.add(own, rest)
    }

    /// A size or an offset over a number that it is known to be a multiple of.
    pub fn exact_quotient(&mut self, term: Term, by: i128, sign: Sign) -> Term {
        let (ty, sum) = (self[term].ty, self.sum(term));
        if sum.divisor() % by == 0 {
            return self.total(&sum.divided(by), ty);
        }
        if let TermNode::Select(cond, a, b) = self[term].node {
            let [a, b] = [a, b].map(|arm| self.exact_quotient(arm, by, sign));
            return self.select(cond, a, b);
        }
        let by = self.int(ty, by);
        self.binary(BinOp::Div, sign, term, by)
    }

    /// Where an address may lead. One that is no object's is left out, since nothing is loaded through a null or a
    /// dangling pointer. `None` if it is made of several addresses.
    pub fn targets(&mut self, address: Term) -> Option<Vec<Pointee>> {
        let sum = self.sum(address);
        let offset = sum.only(|term, _| !self[term].has_base).plus_constant(sum.constant);
        let base = match Vec::from_iter(sum.minus(&offset).addends)[..] {
            [] => return Some(Vec::new()),
            [(base, 1)] => base,
            _ => return None,
        };
        match self[base].node {
            TermNode::Base(object, row) => Some(vec![Pointee { when: Term::TRUE, object, row, offset }]),
            TermNode::Select(cond, a, b) => {
                let (mut first, second) = (self.targets(a)?, self.targets(b)?);
                if !second.is_empty() {
                    let last = first.len().wrapping_sub(1);
                    for (at, target) in first.iter_mut().enumerate() {
                        target.when = if at == last { cond } else { self.and(cond, target.when) };
                    }
                }
                first.extend(second);
                let is_same =
                    |it: &Pointee| (it.object, it.row, &it.offset) == (first[0].object, first[0].row, &first[0].offset);
                if first.iter().all(is_same) {
                    first.truncate(1);
                    first.iter_mut().for_each(|it| it.when = Term::TRUE);
                }
                let back = Sum::default().minus(&offset);
                first.iter_mut().for_each(|target| target.offset = target.offset.minus(&back));
                Some(first)
            }
            _ => None,
        }
    }
}
