//! Conditions that hold for all iterations: proved now, or tested on the parameters before the launch.

use super::facts::{Domain, Facts, Precision};
use crate::ir::poly::Poly;
use crate::ir::{Expr, Operators, Ty};
use crate::isl::Set;
use std::collections::HashMap;

/// The most that a guarded polynomial may reach, so that sums of a few of them fit an `I64`.
const LIMIT: i128 = 1 << 60;

/// What to do about a condition that is not proved.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resort {
    GiveUp,
    /// Guard it, unless that guard could never pass.
    Guard,
    /// Guard it in any case.
    Insist,
}

#[derive(Clone, Default)]
pub struct Guards {
    pub conditions: Vec<Expr>,
    /// Whether one of them only states the usual case, so that the region needs another version for the rest.
    pub has_hoped: bool,
    /// Whether such a condition may be added.
    pub may_hope: bool,
    /// Parameter values that `conditions` already exclude.
    excluded: Vec<Set>,
}

/// The bounds of an affine function over a domain, as `I64` functions of the parameters.
pub type Extremes = [Expr; 2];

/// A domain, with the answers that were already worked out for it.
pub struct Scene {
    pub domain: Domain,
    extents: HashMap<Poly, Option<Extremes>>,
    occupied: Option<Expr>,
}

impl Scene {
    pub fn new(domain: Domain) -> Scene {
        Scene { domain, extents: HashMap::new(), occupied: None }
    }

    /// Whether the domain holds any iteration, as a test of the parameters.
    pub fn occupied(&mut self, facts: &Facts) -> Option<Expr> {
        if self.occupied.is_none() {
            self.occupied = facts.test(&facts.params_of(&self.domain.set));
        }
        self.occupied.clone()
    }

    /// Bounds on `poly` that hold where the domain is occupied. Each level is bounded exactly, and on its own.
    pub fn extent(&mut self, facts: &Facts, poly: &Poly) -> Option<Extremes> {
        let mut sum = [Expr::index(0), Expr::index(0)];
        for (monomial, level) in facts.levels(poly)? {
            let fixed = level.filter(&|m, _| m.iter().all(|&var| facts.is_param(var)));
            let [least, most] =
                self.affine_extent(facts, level.minus(&fixed))?.map(|bound| bound + fixed.expr(Ty::I64));
            let factor = Poly::term(monomial, 1);
            let ends = [least * factor.expr(Ty::I64), most * factor.expr(Ty::I64)];
            let [low, high] = if facts.interval(&factor).0 >= 0 { ends } else { order(ends) };
            sum = [&sum[0] + low, &sum[1] + high];
        }
        Some(sum)
    }

    fn affine_extent(&mut self, facts: &Facts, poly: Poly) -> Option<Extremes> {
        match poly.leading() {
            None => return Some([Expr::index(0), Expr::index(0)]),
            Some((_, coefficient)) if coefficient < 0 => {
                let [least, most] = self.affine_extent(facts, poly.scaled(-1))?;
                return Some([Expr::index(0) - most, Expr::index(0) - least]);
            }
            _ => {}
        }
        let set = &self.domain.set;
        let compute = |poly: &Poly| {
            let range = set.range_of(&facts.affine(poly)?, &|name| facts.names_params(name));
            let [least, most] = range.map(|f| facts.value(&f));
            Some([least?, most?])
        };
        self.extents.entry(poly).or_insert_with_key(compute).clone()
    }
}

fn order([a, b]: Extremes) -> Extremes {
    [(&a).min(&b), a.max(b)]
}

impl Guards {
    pub fn new(may_hope: bool) -> Guards {
        Guards { may_hope, ..Guards::default() }
    }

    pub fn add(&mut self, condition: Expr) {
        if condition != Expr::TRUE && !self.conditions.contains(&condition) {
            self.conditions.push(condition);
        }
    }

