//! Keeps an element that a loop updates again and again, such as `c[i][j]` in a sum over `k`, in a variable.

use crate::ir::{Access, ArrayId, Block, CheckKind, Expr, For, Operators, Region, Stmt, visit, visit::Effects};

pub fn run(region: &mut Region, block: Block) -> Block {
    visit::flat_map(block, &mut |stmt, out| {
        let Stmt::For(mut l) = stmt else { return out.push(stmt) };
        let effects = Effects::of(&l.body);
        let runs = l.count().above(0);
        let mut after = Vec::new();
        for element in effects.changed().filter_map(|array| sole_element(&l, &effects, array)).collect::<Vec<_>>() {
            let var = region.declare(out, Expr::Const(element.ty, 0));
            out.push(Stmt::when(runs.clone(), vec![Stmt::set(var, Expr::Load(element.clone()))]));
            visit::replace(&mut l.body, &mut |e| {
                matches!(e, Expr::Load(access) if *access == element).then(|| var.into())
            });
            visit::each_mut(&mut l.body, &mut |stmt| match stmt {
                Stmt::Store(access, value) if *access == element => {
                    *stmt = Stmt::Assign(var, value.clone(), access.origin)
                }
                _ => {}
            });
            after.push(Stmt::when(runs.clone(), vec![Stmt::Store(element, var.into())]));
        }
        out.push(Stmt::For(l));
        out.extend(after);
    })
}

/// The one element of `array` that `l` touches, if its first iteration surely loads it and then stores it.
fn sole_element(l: &For, effects: &Effects, array: ArrayId) -> Option<Access> {
    let mut touches = Vec::new();
    visit::each_access(&l.body, &mut |access, writes| {
        touches.extend((access.array == array).then_some((access, writes)))
    });
    let &(element, false) = touches.first()? else { return None };
    let changes = |var| var == l.var || effects.declared.contains(&var) || effects.assigned.contains(&var);
    let invariant = element.index.iter().all(|e| !e.loads() && !e.uses(&changes));
    let same = touches.iter().all(|(access, _)| *access == element);
    let stored = surely_run(&l.body).iter().any(|stmt| stmt.stores() == Some(element));
    (invariant && same && stored && visit::escape(&l.body).is_none()).then(|| element.clone())
}

/// The statements that run whenever `block` does, up to the first check on which an access could rely.
pub fn surely_run(block: &[Stmt]) -> Vec<&Stmt> {
    let protects = |stmt: &Stmt| matches!(stmt, Stmt::Check(check) if check.kind == CheckKind::Bounds);
    let flat = block.iter().flat_map(|stmt| if let Stmt::Unit(inner) = stmt { &inner[..] } else { stmt.alone() });
    flat.take_while(|stmt| !visit::any(stmt.alone(), &protects) && visit::escape(stmt.alone()).is_none()).collect()
}
