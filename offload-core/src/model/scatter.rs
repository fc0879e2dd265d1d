//! Arrays that a loop writes at subscripts which may repeat, in ways that can be done in parallel all the same.

use super::carried::{self, Carry, Fold};
use super::poly::Poly;
use crate::ir::{Access, ArrayId, BinOp, Block, Expr, For, Region, Stmt, Var, visit, visit::Effects};
use std::ops::Range;

/// `element = element op x`, as statements that update the variable `fold.var` in place of the element.
pub struct Update {
    /// The statements of the block that this stands for.
    pub at: Range<usize>,
    pub element: Access,
    pub statements: Block,
    pub fold: Fold,
}

/// The last update of `array` among the statements of `block` itself.
pub fn last_update(region: &mut Region, block: &[Stmt], array: ArrayId) -> Option<Update> {
    let is_store = |s: &Stmt| matches!(s, Stmt::Store(access, _) if access.array == array);
    let end = block.iter().rposition(is_store)?;
    let from = block[..end].iter().rposition(is_store).map_or(0, |at| at + 1);
    let start = (from..=end).find(|&at| Effects::of(block[at].alone()).loaded.contains(&array))?;
    let Stmt::Store(element, value) = &block[end] else { return None };

    let var = region.new_var("", element.ty);
    let mut statements = block[start..end].to_vec();
    statements.push(Stmt::Assign(var, value.clone(), element.origin));
    visit::replace(&mut statements, &mut |e| matches!(e, Expr::Load(access) if access == element).then(|| var.into()));
    let inside = Effects::of(&statements);
    let fold = carried::fold(&statements, var).filter(|fold| !fold.observed)?;
    let leaks = Effects::of(&block[end + 1..]).read.iter().any(|var| fold.family.contains(var));
    let sound = !leaks && !inside.arrays().any(|other| other == array) && visit::escape(&statements).is_none();
    sound.then(|| Update { at: start..end + 1, element: element.clone(), statements, fold })
}

/// The operator and a sample of the updates, if `body` does nothing else with `array`.
pub fn histogram(region: &mut Region, body: &[Stmt], array: ArrayId) -> Option<Fold> {
    let mut folds = Vec::new();
    let mut rest = body.to_vec();
    rewrite_updates(region, &mut rest, array, &mut |_, update| {
        folds.push(update.fold);
        Vec::new()
    });
    let alike =
        folds.windows(2).all(|pair| pair[0].op == pair[1].op && pair[0].check.is_some() == pair[1].check.is_some());
    folds.pop().filter(|_| alike && !Effects::of(&rest).arrays().any(|other| other == array))
}

/// Replaces each update of `array`, at any depth, by what `f` makes of it.
pub fn rewrite_updates(
    region: &mut Region,
    block: &mut Block,
    array: ArrayId,
    f: &mut dyn FnMut(&mut Region, Update) -> Block,
) {
    let mut end = block.len();
    while let Some(update) = last_update(region, &block[..end], array) {
        let (at, family) = (update.at.clone(), update.fold.family.clone());
        if Effects::of(&block[end..]).read.iter().any(|var| family.contains(var)) {
            break;
        }
        end = at.start;
        let replacement = f(region, update);
        block.splice(at, replacement);
    }
    for inner in block.iter_mut().flat_map(Stmt::blocks_mut) {
        rewrite_updates(region, inner, array, f);
    }
}

/// Whether `l` only appends to `array`: each `array[k] = ..` is followed by `k += 1`, and `k` never falls.
pub fn appends(l: &For, array: ArrayId, carries: &[Carry]) -> bool {
    let counters = carries.iter().filter_map(|c| if let Carry::Fold(fold) = c { Some(fold) } else { None });
    let effects = Effects::of(&l.body);
    let varies = |var: Var| effects.declared.contains(&var) || effects.assigned.contains(&var) || var == l.var;
    !effects.loaded.contains(&array)
        && counters.filter(|fold| fold.var.ty.bits() == 64).any(|fold| {
            let mut cursor = Cursor { array, counter: fold.var, varies: &varies, offsets: Vec::new() };
            cursor.holds_in(&l.body) && cursor.offsets.windows(2).all(|pair| pair[0] == pair[1])
        })
}

struct Cursor<'a> {
    array: ArrayId,
    counter: Var,
    varies: &'a dyn Fn(Var) -> bool,
    /// For each store, what its first subscript adds to the counter.
    offsets: Vec<Poly>,
}

impl Cursor<'_> {
    fn holds_in(&mut self, block: &[Stmt]) -> bool {
        // The variables that hold the counter's present value, and those that hold a greater one.
        let (mut equal, mut greater) = (vec![self.counter], Vec::new());
        let mut unpaid = false;
        for stmt in block {
            let is_equal = |e: &Expr| matches!(e, Expr::Var(var) if equal.contains(var));
            let is_greater = |e: &Expr| match e {
                Expr::Binary(BinOp::Add, e) => {
                    is_equal(&e[0]) && e[1].as_int().is_some_and(|n| (1..1 << 16).contains(&n))
                }
                _ => matches!(e, Expr::Var(var) if greater.contains(var)),
            };
            match stmt {
                Stmt::Let(var, value) if is_equal(value) => equal.push(*var),
                Stmt::Let(var, value) if is_greater(value) => greater.push(*var),
                Stmt::Assign(var, value, _) if *var == self.counter => {
                    if !is_greater(value) {
                        return false;
                    }
                    (equal, greater, unpaid) = (vec![self.counter], Vec::new(), false);
                }
                Stmt::Assign(var, ..) => {
                    [&mut equal, &mut greater].into_iter().for_each(|vars| vars.retain(|v| v != var))
                }
                Stmt::Store(access, _) if access.array == self.array => {
                    let subscript = access.index.first().and_then(Poly::of).unwrap_or_default();
                    let mut offsets = equal.iter().map(|&var| subscript.minus(&var.into()));
                    let Some(offset) = offsets.find(|offset| !offset.vars().any(self.varies)) else { return false };
                    self.offsets.push(offset);
                    unpaid = true;
                }
                _ => {
                    let skips = unpaid && visit::escape(stmt.alone()).is_some();
                    if skips || !stmt.blocks().into_iter().all(|inner| self.holds_in(inner)) {
                        return false;
                    }
                    let assigned = Effects::of(stmt.alone()).assigned;
                    if !assigned.is_empty() {
                        (equal, greater) = (vec![self.counter], Vec::new());
                    }
                }
            }
        }
        !unpaid
    }
}
