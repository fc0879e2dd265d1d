//! Computes an element's address from its oldest terms to its newest, so that a loop repeats only what it changes,
//! and neighbouring accesses share a pointer.

use super::lower::{Base, Lowering};
use crate::ir::{BinOp, Expr, Kernel, Ty};
use std::collections::BTreeMap;

/// A product is not multiplied out into more terms than this.
const MAX_TERMS: usize = 16;

/// A constant times some factors.
type Summand<'e> = (Expr, Vec<&'e Expr>);

/// A 64-bit integer as a sum.
fn terms(expr: &Expr) -> Vec<Summand<'_>> {
    match expr {
        Expr::Const(..) => return vec![(expr.clone().cast(Ty::I64), Vec::new())],
        Expr::Cast(_, a) if a.ty().is_int() && a.ty().bits() == 64 => return terms(a),
        Expr::Binary(op @ (BinOp::Add | BinOp::Sub), e) => {
            let signed = terms(&e[1]).into_iter().map(|(by, factors)| (Expr::binary(*op, Expr::index(0), by), factors));
            return terms(&e[0]).into_iter().chain(signed).collect();
        }
        Expr::Binary(BinOp::Mul, e) => {
            let (left, right) = (terms(&e[0]), terms(&e[1]));
            if left.len() * right.len() <= MAX_TERMS {
                return left
                    .iter()
                    .flat_map(|a| right.iter().map(|b| (&a.0 * &b.0, [&a.1[..], &b.1].concat())))
                    .collect();
            }
        }
        _ => {}
    }
    vec![(Expr::index(1), vec![expr])]
}

impl Lowering<'_> {
    /// The place that is `bytes` further on, but for a constant, which is returned too.
    pub fn offset_by(&mut self, place: Base, bytes: &Expr) -> (Base, Expr) {
        if self.is_narrow {
            return self.narrow_offset(place, bytes);
        }
        self.offset_by_terms(place, terms(bytes))
    }

    /// The place that is further on by the terms of `bytes` that all lanes share, and what is left of those bytes.
    /// LLVM would compute many offsets from one pointer in a vector, and take each out again.
    pub fn offset_by_shared(&mut self, place: Base, bytes: &Expr) -> (Base, Expr) {
        let is_shared = |factor: &&Expr| self.recency(factor) < usize::MAX && !factor.uses(&|var| self.varies(var));
        let (shared, own): (Vec<_>, Vec<_>) = terms(bytes).into_iter().partition(|term| term.1.iter().all(is_shared));
        let (place, constant) = self.offset_by_terms(place, shared);
        let product = |(by, factors): Summand| factors.into_iter().fold(by, |all, it| it.clone().cast(Ty::I64) * all);
        (place, own.into_iter().map(product).fold(constant, |sum, term| term + sum))
    }

    fn offset_by_terms(&mut self, mut place: Base, terms: Vec<Summand>) -> (Base, Expr) {
        let mut by_age: BTreeMap<usize, Expr> = BTreeMap::new();
        for (mut product, mut factors) in terms {
            factors.sort_by_key(|factor| self.recency(factor));
            let mut newest = 0;
            for factor in factors {
                let atom = self.atom(&factor.clone().cast(Ty::I64));
                newest = if atom.as_int().is_some() { newest } else { self.recency(factor) };
                product = product * atom;
            }
            let sum = by_age.entry(newest).or_insert(Expr::index(0));
            *sum = &*sum + product;
        }
        let constant = by_age.remove(&0).unwrap_or(Expr::index(0));
        for part in by_age.values() {
            place.pointer = self.advance(place.space, &place.pointer, part);
        }
        (place, constant)
    }

    /// The same in 32 bits. Terms may wrap around, since their sum is known to fit.
    fn narrow_offset(&mut self, mut place: Base, bytes: &Expr) -> (Base, Expr) {
        let (mut all, mut constant) = (terms(bytes), Expr::index(0));
        let is_near = |sum: &Expr| {
            sum.as_int().is_some_and(|sum| sum.abs() < i128::from(i64::from(i32::MAX) - Kernel::NARROW_BYTES))
        };
        all.retain(|(by, factors)| {
            let sum = &constant + by;
            let is_apart = factors.is_empty() && is_near(&sum);
            constant = if is_apart { sum } else { constant.clone() };
            !is_apart
        });
        // One instruction widens, scales and adds.
        let shift = all.iter().filter_map(|(by, _)| by.as_int()).map(i128::trailing_zeros).fold(4, u32::min);
        let scale = 1i64 << shift;
        all.sort_by_key(|(_, factors)| factors.iter().map(|factor| self.recency(factor)).max());
        let mut sum = Expr::int(Ty::I32, 0);
        for (by, factors) in all {
            let first = (by / scale).cast(Ty::I32);
            sum = sum
                + factors.into_iter().fold(first, |product, factor| product * self.atom(&factor.clone().cast(Ty::I32)));
        }
        place.pointer = self.advance(place.space, &place.pointer, &(sum.cast(Ty::I64) * scale));
        (place, constant)
    }
}
