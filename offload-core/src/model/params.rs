//! Finds the region's parameters: its inputs, and the integers computed from them that are no polynomials.

use super::facts::{Facts, SMALL};
use crate::ir::{BinOp, Block, CheckKind, Expr, Operators, Region, Stmt, Ty, UnOp, Var, visit};
use std::collections::{BTreeSet, HashMap, HashSet};

const MANY_LOOPS: usize = 8;

pub struct Params {
    /// Declares the derived parameters, and the other integers that depend on inputs alone.
    pub prologue: Block,
    /// The values of the immutable variables that can be computed again anywhere in their scope.
    pub definitions: HashMap<Var, Expr>,
    /// The tests of the inputs, and that the sizes are small.
    pub guards: Vec<Expr>,
}

/// Whether a polynomial can stand for this operation, given polynomials for its operands.
fn is_ring(expr: &Expr) -> bool {
    let narrow = |e: &Expr| e.ty().is_int() && e.ty().bits() <= 64;
    match expr {
        Expr::Const(..) | Expr::Var(_) => true,
        Expr::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul, _) | Expr::Unary(UnOp::Neg, _) => narrow(expr),
        Expr::Cast(ty, a) => narrow(expr) && narrow(a) && ty.bits() >= a.ty().bits(),
        _ => false,
    }
}

/// The sums of several sizes that a loop multiplies by, such as a padded width. Multiplied out, they would leave each part
/// of a subscript to be bounded on its own.
fn strides(body: &[Stmt]) -> HashSet<Var> {
    let (mut sums, mut found) = (HashSet::new(), HashSet::new());
    for stmt in body {
        if let Stmt::Let(var, Expr::Binary(BinOp::Add | BinOp::Sub, sides)) = stmt
            && (sides.iter().all(|it| it.as_int().is_none()) || matches!(sides[0], Expr::Var(it) if sums.contains(&it)))
        {
            sums.insert(*var);
        } else if let Stmt::Let(var, Expr::Cast(_, value)) = stmt
            && matches!(**value, Expr::Var(it) if sums.contains(&it))
        {
            sums.insert(*var);
        } else if stmt.is_loop() {
            visit::each_expr(stmt.alone(), &mut |expr| {
                if let Expr::Binary(BinOp::Mul, sides) = expr {
                    found.extend(sums.iter().filter(|&&it| sides.contains(&it.into())));
                }
            });
        }
    }
    found
}

pub fn find(region: &mut Region, facts: &mut Facts) -> Params {
    let body = std::mem::take(&mut region.body);
    let mut loops = 0;
    visit::each(&body, &mut |stmt| loops += usize::from(stmt.is_loop()));
    let mut finder = ParamFinder {
        has_many_ways: !region.windows.is_empty() && loops > MANY_LOOPS,
        mutable: visit::Effects::of(&body).assigned,
        invariant: region.inputs.iter().copied().collect(),
        params: region.inputs.iter().copied().filter(|var| !var.ty.is_float() && var.ty.bits() <= 64).collect(),
        region,
        derived: HashMap::new(),
        prologue: Vec::new(),
        definitions: HashMap::new(),
        sizes: HashSet::new(),
        strides: strides(&body),
    };
    let mut body = finder.block(body);
    // A test of the inputs alone needs no analysis, and each parameter that only it has would slow isl down.
    let mut guards = Vec::new();
    body.retain(|stmt| match stmt {
        Stmt::Check(check)
            if matches!(check.kind, CheckKind::Assumption | CheckKind::Other) && finder.is_invariant(&check.cond) =>
        {
            guards.push(check.cond.clone());
            false
        }
        _ => true,
    });
    let mut used = visit::Effects::of(&body);
    for stmt in finder.prologue.iter().rev() {
        if stmt.declares().is_some_and(|var| used.read.contains(&var)) {
            used.add(stmt.exprs()[0]);
        }
    }
    finder.params.retain(|var| used.read.contains(var) || finder.region.inputs.contains(var));
    finder.find_sizes(&body);

    for &var in &finder.params {
        let (mut least, mut most) = var.ty.range();
        if finder.sizes.contains(&var) && most > SMALL {
            (least, most) = (least.max(-SMALL), SMALL);
            guards.push(var.at_least(least as i64) & var.at_most(most as i64));
        }
        facts.define_param(var, (least, most));
    }
    finder.region.body = body;
    Params { prologue: finder.prologue, definitions: finder.definitions, guards }
}

