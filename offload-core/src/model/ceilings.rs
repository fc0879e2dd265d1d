//! Bounds on the parts of a subscript that depend on data. A check against the row, or a remainder by its length, keeps
//! `i * n + k` in row `i` whatever `k` is.

use super::facts::{Facts, Kind};
use super::guards::Resort;
use super::values::Reader;
use crate::ir::poly::Poly;
use crate::ir::{ArrayId, BinOp, Expr, Storage, Ty, UnOp, Var};
use crate::isl::{PwAff, Set};
use std::collections::HashMap;

const MAX_DEPTH: u32 = 8;

/// That an unsigned value is below another, or with the flag at most that.
#[derive(Clone, PartialEq)]
pub struct Ceiling(pub Expr, pub Expr, pub bool);

/// A subscript with a *stand-in* for each part that is only known to lie in a range.
#[derive(Clone)]
pub struct Widened {
    pub poly: Poly,
    /// The ranges.
    pub set: Set,
    /// The bounds that it rests on.
    bounds: Vec<Ceiling>,
    /// Each stand-in, with the most that it is.
    ranges: Vec<(Var, Poly)>,
}

impl Widened {
    /// All about it but the names of its stand-ins.
    fn outline(&self) -> (Poly, Vec<(Option<Poly>, &Poly)>) {
        let rest = self.poly.filter(&|monomial, _| self.ranges.iter().all(|it| !monomial.contains(&it.0)));
        (rest, self.ranges.iter().map(|(var, most)| (self.poly.slope(*var), most)).collect())
    }
}

#[derive(Default)]
pub struct Ceilings {
    /// `None` if it does not hold wherever that subscript is used.
    widened: HashMap<(ArrayId, Expr), Option<Widened>>,
    pub stand_ins: Vec<Var>,
}

impl Facts {
    pub fn widened(&self, array: ArrayId, subscript: &Expr) -> Option<&Widened> {
        self.ceilings.widened.get(&(array, subscript.clone()))?.as_ref()
    }

    /// The terms that keep a polynomial from being split into affine levels.
    fn unknown_part(&self, poly: &Poly) -> Poly {
        poly.filter(&|monomial, factor| self.levels(&Poly::term(monomial.clone(), factor)).is_none())
    }
}

