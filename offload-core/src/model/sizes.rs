//! Reads the sizes of rows that are cut from a flat slice, which are not affine as they stand.

use super::facts::SMALL;
use super::guards::Resort;
use super::poly::Poly;
use super::values::Reader;
use crate::ir::{BinOp, Expr, For, Operators, Stmt, Ty, Var, visit};
use std::collections::{HashMap, HashSet};

/// Loops that are nested less deeply gain too little from affine bounds to pay for a second version of the region.
const DEEP: usize = 3;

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

    /// `min(len - i * n, n)` or `min(i * n + n, len)`, as `chunks` has them, in the hope that no row is cut short.
    pub(super) fn whole_row(&mut self, a: &Expr, b: &Expr) -> Option<Poly> {
        self.ends.contains(&[a.clone(), b.clone()]).then_some(())?;
        let (a, b) = (self.exact(a)?, self.exact(b)?);
        let (guards, facts, scene) = self.parts();
        let (moving, other) = if facts.affine(&a).is_none() { (a, b) } else { (b, a) };
        facts.affine(&other).filter(|_| facts.affine(&moving).is_none())?;
        let falls = moving.terms().any(|(monomial, by)| by < 0 && monomial.iter().any(|&var| !facts.is_param(var)));
        let (least, most) = if falls { (other, moving) } else { (moving, other) };
        let (room, before) = (most.minus(&least), guards.conditions.len());
        let holds =
            guards.bounded(facts, scene, &room, Ty::I64) && guards.nonnegative(facts, scene, &room, Resort::Guard);
        guards.has_hoped |= guards.conditions.len() > before;
        holds.then_some(least)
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
fn expanded<'a>(expr: &Expr, value: &dyn Fn(Var) -> Option<&'a Expr>, depth: u32) -> Option<Poly> {
    let own =
        |var: Var| value(var).filter(|_| depth > 0).and_then(|it| expanded(it, value, depth - 1)).unwrap_or(var.into());
    Poly::of(expr)?.terms().try_fold(Poly::default(), |sum, (monomial, by)| {
        Some(sum.plus(&monomial.iter().try_fold(Poly::from(by), |product, &var| product.times(&own(var)))?))
    })
}
