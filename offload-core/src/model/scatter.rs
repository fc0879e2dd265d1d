//! Arrays that a loop writes at subscripts which may repeat, in ways that can be done in parallel all the same.

use super::carried::{self, Fold};
use crate::ir::{Access, ArrayId, Block, Expr, Region, Stmt, visit, visit::Effects};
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
