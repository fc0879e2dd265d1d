//! Gives each thread or lane its own copy of what a loop carries, and combines the copies afterwards.

use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Check, Expr, For, Operators, Region, Stmt, Ty, UnOp, Var, visit};
use crate::model::carried::{Carry, Fold};
use crate::model::{Model, carried};
use std::collections::HashMap;

/// Private variables that are combined together.
pub struct Partials {
    pub shared: Vec<Var>,
    /// One for each of `shared`. Unless `rule` is a fold, one more holds the iteration that set them, or -1.
    pub own: Vec<Var>,
    pub initial: Vec<Expr>,
    rule: Rule,
}

enum Rule {
    Fold(BinOp),
    /// The first variable is a key, which replaces another by this comparison.
    Best(BinOp),
    Last,
}

/// The value that `op` leaves any other unchanged with.
pub fn identity(op: BinOp, ty: Ty) -> Expr {
    match op {
        BinOp::Add if ty.is_float() => Expr::float(ty, -0.0),
        BinOp::Min | BinOp::Max if ty.is_float() => Expr::float(ty, f64::NAN),
        BinOp::Mul if ty.is_float() => Expr::float(ty, 1.0),
        BinOp::Mul => Expr::int(ty, 1),
        BinOp::Min if ty.is_signed() => Expr::int(ty, ty.range().1),
        BinOp::Max => Expr::int(ty, ty.range().0),
        BinOp::And | BinOp::Min => Expr::int(ty, -1),
        _ => Expr::int(ty, 0),
    }
}

impl Partials {
    pub fn declare(&self) -> impl Iterator<Item = Stmt> {
        self.own.iter().zip(&self.initial).map(|(&var, value)| Stmt::Let(var, value.clone()))
    }

    fn take(targets: &[Var], values: &[Expr]) -> Block {
        targets.iter().zip(values).map(|(&var, value)| Stmt::set(var, value.clone())).collect()
    }

    /// Merges another copy, which saw other iterations in any order, into the own one.
    pub fn merge(&self, other: &[Expr]) -> Block {
        let (at, other_at) = (self.own[self.own.len() - 1], &other[other.len() - 1]);
        let better = match self.rule {
            Rule::Fold(op) => return vec![Stmt::set(self.own[0], self.own[0].op(op, &other[0]))],
            Rule::Last => other_at.above(at),
            Rule::Best(wins) => {
                let first_stays = matches!(wins, BinOp::Lt | BinOp::Gt);
                let by_order = if first_stays { other_at.below(at) } else { other_at.above(at) };
                let by_key = Expr::select((&other[0]).equals(self.own[0]), by_order, (&other[0]).op(wins, self.own[0]));
                other_at.at_least(0) & (at.below(0) | by_key)
            }
        };
        vec![Stmt::when(better, Partials::take(&self.own, other))]
    }

    /// Applies a copy that saw later iterations to the shared variables.
    pub fn apply(&self, copy: &[Expr]) -> Block {
        let was_set = || (&copy[copy.len() - 1]).at_least(0);
        let cond = match self.rule {
            Rule::Fold(op) => return vec![Stmt::set(self.shared[0], self.shared[0].op(op, &copy[0]))],
            Rule::Last => was_set(),
            Rule::Best(wins) => was_set() & (&copy[0]).op(wins, self.shared[0]),
        };
        vec![Stmt::when(cond, Partials::take(&self.shared, copy))]
    }
}

/// A loop whose sums no longer check each step, with the code that checks their totals instead.
pub struct Unchecked {
    pub before: Block,
    pub body: Block,
    pub carries: Vec<Carry>,
    pub after: Block,
}

/// Rewrites `body` to work on private variables. `counter` numbers its iterations from 0.
pub fn privatise(model: &mut Model, body: &mut Block, carries: &[Carry], counter: Var) -> Vec<Partials> {
    let mut parts = Vec::new();
    for carry in carries {
        let (shared, rule) = match carry {
            Carry::Fold(fold) => (vec![fold.var], Rule::Fold(fold.op)),
            Carry::Best { key, wins, companions } => ([&[*key], &companions[..]].concat(), Rule::Best(*wins)),
            Carry::Last(var) => (vec![*var], Rule::Last),
        };
        let mut own: Vec<Var> = shared.iter().map(|var| model.region.new_var("", var.ty)).collect();
        let mut initial: Vec<Expr> = shared.iter().map(|var| Expr::Const(var.ty, 0)).collect();
        visit::rename(body, &shared.iter().copied().zip(own.iter().copied()).collect());
        match rule {
            Rule::Fold(op) => initial[0] = identity(op, shared[0].ty),
            Rule::Best(_) => initial[0] = shared[0].into(),
            Rule::Last => {}
        }
        if model.estimates.contains(&shared[0]) {
            model.estimates.insert(own[0]);
        }
        if !matches!(rule, Rule::Fold(_)) {
            let (first, at) = (own[0], model.region.counter());
            *body = visit::flat_map(std::mem::take(body), &mut |stmt, out| {
                let sets = matches!(stmt, Stmt::Assign(var, ..) if var == first);
                out.push(stmt);
                out.extend(sets.then(|| Stmt::set(at, counter.into())));
            });
            own.push(at);
            initial.push(Expr::index(-1));
        }
        parts.push(Partials { shared, own, initial, rule });
    }
    parts
}