impl Reader<'_> {
    /// Notes the bounds that follow if a condition has that value.
    pub fn note_bounds(&mut self, cond: &Expr, holds: bool) {
        match cond {
            Expr::Var(var) => self.definitions.get(var).cloned().iter().for_each(|it| self.note_bounds(it, holds)),
            Expr::Unary(UnOp::Not, inner) => self.note_bounds(inner, !holds),
            Expr::Binary(op @ (BinOp::And | BinOp::Or), sides) if holds == (*op == BinOp::And) => {
                sides.iter().for_each(|side| self.note_bounds(side, holds))
            }
            Expr::Binary(op @ (BinOp::Lt | BinOp::Le | BinOp::Gt | BinOp::Ge), sides)
                if sides[0].ty().is_int() && !sides[0].ty().is_signed() && !cond.loads() =>
            {
                let low = usize::from(matches!(op, BinOp::Lt | BinOp::Le) != holds);
                let may_equal = matches!(op, BinOp::Le | BinOp::Ge) == holds;
                let [low, high] = [low, 1 - low].map(|at| self.lasting(&sides[at]));
                self.bounds.push(Ceiling(low, high, may_equal));
            }
            _ => {}
        }
    }

    /// Forgets what is known of the variables that are assigned to.
    pub fn forget_values(&mut self) {
        self.snapshots.clear();
        self.versions.clear();
    }

    /// The expression with a name for the present value of each variable that is assigned to. Nothing declares those.
    pub fn lasting(&mut self, expr: &Expr) -> Expr {
        expr.replace(&mut |part| match part {
            Expr::Var(var) if self.mutable.contains(var) => {
                Some((*self.versions.entry(*var).or_insert_with(|| self.region.new_var("", var.ty))).into())
            }
            _ => None,
        })
    }

    /// The polynomial with the sums written out that only a variable which is assigned to has kept opaque.
    fn written_out(&mut self, mut poly: Poly) -> Option<Poly> {
        for _ in 0..MAX_DEPTH {
            let is_sum = |it: &Expr| matches!(it, Expr::Var(_) | Expr::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul, _));
            let sum = |var| {
                Some((
                    var,
                    self.unread.get(&var).filter(|it| is_sum(it) && !it.loads() && it.ty().bits() == 64)?.clone(),
                ))
            };
            let Some((var, value)) = poly.vars().filter(|&var| self.facts.is_opaque(var)).find_map(sum) else { break };
            poly = poly.plus(&poly.slope(var)?.times(&self.poly(&value).minus(&var.into()))?);
        }
        Some(poly)
    }

    /// Notes a use of `subscript`, which is `poly` written out.
    pub fn widen(&mut self, array: ArrayId, poly: &Poly, subscript: &Expr) {
        let is_window =
            matches!(self.region.array(array).storage, Storage::Buffer(it) if self.region.windows.contains(&it));
        if self.facts.levels(poly).is_some() || !is_window && !self.stored.contains(&array) {
            return;
        }
        let key = (array, subscript.clone());
        let widened = match self.facts.ceilings.widened.remove(&key) {
            // A cursor that has moved on has been checked anew.
            Some(known) => known.filter(|it| {
                it.bounds.iter().all(|bound| self.bounds.contains(bound))
                    || self.widened_here(poly, is_window).is_some_and(|here| here.outline() == it.outline())
            }),
            None => self.widened_here(poly, is_window),
        };
        self.facts.ceilings.widened.insert(key, widened);
    }

    fn widened_here(&mut self, poly: &Poly, is_window: bool) -> Option<Widened> {
        let resort = std::mem::replace(&mut self.resort, Resort::GiveUp);
        let has_rows =
            |facts: &Facts, it: &Poly| it.vars().any(|var| facts.atom(var).is_some() && !facts.is_param(var));
        let whole = self.written_out(poly.clone()).filter(|it| is_window || has_rows(self.facts, it));
        let widened = whole.and_then(|it| self.widened(&it));
        self.resort = resort;
        widened
    }

    fn widened(&mut self, poly: &Poly) -> Option<Widened> {
        let mut widened =
            Widened { poly: poly.clone(), set: Set::everything(), bounds: Vec::new(), ranges: Vec::new() };

        let mut parts = Vec::new();
        for bound in self.bounds.clone().into_iter().rev().filter(|bound| bound.0.ty() == Ty::U64) {
            let part = self.poly(&bound.0);
            parts.push((self.written_out(part)?, bound));
        }
        parts.sort_by_key(|it| std::cmp::Reverse(self.facts.unknown_part(&it.0).terms().count()));
        for (part, bound) in parts {
            let Some(high) = self.row_length(&bound.1, MAX_DEPTH) else { continue };
            // A bound on the whole subscript keeps it in no row.
            if part != *poly && self.stand_in(&mut widened, &part, high.minus(&i128::from(!bound.2).into())).is_some() {
                widened.bounds.push(bound);
            }
        }
        for var in Vec::from_iter(widened.poly.vars().filter(|&var| self.facts.is_opaque(var))) {
            if let Some(most) = self.ceiling(&var.into(), &mut widened.bounds, MAX_DEPTH) {
                self.stand_in(&mut widened, &var.into(), most);
            }
        }
        let known = widened.poly.minus(&self.facts.unknown_part(&widened.poly));
        let (guards, facts, scene) = self.parts();
        (widened.poly != *poly && guards.bounded(facts, scene, &known, Ty::I64)).then_some(widened)
    }

    /// Replaces a part that is within `0..=most`, if that leaves less unknown.
    fn stand_in(&mut self, widened: &mut Widened, part: &Poly, most: Poly) -> Option<()> {
        let (unknown, to) = (self.facts.unknown_part(part), self.facts.affine(&most)?);
        let (monomial, factor) = unknown.leading()?;
        let times = widened.poly.multiples_of(monomial, factor);
        let rest = widened.poly.minus(&times.times(part)?);
        let [before, after] = [&widened.poly, &rest].map(|it| self.facts.unknown_part(it).terms().count());
        let is_small = most.vars().all(|var| self.facts.is_small(var));
        (after + unknown.terms().count() <= before && is_small && times.vars().all(|var| self.facts.is_param(var)))
            .then_some(())?;
        let var = self.region.new_var("", Ty::I64);
        self.define(var, Kind::Counter, (0, self.facts.interval(&most).1.max(0)), &[&most]);
        self.facts.ceilings.stand_ins.push(var);
        let value = self.facts.affine(&var.into())?;
        widened.poly = rest.plus(&times.times(&var.into())?);
        widened.set = widened.set.and(&PwAff::constant(0).at_most(&value)).and(&value.at_most(&to));
        widened.ranges.push((var, most));
        Some(())
    }

    /// An affine function that an unsigned length does not exceed. Of the two that bound a last chunk, it is the even one.
    fn row_length(&mut self, expr: &Expr, depth: u32) -> Option<Poly> {
        let depth = depth.checked_sub(1)?;
        match expr {
            Expr::Var(var) if self.facts.is_opaque(*var) => self.row_length(&self.definitions.get(var)?.clone(), depth),
            Expr::Binary(BinOp::Min, sides) => {
                let mut all = Vec::from_iter(sides.iter().filter_map(|side| self.row_length(side, depth)));
                all.sort_by_key(|it| it.vars().any(|var| !self.facts.is_param(var)));
                all.into_iter().next()
            }
            _ => self.affine(expr).map(|found| found.0),
        }
    }

    fn is_natural(&mut self, expr: &Expr, depth: u32) -> bool {
        let Some(depth) = depth.checked_sub(1).filter(|_| expr.ty().is_signed()) else { return !expr.ty().is_signed() };
        if let Some(poly) = self.exact(expr) {
            let (guards, facts, scene) = self.parts();
            return guards.nonnegative(facts, scene, &poly, Resort::Guard);
        }
        match expr {
            Expr::Var(var) => self.definitions.get(var).cloned().is_some_and(|it| self.is_natural(&it, depth)),
            Expr::Binary(BinOp::Max | BinOp::And, sides) => sides.iter().any(|it| self.is_natural(it, depth)),
            Expr::Binary(BinOp::Min, sides) => sides.iter().all(|it| self.is_natural(it, depth)),
            Expr::Binary(BinOp::Rem, sides) => self.is_natural(&sides[0], depth),
            Expr::Cast(ty, a) => a.ty().is_int() && a.ty().bits() < ty.bits() && self.is_natural(a, depth),
            _ => false,
        }
    }

    /// The value of a variable that is never assigned to.
    fn defined(&self, expr: &Expr) -> Expr {
        let value = if let Expr::Var(var) = expr { self.definitions.get(var).or(self.unread.get(var)) } else { None };
        value.map_or_else(|| expr.clone(), |value| self.defined(value))
    }

    /// An affine function such that the value is within 0 and that. The bounds that say so are added to `used`.
    fn ceiling(&mut self, expr: &Expr, used: &mut Vec<Ceiling>, depth: u32) -> Option<Poly> {
        let (depth, ty, value) = (depth.checked_sub(1)?, expr.ty(), self.defined(expr));
        (ty.is_int() && ty.bits() <= 64).then_some(())?;
        if let Some((poly, _)) = self.affine(&value) {
            return self.is_natural(&value, depth).then_some(poly);
        }
        let is_this = |bound: &&Ceiling| !value.loads() && self.defined(&bound.0) == value;
        for bound in Vec::from_iter(self.bounds.iter().filter(is_this).cloned()) {
            if let Some(high) = self.row_length(&bound.1, depth) {
                used.push(bound.clone());
                return Some(high.minus(&i128::from(!bound.2).into()));
            }
        }
        let found = match &value {
            Expr::Cast(_, a) if a.ty().bits() < ty.bits() || !ty.is_signed() => self.ceiling(a, used, depth),
            Expr::Binary(BinOp::Rem, sides) if self.is_natural(&sides[0], depth) => {
                self.ceiling(&sides[1], used, depth).map(|it| it.minus(&1.into()))
            }
            Expr::Binary(BinOp::And, sides) => sides.iter().rev().find_map(|it| self.ceiling(it, used, depth)),
            Expr::Binary(BinOp::Min, sides) if self.is_natural(&value, depth) => {
                let affine = sides.iter().find_map(|it| self.affine(it)).map(|found| found.0);
                affine.or_else(|| sides.iter().find_map(|it| self.ceiling(it, used, depth)))
            }
            Expr::Binary(BinOp::Shr | BinOp::Div | BinOp::SaturatingSub, sides) if !ty.is_signed() => {
                self.ceiling(&sides[0], used, depth)
            }
            Expr::Select(parts) => self
                .euclidean_divisor(parts)
                .and_then(|it| self.ceiling(&it, used, depth))
                .map(|it| it.minus(&1.into())),
            _ => None,
        };
        found.or((!ty.is_signed() && ty.bits() <= 16).then(|| ty.range().1.into()))
    }

    /// The `b` of `a.rem_euclid(b)`, which is `if r < 0 { r + b.abs() } else { r }`.
    fn euclidean_divisor(&self, [cond, negative, other]: &[Expr; 3]) -> Option<Expr> {
        let [cond, negative, rest] = [cond, negative, other].map(|it| self.defined(it));
        let (Expr::Binary(BinOp::Lt, test), Expr::Binary(BinOp::Add, sum), Expr::Binary(BinOp::Rem, sides)) =
            (&cond, &negative, &rest)
        else {
            return None;
        };
        let (divisor, size) = (self.defined(&sides[1]), self.defined(&sum[1]));
        let is_size = match &size {
            Expr::Unary(UnOp::Abs, it) => self.defined(it) == divisor,
            Expr::Select(it) => match it.each_ref().map(|it| self.defined(it)) {
                [Expr::Binary(BinOp::Lt, test), Expr::Binary(BinOp::Sub, negated), other] => {
                    [&test[0], &negated[1], &other].iter().all(|it| self.defined(it) == divisor)
                        && [&test[1], &negated[0]].iter().all(|it| it.as_int() == Some(0))
                }
                _ => false,
            },
            _ => size == divisor,
        };
        let is_of_rest = self.defined(&test[0]) == rest && self.defined(&sum[0]) == rest;
        (is_of_rest && test[1].as_int() == Some(0) && is_size).then_some(divisor)
    }
}
