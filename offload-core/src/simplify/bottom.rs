//! Makes the bound of a loop of the test that ends its body, as in `loop { ..; i += 1; if i == n { break } }`.

use crate::ir::{BinOp, Check, CheckKind, Expr, For, Operators, Region, Site, Stmt, Ty, Var, visit};

/// A loop with a constant end of at least this is only meant to be left early.
const ENDLESS: i128 = 1 << 62;

/// Whether anything changed.
pub fn bound(region: &mut Region) -> bool {
    let (mut changed, body) = (false, std::mem::take(&mut region.body));
    region.body = visit::flat_map(body, &mut |mut stmt, out| {
        let found = if let Stmt::For(l) = &mut stmt { bounded(l, &region.inputs) } else { None };
        changed |= found.is_some();
        match found {
            Some([before, after]) => out.extend([before, stmt, after]),
            None => out.push(stmt),
        }
    });
    changed
}

/// What goes before the loop and after it.
fn bounded(l: &mut For, inputs: &[Var]) -> Option<[Stmt; 2]> {
    (l.var.ty == Ty::U64 && l.start.as_int() == Some(0) && l.end.as_int()? >= ENDLESS).then_some(())?;
    let [front @ .., Stmt::If(test, leaves, stays)] = &l.body[..] else { return None };
    let ([exit @ Stmt::Break(..)], [], None) = (&leaves[..], &stays[..], visit::escape(front)) else { return None };
    let assigned = visit::Effects::of(front).assigned;
    let defined = |expr: &Expr| {
        let value = front.iter().find_map(|stmt| match (stmt, expr) {
            (Stmt::Let(var, value), Expr::Var(own)) if var == own && !assigned.contains(var) => Some(value),
            _ => None,
        });
        value.unwrap_or(expr).clone()
    };
    let Expr::Binary(BinOp::Eq, sides) = defined(test) else { return None };
    let is_count = |side: &Expr| defined(side) == Expr::from(l.var) + 1;
    let is_input = |side: &Expr| match side {
        Expr::Cast(_, inner) => matches!(**inner, Expr::Var(var) if inputs.contains(&var)),
        _ => matches!(side, Expr::Var(var) if inputs.contains(var)),
    };
    let end = (0..2).find(|&at| is_input(&sides[at]) && is_count(&sides[1 - at])).map(|at| sides[at].clone())?;
    let (cond, exit) = ((&end).above(0) & (&end).at_most(&l.end), exit.clone());
    l.body.pop();
    l.end = end;
    Some([
        Stmt::Check(Check { cond, kind: CheckKind::Assumption, site: Site(0), args: Vec::new(), origin: l.origin }),
        exit,
    ])
}
