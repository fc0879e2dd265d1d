//! Drops a special case that gives what the general one would, as an iterator's first step does in `step_by` or `skip`.

use super::sizes::expanded;
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Expr, Stmt, Ty, Var, visit};
use std::collections::HashMap;

/// How many definitions are followed from one value.
const DEPTH: u32 = 6;

/// Rewrites each value of which some parts are chosen by `x == constant`, if it is the same polynomial either way.
pub fn drop_all(body: &mut [Stmt]) {
    let (mutable, mut values) = (Effects::of(body).assigned, HashMap::new());
    visit::each_mut(body, &mut |stmt| {
        if let Stmt::Let(var @ Var { ty: Ty::U64 | Ty::Bool, .. }, value) = stmt
            && !mutable.contains(var)
            && !value.loads()
            && !value.uses(&|used| mutable.contains(&used))
        {
            values.insert(*var, value.clone());
            if let Some(general) = (var.ty == Ty::U64).then(|| general(*var, &values)).flatten() {
                *value = general.expr(Ty::U64);
                values.insert(*var, value.clone());
            }
        }
    });
}

fn general(var: Var, values: &HashMap<Var, Expr>) -> Option<Poly> {
    let choice = |var: Var| if let Expr::Select(parts) = values.get(&var)? { Some(&**parts) } else { None };
    expanded(&var.into(), &|var| values.get(&var), DEPTH)?.vars().filter_map(choice).find_map(|[cond, ..]| {
        let test = if let Expr::Var(flag) = cond { values.get(flag)? } else { cond };
        let Expr::Binary(BinOp::Eq, sides) = test else { return None };
        let [Expr::Var(tested @ Var { ty: Ty::U64, .. }), at @ Expr::Const(..)] = &**sides else { return None };
        let with = |arm: usize, is_at: bool| {
            let value = |var: Var| match choice(var) {
                _ if var == *tested => is_at.then_some(at),
                Some(parts) if parts[0] == *cond => Some(&parts[arm]),
                _ => values.get(&var),
            };
            expanded(&var.into(), &value, DEPTH)
        };
        let general = with(2, false)?;
        let there = Poly::of(&general.expr(Ty::U64).substitute(&[(*tested, at.clone())].into()))?;
        (with(1, true)? == there).then_some(general)
    })
}
