//! Arrays that a loop writes at subscripts which may repeat, in ways that can be done in parallel all the same.

use super::carried::{self, Carry, Fold};
use super::poly::Poly;
use crate::ir::{Access, ArrayId, BinOp, Block, Expr, For, Region, Stmt, Var, visit, visit::Effects};
use std::collections::HashMap;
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

/// Whether `l` only appends to `array`: after `array[k] = ..`, `k` moves past that element, and it never falls.
pub fn appends(l: &For, array: ArrayId, carries: &[Carry]) -> bool {
    let counters = carries.iter().filter_map(|c| if let Carry::Fold(fold) = c { Some(fold) } else { None });
    let effects = Effects::of(&l.body);
    let varies = |var: Var| effects.declared.contains(&var) || effects.assigned.contains(&var) || var == l.var;
    !effects.loaded.contains(&array)
        && counters.filter(|fold| fold.var.ty.bits() == 64).any(|fold| {
            let (lead, lag) = (i128::MAX, i128::MIN);
            let mut cursor = Cursor { array, counter: fold.var, varies: &varies, bases: Vec::new(), lead, lag };
            cursor.holds_in(&l.body) && cursor.lag <= cursor.lead && cursor.bases.windows(2).all(|it| it[0] == it[1])
        })
}

/// Follows a counter through stretches of straight code. One that takes it from `a` to `b` stores within
/// `a + lead..b + lag`, so no two overlap if `lag <= lead`.
struct Cursor<'a> {
    array: ArrayId,
    counter: Var,
    varies: &'a dyn Fn(Var) -> bool,
    /// For each store, what its first subscript adds to the counter besides a constant.
    bases: Vec<Poly>,
    lead: i128,
    lag: i128,
}

impl Cursor<'_> {
    fn holds_in(&mut self, block: &[Stmt]) -> bool {
        // By how much variables exceed the counter's value at the start of the stretch, and its furthest store does.
        let (mut ahead, mut furthest) = (HashMap::from([(self.counter, 0)]), None);
        for stmt in block {
            match stmt {
                Stmt::Assign(var, value, _) if *var == self.counter => {
                    let Some(next) = excess(value, &ahead).filter(|next| *next >= ahead[var]) else { return false };
                    ahead.insert(*var, next);
                }
                Stmt::Let(var, value) => ahead.extend(excess(value, &ahead).map(|by| (*var, by))),
                Stmt::Assign(var, ..) => _ = ahead.remove(var),
                Stmt::Store(access, _) if access.array == self.array => {
                    let subscript = access.index.first().and_then(Poly::of).unwrap_or_default();
                    let mut offsets =
                        subscript.vars().filter_map(|var| Some((*ahead.get(&var)?, subscript.minus(&var.into()))));
                    let Some((by, offset)) = offsets.find(|(_, offset)| !offset.vars().any(self.varies)) else {
                        return false;
                    };
                    let position = by + offset.coefficient(&[]);
                    (self.lead, furthest) = (self.lead.min(position), furthest.max(Some(position)));
                    self.bases.push(offset.filter(&|monomial, _| !monomial.is_empty()));
                }
                _ => {
                    let effects = Effects::of(stmt.alone());
                    ahead.retain(|var, _| *var == self.counter || !effects.assigned.contains(var));
                    let takes_part = effects.assigned.contains(&self.counter) || effects.stored.contains(&self.array);
                    if takes_part || visit::escape(stmt.alone()).is_some() {
                        self.end(ahead[&self.counter], furthest.take());
                        ahead = HashMap::from([(self.counter, 0)]);
                    }
                    if !stmt.blocks().into_iter().all(|inner| self.holds_in(inner)) {
                        return false;
                    }
                }
            }
        }
        self.end(ahead[&self.counter], furthest);
        true
    }

    fn end(&mut self, moved: i128, furthest: Option<i128>) {
        self.lag = furthest.map_or(self.lag, |furthest| self.lag.max(furthest + 1 - moved));
    }
}

fn excess(value: &Expr, ahead: &HashMap<Var, i128>) -> Option<i128> {
    match value {
        Expr::Var(var) => ahead.get(var).copied(),
        Expr::Binary(BinOp::Add, e) => {
            Some(excess(&e[0], ahead)? + e[1].as_int().filter(|n| (0..1 << 16).contains(n))?)
        }
        _ => None,
    }
}
