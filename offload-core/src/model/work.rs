//! A rough count, at run time, of the operations that some code does.

use crate::ir::{BinOp, Block, Expr, For, Operators, Region, Stmt, Storage, Ty, UnOp, Var, visit, visit::Effects};
use std::collections::{BTreeSet, HashMap};

/// Stands in for a trip count that the data decides.
const UNKNOWN_TRIPS: f64 = 16.0;
/// How many times as long a `while` is taken to be that has no counter, as when it runs until something settles.
const UNTIL_DONE: f64 = 16.0;

/// Appends to `out` what the `F64` result needs. `known` tells which variables from outside `block` may be used.
/// `weight` gives the cost of a statement that is not to be looked into.
pub fn estimate(
    region: &mut Region,
    block: &[Stmt],
    known: &dyn Fn(Var) -> bool,
    weight: &dyn Fn(&Stmt) -> Option<Expr>,
    out: &mut Block,
) -> Expr {
    Estimator::new(region, block, known, weight, UNKNOWN_TRIPS, out).block(block)
}

/// The cost of the middle iteration of `l`, which is infinite if the data has a say in it.
pub fn of_one_round(region: &mut Region, l: &For, out: &mut Block) -> Expr {
    let whole = [Stmt::from(l.clone())];
    let changes = Effects::of(&whole).assigned;
    let total =
        Estimator::new(region, &whole, &|var| !changes.contains(&var), &|_| None, f64::INFINITY, out).block(&whole);
    total / l.count().cast(Ty::F64)
}

/// Whether the data decides how long a loop of `block` is, or whether it runs at all.
pub fn is_guess(block: &[Stmt], known: &dyn Fn(Var) -> bool) -> bool {
    let (mutable, mut by_data, mut found) = (Effects::of(block).assigned, BTreeSet::new(), false);
    visit::each(block, &mut |stmt| {
        let is_data =
            |e: &&Expr| e.loads() || e.uses(&|var| !known(var) && (mutable.contains(&var) || by_data.contains(&var)));
        let depends = stmt.exprs().iter().any(is_data);
        by_data.extend(stmt.declares().filter(|_| depends));
        found |= match stmt {
            Stmt::For(l) => depends || visit::escape(&l.body).is_some(),
            _ => stmt.is_loop() || (depends && visit::depth(stmt.alone()) > 0),
        };
    });
    found
}

/// The cost of running each statement of `block` once.
pub fn size(block: &[Stmt]) -> f64 {
    let mut total = 0.0;
    visit::each(block, &mut |stmt| total += operations(stmt));
    total
}

/// The cost of a statement's own expressions.
pub fn operations(stmt: &Stmt) -> f64 {
    let mut count = f64::from(u8::from(stmt.stores().is_some()));
    // Subscripts that are polynomials, and the words for a panic, cost nothing while a loop runs.
    let subscripts = stmt.stores().map_or(0, |access| access.index.len());
    let own = stmt.exprs().into_iter().skip(subscripts).take(if stmt.is_check() { 1 } else { usize::MAX });
    own.for_each(|e| count += cost(e));
    count
}

fn cost(expr: &Expr) -> f64 {
    let own = match expr {
        Expr::Const(..) | Expr::Var(_) => return 0.0,
        Expr::Load(_) => return 1.0,
        Expr::Binary(BinOp::Div | BinOp::Rem, _) | Expr::Unary(UnOp::Sqrt, _) => 6.0,
        _ => 1.0,
    };
    own + expr.children().iter().map(cost).sum::<f64>()
}

struct Estimator<'a> {
    region: &'a mut Region,
    unknown: BTreeSet<Var>,
    mutable: BTreeSet<Var>,
    /// The values halfway through each loop.
    values: HashMap<Var, Expr>,
    weight: &'a dyn Fn(&Stmt) -> Option<Expr>,
    /// The trip count of a loop whose bounds are unknown.
    guess: f64,
    /// How often the current statements run.
    runs: Expr,
    out: &'a mut Block,
}