    /// Makes sure that no iteration of `scene` is in `bad`.
    pub fn exclude(&mut self, facts: &Facts, scene: &Scene, bad: &Set, resort: Resort) -> bool {
        let bad = scene.domain.set.and(bad);
        if facts.never(&bad) {
            return true;
        }
        if resort == Resort::GiveUp {
            return false;
        }
        let bad = facts.params_of(&bad);
        if resort == Resort::Guard && facts.params_of(&scene.domain.set).and(&facts.context).is_surely_within(&bad) {
            return false;
        }
        if !self.excluded.iter().any(|known| bad.is_surely_within(known)) {
            let Some(test) = facts.test(&bad) else { return false };
            self.add(!test);
            self.excluded.push(bad);
        }
        true
    }

    /// Makes sure that `poly >= 0` in every iteration of `scene`. The caller has bounded its size.
    pub fn nonnegative(&mut self, facts: &Facts, scene: &mut Scene, poly: &Poly, resort: Resort) -> bool {
        if facts.interval(poly).0 >= 0 {
            return true;
        }
        let negative = |poly: &Poly| Some(facts.affine(poly)?.below(&facts.affine(&0.into())?));
        if let Some(bad) = negative(poly) {
            return self.exclude(facts, scene, &bad, resort);
        }
        let Some(levels) = facts.levels(poly) else { return false };
        let signs = levels.iter().filter(|(_, level)| facts.interval(level).0 < 0);
        let bad: Vec<Set> =
            signs.filter_map(|(_, level)| negative(level)).map(|bad| bad.and(&scene.domain.set)).collect();
        let positive_factors = levels.keys().all(|m| facts.interval(&Poly::term(m.clone(), 1)).0 >= 0);
        if positive_factors && bad.iter().all(|bad| facts.never(bad)) {
            return true;
        }
        if resort == Resort::GiveUp || (resort == Resort::Guard && self.starts_negative(facts, scene, poly)) {
            return false;
        }
        let (Some([least, _]), Some(occupied)) = (scene.extent(facts, poly), scene.occupied(facts)) else {
            return false;
        };
        self.add(!occupied | least.at_least(0));
        true
    }

    /// Whether `poly` is like `(y - 1) * w + x` from `y = 0`: it grows with every variable, from below zero.
    fn starts_negative(&self, facts: &Facts, scene: &mut Scene, poly: &Poly) -> bool {
        let least = scene.extent(facts, poly).and_then(|[least, _]| Poly::of(&least));
        least.is_some_and(|least| !least.is_zero() && facts.interval(&least).1 <= 0)
    }

    /// Makes sure that `poly` is a value of the integer type `ty` in every iteration of `scene`.
    pub fn fits(&mut self, facts: &Facts, scene: &mut Scene, poly: &Poly, ty: Ty, resort: Resort) -> bool {
        self.bounded(facts, scene, poly, ty) && (ty.is_signed() || self.nonnegative(facts, scene, poly, resort))
    }

    /// Like `fits`, but a value of an unsigned type may be as far below zero as it may be above.
    pub fn bounded(&mut self, facts: &Facts, scene: &Scene, poly: &Poly, ty: Ty) -> bool {
        let (least, most) = facts.interval(poly);
        let max = ty.range().1;
        if least >= -max - 1 && most <= max {
            return true;
        }
        if !poly.vars().all(|var| facts.is_small(var)) {
            return false;
        }
        let (magnitude, typical) = facts.magnitude(poly);
        if ty.bits() >= 32 && typical < max.min(LIMIT) as f64 {
            self.add(magnitude.at_most(Expr::float(Ty::F64, max.min(LIMIT) as f64)));
            return true;
        }
        let (Some(f), Some(top)) = (facts.affine(poly), facts.affine(&max.into())) else { return false };
        self.exclude(facts, scene, &top.below(&f).or(&f.below(&top.times(-1))), Resort::GiveUp)
    }
}

impl Precision {
    /// How far to go to take a bounds check out of code that runs under this precision.
    pub fn resort(self) -> Resort {
        match self {
            Precision::Exact => Resort::Insist,
            Precision::Data => Resort::Guard,
            Precision::Tangled => Resort::GiveUp,
        }
    }
}
