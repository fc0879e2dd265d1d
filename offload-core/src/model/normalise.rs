//! Rewrites loop bounds and subscripts as polynomials, and turns the checks on them into guards.

use super::facts::{Domain, Facts, Kind, Precision};
use super::guards::{Guards, Resort, Scene};
use super::params;
use super::values::Reader;
use crate::ir::poly::Poly;
use crate::ir::{Access, ArrayId, BinOp, Block, CheckKind, Divergence, Expr, For, Region, Stmt, Ty, UnOp, visit};
use crate::isl::{self, PwAff, Set};
use std::collections::HashMap;

/// isl's operations for the expressions of one statement.
const BUDGET: u32 = 400_000;
/// How many conditions are read for one statement.
const FUEL: u32 = 300;

/// Returns the prologue, which declares the derived parameters.
pub fn run(region: &mut Region, facts: &mut Facts, guards: &mut Guards) -> Block {
    isl::budget(BUDGET);
    let params::Params { prologue, definitions, guards: sizes } = params::find(region, facts);
    sizes.into_iter().for_each(|guard| guards.add(guard));
    let body = std::mem::take(&mut region.body);
    let mut reader = Reader {
        mutable: visit::Effects::of(&body).assigned,
        stored: visit::Effects::of(&body).stored,
        bounds: Vec::new(),
        prologue: prologue.clone(),
        ends: if guards.may_hope { super::sizes::minima_in_ends(&body, &definitions) } else { Default::default() },
        unread: prologue.iter().filter_map(|it| Some((it.declares()?, it.exprs()[0].clone()))).collect(),
        versions: HashMap::new(),
        early: prologue.iter().filter_map(Stmt::declares).chain(region.inputs.iter().copied()).collect(),
        region,
        facts,
        guards,
        definitions,
        scenes: vec![(Scene::new(Domain::everything()), HashMap::new())],
        pending: Vec::new(),
        resort: Resort::GiveUp,
        depth: 0,
        fuel: FUEL,
        tangled: HashMap::new(),
        snapshots: HashMap::new(),
        choices: HashMap::new(),
        limits: None,
        quotients: Default::default(),
        stops: Default::default(),
    };
    for stmt in &prologue {
        reader.learn(stmt);
    }
    let mut declared = std::mem::take(&mut reader.pending);
    declared.extend(reader.block(body));
    let prologue = reader.prologue;
    region.body = declared;
    prologue
}

/// Whether the checks in `l` may differ from one iteration to the next. Those of a time loop do not.
fn steers_checks(l: &For) -> bool {
    let apart = Divergence::of_values(&l.body, [l.var]);
    visit::any(&l.body, &|stmt| apart.affects(stmt) && visit::any(stmt.alone(), &Stmt::is_check))
}

