//! Splits a reduction where a flag gets its final value, as `best: Option<T>` does with the first item that counts.
//! What follows knows the flag, and is a reduction like any other.

use crate::ir::visit::{self, Effects};
use crate::ir::{Block, Expr, For, Hints, Operators, Order, Region, Stmt, Ty, Var};

/// Appends a sequential loop up to there and a counted one for the rest, if the loop has such a flag.
pub fn split(region: &mut Region, counted: &For, out: &mut Block) -> bool {
    let effects = Effects::of(&counted.body);
    let is_reduction = effects.changed().next().is_none() && visit::escape(&counted.body).is_none();
    let is_free = counted.hints.order != Some(Order::Sequential) && counted.trips().is_none_or(|trips| trips >= 64);
    let flags = effects
        .carried()
        .filter(|var| effects.read.contains(var) && matches!(var.ty, Ty::Bool | Ty::U8 | Ty::U32 | Ty::U64));
    let flags: Vec<_> = flags.filter_map(|var| Some((var, final_value(&counted.body, var)?))).collect();
    if !is_reduction || !is_free || counted.inclusive || flags.is_empty() {
        return false;
    }
    let (next, end) = (region.declare(out, counted.start.clone()), region.new_label());
    let are_set = flags.iter().fold(Expr::TRUE, |all, (var, value)| all & var.equals(value));
    let leave = Stmt::when(are_set | next.at_least(&counted.end), vec![Stmt::Break(end, counted.origin)]);
    let step = [Stmt::Let(counted.var, next.into()), Stmt::set(next, next + 1)];
    let mut round = [&[leave], &step[..], &counted.body].concat();
    super::rename_all(region, &mut round);
    let hints = Hints { unroll: None, order: Some(Order::Sequential) };
    visit::each_mut(&mut round, &mut |stmt| {
        if let Stmt::For(inner) = stmt {
            inner.hints = hints;
        }
    });
    out.push(Stmt::Scope(end, vec![Stmt::Loop(round, hints, counted.origin)]));

    let is_flag = |stmt: &Stmt| matches!(stmt, Stmt::Assign(var, ..) if flags.iter().any(|flag| flag.0 == *var));
    let mut body =
        visit::flat_map(counted.body.clone(), &mut |stmt, out| out.extend((!is_flag(&stmt)).then_some(stmt)));
    visit::substitute(&mut body, &flags.into_iter().collect());
    let start = region.bind(out, next.into());
    out.push(For { start, ..counted.with_body(body) }.into());
    true
}

/// The constant that is all that the block assigns to the variable.
fn final_value(block: &[Stmt], var: Var) -> Option<Expr> {
    let mut values = Vec::new();
    visit::each(block, &mut |stmt| match stmt {
        Stmt::Assign(it, value, _) if *it == var => values.push(value),
        _ => {}
    });
    values.dedup();
    if let [value @ Expr::Const(..)] = values[..] { Some(value.clone()) } else { None }
}
