//! Takes the stores out of a loop that also sums into a variable, so that the scheduler may move them on their own.

use crate::ir::visit::Effects;
use crate::ir::{Block, For, Stmt, visit};
use crate::model::work;
use crate::simplify::prune;
use std::collections::BTreeSet;

/// The operations that the two loops may both do.
const REPEATED: f64 = 4.0;

/// `block` with one such loop split, and the stores ahead of the sums' declarations.
pub fn run(block: &[Stmt]) -> Option<Block> {
    block.iter().enumerate().find_map(|(at, stmt)| {
        let Stmt::For(l) = stmt else { return None };
        let (stores, sums) = split(l)?;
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

fn split(l: &For) -> Option<(For, For)> {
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