impl Reader<'_> {
    fn block(&mut self, block: Block) -> Block {
        let (mut out, outer, bounds) = (Vec::new(), self.scenes.len(), self.bounds.len());
        self.forget_values();
        for stmt in block {
            isl::budget(BUDGET);
            self.fuel = FUEL;
            self.resort = if self.domain().precision == Precision::Tangled { Resort::GiveUp } else { Resort::Guard };
            let Some(stmt) = self.stmt(stmt, &mut out) else { continue };
            if let Some(rest) = self.facts.after(&stmt) {
                self.scenes.push((Scene::new(self.domain().and(&rest)), HashMap::new()));
            }
            if let Stmt::Check(check) = &stmt {
                self.note_bounds(&check.cond, true);
            } else if matches!(stmt, Stmt::Assign(..)) {
                self.forget_values();
            }
            out.push(stmt);
        }
        self.forget_values();
        self.scenes.truncate(outer);
        self.bounds.truncate(bounds);
        out
    }

    /// Appends what must precede the statement to `out`.
    fn stmt(&mut self, mut stmt: Stmt, out: &mut Block) -> Option<Stmt> {
        if let Stmt::Check(check) = &stmt {
            let resort = match (check.kind, self.domain().precision) {
                (CheckKind::Assumption, _) => Resort::Insist,
                (CheckKind::Other, Precision::Data) => Resort::GiveUp,
                (_, precision) => precision.resort(),
            };
            let guarded = self.demand(&check.cond, resort);
            out.append(&mut self.pending);
            if guarded {
                self.note_limit(&check.cond);
                return None;
            }
        }
        for expr in stmt.exprs_mut() {
            *expr = self.rewrite_loads(expr);
        }
        if let Stmt::Let(var, value) = &stmt
            && !self.mutable.contains(var)
            && !self.definitions.contains_key(var)
        {
            let value = self.lasting(value);
            self.unread.insert(*var, value);
        }
        match &mut stmt {
            Stmt::Store(access, _) => {
                access.index = access.index.iter().map(|e| self.subscript(access.array, e)).collect()
            }
            Stmt::Let(var, value) | Stmt::Assign(var, value, _) => self.record(*var, value),
            Stmt::If(cond, yes, no) => {
                let branches = self.branches(cond);
                let var = self.region.declare(&mut self.pending, cond.clone());
                out.append(&mut self.pending);
                let (test, outer) = (std::mem::replace(cond, var.into()), self.bounds.len());
                for ((body, holds), domain) in [(yes, true), (no, false)].into_iter().zip(&branches) {
                    self.note_bounds(&test, holds);
                    *body = self.under(domain, |reader| reader.block(std::mem::take(body)));
                    self.bounds.truncate(outer);
                }
                self.facts.branches.insert(var, branches);
            }
            Stmt::For(l) => {
                self.quotients.clear();
                let most = self.count_from_zero(l);
                let domain = self.bounds(l, most);
                l.open = !self.facts.is_iter(l.var) || visit::escape(&l.body).is_some();
                for bound in [&mut l.start, &mut l.end] {
                    if bound.loads() || bound.uses(&|var| self.mutable.contains(&var)) {
                        *bound = self.region.declare(&mut self.pending, bound.clone()).into();
                    }
                }
                out.append(&mut self.pending);
                let outer = self.limits.replace((self.scenes.len() + 1, Set::everything()));
                l.body = self.under(&domain, |reader| reader.block(std::mem::take(&mut l.body)));
                let limits =
                    std::mem::replace(&mut self.limits, outer).filter(|_| domain.precision == Precision::Exact);
                let domain = limits.map_or(domain.clone(), |(_, set)| Domain { set: domain.set.and(&set), ..domain });
                l.open |= visit::any(&l.body, &Stmt::is_check) && visit::any(&l.body, &Stmt::is_unbounded);
                self.facts.loops.insert(l.var, domain);
            }
            Stmt::Loop(body, ..) | Stmt::Scope(_, body) => {
                *body = self.under(&Domain::everything(), |reader| reader.block(std::mem::take(body)));
            }
            _ => {}
        }
        out.append(&mut self.pending);
        Some(stmt)
    }

    /// A guard has made sure of `cond`. If it keeps an iterator within a row of constant length, and is met in each iteration of
    /// the innermost loop, it joins that loop's domain, which then shows that the rows keep apart.
    fn note_limit(&mut self, cond: &Expr) -> Option<()> {
        let Expr::Binary(BinOp::Lt, sides) = cond else { return None };
        let (len, (at, f)) = (sides[1].as_int()?, self.affine(&sides[0])?);
        let is_free = at.vars().all(|var| self.facts.is_iter(var)) && self.facts.interval(&at).1 > 2 * len;
        let (depth, limits) = self.limits.as_mut().filter(|_| is_free)?;
        (*depth == self.scenes.len()).then(|| *limits = limits.and(&f.below(&PwAff::constant(len))))
    }

    fn rewrite_loads(&mut self, expr: &Expr) -> Expr {
        if !expr.loads() {
            return expr.clone();
        }
        expr.replace(&mut |e| {
            let Expr::Load(access) = e else { return None };
            let index = access.index.iter().map(|e| self.rewrite_loads(e)).collect::<Vec<_>>();
            Some(Expr::Load(Access {
                index: index.iter().map(|e| self.subscript(access.array, e)).collect(),
                ..*access
            }))
        })
    }

    /// The subscript as a polynomial that is its true value, unless it has an opaque variable.
    fn subscript(&mut self, array: ArrayId, expr: &Expr) -> Expr {
        let mut poly = self.poly(expr);
        let (guards, facts, scene) = self.parts();
        if !poly.vars().any(|var| facts.is_opaque(var)) && !guards.bounded(facts, scene, &poly, Ty::I64) {
            poly = self.region.declare(&mut self.pending, expr.clone()).into();
        }
        let slopes = poly.vars().filter(|&var| self.facts.is_iter(var)).filter_map(|var| poly.slope(var));
        let lens = Vec::from_iter(
            slopes.filter(|it| it.as_constant().is_none() && it.vars().all(|var| self.facts.is_param(var))),
        );
        self.facts.row_lens.entry(array).or_default().extend(lens);
        let subscript = poly.expr(Ty::I64).cast(Ty::U64);
        self.widen(array, &poly, &subscript);
        subscript
    }

    /// Makes a loop such as `i * n..i * n + m` count from 0, which gives it affine bounds. If its end is the lesser of
    /// such a value and another, the result is that limit to its length.
    fn count_from_zero(&mut self, l: &mut For) -> Option<Poly> {
        let start = self.exact(&l.start).filter(|start| self.facts.affine(start).is_none())?;
        let length = |reader: &mut Self, end: &Expr| {
            let length = reader.exact(end)?.minus(&start).plus(&i128::from(l.inclusive).into());
            reader.facts.affine(&length).map(|_| length)
        };
        let is_natural = |reader: &Self, length: &Poly| reader.facts.interval(length).0 >= 0;
        let mut end = l.end.clone();
        while let Some(value) = if let Expr::Var(var) = end { self.definitions.get(&var) } else { None } {
            end = value.clone();
        }
        let (ty, count, most) = match (length(self, &end), &end) {
            (Some(length), _) if is_natural(self, &length) => (Ty::U64, length.expr(Ty::I64), None),
            // As for `i * n + 1..i * n + n - 1`, the length may be negative.
            (Some(length), _) if length.vars().all(|var| self.facts.is_small(var)) => {
                (Ty::I64, length.expr(Ty::I64), None)
            }
            (None, Expr::Binary(BinOp::Min, ends)) if l.var.ty == Ty::U64 => (
                Ty::U64,
                For { open: true, ..l.with_body(Vec::new()) }.count(),
                Some(ends.iter().find_map(|end| length(self, end).filter(|length| is_natural(self, length)))?),
            ),
            _ => return None,
        };
        let counter = self.region.new_var("", ty);
        let value = (start.expr(Ty::I64).cast(ty) + counter).cast(l.var.ty);
        self.definitions.insert(l.var, value.clone());
        if let (Some(_), Expr::Binary(BinOp::Min, ends)) = (&most, &end) {
            let fixed = ends
                .iter()
                .find_map(|end| self.exact(end).filter(|end| end.vars().all(|var| self.facts.is_param(var))));
            self.stops.extend(fixed.map(|end| (counter, end.minus(&start).minus(&i128::from(!l.inclusive).into()))));
        }
        l.body.insert(0, Stmt::Let(l.var, value));
        (l.var, l.start, l.end, l.inclusive) = (counter, Expr::int(ty, 0), count.cast(ty), false);
        most
    }

    /// Gives a loop with affine bounds an `I64` iterator and an exclusive end. Returns when its iterations run.
    fn bounds(&mut self, l: &mut For, most: Option<Poly>) -> Domain {
        // A loop that may be left early is often given a bound that it never reaches.
        let precision = match visit::escape(&l.body) {
            Some(_) if steers_checks(l) => Precision::Tangled,
            Some(_) => Precision::Data,
            None => Precision::Exact,
        };
        let Some(((start, from), (last, to))) = self.affine(&l.start).zip(self.affine(&l.end)) else {
            let bounds = &l.start + &l.end;
            self.record(l.var, &bounds);
            return self.counter(l, most).unwrap_or(Domain::everything().at_best(precision.max(Precision::Data)));
        };
        let end = last.plus(&i128::from(l.inclusive).into());
        let shift = self.counter_shift(l, &start, &end);
        let by = self.facts.affine(&shift).expect("it is part of the end");
        let (start, end, from, to) = (start.plus(&shift), end.plus(&shift), from.plus(&by), to.plus(&by));
        let iter = self.region.new_var(self.region.var_name(l.var).to_owned(), Ty::I64);
        let (least, most) = if shift.is_zero() { l.var.ty } else { Ty::I64 }.range();
        let range = (self.facts.interval(&start).0.max(least), self.facts.interval(&end).1.saturating_sub(1).min(most));
        self.define(iter, Kind::Iter, (range.0, range.1.max(range.0)), &[&start, &end]);
        let f = self.facts.affine(&iter.into()).expect("an iterator is affine");
        let set = from.at_most(&f).and(&if l.inclusive { f.at_most(&to) } else { f.below(&to) });

        let value = (iter - shift.expr(Ty::I64)).cast(l.var.ty);
        self.definitions.insert(l.var, value.clone());
        l.body.insert(0, Stmt::Let(l.var, value));
        (l.var, l.start, l.end) = (iter, start.expr(Ty::I64), end.expr(Ty::I64));
        (l.inclusive, l.step) = (false, Expr::index(1));
        if let Some((start, end)) = self.as_extremum(&start, BinOp::Max).zip(self.as_extremum(&end, BinOp::Min)) {
            (l.start, l.end) = (start, end);
        }
        Domain { set, precision }
    }

    /// A bound that chooses, as the greater or the lesser of its sides if it is that. Both ends of a window that is cut short
    /// at the edges then show how they slide.
    fn as_extremum(&self, bound: &Poly, op: BinOp) -> Option<Expr> {
        let more = bound.coefficient(&[]);
        let sides = self.choices.get(&bound.minus(&more.into()))?.each_ref().map(|side| side.plus(&more.into()));
        let own = self.facts.affine(bound)?;
        let is_bounded = |side: &Poly| {
            let beyond = |f: PwAff| if op == BinOp::Max { own.below(&f) } else { f.below(&own) };
            side.vars().all(|var| self.facts.is_param(var) || self.facts.is_iter(var))
                && self.facts.affine(side).is_some_and(|f| self.facts.never(&self.domain().set.and(&beyond(f))))
        };
        sides.iter().all(is_bounded).then(|| Expr::binary(op, sides[0].expr(Ty::I64), sides[1].expr(Ty::I64)))
    }

    /// A superset of the iterations of a loop whose end is only known to be below some limit.
    fn counter(&mut self, l: &For, most: Option<Poly>) -> Option<Domain> {
        (l.var.ty == Ty::U64).then_some(())?;
        self.resort = Resort::GiveUp;
        // The greatest value that the variable can take.
        let limit = most.or_else(|| self.limit(&l.end, 8))?.minus(&i128::from(!l.inclusive).into());
        let (most, to) = (self.facts.interval(&limit).1, self.facts.affine(&limit)?);
        let from = self.affine(&l.start).map_or(PwAff::constant(0), |start| start.1);
        limit.vars().all(|var| self.facts.is_small(var)).then_some(())?;
        self.define(l.var, Kind::Counter, (0, most.max(0)), &[&limit]);
        let f = self.facts.affine(&l.var.into())?;
        Some(Domain { set: from.at_most(&f).and(&f.at_most(&to)), precision: Precision::Tangled })
    }

    /// An affine function that an unsigned value does not exceed.
    fn limit(&mut self, expr: &Expr, depth: u32) -> Option<Poly> {
        let depth = depth.checked_sub(1)?;
        self.affine(expr).map(|found| found.0).or_else(|| match expr {
            Expr::Var(var) => self.limit(&self.definitions.get(var)?.clone(), depth),
            Expr::Cast(_, a) if a.ty() == Ty::Bool => Some(1.into()),
            Expr::Binary(BinOp::Div | BinOp::Shr | BinOp::Rem | BinOp::SaturatingSub, e) => self.limit(&e[0], depth),
            Expr::Binary(BinOp::Min, e) => self.limit(&e[0], depth).or_else(|| self.limit(&e[1], depth)),
            Expr::Binary(BinOp::Add | BinOp::SaturatingAdd, e) => {
                Some(self.limit(&e[0], depth)?.plus(&self.limit(&e[1], depth)?))
            }
            Expr::Select(e) => Some(self.limit(&e[1], depth)?.plus(&self.limit(&e[2], depth)?)),
            _ => None,
        })
    }

    /// Makes sure that `cond` holds in every iteration, so that no kernel needs to test it.
    fn demand(&mut self, cond: &Expr, resort: Resort) -> bool {
        self.resort = resort;
        match cond {
            Expr::Var(var) if self.definitions.contains_key(var) => self.demand(&self.definitions[var].clone(), resort),
            Expr::Binary(BinOp::And, e) => self.demand(&e[0], resort) && self.demand(&e[1], resort),
            Expr::Binary(BinOp::Lt, e) if self.ordered(&e[0], &e[1], 1) => true,
            Expr::Binary(BinOp::Le, e) if self.ordered(&e[0], &e[1], 0) => true,
            Expr::Binary(BinOp::Gt, e) if self.ordered(&e[1], &e[0], 1) => true,
            Expr::Binary(BinOp::Ge, e) if self.ordered(&e[1], &e[0], 0) => true,
            Expr::Unary(UnOp::Not, a) if self.cannot_overflow(a) => true,
            _ => {
                let [_, fails] = self.branches(cond);
                let invariant = self.is_invariant(cond);
                let (guards, facts, scene) = self.parts();
                if fails.precision == Precision::Exact {
                    return guards.exclude(facts, scene, &fails.set, resort);
                }
                let test = scene.occupied(facts).filter(|_| invariant && resort != Resort::GiveUp);
                test.map(|occupied| guards.add(!occupied | cond)).is_some()
            }
        }
    }

    /// Whether the prologue can compute `expr`.
    fn is_invariant(&self, expr: &Expr) -> bool {
        !expr.loads() && !expr.uses(&|var| !self.early.contains(&var))
    }

    /// What is not negative if `a + gap <= b`. A quotient, as in `scales[(i * n + j) / 32]`, is multiplied out.
    fn slack(&mut self, a: &Expr, b: &Expr, gap: i128) -> Option<Poly> {
        if let Some(a) = self.exact(a) {
            return Some(self.exact(b)?.minus(&a).minus(&gap.into()));
        }
        let mut a = a.clone();
        while let Some(value) = if let Expr::Var(var) = a { self.definitions.get(&var) } else { None } {
            a = value.clone();
        }
        let (dividend, divisor) = match &a {
            Expr::Binary(BinOp::Div, sides) if a.ty() == Ty::U64 => (sides[0].clone(), sides[1].clone()),
            Expr::Binary(BinOp::Shr, sides) if a.ty() == Ty::U64 => {
                (sides[0].clone(), Expr::int(Ty::U64, 1) << &sides[1])
            }
            _ => return None,
        };
        let (dividend, divisor) = (self.exact(&dividend)?, self.exact(&divisor)?);
        Some(self.exact(b)?.plus(&(1 - gap).into()).times(&divisor)?.minus(&dividend).minus(&1.into()))
    }

    /// Makes sure that `a + gap <= b`.
    fn ordered(&mut self, a: &Expr, b: &Expr, gap: i128) -> bool {
        let Some(mut slack) = self.slack(a, b, gap) else { return false };
        let mut resort = self.resort;
        // A counter that stops at a fixed end is taken there.
        for (&var, most) in &self.stops {
            if let Some(slope) = slack.slope(var).filter(|slope| !slope.is_zero() && self.facts.interval(slope).1 <= 0)
            {
                let Some(change) = slope.times(&most.minus(&var.into())) else { return false };
                slack = slack.plus(&change);
                resort = if slack.vars().all(|var| self.facts.is_param(var)) { Resort::Guard } else { resort };
            }
        }
        let (guards, facts, scene) = self.parts();
        let measurable = facts.affine(&slack).is_some() || guards.bounded(facts, scene, &slack, Ty::I64);
        measurable && guards.nonnegative(facts, scene, &slack, resort)
    }

    fn cannot_overflow(&mut self, test: &Expr) -> bool {
        let (op, e) = match test {
            Expr::Var(var) if self.definitions.contains_key(var) => {
                return self.cannot_overflow(&self.definitions[var].clone());
            }
            Expr::Binary(op, e) if op.overflow_of().is_some() => (op.overflow_of(), e),
            _ => return false,
        };
        let Some((a, b)) = self.exact(&e[0]).and_then(|a| Some((a, self.exact(&e[1])?))) else { return false };
        let result = match op {
            Some(BinOp::Add) => Some(a.plus(&b)),
            Some(BinOp::Sub) => Some(a.minus(&b)),
            _ => a.times(&b),
        };
        let resort = self.resort;
        let (guards, facts, scene) = self.parts();
        result.is_some_and(|result| guards.fits(facts, scene, &result, e[0].ty(), resort))
    }
}

impl Facts {
    /// When the statements after `stmt` run, if it can break out of their block.
    pub fn after(&self, stmt: &Stmt) -> Option<Domain> {
        visit::escape(stmt.alone())?;
        let leaves = |block: &Block| matches!(block.last(), Some(Stmt::Break(..)));
        Some(match stmt {
            Stmt::If(Expr::Var(cond), yes, no) if leaves(yes) != leaves(no) => {
                let (stays, rest) = if leaves(yes) { (1, no) } else { (0, yes) };
                let precision = if visit::escape(rest).is_some() { Precision::Tangled } else { Precision::Exact };
                self.branches[cond][stays].at_best(precision)
            }
            _ => Domain::everything().at_best(Precision::Tangled),
        })
    }
}