impl<'a> Estimator<'a> {
    fn new(
        region: &'a mut Region,
        block: &[Stmt],
        known: &dyn Fn(Var) -> bool,
        weight: &'a dyn Fn(&Stmt) -> Option<Expr>,
        guess: f64,
        out: &'a mut Block,
    ) -> Estimator<'a> {
        let effects = Effects::of(block);
        let unknown = effects.free().filter(|&var| !known(var)).chain(effects.declared.iter().copied()).collect();
        let runs = Expr::float(Ty::F64, 1.0);
        Estimator { region, unknown, mutable: effects.assigned, values: HashMap::new(), weight, guess, runs, out }
    }

    fn value(&self, expr: &Expr) -> Option<Expr> {
        let unknown = |var| self.unknown.contains(&var) && !self.values.contains_key(&var);
        (!expr.loads() && !expr.uses(&unknown)).then(|| expr.substitute(&self.values))
    }

    fn set(&mut self, var: Var, value: Expr) {
        let value = self.region.bind(self.out, value);
        self.values.insert(var, value);
    }

    /// The length of an array of which each run of `l` takes a stretch of its own, as the rows of a sparse matrix do.
    fn walked(&self, l: &For) -> Option<Expr> {
        let (mut moving, mut len) = (BTreeSet::from([l.var]), None);
        for stmt in &l.body {
            visit::own_accesses(stmt, &mut |access, _| {
                let (array, is_moving) =
                    (self.region.array(access.array), |e: &Expr| e.uses(&|var| moving.contains(&var)));
                let is_data = |e: &Expr| e.uses(&|var| !moving.contains(&var) && self.value(&var.into()).is_none());
                let is_own =
                    self.value(&l.start).is_none() || access.index.len() > 1 || access.index.iter().any(is_data);
                if len.is_none()
                    && is_own
                    && matches!(array.storage, Storage::Buffer(_))
                    && access.index.iter().any(is_moving)
                {
                    len = self.value(&array.count());
                }
            });
            if let Stmt::Let(var, value) = stmt
                && !value.loads()
                && value.uses(&|var| moving.contains(&var))
            {
                moving.insert(*var);
            }
        }
        Some(len?.cast(Ty::F64))
    }

    fn block(&mut self, block: &[Stmt]) -> Expr {
        let number = |value: f64| Expr::float(Ty::F64, value);
        let (mut fixed, mut loops) = (0.0, Vec::new());
        for stmt in block {
            if let Some(weight) = (self.weight)(stmt) {
                loops.push(self.value(&weight).unwrap_or(number(self.guess)));
                continue;
            }
            fixed += operations(stmt);
            let once = matches!(stmt, Stmt::Loop(body, ..) if matches!(body.last(), Some(Stmt::Break(..))));
            let mut times = number(match stmt {
                Stmt::Loop(..) if !once => self.guess * UNTIL_DONE,
                Stmt::For(_) => self.guess,
                _ => 1.0,
            });
            match stmt {
                Stmt::Let(var, value) if var.ty.is_int() && !self.mutable.contains(var) => {
                    self.value(value).into_iter().for_each(|value| self.set(*var, value));
                }
                Stmt::For(l) => {
                    if let Some((start, end)) = self.value(&l.start).zip(self.value(&l.end)) {
                        let span = (&end).max(&start) - &start;
                        times =
                            span.clone().cast(Ty::F64) / self.value(&l.step).map_or(number(1.0), |s| s.cast(Ty::F64));
                        self.set(l.var, start + span / 2);
                    } else if let Some(len) = self.walked(l) {
                        times = (len / (&self.runs).max(number(1.0))).max(number(self.guess / 2.0));
                    }
                }
                _ => {}
            }
            for inner in stmt.blocks() {
                let runs = &self.runs * &times;
                let around = std::mem::replace(&mut self.runs, runs);
                let total = &times * self.block(inner);
                self.runs = around;
                loops.push(self.region.bind(self.out, total));
            }
        }
        loops.into_iter().fold(number(fixed), |sum, part| sum + part)
    }
}
