//! Distribution: a loop becomes several, each with a part of its body.

use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Expr, For, Region, Stmt, Storage, Var, visit};
use crate::model::work;
use crate::simplify::prune;
use std::collections::{BTreeMap, BTreeSet};

/// The arrays in which variables wait between the parts, with an element for each iteration.
pub struct Expansion(BTreeMap<Var, ArrayId>);

impl Expansion {
    /// For the variables that one of `parts` declares and another uses.
    pub fn of(region: &mut Region, parts: &[Block], storage: Storage, lens: &[Expr]) -> Expansion {
        let declared = BTreeSet::from_iter(parts.iter().flatten().filter_map(Stmt::declares));
        let passed =
            BTreeSet::from_iter(parts.iter().flat_map(|part| visit::free(part)).filter(|var| declared.contains(var)));
        Expansion(
            passed.into_iter().map(|var| (var, region.temporary(var.ty, storage.clone(), lens.to_vec()))).collect(),
        )
    }

    pub fn allocs(&self) -> Block {
        self.0.values().map(|&array| Stmt::Alloc(array)).collect()
    }

    pub fn array(&self, var: Var) -> ArrayId {
        self.0[&var]
    }

    /// Stores all the variables.
    pub fn saves(&self, region: &Region, index: &[Expr]) -> Block {
        self.0.iter().map(|(&var, &array)| region.store(array, index.to_vec(), var.into())).collect()
    }

    /// One part as the body of a loop of its own, whose iteration has the elements at `index`.
    pub fn part(&self, region: &Region, part: Block, index: &[Expr]) -> Block {
        let (used, assigned) = (visit::free(&part), Effects::of(&part).assigned);
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for (&var, &array) in &self.0 {
            loads.extend(used.contains(&var).then(|| Stmt::Let(var, region.load(array, index.to_vec()))));
            let changes = assigned.contains(&var) || part.iter().any(|stmt| stmt.declares() == Some(var));
            stores.extend(changes.then(|| region.store(array, index.to_vec(), var.into())));
        }
        [loads, part, stores].concat()
    }
}

/// The operations that the two loops may both do.
const REPEATED: f64 = 4.0;

/// `block` with the stores taken out of one loop that also sums into a variable, and ahead of the sums' declarations. The
/// scheduler may then move them on their own.
pub fn stores_apart(block: &[Stmt]) -> Option<Block> {
    block.iter().enumerate().find_map(|(at, stmt)| {
        let Stmt::For(l) = stmt else { return None };
        let (stores, sums) = apart(l)?;
        let (carried, stored) =
            (Effects::of(&sums.body).carried().collect::<Vec<_>>(), Effects::of(&stores.body).stored);
        let starts_a_sum = |stmt: &Stmt| matches!(stmt, Stmt::Let(var, _) if carried.contains(var));
        let (starts, earlier): (Block, Block) = block[..at].iter().cloned().partition(starts_a_sum);
        let (first, before) = (Effects::of(&starts), Effects::of(&earlier));
        let movable = first.loaded.iter().all(|array| !stored.contains(array) && !before.stored.contains(array))
            && first.read.is_disjoint(&before.assigned)
            && before.free().all(|var| !carried.contains(&var));
        (movable && starts.len() == carried.len())
            .then(|| [&earlier[..], &[stores.into()], &starts, &[sums.into()], &block[at + 1..]].concat())
    })
}

fn apart(l: &For) -> Option<(For, For)> {
    let all = Effects::of(&l.body);
    let mut tied: BTreeSet<_> = all.carried().collect();
    let plain = !visit::any(&l.body, &|stmt| stmt.may_stop() || stmt.is_loop());
    (plain && !tied.is_empty() && !all.stored.is_empty() && l.hints == Default::default()).then_some(())?;

    let (mut stores, mut sums) = (Vec::new(), Vec::new());
    for stmt in &l.body {
        let own = Effects::of(stmt.alone());
        let is_tied = own.free().any(|var| tied.contains(&var));
        (own.stored.is_empty() || (!is_tied && own.assigned.is_empty())).then_some(())?;
        sums.extend(own.stored.is_empty().then(|| stmt.clone()));
        match is_tied {
            true => tied.extend(own.declared.into_iter().chain(own.assigned)),
            false => stores.push(stmt.clone()),
        }
    }
    let [stores, sums] = [stores, sums].map(|part| prune(part, &[]));
    let cheap = work::size(&stores) + work::size(&sums) <= work::size(&l.body) + REPEATED;
    (cheap && Effects::of(&sums).loaded.is_disjoint(&all.stored)).then(|| (l.with_body(stores), l.with_body(sums)))
}
