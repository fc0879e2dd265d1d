//! Lengths in terms of the region's inputs, which is what memory is reserved by.

use std::collections::{BTreeMap, HashMap};

use super::builder::{Counted, Definition, Repetition};
use super::{Evaluator, Result};
use crate::ir::{BinOp, CheckKind, Expr, Operators, Stmt, Ty, Var};
use crate::simplify::Progress;

pub const UNBOUNDED: &str = "how long this `Vec` can get must follow from values that are known before the loops \
start; an array and a count of its elements need no such bound";

/// The most definitions that are looked through for one question.
const BUDGET: u32 = 200;

/// The coefficient of each product of variables, modulo 2^64.
type Polynomial = BTreeMap<Vec<Var>, u64>;

impl Evaluator<'_> {
    /// The same value as an expression of inputs alone.
    pub(super) fn of_inputs(&self, expr: &Expr) -> Option<Expr> {
        self.expand(expr, &mut BUDGET.clone())
    }

    fn expand(&self, expr: &Expr, budget: &mut u32) -> Option<Expr> {
        let mut possible = !expr.loads();
        let expanded = expr.replace(&mut |part| {
            let Expr::Var(var) = part else { return None };
            let inner = match self.builder.definition(*var) {
                Definition::Input => return None,
                Definition::Pure(inner) if possible && *budget > 0 => {
                    *budget -= 1;
                    self.expand(inner, budget)
                }
                _ => None,
            };
            possible &= inner.is_some();
            inner
        });
        possible.then_some(expanded)
    }

    /// An expression of inputs that a `usize` does not exceed, unless a difference in it wraps.
    pub(super) fn upper_bound(&self, expr: &Expr) -> Option<Expr> {
        self.bound(expr, &mut BUDGET.clone())
    }

    fn bound(&self, expr: &Expr, budget: &mut u32) -> Option<Expr> {
        *budget = budget.checked_sub(1)?;
        if let Some(exact) = self.of_inputs(expr) {
            return Some(exact);
        }
        let mut bound = |expr| self.bound(expr, budget);
        match expr {
            Expr::Var(var) => match self.builder.definition(*var) {
                Definition::Pure(inner) => bound(inner),
                Definition::Counter => {
                    bound(&self.loops_below(0).find_map(|it| it.counted.as_ref().filter(|it| it.var == *var))?.end)
                }
                _ => self.memory.lengths.get(var).map(|&room| self.room(room)),
            },
            Expr::Binary(op, sides) => match op {
                BinOp::Add => Some(plus(bound(&sides[0])?, bound(&sides[1])?)),
                BinOp::Mul => Some(times(bound(&sides[0])?, bound(&sides[1])?)),
                BinOp::Max => Some(bound(&sides[0])?.greater(bound(&sides[1])?)),
                BinOp::Min | BinOp::And => sides.iter().filter_map(bound).reduce(Expr::lesser),
                BinOp::Sub | BinOp::SaturatingSub | BinOp::Div | BinOp::Shr => bound(&sides[0]),
                BinOp::Rem => bound(&sides[1]),
                _ => None,
            },
            Expr::Select(parts) => Some(bound(&parts[1])?.greater(bound(&parts[2])?)),
            Expr::Cast(_, inner) if !inner.ty().is_signed() && inner.ty().bits() <= 8 => Some(Expr::int(Ty::U64, 255)),
            _ => None,
        }
    }

    fn loops_below(&self, depth: usize) -> impl Iterator<Item = &Repetition> {
        self.builder.open[depth + 1..].iter().filter_map(|open| open.repeats.as_ref())
    }

    /// How often control can get here for each run of the block at that depth, at most.
    pub(super) fn repetitions(&self, depth: usize) -> Option<Expr> {
        self.loops_below(depth).try_fold(Expr::int(Ty::U64, 1), |product, repetition| {
            let Some(Counted { start, end, inclusive, .. }) = &repetition.counted else {
                return Some(times(product, repetition.rounds?.into()));
            };
            let trips = match self.of_inputs(start).zip(self.of_inputs(end)) {
                Some((start, end)) => distance(start, end),
                None if end.ty() == Ty::U64 => self.upper_bound(end)?,
                None => return None,
            };
            Some(times(product, plus(trips, Expr::int(Ty::U64, (*inclusive).into()))))
        })
    }

    /// Gives what the loop with this body has pushed a bound, in the place of `rounds`.
    pub(super) fn bound_rounds(&mut self, rounds: Var, body: &[Stmt]) -> Result<()> {
        if !self.memory.pushes.iter().any(|push| push.1.uses(&|var| var == rounds)) {
            return Ok(());
        }
        let (most, no_wrap) = self.most_rounds(rounds, body).ok_or_else(|| self.unsupported(UNBOUNDED))?;
        let most = HashMap::from([(rounds, most)]);
        self.memory.pushes.iter_mut().for_each(|push| push.1 = push.1.substitute(&most));
        self.require(no_wrap, CheckKind::Assumption, UNBOUNDED)
    }

    /// The most iterations that get past the loop's test, and what that relies on.
    fn most_rounds(&self, rounds: Var, body: &[Stmt]) -> Option<(Expr, Expr)> {
        let progress = Progress::of(body)?;
        if let Some(halvings) = progress.halvings() {
            return Some((Expr::int(Ty::U64, halvings.into()), Expr::TRUE));
        }
        let (steps, var) = (progress.steps()?, progress.var);
        // A variable that is younger than `rounds` is first assigned by this loop.
        let mut declarations = self.builder.open[self.builder.loop_depth()..].iter().flat_map(|open| &open.stmts);
        let initial = declarations.find(|stmt| stmt.declares() == Some(var) && var.id > rounds.id);
        let first = initial.map(|stmt| progress.tested.substitute(&[(var, stmt.exprs()[0].clone())].into()));
        let least = (steps.rises && !var.ty.is_signed() && steps.is_ordered()).then(|| Expr::int(var.ty, 0));
        let most = first.into_iter().chain(least).find_map(|first| self.of_inputs(&steps.count(first)))?;
        Some((most, self.of_inputs(&steps.no_wrap).filter(|cond| *cond != Expr::FALSE)?))
    }

    /// `end - start` on `usize`, with what they share cancelled, so that `i * n..(i + 1) * n` has the length `n`.
    pub(super) fn difference(&mut self, end: Expr, start: Expr) -> Expr {
        let plain = end - start;
        let terms: Option<Vec<_>> =
            self.polynomial(&plain, &mut BUDGET.clone()).map(|terms| terms.into_iter().collect());
        let visible = |vars: &[Var]| vars.iter().all(|&var| self.builder.is_visible(&var.into(), self.builder.depth()));
        let simplest = match terms.as_deref() {
            Some([]) => Expr::int(Ty::U64, 0),
            Some([(vars, factor)]) if visible(vars) => {
                vars.iter().fold(Expr::int(Ty::U64, (*factor).into()), |product, &var| product * var)
            }
            _ => plain,
        };
        self.builder.bind(simplest)
    }

    fn polynomial(&self, expr: &Expr, budget: &mut u32) -> Option<Polynomial> {
        *budget = budget.checked_sub(1)?;
        let mut terms = Vec::new();
        match expr {
            Expr::Const(_, bits) => terms.push((Vec::new(), *bits as u64)),
            Expr::Var(var) => match self.builder.definition(*var) {
                Definition::Pure(inner @ Expr::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul, _)) => {
                    return self.polynomial(inner, budget).or(Some(Polynomial::from([(vec![*var], 1)])));
                }
                _ => terms.push((vec![*var], 1)),
            },
            Expr::Binary(op, sides) => {
                let (a, b) = (self.polynomial(&sides[0], budget)?, self.polynomial(&sides[1], budget)?);
                *budget = budget.checked_sub((a.len() * b.len()) as u32)?;
                match op {
                    BinOp::Add => terms.extend(a.into_iter().chain(b)),
                    BinOp::Sub => terms.extend(a.into_iter().chain(b.into_iter().map(|(v, c)| (v, c.wrapping_neg())))),
                    BinOp::Mul => {
                        let products = a.iter().flat_map(|a| b.iter().map(move |b| (a, b)));
                        terms.extend(products.map(|((u, c), (v, d))| ([&u[..], v].concat(), c.wrapping_mul(*d))));
                    }
                    _ => return None,
                }
            }
            _ => return None,
        }
        let mut sum = Polynomial::new();
        for (mut vars, factor) in terms {
            vars.sort();
            let total = sum.entry(vars).or_default();
            *total = total.wrapping_add(factor);
        }
        sum.retain(|_, factor| *factor != 0);
        Some(sum)
    }
}

/// Bounds saturate, since one that wrapped around would be too small.
pub fn plus(a: Expr, b: Expr) -> Expr {
    if a.as_int() == Some(0) { b } else { a.op(BinOp::SaturatingAdd, b) }
}

pub fn times(a: Expr, b: Expr) -> Expr {
    Expr::select((&a).op(BinOp::MulOverflows, &b), Expr::int(a.ty(), -1), a * b)
}

/// The length of `start..end` as a `usize`.
pub fn distance(start: Expr, end: Expr) -> Expr {
    let wide = if start.ty().is_signed() { Ty::I64 } else { Ty::U64 };
    let (start, end) = (start.cast(wide), end.cast(wide));
    if start == Expr::int(Ty::U64, 0) { end } else { (end.greater(&start) - start).cast(Ty::U64) }
}
