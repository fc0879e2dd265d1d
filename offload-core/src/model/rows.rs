//! Gives rows and columns to a flat loop: one that finds them by `i / width` and `i % width`, or one that goes through a
//! grid which the other loops of a time step take row by row.

use super::Model;
use crate::ir::poly::Poly;
use crate::ir::{BinOp, Block, Expr, For, Operators, Stmt, Ty, Var, visit, visit::Effects};
use std::collections::HashMap;

/// Narrower rows would leave SIMD lanes idle, and a constant divides quickly.
const NARROWEST: i128 = 64;

impl Model {
    /// The region's body with such loops split in two, which must then be analysed afresh.
    pub(super) fn with_rows(&mut self) -> Option<Block> {
        let mut changed = false;
        Some(self.in_rows(&self.region.body.clone(), &[], &mut changed)).filter(|_| changed)
    }

    /// `step` is the body of the innermost loop around `block`.
    fn in_rows(&mut self, block: &[Stmt], step: &[Stmt], changed: &mut bool) -> Block {
        let each = |stmt: &Stmt| {
            if let Stmt::For(l) = stmt
                && let Some(nest) = self.split_rows(l, step)
            {
                *changed = true;
                return nest.into();
            }
            let mut new = stmt.clone();
            for (inner, old) in new.blocks_mut().into_iter().zip(stmt.blocks()) {
                *inner = self.in_rows(old, if stmt.is_loop() { old } else { step }, changed);
            }
            new
        };
        block.iter().map(each).collect()
    }

    fn split_rows(&mut self, l: &For, step: &[Stmt]) -> Option<For> {
        // An inner loop that keeps its order, as over a filter's taps, loses nothing to short rows.
        let is_inner_sum =
            !step.is_empty() && !l.open && l.hints.order.is_none() && Effects::of(&l.body).stored.is_empty();
        let is_plain =
            self.facts.is_iter(l.var) && l.hints.unroll.is_none() && (self.is_plainly_parallel(l) || is_inner_sum);
        let len = Poly::of(&l.end).filter(|len| is_plain && l.start.as_int() == Some(0) && self.is_size(len))?;
        let mut body = l.body.clone();
        write_out(&mut body, &[l.var]);
        let mut divisor = None;
        visit::each_expr(&body, &mut |e| {
            let is_wide = |by: &Expr| {
                by.as_int().is_none_or(|width| {
                    width >= NARROWEST
                        || (is_inner_sum && l.trips().is_some_and(|trips| width > 2 && trips % width == 0))
                })
            };
            // Shifts and masks cost nothing, so they are no reason to split.
            let divides = matches!(e, Expr::Binary(BinOp::Div | BinOp::Rem, _));
            let found = division(e, l.var).filter(|(_, by)| divides && is_wide(by) && self.is_early(by));
            divisor = divisor.take().or(found.map(|(_, by)| by));
        });
        let width = match &divisor {
            Some(by) => Poly::of(&by.clone().cast(Ty::I64))?,
            None => self.row_len(l, &len, step)?,
        };

        let [y, x] = [(); 2].map(|()| self.region.counter());
        let (total, across) = (len.expr(Ty::I64), width.expr(Ty::I64));
        let (rows, columns) = match len.divide(&width)? {
            (rows, rest) if rest.is_zero() => (rows.expr(Ty::I64), across.clone()),
            _ if width.as_constant().is_some() => {
                ((&total).max(0).div_ceil(&across), (&total - y * &across).min(&across))
            }
            _ if self.guards.may_hope => {
                self.guards.has_hoped = true;
                self.guards.add((&total % &across).equals(0));
                (&total / &across, across.clone())
            }
            _ => return None,
        };
        let most = divisor.as_ref().map_or(i64::MAX, |by| by.ty().range().1.min(i64::MAX.into()) as i64);
        self.guards.add((&across).above(0) & (&total).at_most(most));
        visit::replace(&mut body, &mut |e| match division(e, l.var) {
            Some((op, by)) if Poly::of(&by.clone().cast(Ty::I64)).as_ref() == Some(&width) => {
                Some(Expr::from(if op == BinOp::Div { y } else { x }).cast(e.ty()))
            }
            _ => (*e == l.var.into()).then(|| y * &across + x),
        });
        write_out(&mut body, &[y, x]);
        let inner = For::new(x, Expr::index(0), columns, body, l.origin);
        Some(For { var: y, end: rows, ..l.with_body(vec![inner.into()]) })
    }

