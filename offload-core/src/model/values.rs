//! Reads integer expressions as polynomials, and conditions as sets.
//!
//! A polynomial equals its expression modulo the size of the type, which `+`, `-` and `*` preserve. Whatever needs
//! the true value, such as a comparison, a division or a wider type, first makes sure that the polynomial fits.

use super::ceilings::Ceiling;
use super::facts::{Atom, Domain, Facts, Kind, Precision, floor_div};
use super::guards::{Guards, Resort, Scene};
use crate::ir::poly::Poly;
use crate::ir::{ArrayId, BinOp, Block, Expr, Operators, Region, Stmt, Ty, UnOp, Var};
use crate::isl::{PwAff, Set};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Functions and sets of more convex pieces than this make isl slow, and are taken as unknown.
const MAX_PIECES: i32 = 6;
/// isl takes far longer with each further quotient that a loop has. Those beyond this many are taken as unknown.
const MAX_QUOTIENTS: usize = 4;
/// How many definitions are followed from one use. Longer chains are arithmetic on data, not on subscripts.
const MAX_DEPTH: u32 = 48;

pub struct Reader<'a> {
    pub region: &'a mut Region,
    pub facts: &'a mut Facts,
    pub guards: &'a mut Guards,
    pub definitions: HashMap<Var, Expr>,
    pub mutable: BTreeSet<Var>,
    /// The inputs, and the variables that the prologue declares.
    pub early: BTreeSet<Var>,
    pub prologue: Block,
    /// The operands of the minima that loops end at, if it may be hoped which is the lesser.
    pub ends: HashSet<[Expr; 2]>,
    /// The domains around the current statement, innermost last, each with the values read in it.
    pub scenes: Vec<(Scene, HashMap<Expr, Poly>)>,
    /// Declarations that must precede the current statement.
    pub pending: Block,
    pub resort: Resort,
    pub depth: u32,
    pub fuel: u32,
    /// The answer of `is_tangled` for each variable so far.
    pub tangled: HashMap<Var, bool>,
    /// The variables that stand for opaque values since the last assignment, within the current block.
    pub snapshots: HashMap<Expr, Var>,
    /// The number of scenes in the body of the innermost loop, and what guards have shown of its iterations.
    pub limits: Option<(usize, Set)>,
    /// The two sides of each piece that chooses.
    pub choices: HashMap<Poly, [Poly; 2]>,
    /// The dividends and divisors so far in the current innermost loop.
    pub quotients: BTreeSet<(Poly, i128)>,
    /// The greatest value of each counter whose loop ends at the same place in every block.
    pub stops: BTreeMap<Var, Poly>,
    /// What the checks and the branches that lead here have shown.
    pub bounds: Vec<Ceiling>,
    /// The value of each variable that is never assigned to and has no definition, as `lasting` gives it.
    pub unread: HashMap<Var, Expr>,
    pub versions: HashMap<Var, Var>,
    /// The arrays that the region writes.
    pub stored: BTreeSet<ArrayId>,
}

