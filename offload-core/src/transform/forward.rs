//! Passes a stored value on to the load of it, so that this does not wait for memory.

use crate::access::flow::surely_run;
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, For, Operators, Region, Stmt, Ty, visit};

/// From one iteration to the next, as in `p[j] = f(p[j - 1])`. Appends what must precede the loop to `before`.
pub fn run(region: &mut Region, l: &mut For, before: &mut Block) {
    let effects = Effects::of(&l.body);
    if l.independent || l.var.ty != Ty::I64 || l.step.as_int() != Some(1) || visit::escape(&l.body).is_some() {
        return;
    }
    for array in effects.changed() {
        let Some((at, previous)) = recurrence(l, &effects, array) else { continue };
        let var = region.declare(before, Expr::Const(previous.ty, 0));
        let load = Expr::Load(previous);
        before.push(Stmt::when(
            l.count().above(0),
            vec![Stmt::set(var, load.substitute(&[(l.var, l.start.clone())].into()))],
        ));
        visit::replace(&mut l.body[..=at], &mut |e| (*e == load).then(|| var.into()));
        let Stmt::Store(_, value) = &mut l.body[at] else { unreachable!("a recurrence has a store") };
        let value = std::mem::replace(value, var.into());
        l.body.insert(at, Stmt::set(var, value));
    }
}

/// The position of the loop's only store to `array`, and a load before it of what the last iteration stored.
fn recurrence(l: &For, effects: &Effects, array: ArrayId) -> Option<(usize, Access)> {
    let stores = |stmt: &Stmt| Effects::of(stmt.alone()).stored.contains(&array);
    let at = l.body.iter().position(stores).filter(|&at| !l.body[at + 1..].iter().any(stores))?;
    let Stmt::Store(element, _) = &l.body[at] else { return None };
    let changes = |var| effects.declared.contains(&var) || effects.assigned.contains(&var);
    let stepped_back =
        |e: &Expr| Poly::of(e).filter(|_| !e.uses(&changes)).and_then(|poly| Some(poly.minus(&poly.slope(l.var)?)));
    let earlier: Vec<Poly> = element.index.iter().map(stepped_back).collect::<Option<_>>()?;
    let mut found = None;
    for stmt in surely_run(&l.body[..=at]) {
        visit::own_accesses(stmt, &mut |access, writes| {
            let same = access.array == array && access.index.iter().map(Poly::of).eq(earlier.iter().cloned().map(Some));
            found = found.take().or((same && !writes && access != element).then(|| access.clone()));
        });
    }
    Some((at, found?))
}

/// `body` with `value` for each load of `array` that no store to it can precede.
pub fn first_loads(body: &mut [Stmt], array: ArrayId, value: &Expr) {
    let untouched = body.iter().take_while(|stmt| !Effects::of(stmt.alone()).stored.contains(&array)).count();
    let mut known = |e: &Expr| matches!(e, Expr::Load(access) if access.array == array).then(|| value.clone());
    visit::replace(&mut body[..untouched], &mut known);
}