    fn is_size(&self, poly: &Poly) -> bool {
        poly.vars().all(|var| self.facts.is_param(var))
    }

    fn is_early(&self, expr: &Expr) -> bool {
        let is_known =
            |var| self.region.inputs.contains(&var) || self.prologue.iter().any(|it| it.declares() == Some(var));
        !expr.loads() && !expr.uses(&|var| !is_known(var))
    }

    /// The length of the rows in which a nest of `step` takes an array that `l` writes from end to end.
    fn row_len(&self, l: &For, len: &Poly, step: &[Stmt]) -> Option<Poly> {
        let store = l.body.iter().find_map(Stmt::stores).filter(|_| visit::depth(&l.body) == 0)?;
        let subscript = |index: &[Expr]| if let [only] = index { Poly::of(only) } else { None };
        (subscript(&store.index)? == l.var.into()).then_some(())?;
        let (mut found, mut bounds) = (None, Effects::default());
        visit::each(step, &mut |stmt| match stmt {
            Stmt::For(nest) if visit::depth(&nest.body) > 0 && self.is_plainly_parallel(nest) => {
                visit::each(stmt.alone(), &mut |it| {
                    it.exprs().into_iter().filter(|_| it.is_loop()).for_each(|e| bounds.add(e))
                });
                visit::each_access(&nest.body, &mut |access, _| {
                    let slope = subscript(&access.index)
                        .filter(|_| access.array == store.array)
                        .and_then(|it| it.slope(nest.var));
                    let is_row = |it: &Poly| self.is_size(it) && it.as_constant().is_none_or(|len| len >= NARROWEST);
                    found = found.take().or(slope.filter(is_row));
                });
            }
            _ => {}
        });
        // Otherwise it is a single row, as of a border.
        found.filter(|width| match len.divide(width) {
            Some((rows, rest)) if rest.is_zero() => rows.as_constant() != Some(1),
            _ => len.vars().all(|var| !bounds.read.contains(&var)) && len.as_constant().is_none(),
        })
    }
}

/// Whether `e` is the quotient or the remainder of `var`, and by what.
fn division(e: &Expr, var: Var) -> Option<(BinOp, Expr)> {
    let Expr::Binary(op, sides) = e else { return None };
    let [of, by] = &**sides;
    is_cast_of(of, &[var]).then_some(())?;
    match (op, by.as_int()) {
        (BinOp::Div | BinOp::Rem, _) => Some((*op, by.clone())),
        (BinOp::Shr, Some(bits @ 0..31)) => Some((BinOp::Div, Expr::int(by.ty(), 1 << bits))),
        (BinOp::And, Some(mask @ 0..0x7fff_ffff)) if (mask + 1).count_ones() == 1 => Some((BinOp::Rem, by + 1)),
        _ => None,
    }
}

fn is_cast_of(e: &Expr, vars: &[Var]) -> bool {
    let is_one = |e: &Expr| matches!(e, Expr::Var(var) if vars.contains(var));
    e.ty().is_int() && matches!(e.ty().bits(), 32 | 64) && (is_one(e) || matches!(e, Expr::Cast(_, a) if is_one(a)))
}

/// Replaces the variables that are one of `vars` under another name or type.
fn write_out(body: &mut Block, vars: &[Var]) {
    let (mutable, mut aliases) = (Effects::of(body).assigned, HashMap::new());
    visit::each_mut(body, &mut |stmt| {
        stmt.exprs_mut().into_iter().for_each(|e| *e = e.substitute(&aliases));
        if let Stmt::Let(var, value) = stmt
            && !mutable.contains(var)
            && is_cast_of(value, vars)
        {
            aliases.insert(*var, value.clone());
        }
    });
}