struct ParamFinder<'a> {
    region: &'a mut Region,
    mutable: BTreeSet<Var>,
    invariant: HashSet<Var>,
    params: Vec<Var>,
    derived: HashMap<Expr, Var>,
    prologue: Block,
    definitions: HashMap<Var, Expr>,
    /// The variables that subscripts and loop bounds grow with.
    sizes: HashSet<Var>,
    strides: HashSet<Var>,
    /// The layout of its views picks among so many loops that isl is only told which way each test goes, and not why.
    has_many_ways: bool,
}

impl ParamFinder<'_> {
    fn is_invariant(&self, expr: &Expr) -> bool {
        !expr.loads() && !expr.uses(&|var| !self.invariant.contains(&var))
    }

    fn block(&mut self, block: Block) -> Block {
        let mut out = Vec::new();
        for mut stmt in block {
            if let Stmt::If(cond, ..) = &mut stmt
                && self.has_many_ways
                && self.is_invariant(cond)
            {
                *cond = self.parameter(cond).into();
            }
            stmt.exprs_mut().into_iter().for_each(|e| *e = self.derive(e));
            stmt.blocks_mut().into_iter().for_each(|inner| *inner = self.block(std::mem::take(inner)));
            if let Stmt::Let(var, value) = &stmt
                && !self.mutable.contains(var)
                && !value.loads()
                && !value.uses(&|v| self.mutable.contains(&v))
            {
                let is_early = self.is_invariant(value) && !self.region.outputs.contains(var);
                if is_early && self.strides.contains(var) && is_ring(value) {
                    self.params.push(*var);
                } else {
                    self.definitions.insert(*var, value.clone());
                }
                if is_early {
                    self.invariant.insert(*var);
                    self.prologue.push(stmt);
                    continue;
                }
            }
            out.push(stmt);
        }
        out
    }

    /// Replaces each invariant part of `expr` that no polynomial or affine condition can express by a parameter.
    fn derive(&mut self, expr: &Expr) -> Expr {
        expr.replace(&mut |e| {
            let ty = e.ty();
            let on_floats = ty == Ty::Bool && e.children().iter().any(|child| child.ty().is_float());
            let integer = ty.is_int() && ty.bits() <= 64 && !is_ring(e);
            ((on_floats || integer) && self.is_invariant(e)).then(|| self.parameter(e).into())
        })
    }

    fn parameter(&mut self, value: &Expr) -> Var {
        *self.derived.entry(value.clone()).or_insert_with(|| {
            let var = self.region.declare(&mut self.prologue, value.clone());
            self.invariant.insert(var);
            self.params.push(var);
            var
        })
    }

    /// Only sizes are assumed to be small. A seed or a sentinel, which may well be huge, must not fail a guard.
    fn find_sizes(&mut self, body: &Block) {
        visit::each_access(body, &mut |access, _| access.index.iter().for_each(|e| self.mark(e)));
        visit::each(body, &mut |stmt| match stmt {
            Stmt::For(l) if visit::escape(&l.body).is_none() => {
                [&l.start, &l.end].into_iter().for_each(|e| self.mark(e))
            }
            Stmt::Check(check) if matches!(check.kind, CheckKind::Bounds | CheckKind::Assumption) => {
                self.mark(&check.cond)
            }
            _ => {}
        });
        // What is added to a size or taken from it, as in `width - border`, is a size.
        let prologue = self.prologue.clone();
        for block in [&prologue, body] {
            visit::each_expr(block, &mut |e| {
                if let Expr::Binary(BinOp::Sub, operands) = e
                    && matches!(operands[0], Expr::Var(var) if self.sizes.contains(&var))
                {
                    self.mark(&operands[1]);
                }
            });
        }
    }

    fn mark(&mut self, expr: &Expr) {
        use BinOp::*;
        match expr {
            Expr::Var(var) => {
                if self.sizes.insert(*var)
                    && let Some(value) = self.definitions.get(var).cloned()
                {
                    self.mark(&value);
                }
            }
            Expr::Binary(Rem, e) => self.mark(&e[1]),
            Expr::Binary(Shr, e) if e[1].as_int().is_none_or(|amount| amount > 8) => {}
            Expr::Binary(And | Or | Xor, _) if expr.ty() != Ty::Bool => {}
            Expr::Cast(ty, a) if ty.bits() < a.ty().bits().min(32) || !a.ty().is_int() => {}
            Expr::Select(e) => e[1..].iter().for_each(|e| self.mark(e)),
            Expr::Binary(..) | Expr::Cast(..) | Expr::Unary(UnOp::Neg | UnOp::Not | UnOp::Abs, _) => {
                expr.children().iter().for_each(|e| self.mark(e));
            }
            _ => {}
        }
    }
}
