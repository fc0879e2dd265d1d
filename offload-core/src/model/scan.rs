//! The part of a loop's body that computes running totals, without what is done with them.

use super::carried::{self, Fold};
use crate::ir::{Block, CheckKind, Expr, Stmt, Var, visit, visit::Effects};
use crate::simplify;

/// The statements that the totals of `scans` need. They write no shared array, and check for overflow only
/// where going on without might never end.
pub fn totals_only(body: &[Stmt], scans: &[&Fold]) -> Block {
    let influence = carried::influence(body, scans.iter().map(|scan| scan.var));
    let effects = Effects::of(body);
    let carried: Vec<_> = effects.carried().collect();
    let member = |var: &Var| scans.iter().any(|scan| scan.family.contains(var));
    let may_hang = super::polls::has_polls(body);
    let mut kept = visit::flat_map(body.to_vec(), &mut |stmt, out| {
        let keep = match &stmt {
            Stmt::Let(var, _) | Stmt::Assign(var, ..) => member(var) || !influence.vars.contains(var),
            Stmt::Store(access, _) => effects.allocated.contains(&access.array) && !influence.affects(&stmt),
            Stmt::Check(check) if check.kind == CheckKind::Overflow && !may_hang => false,
            Stmt::Scope(label, _) => !influence.labels.contains(label),
            _ => !influence.affects(&stmt),
        };
        out.extend(keep.then_some(stmt));
    });
    // The other carried variables are of no interest, except where an iteration reads its own value of one.
    let unwanted = carried.into_iter().filter(|var| !member(var));
    kept.splice(0..0, unwanted.map(|var| Stmt::Let(var, Expr::Const(var.ty, 0))));
    simplify::prune(kept, &[])
}

/// Whether the total can be computed ahead of the loop: no load that it needs follows a store to that array.
pub fn can_total_first(body: &[Stmt], scan: &Fold) -> bool {
    let needed = Effects::of(&totals_only(body, &[scan])).loaded;
    let mut stored = Vec::new();
    let shared: Vec<_> = Effects::of(body).changed().collect();
    body.iter().all(|stmt| {
        let effects = Effects::of(stmt.alone());
        let early = stored.len();
        stored.extend(effects.stored.iter().copied().filter(|array| shared.contains(array)));
        let before = if matches!(stmt, Stmt::Store(..)) { &stored[..early] } else { &stored[..] };
        !effects.loaded.iter().any(|array| needed.contains(array) && before.contains(array))
    })
}