/// In another order, a sum may overflow on the way although the user's would not. So it wraps, and a float
/// estimate of the same sum tells at the end whether the true total fits.
pub fn unchecked(model: &mut Model, l: &For, carries: &[Carry]) -> Unchecked {
    let mut result =
        Unchecked { before: Vec::new(), body: l.body.clone(), carries: carries.to_vec(), after: Vec::new() };
    for (at, carry) in carries.iter().enumerate() {
        let Carry::Fold(fold @ Fold { check: Some(check), observed: false, .. }) = carry else { continue };
        let estimate = estimate(model, &mut result.body, fold);
        result.before.push(Stmt::Let(estimate, Expr::from(fold.var).cast(Ty::F64)));
        result.after.push(total_fits(l, check, fold.var.into(), estimate.into()));
        result.carries[at] = Carry::Fold(Fold { check: None, ..fold.clone() });
        result.carries.push(Carry::Fold(Fold { var: estimate, check: None, ..fold.clone() }));
    }
    result
}

/// Drops the overflow checks of `fold`, and repeats its steps on the `F64` variable that is returned.
pub fn estimate(model: &mut Model, body: &mut Block, fold: &Fold) -> Var {
    let twins: HashMap<Var, Var> = fold.family.iter().map(|&var| (var, model.region.new_var("", Ty::F64))).collect();
    model.estimates.insert(twins[&fold.var]);
    let accumulates = |e: &Expr| e.uses(&|var| twins.contains_key(&var));
    let twin = |value: &Expr| {
        value.replace(&mut |e| match e {
            Expr::Var(var) if accumulates(e) => Some(twins[var].into()),
            _ if accumulates(e) => None,
            _ if e.ty() == Ty::Bool => Some(e.clone()),
            _ => Some(e.clone().cast(Ty::F64)),
        })
    };
    *body = visit::flat_map(std::mem::take(body), &mut |stmt, out| {
        match &stmt {
            Stmt::Check(check) if carried::overflow_test(check).is_some() && accumulates(&check.cond) => return,
            Stmt::Let(var, value) if twins.contains_key(var) => out.push(Stmt::Let(twins[var], twin(value))),
            Stmt::Assign(var, value, _) if twins.contains_key(var) => out.push(Stmt::set(twins[var], twin(value))),
            _ => {}
        }
        out.push(stmt);
    });
    twins[&fold.var]
}

/// Fails as `check` of the loop `l` would, unless the wrapped `total` is the true one. A total that does not fit is
/// at least the size of its type away from the wrapped one, which is far beyond the error of the estimate.
pub fn total_fits(l: &For, check: &Check, total: Expr, estimate: Expr) -> Stmt {
    let half = Expr::float(Ty::F64, 2f64.powi(total.ty().bits() as i32 - 1));
    let cond = !Expr::unary(UnOp::Abs, estimate - total.cast(Ty::F64)).above(half);
    let inner = Effects::of(&l.body).declared;
    let settled = |arg: &Expr| {
        if arg.uses(&|var| var == l.var || inner.contains(&var)) { Expr::index(i64::MAX) } else { arg.clone() }
    };
    Stmt::Check(Check { cond, args: check.args.iter().map(settled).collect(), ..*check })
}

/// Leaves the combination of all `lanes` copies of `parts` in each lane.
pub fn butterfly(region: &mut Region, parts: &[Partials], lanes: u32) -> Block {
    (0..lanes.ilog2()).rev().flat_map(|bit| exchange(region, parts, 1 << bit)).collect()
}

/// Merges the copies of each two lanes whose numbers differ by `mask`.
pub fn exchange(region: &mut Region, parts: &[Partials], mask: u8) -> Block {
    let mut out = Vec::new();
    for part in parts {
        let swap = |&var: &Var| Expr::unary(UnOp::Exchange(mask), var.into());
        let other: Vec<Expr> = part.own.iter().map(|var| region.bind(&mut out, swap(var))).collect();
        out.extend(part.merge(&other));
    }
    out
}

pub fn commit(region: &mut Region, parts: &[Partials]) -> Block {
    let mut out = Vec::new();
    for part in parts {
        let first = |&var: &Var| Expr::unary(UnOp::FirstLane, var.into());
        let copy: Vec<Expr> = part.own.iter().map(|var| region.bind(&mut out, first(var))).collect();
        out.extend(part.apply(&copy));
    }
    out
}

/// The reverse of splitting a sum: a partial sum that is only added to another becomes part of that, so that their loops are
/// perfectly nested. This changes the order of the terms.
pub fn join_sums(block: Block) -> Block {
    visit::flat_map(block, &mut |mut stmt, out| {
        if let Stmt::For(l) = &mut stmt
            && let Some(body) = joined(&l.body)
        {
            l.body = body;
        }
        out.push(stmt);
    })
}

fn joined(body: &[Stmt]) -> Option<Block> {
    let at = body.iter().rposition(Stmt::is_loop)?;
    let (Stmt::For(inner), (Stmt::Assign(total, value, _), values)) = (&body[at], body[at + 1..].split_last()?) else {
        return None;
    };
    let value = match values {
        [Stmt::Let(var, own)] => value.substitute(&[(*var, own.clone())].into()),
        _ => values.is_empty().then(|| value.clone())?,
    };
    let used = Effects::of(&body[..=at]);
    let part = Effects::of(&inner.body).carried().find(|&part| value == *total + part || value == part + *total)?;
    let start = body
        .iter()
        .position(|it| matches!(it, Stmt::Let(var, zero) if *var == part && zero.as_float() == Some(0.0)))?;
    let is_sum = carried::fold(&inner.body, part).is_some_and(|fold| fold.op == BinOp::Add && !fold.observed);
    let is_alone =
        !used.free().any(|var| var == *total) && !Effects::of(&body[start + 1..at]).free().any(|var| var == part);
    (is_sum && is_alone).then_some(())?;
    let mut whole = [&body[..start], &body[start + 1..=at]].concat();
    visit::rename(&mut whole, &[(part, *total)].into());
    Some(whole)
}
