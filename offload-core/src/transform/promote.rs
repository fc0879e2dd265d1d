//! Keeps an element that a loop updates again and again, such as `c[i][j]` in a sum over `k`, in a variable.

use super::forward;
use super::stage::in_bounds;
use crate::access::flow::surely_run;
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, For, Operators, Region, Stmt, Var, visit};
use std::collections::HashMap;

/// The arrays in which a load names a stored element only if it is written like that store: during the whole block,
/// and during one iteration of each loop.
#[derive(Default)]
pub struct Apart {
    pub throughout: Vec<ArrayId>,
    pub per_iteration: HashMap<Var, Vec<ArrayId>>,
    /// The arrays to leave alone.
    pub exempt: Vec<ArrayId>,
    /// The conditions that the data alone decides. The dependences count what they guard as done in any case.
    pub by_data: Vec<Var>,
}

pub fn run(region: &mut Region, block: Block, apart: &Apart) -> Block {
    within(region, block, &apart.throughout, apart)
}

fn within(region: &mut Region, mut block: Block, here: &[ArrayId], apart: &Apart) -> Block {
    if !visit::any(&block, &Stmt::is_loop) {
        return block;
    }
    for array in Effects::of(&block).changed().filter(|array| !apart.exempt.contains(array)) {
        around_loop(region, &mut block, array, here.contains(&array));
    }
    let mut out = Vec::new();
    for mut stmt in block {
        let (mut after, mut inside) = (Vec::new(), here);
        if let Stmt::For(l) = &mut stmt {
            for array in Effects::of(&l.body).changed().filter(|array| !apart.exempt.contains(array)) {
                after.extend(in_loop(region, l, array, here.contains(&array), &apart.by_data, &mut out));
            }
            forward::run(region, l, &mut out);
            inside = apart.per_iteration.get(&l.var).map_or(here, Vec::as_slice);
        }
        stmt.blocks_mut().into_iter().for_each(|inner| *inner = within(region, std::mem::take(inner), inside, apart));
        out.push(stmt);
        out.extend(after);
    }
    out
}

/// Covers the statements that set the element up for the loop and that finish it as well.
fn around_loop(region: &mut Region, block: &mut Block, array: ArrayId, apart: bool) -> Option<()> {
    let stores = |stmt: &Stmt| Effects::of(stmt.alone()).stored.contains(&array);
    let (first, last) = (block.iter().position(stores)?, block.iter().rposition(stores)?);
    let span = &block[first..=last];
    span.iter().any(|stmt| stmt.is_loop() && stores(stmt)).then_some(())?;
    let (element, loaded) = sole_element(span, &Effects::of(span), array, apart)?;

    let var = region.new_var("", element.ty);
    let start = Stmt::Let(var, if loaded { Expr::Load(element.clone()) } else { Expr::Const(var.ty, 0) });
    redirect(&mut block[first..=last], &element, var);
    block.insert(last + 1, Stmt::Store(element, var.into()));
    block.insert(first, start);
    Some(())
}

/// Appends what must precede the loop to `before`, and returns what must follow it.
fn in_loop(
    region: &mut Region,
    l: &mut For,
    array: ArrayId,
    apart: bool,
    by_data: &[Var],
    before: &mut Block,
) -> Option<Stmt> {
    let mut effects = Effects::of(&l.body);
    effects.declared.insert(l.var);
    // The loops that are perfectly nested in this one count as one with it.
    let (mut runs, mut innermost) = (l.count().above(0), &l.body);
    let is_fixed =
        |e: &Expr| !e.loads() && !e.uses(&|var| effects.declared.contains(&var) || effects.assigned.contains(&var));
    let is_value = |stmt: &Stmt| matches!(stmt, Stmt::Let(..)) && !Effects::of(stmt.alone()).loaded.contains(&array);
    let is_owned = !region.is_in(&region.windows, array) && !region.is_in(&region.ragged, array);
    let mut is_masked = false;
    while let Some((last, _)) = innermost.split_last().filter(|(_, values)| values.iter().all(is_value)) {
        match (last, last.one_armed()) {
            (Stmt::For(inner), _) if is_fixed(&inner.start) && is_fixed(&inner.end) => {
                (runs, innermost) = (runs & inner.count().above(0), &inner.body)
            }
            // If no update happens, the element is stored as it was.
            (Stmt::If(Expr::Var(cond), ..), Some((_, body))) if is_owned && by_data.contains(cond) => {
                (is_masked, innermost) = (true, body)
            }
            _ => break,
        }
    }
    let (element, true) = sole_element(innermost, &effects, array, apart)? else { return None };
    if is_masked {
        runs = runs & in_bounds(region, &element);
    }

    let var = region.declare(before, Expr::Const(element.ty, 0));
    before.push(Stmt::when(runs.clone(), vec![Stmt::set(var, Expr::Load(element.clone()))]));
    redirect(&mut l.body, &element, var);
    Some(Stmt::when(runs, vec![Stmt::Store(element, var.into())]))
}

pub fn redirect(block: &mut [Stmt], element: &Access, var: Var) {
    visit::replace(block, &mut |e| matches!(e, Expr::Load(access) if access == element).then(|| var.into()));
    visit::each_mut(block, &mut |stmt| match stmt {
        Stmt::Store(access, value) if access == element => *stmt = Stmt::Assign(var, value.clone(), access.origin),
        _ => {}
    });
}

/// The one element of `array` that `block` touches and surely stores, and whether its old value may be needed.
fn sole_element(block: &[Stmt], effects: &Effects, array: ArrayId, apart: bool) -> Option<(Access, bool)> {
    let element =
        surely_run(block).into_iter().find_map(|stmt| stmt.stores().filter(|access| access.array == array))?;
    let mut touches = Vec::new();
    visit::each_access(block, &mut |access, writes| {
        touches.extend((access.array == array && (writes || !apart || access == element)).then_some((access, writes)));
    });
    let changes = |var| effects.declared.contains(&var) || effects.assigned.contains(&var);
    let invariant = element.index.iter().all(|e| !e.loads() && !e.uses(&changes));
    let sound = invariant && touches.iter().all(|touch| touch.0 == element) && visit::escape(block).is_none();
    // An element that is only stored is not on the device beforehand.
    let mut earlier = touches.iter().take_while(|touch| !std::ptr::eq(touch.0, element));
    sound.then(|| (element.clone(), earlier.any(|touch| !touch.1)))
}
