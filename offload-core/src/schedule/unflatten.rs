//! Gives rows and columns to a flat loop that finds them by `i / width` and `i % width`, so that it need not divide.

use crate::access::nest::{Axis, Nest};
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, Operators, Stmt, Ty, Var, visit};
use crate::model::Model;
use std::collections::HashMap;

/// Narrower rows would leave SIMD lanes idle, and a constant divides quickly.
const NARROWEST: i128 = 64;

pub fn run(model: &mut Model, nest: &Nest) -> Option<Nest> {
    let [flat] = &nest.axes[..] else { return None };
    let (region, len) = (&model.region, &flat.bounds[1]);
    let is_early = |var| region.inputs.contains(&var) || model.prologue.iter().any(|s| s.declares() == Some(var));
    let known = |e: &Expr| !e.loads() && !e.uses(&|var| !is_early(var));
    let plain = flat.bounds[0].as_int() == Some(0) && flat.unroll.is_none() && !flat.open;
    (plain && nest.within_box() == Expr::TRUE && known(len)).then_some(())?;

    let mut body = nest.body.clone();
    write_out(&mut body, &[flat.var]);
    let mut divisor = None;
    visit::each_expr(&body, &mut |e| {
        if let Expr::Binary(BinOp::Div | BinOp::Rem, sides) = e
            && is_cast_of(&sides[0], &[flat.var])
            && known(&sides[1])
            && sides[1].as_int().is_none_or(|width| width >= NARROWEST)
        {
            divisor.get_or_insert(sides[1].clone());
        }
    });
    let divisor = divisor?;
    let ty = divisor.ty();

    let [y, x] = [(); 2].map(|()| model.region.counter());
    let width = divisor.clone().cast(Ty::U64).min(len.clone().cast(Ty::U64)).max(1).cast(Ty::I64);
    let sides = [Expr::from(flat.var).cast(ty), divisor.clone()];
    visit::replace(&mut body, &mut |e| match e {
        Expr::Binary(BinOp::Div, own) if **own == sides => Some(Expr::from(y).cast(ty)),
        Expr::Binary(BinOp::Rem, own) if **own == sides => Some(Expr::from(x).cast(ty)),
        _ => (*e == flat.var.into()).then(|| y * divisor.clone().cast(Ty::I64) + x),
    });
    write_out(&mut body, &[y, x]);

    let columns = Axis::new(x, Expr::index(0), width.clone());
    let columns = Axis { tight: [Expr::index(0), (len - y * &width).min(&width)], ..columns };
    let fits = len.at_most(ty.range().1.min(i64::MAX.into()) as i64) & divisor.above(0);
    let (axes, guard) =
        (vec![Axis::new(y, Expr::index(0), len.div_ceil(width)), columns], &nest.guard & (fits | len.at_most(0)));
    Some(Nest { axes, body, guard, ..nest.clone() })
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