impl Reader<'_> {
    pub fn domain(&self) -> &Domain {
        &self.scenes.last().expect("the region is a scene").0.domain
    }

    pub fn parts(&mut self) -> (&mut Guards, &Facts, &mut Scene) {
        (self.guards, self.facts, &mut self.scenes.last_mut().expect("the region is a scene").0)
    }

    pub fn under<T>(&mut self, domain: &Domain, read: impl FnOnce(&mut Self) -> T) -> T {
        self.scenes.push((Scene::new(self.domain().and(domain)), HashMap::new()));
        let result = read(self);
        self.scenes.pop();
        result
    }

    /// The value modulo the size of its type. What is not understood becomes an opaque variable.
    pub fn poly(&mut self, expr: &Expr) -> Poly {
        let stable = !expr.loads() && !expr.uses(&|var| self.mutable.contains(&var));
        if let Some(known) = self.scenes.iter().rev().find_map(|(_, known)| known.get(expr)).filter(|_| stable) {
            return known.clone();
        }
        // An operand that always wraps is meant to, so only the value as a whole is insisted on.
        let resort = self.resort;
        self.resort = resort.min(Resort::Guard);
        self.depth += 1;
        let poly = if self.depth < MAX_DEPTH { self.read(expr).filter(Poly::is_tame) } else { None };
        self.depth -= 1;
        self.resort = resort;
        let poly = poly.unwrap_or_else(|| self.opaque(expr));
        if let Some((_, known)) = self.scenes.last_mut().filter(|_| stable) {
            known.insert(expr.clone(), poly.clone());
        }
        poly
    }

    pub fn opaque(&mut self, expr: &Expr) -> Poly {
        let var = match expr {
            Expr::Var(var) if !self.mutable.contains(var) => return (*var).into(),
            _ if expr.loads() => self.region.declare(&mut self.pending, expr.clone()),
            _ => *self
                .snapshots
                .entry(expr.clone())
                .or_insert_with(|| self.region.declare(&mut self.pending, expr.clone())),
        };
        let value = self.lasting(expr);
        self.unread.insert(var, value);
        var.into()
    }

    /// The true value, if it is made of parameters and iterators.
    pub fn exact(&mut self, expr: &Expr) -> Option<Poly> {
        let ty = expr.ty();
        if let Some(value) = expr.as_int().filter(|_| ty.bits() <= 64) {
            return Some(value.into());
        }
        (ty.is_int() && ty.bits() <= 64).then_some(())?;
        let (poly, resort) = (self.poly(expr), self.resort);
        let (guards, facts, scene) = self.parts();
        (poly.vars().all(|var| !facts.is_opaque(var)) && guards.fits(facts, scene, &poly, ty, resort)).then_some(poly)
    }

    /// The true value, if it is affine and an `I64` holds it with room to spare.
    pub fn affine(&mut self, expr: &Expr) -> Option<(Poly, PwAff)> {
        let poly = self.exact(expr)?;
        let f = self.facts.affine(&poly)?;
        let (guards, facts, scene) = self.parts();
        (poly.vars().all(|var| facts.is_small(var)) && guards.bounded(facts, scene, &poly, Ty::I64))
            .then_some((poly, f))
    }

    fn read(&mut self, expr: &Expr) -> Option<Poly> {
        let ty = expr.ty();
        (ty.is_int() && ty.bits() <= 64).then_some(())?;
        match expr {
            Expr::Const(_, bits) if ty.bits() == 64 => Some(i128::from(*bits as i64).into()),
            Expr::Const(..) => expr.as_int().map(Poly::from),
            Expr::Var(var) if self.facts.atom(*var).is_some() => Some((*var).into()),
            Expr::Var(var) => {
                let value = self.definitions.get(var)?.clone();
                self.depth += 1;
                let poly = self.read(&value);
                self.depth -= 1;
                poly.filter(|_| self.depth < MAX_DEPTH)
            }
            Expr::Cast(_, a) if a.ty() == Ty::Bool => self.choice(a, &Expr::int(ty, 1), &Expr::int(ty, 0)),
            Expr::Cast(_, a) if !a.ty().is_int() || a.ty().bits() > 64 => None,
            Expr::Cast(_, a) if ty.bits() <= a.ty().bits() => Some(self.poly(a)),
            Expr::Cast(_, a) => self.exact(a),
            Expr::Unary(UnOp::Neg, a) => Some(self.poly(a).scaled(-1)),
            Expr::Unary(UnOp::Abs, a) => self.choice(&(&**a).below(0), &Expr::unary(UnOp::Neg, (**a).clone()), a),
            Expr::Select(e) => self.choice(&e[0], &e[1], &e[2]),
            Expr::Binary(op, e) => self.binary(*op, &e[0], &e[1]),
            _ => None,
        }
    }

    fn binary(&mut self, op: BinOp, a: &Expr, b: &Expr) -> Option<Poly> {
        let ty = a.ty();
        let power = b.as_int().filter(|&n| (0..i128::from(ty.bits().min(40))).contains(&n)).map(|n| 1 << n);
        match (op, b.as_int().filter(|&n| n > 0 && n < 1 << 40)) {
            (BinOp::Add, _) => Some(self.poly(a).plus(&self.poly(b))),
            (BinOp::Sub, _) => Some(self.poly(a).minus(&self.poly(b))),
            (BinOp::Mul, _) => self.poly(a).times(&self.poly(b)),
            (BinOp::Shl, _) => self.poly(a).times(&power?.into()),
            (BinOp::Shr, _) => self.quotient(a, power?, true),
            (BinOp::Div, Some(divisor)) => self.quotient(a, divisor, false),
            (BinOp::Rem, Some(divisor)) => self.remainder(a, divisor, false),
            (BinOp::And, Some(mask)) if (mask + 1).count_ones() == 1 => self.remainder(a, mask + 1, true),
            (BinOp::Rem, None) => self.wrap_around(a, b).or_else(|| self.rows_left(op, a, b)),
            (BinOp::Div, None) => self.rows_left(op, a, b),
            (BinOp::Min, _) => self.usual_minimum(a, b).or_else(|| self.choice(&a.at_most(b), a, b)),
            (BinOp::Max, _) => self.choice(&a.at_least(b), a, b),
            (BinOp::SaturatingSub, _) if !ty.is_signed() => self.choice(&a.at_least(b), &(a - b), &Expr::int(ty, 0)),
            _ => None,
        }
    }

    /// Declares a variable for `value`, an `I64` no larger than the largest of `parts`, which `f` describes.
    fn piece(&mut self, value: Expr, f: PwAff, range: (i128, i128), parts: &[&Poly]) -> Option<Poly> {
        (f.pieces()? <= MAX_PIECES).then_some(())?;
        let var = self.region.declare(&mut self.pending, value);
        self.define(var, Kind::Piece(f), range, parts);
        Some(var.into())
    }

    pub fn define(&mut self, var: Var, kind: Kind, range: (i128, i128), parts: &[&Poly]) {
        let one = (Expr::float(Ty::F64, 1.0), 1.0);
        let sizes = parts.iter().map(|part| self.facts.magnitude(part));
        let (magnitude, typical) = sizes.fold(one, |a, b| (a.0.max(b.0), f64::max(a.1, b.1)));
        self.facts.define(var, Atom { kind, range, magnitude, typical });
    }

    fn quotient(&mut self, a: &Expr, divisor: i128, floor: bool) -> Option<Poly> {
        let (poly, f) = self.affine(a)?;
        let key = (poly.clone(), divisor);
        (self.quotients.contains(&key) || self.quotients.len() < MAX_QUOTIENTS).then_some(())?;
        self.quotients.insert(key);
        let (least, most) = self.facts.interval(&poly);
        let down = f.floor_div(divisor);
        let (value, f) = match floor || least >= 0 || !a.ty().is_signed() {
            true if divisor.count_ones() == 1 || floor => (floor_div(poly.expr(Ty::I64), divisor), down),
            true => (poly.expr(Ty::I64) / Expr::int(Ty::I64, divisor), down),
            false => {
                let up = f.times(-1).floor_div(divisor).times(-1);
                let f = down.within_else(&PwAff::constant(0).at_most(&f), &up);
                (poly.expr(Ty::I64) / Expr::int(Ty::I64, divisor), f)
            }
        };
        self.piece(value, f, (least.div_euclid(divisor), most.div_euclid(divisor) + i128::from(most < 0)), &[&poly])
    }

    fn remainder(&mut self, a: &Expr, divisor: i128, floor: bool) -> Option<Poly> {
        let whole = self.quotient(a, divisor, floor)?.scaled(divisor);
        let rest = self.exact(a)?.minus(&whole);
        let least = if floor || !a.ty().is_signed() { 0 } else { 1 - divisor };
        self.piece(rest.expr(Ty::I64), self.facts.affine(&rest)?, (least, divisor - 1), &[&divisor.into()])
    }

    /// `a % b` for a neighbour on a periodic grid, where `a` is provably less than one period away from `0..b`.
    fn wrap_around(&mut self, a: &Expr, b: &Expr) -> Option<Poly> {
        let ((value, f), (period, g)) = (self.affine(a)?, self.affine(b)?);
        let strays = g.times(3).at_most(&f).or(&f.at_most(&g.times(-2))).or(&g.at_most(&PwAff::constant(0)));
        self.facts.never(&self.domain().set.and(&strays)).then_some(())?;
        let (x, n) = (value.expr(Ty::I64), period.expr(Ty::I64));
        let (mut result, mut h) = (x.clone(), f.clone());
        for turns in [1, 2, -1] {
            let edge = g.times(turns);
            let beyond = if turns > 0 { edge.at_most(&f) } else { f.at_most(&edge) };
            if turns == 1 && self.facts.never(&self.domain().set.and(&f.below(&edge).or(&g.times(2).at_most(&f)))) {
                return Some(value.minus(&period));
            } else if !self.facts.never(&self.domain().set.and(&beyond)) {
                let shift = &n * turns as i64;
                let test = if turns > 0 { (&x).at_least(&shift) } else { (&x).at_most(&shift) };
                result = Expr::select(test, &x - shift, result);
                h = f.plus(&edge.times(-1)).within_else(&beyond, &h);
            }
        }
        let most = self.facts.interval(&period).1;
        self.piece(result, h, (if a.ty().is_signed() { -most } else { 0 }, most), &[&period])
    }

    fn choice(&mut self, cond: &Expr, yes: &Expr, no: &Expr) -> Option<Poly> {
        let [taken, other] = self.branches(cond);
        (taken.precision == Precision::Exact).then_some(())?;
        if self.facts.never(&self.domain().set.and(&other.set)) {
            return Some(self.poly(yes));
        }
        if self.facts.never(&self.domain().set.and(&taken.set)) {
            return Some(self.poly(no));
        }
        let (a, f) = self.under(&taken, |reader| reader.affine(yes))?;
        let (b, g) = self.under(&other, |reader| reader.affine(no))?;
        let (x, y) = (self.facts.interval(&a), self.facts.interval(&b));
        let (least, most) = yes.ty().range();
        let range = (x.0.min(y.0).max(least), x.1.max(y.1).min(most));
        let value = Expr::select(cond.clone(), a.expr(Ty::I64), b.expr(Ty::I64));
        let piece = self.piece(value, f.within_else(&taken.set, &g), range, &[&a, &b])?;
        self.choices.insert(piece.clone(), [a, b]);
        Some(piece)
    }

    /// When `cond` can be true, and when it can be false, within the current domain.
    pub fn branches(&mut self, cond: &Expr) -> [Domain; 2] {
        self.depth += 1;
        self.fuel = self.fuel.saturating_sub(1);
        let read = if self.depth < MAX_DEPTH && self.fuel > 0 { self.condition(cond) } else { None };
        self.depth -= 1;
        let around = self.domain().set.pieces().unwrap_or(MAX_PIECES);
        let simple = |d: &[Domain; 2]| {
            d.iter().all(|d| d.set.pieces().is_some_and(|n| n <= MAX_PIECES && n * around <= 2 * MAX_PIECES))
        };
        read.filter(simple).unwrap_or_else(|| {
            let precision = if self.is_tangled(cond) { Precision::Tangled } else { Precision::Data };
            [(); 2].map(|()| Domain::everything().at_best(precision))
        })
    }

    fn condition(&mut self, cond: &Expr) -> Option<[Domain; 2]> {
        let holds = match cond {
            Expr::Const(_, bits) => [Set::nothing(), Set::everything()][*bits as usize].clone(),
            Expr::Var(var) if self.facts.is_param(*var) => {
                PwAff::constant(0).below(&self.facts.affine(&(*var).into())?)
            }
            Expr::Var(var) => return Some(self.branches(&self.definitions.get(var)?.clone())),
            Expr::Unary(UnOp::Not, a) => {
                let [yes, no] = self.branches(a);
                return Some([no, yes]);
            }
            Expr::Binary(BinOp::Or, e) => return Some(self.branches(&!(!&e[0] & !&e[1]))),
            Expr::Select(e) => return Some(self.branches(&((&e[0] & &e[1]) | (!&e[0] & &e[2])))),
            Expr::Binary(BinOp::And, e) => {
                let [first, not_first] = self.branches(&e[0]);
                let [second, not_second] = self.under(&first, |reader| reader.branches(&e[1]));
                let both = first.and(&second);
                let set = not_first.set.or(&first.set.and(&not_second.set));
                return Some([both.clone(), Domain { set, ..both }]);
            }
            Expr::Binary(op, e) if op.is_comparison() && e[0].ty().is_int() => {
                let (a, b) = (self.comparable(&e[0])?, self.comparable(&e[1])?);
                match op {
                    BinOp::Lt => a.below(&b),
                    BinOp::Le => a.at_most(&b),
                    BinOp::Gt => b.below(&a),
                    BinOp::Ge => b.at_most(&a),
                    BinOp::Eq => a.equals(&b),
                    _ => a.below(&b).or(&b.below(&a)),
                }
            }
            _ => return None,
        };
        let around = self.domain().set.and(&self.facts.context);
        let sets = [holds.clone(), Set::everything().minus(&holds)];
        Some(sets.map(|set| Domain { set: set.given(&around), precision: Precision::Exact }))
    }

    /// The true value for isl, which can describe an unsigned value that wraps below zero without a guard.
    fn comparable(&mut self, expr: &Expr) -> Option<PwAff> {
        let ty = expr.ty();
        if let Some(value) = expr.as_int() {
            return Some(PwAff::constant(value));
        }
        (ty.bits() <= 64).then_some(())?;
        let poly = self.poly(expr);
        let f = self.facts.affine(&poly)?;
        let (guards, facts, scene) = self.parts();
        guards.bounded(facts, scene, &poly, ty).then_some(())?;
        if ty.is_signed() || guards.nonnegative(facts, scene, &poly, Resort::GiveUp) {
            return Some(f);
        }
        Some(f.within_else(&PwAff::constant(0).at_most(&f), &f.plus(&PwAff::constant(1 << ty.bits()))))
    }

    /// Whether the value depends on an iterator or a size other than through the data.
    fn is_tangled(&mut self, expr: &Expr) -> bool {
        match expr {
            Expr::Load(_) => false,
            Expr::Var(var) if self.facts.atom(*var).is_some() => var.ty.bits() >= 32 && self.facts.is_small(*var),
            Expr::Var(var) => self.tangled.get(var).copied().unwrap_or(false),
            _ => expr.children().iter().any(|child| self.is_tangled(child)),
        }
    }

    /// Notes that `var` is given `value` here.
    pub fn record(&mut self, var: Var, value: &Expr) {
        let tangled = self.is_tangled(value) || self.domain().precision == Precision::Tangled;
        *self.tangled.entry(var).or_default() |= tangled;
    }

    /// The statements that the prologue holds give parameters; what they compute relates those to each other.
    pub fn learn(&mut self, stmt: &Stmt) -> Option<()> {
        let Stmt::Let(var, Expr::Binary(op, e)) = stmt else { return None };
        let param = self.facts.affine(&(*var).into()).filter(|_| var.ty.is_int())?;
        let mut operand = |e: &Expr| self.exact(e).and_then(|poly| self.facts.affine(&poly));
        let (a, b) = (operand(&e[0]), operand(&e[1]));
        let fact = match (op, e[1].as_int()) {
            (BinOp::Min, _) => {
                [a, b].into_iter().flatten().fold(Set::everything(), |all, x| all.and(&param.at_most(&x)))
            }
            (BinOp::Max, _) => {
                [a, b].into_iter().flatten().fold(Set::everything(), |all, x| all.and(&x.at_most(&param)))
            }
            (BinOp::Div, Some(n @ 1..=4096)) if !var.ty.is_signed() => param.equals(&a?.floor_div(n)),
            (BinOp::Shr, Some(n @ 0..=12)) => param.equals(&a?.floor_div(1 << n)),
            _ => return None,
        };
        self.facts.context = self.facts.context.and(&fact);
        Some(())
    }
}
