//! Reads the sizes of rows that are cut from a flat slice, which are not affine as they stand.

use super::facts::{Precision, SMALL};
use super::guards::Resort;
use super::values::Reader;
use crate::ir::poly::Poly;
use crate::ir::{BinOp, Expr, For, Operators, Stmt, Ty, Var, visit};
use crate::isl::PwAff;
use std::collections::{HashMap, HashSet};

/// Loops that are nested less deeply gain too little from affine bounds to pay for a second version of the region.
const DEEP: usize = 2;

/// The operands of each minimum on which the end of a loop depends.
pub fn minima_in_ends(body: &[Stmt], definitions: &HashMap<Var, Expr>) -> HashSet<[Expr; 2]> {
    let (mut pending, mut seen, mut minima) = (Vec::new(), HashSet::new(), HashSet::new());
    if visit::depth(body) >= DEEP {
        visit::each(body, &mut |stmt| pending.extend(if let Stmt::For(l) = stmt { Some(&l.end) } else { None }));
    }
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Var(var) if seen.insert(*var) => pending.extend(definitions.get(var)),
            Expr::Binary(BinOp::Min, sides) => _ = minima.insert((**sides).clone()),
            _ => {}
        }
        pending.extend(expr.children());
    }
    minima
}

impl Reader<'_> {
    /// What to add to a counter, so that a loop over `row[k + 1..]` counts like the textbook's: from `k + 1`, and not from 0.
    pub(super) fn counter_shift(&self, l: &For, start: &Poly, end: &Poly) -> Poly {
        let is_outer = |monomial: &[Var]| matches!(monomial, &[var] if self.facts.is_iter(var));
        let shift = end.filter(&|monomial, by| monomial.is_empty() || (by == -1 && is_outer(monomial))).scaled(-1);
        let (mut values, mut subscript) = (HashMap::new(), None);
        if start.is_zero() && shift.as_constant().is_none() && l.var.ty == Ty::U64 && shift.coefficient(&[]).abs() < 16
        {
            visit::each(&l.body, &mut |stmt| match stmt {
                Stmt::Let(var, value) => _ = values.insert(*var, value),
                _ => {
                    subscript = stmt
                        .stores()
                        .and_then(|access| {
                            access.index.iter().find_map(|at| {
                                let at =
                                    expanded(at, &|var| values.get(&var).copied().or(self.definitions.get(&var)), 8)?;
                                Some((at.slope(l.var).filter(|slope| !slope.is_zero())?, at))
                            })
                        })
                        .or(subscript.take())
                }
            });
        }
        let is_simpler = subscript
            .and_then(|(slope, at)| Some(at.minus(&slope.times(&shift)?).terms().count() < at.terms().count()));
        if is_simpler == Some(true) { shift } else { Poly::default() }
    }

    /// The lesser of two lengths in the usual case: no row of `chunks` is cut short, and a `zip` does not end with what is
    /// left of a slice.
    pub(super) fn usual_minimum(&mut self, a: &Expr, b: &Expr) -> Option<Poly> {
        self.ends.contains(&[a.clone(), b.clone()]).then_some(())?;
        let is_fixed = |reader: &Self, poly: &Poly| poly.vars().all(|var| reader.facts.is_param(var));
        let falls = |reader: &Self, poly: &Poly| {
            let moving = poly.filter(&|monomial, _| monomial.iter().any(|&var| !reader.facts.is_param(var)));
            !moving.is_zero() && moving.terms().all(|(_, by)| by < 0)
        };
        let (least, most) = match (self.exact(a), self.exact(b)) {
            (Some(own), other) if is_fixed(self, &own) && other.as_ref().is_none_or(|it| falls(self, it)) => (own, b),
            (other, Some(own)) if is_fixed(self, &own) && other.as_ref().is_none_or(|it| falls(self, it)) => (own, a),
            (Some(own), Some(other)) if is_fixed(self, &other) && self.facts.affine(&own).is_none() => (own, b),
            (Some(other), Some(own)) if is_fixed(self, &other) && self.facts.affine(&own).is_none() => (own, a),
            _ => return None,
        };
        self.is_plausible(&least, most).then_some(())?;
        let mut before = self.guards.clone();
        if !self.hope_at_most(&least, most, 8) {
            std::mem::swap(self.guards, &mut before);
            return None;
        }
        self.guards.has_hoped |= self.guards.conditions.len() > before.conditions.len();
        Some(least)
    }

    /// Guards that `least` does not exceed the unsigned `most`.
    fn hope_at_most(&mut self, least: &Poly, most: &Expr, depth: u32) -> bool {
        let Some(depth) = depth.checked_sub(1) else { return false };
        match most {
            Expr::Var(var) if self.facts.atom(*var).is_none() && self.definitions.contains_key(var) => {
                self.hope_at_most(least, &self.definitions[var].clone(), depth)
            }
            Expr::Select(parts) => {
                let sides = self.branches(&parts[0]);
                sides.iter().zip(&parts[1..]).all(|(side, value)| {
                    side.precision == Precision::Exact
                        && self.under(side, |reader| reader.hope_at_most(least, value, depth))
                })
            }
            Expr::Binary(BinOp::Add, parts) if parts[1].as_int() == Some(1) && self.exact(most).is_none() => {
                self.hope_at_most(&least.minus(&1.into()), &parts[0], depth)
            }
            Expr::Binary(BinOp::Div, parts) if self.exact(most).is_none() => {
                let scaled = self.exact(&parts[1]).and_then(|by| least.times(&by));
                scaled.is_some_and(|scaled| self.hope_at_most(&scaled, &parts[0], depth))
            }
            _ => self.exact(most).is_some_and(|most| {
                let (room, (guards, facts, scene)) = (most.minus(least), self.parts());
                guards.bounded(facts, scene, &room, Ty::I64) && guards.nonnegative(facts, scene, &room, Resort::Guard)
            }),
        }
    }

    /// Whether `least` may be long and the lesser in all iterations, and is not the greater in all.
    fn is_plausible(&mut self, least: &Poly, most: &Expr) -> bool {
        let most = self.exact(most).and_then(|most| self.facts.affine(&most));
        self.facts.affine(least).zip(most).is_none_or(|(least, most)| {
            let (here, facts) = (&self.domain().set, &*self.facts);
            let long = facts.params_of(&here.and(&PwAff::constant(64).at_most(&least)));
            !facts.never(&here.and(&least.below(&most)))
                && !facts.never(&long.minus(&facts.params_of(&here.and(&most.below(&least)))))
        })
    }

    /// The quotient or the remainder of `len - i * n` by `n`, as in what `split_at` has left of a matrix.
    pub(super) fn rows_left(&mut self, op: BinOp, a: &Expr, b: &Expr) -> Option<Poly> {
        let is_size = |reader: &Self, poly: &Poly| {
            poly.vars().all(|var| reader.facts.is_param(var) && reader.facts.is_small(var))
        };
        (a.ty() == Ty::U64).then_some(())?;
        let width = Some(self.poly(b)).filter(|width| is_size(self, width) && width.as_constant().is_none())?;
        let whole = self.poly(a);
        let rows = whole.divide(&width)?.0;
        let len = whole.minus(&rows.times(&width)?);
        (!is_size(self, &rows) && is_size(self, &len) && self.facts.affine(&rows).is_some()).then_some(())?;
        (self.resort != Resort::GiveUp && self.exact(a).is_some()).then_some(())?;
        let (guards, facts, scene) = self.parts();
        let is_natural = [len.clone(), width.minus(&1.into())]
            .iter()
            .all(|it| guards.fits(facts, scene, it, Ty::U64, Resort::Guard));
        is_natural.then_some(())?;
        guards.add(!scene.occupied(facts)? | len.expr(Ty::U64).at_most(SMALL as i64));
        let own = self.size(len.expr(Ty::U64).op(op, width.expr(Ty::U64)));
        Some(if op == BinOp::Div { rows.plus(&own.into()) } else { own.into() })
    }

    /// A parameter for a value that is small wherever it is used.
    fn size(&mut self, value: Expr) -> Var {
        let value = value.min(SMALL as i64);
        let known = self.prologue.iter().find(|stmt| stmt.exprs()[0] == &value).and_then(Stmt::declares);
        known.filter(|&var| self.facts.is_param(var)).unwrap_or_else(|| {
            let var = self.region.declare(&mut self.prologue, value);
            self.facts.define_param(var, (0, SMALL));
            self.early.insert(var);
            var
        })
    }
}

/// The polynomial of `expr` with the `value` of each variable for it, as far as those are polynomials.
pub fn expanded<'a>(expr: &Expr, value: &dyn Fn(Var) -> Option<&'a Expr>, depth: u32) -> Option<Poly> {
    let own =
        |var: Var| value(var).filter(|_| depth > 0).and_then(|it| expanded(it, value, depth - 1)).unwrap_or(var.into());
    Poly::of(expr)?.terms().try_fold(Poly::default(), |sum, (monomial, by)| {
        Some(sum.plus(&monomial.iter().try_fold(Poly::from(by), |product, &var| product.times(&own(var)))?))
    })
}
