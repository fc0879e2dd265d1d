//! Marks the narrow terms of integer sums, which lanes may add up among themselves before they widen them.

use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, Stmt, Ty, UnOp, Var, visit};
use std::collections::HashMap;

/// `body` for when all lanes run it, and only the totals of `sums` matter.
pub fn condense(mut body: Block, sums: &[Var]) -> Block {
    let (mutable, mut values) = (Effects::of(&body).assigned, HashMap::new());
    if visit::any(&body, &Stmt::may_stop) {
        return body;
    }
    for stmt in &mut body {
        let (Stmt::Let(own, value) | Stmt::Assign(own, value, _)) = &*stmt else { continue };
        if let Expr::Binary(BinOp::Add, sides) = value
            && let Some(side) = sides.iter().position(|it| sums.iter().any(|&sum| *it == sum.into()))
            && let Expr::Var(sum) = sides[side]
            && let Some(terms) = narrow(&sides[1 - side], &values)
        {
            *stmt.exprs_mut()[0] = sum + Expr::Unary(UnOp::Condensed, Box::new(terms));
        } else if !mutable.contains(own) && !value.loads() && !value.uses(&|used| mutable.contains(&used)) {
            values.insert(*own, value.clone());
        }
    }
    body
}

fn resolved<'a>(mut expr: &'a Expr, values: &'a HashMap<Var, Expr>) -> &'a Expr {
    while let Some(value) = if let Expr::Var(var) = expr { values.get(var) } else { None } {
        expr = value;
    }
    expr
}

/// The least and the greatest value, by the types that it has come from.
fn range(expr: &Expr, values: &HashMap<Var, Expr>) -> (i128, i128) {
    let own = match resolved(expr, values) {
        constant @ Expr::Const(..) => constant.as_int().map(|value| (value, value)),
        Expr::Cast(_, from) if !from.ty().is_float() => Some(range(from, values)),
        Expr::Binary(op @ (BinOp::Add | BinOp::Sub), sides) if expr.ty().bits() <= 64 => {
            let [a, b] = sides.each_ref().map(|side| range(side, values));
            Some(if *op == BinOp::Add { (a.0 + b.0, a.1 + b.1) } else { (a.0 - b.1, a.1 - b.0) })
        }
        Expr::Binary(BinOp::Min | BinOp::Max, sides) => Some(hull(&sides[..], values)),
        Expr::Select(parts) => Some(hull(&parts[1..], values)),
        _ => None,
    };
    let whole = expr.ty().range();
    own.filter(|own| own.0 >= whole.0 && own.1 <= whole.1).unwrap_or(whole)
}

fn hull(pair: &[Expr], values: &HashMap<Var, Expr>) -> (i128, i128) {
    let [a, b] = [0, 1].map(|side| range(&pair[side], values));
    (a.0.min(b.0), a.1.max(b.1))
}

/// `term` in one of the forms that `UnOp::Condensed` takes.
fn narrow(term: &Expr, values: &HashMap<Var, Expr>) -> Option<Expr> {
    let is_word =
        |e: &Expr| Some(range(e, values)).is_some_and(|it| it.0 >= i16::MIN.into() && it.1 <= i16::MAX.into());
    let ty = Some(term.ty()).filter(|ty| ty.is_int() && matches!(ty.bits(), 32 | 64))?;
    let product = |a: &Expr, b: Expr| Expr::Binary(BinOp::Mul, Box::new([a.clone(), b]));
    match resolved(term, values) {
        flag @ Expr::Cast(_, from) if from.ty() == Ty::Bool => Some(flag.clone()),
        Expr::Binary(BinOp::Mul, sides) if ty.bits() == 32 && sides.iter().all(is_word) => {
            Some(product(&sides[0], sides[1].clone()))
        }
        _ => (ty.bits() == 32 && is_word(term)).then(|| product(term, Expr::int(ty, 1))),
    }
}
