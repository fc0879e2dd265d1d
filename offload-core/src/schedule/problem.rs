//! Loops as a problem for isl's scheduler: their statements, and the dependences that any order must keep.

use super::leaves;
use super::leaves::{LeafStatement, Opening};
use super::nest::Scheduled;
use super::stencil::Stencil;
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, BinOp, Expr, For, Stmt, Var, visit};
use crate::isl;
use crate::isl::{BUDGET, Component, Goal, Relation};
use crate::model::carried::Fold;
use crate::model::dependences::{Group, Statement, Touch};
use crate::model::facts::Domain;
use crate::model::{Model, carried, facts};
use crate::transform::promote;

/// The scheduler's time grows steeply with the number of statements.
const MAX_LEAVES: usize = 16;

pub struct Problem {
    pub leaves: Vec<LeafStatement>,
    pub components: Vec<Component>,
    /// The dependences are right only where this holds.
    pub guard: Expr,
    pub hazards: Hazards,
}

/// Pairs of statement instances.
#[derive(Clone)]
pub struct Hazards {
    pub dependences: Relation,
    /// Those whose order matters, as that of two updates which commute does not.
    pub ordered: Relation,
    /// For each written array, a store and a load of its element that is not written like all stores of its own leaf.
    pub aliases: Vec<(ArrayId, Relation)>,
}

/// `{ S<position>[iterators] -> [time] }` for one leaf.
pub fn place(position: usize, leaf: &LeafStatement, time: &[String]) -> Relation {
    let iters: Vec<String> = leaf.iters().into_iter().map(|var| facts::name(&[var])).collect();
    let outer = |name: &str| !iters.iter().any(|iter| iter == name);
    leaf.domain.set.relate((&format!("S{position}"), &iters), ("", time), &outer)
}

/// `{ S<position>[iterators] -> S<position>[iterators] }`
pub fn only(leaves: &[LeafStatement], position: usize) -> Relation {
    let iters = coordinates('i', leaves[position].loops.len()).join(", ");
    Relation::new(&format!("{{ S{position}[{iters}] -> S{position}[{iters}] }}"))
}

/// The names of the coordinates of a time.
pub fn coordinates(prefix: char, rank: usize) -> Vec<String> {
    (0..rank).map(|at| format!("{prefix}{at}")).collect()
}

pub fn solve(model: &Model, loops: &[&For], around: &Domain, goal: Goal) -> Option<Problem> {
    isl::budget(BUDGET);
    let leaves =
        leaves::cut(model, loops, around, if goal == Goal::Blocks { Opening::Branches } else { Opening::Full });
    let depth = leaves.iter().map(|leaf| leaf.loops.len()).max().filter(|_| leaves.len() <= MAX_LEAVES)?;
    // One statement in one loop has only one order.
    (leaves.len() > 1 || depth > 1).then_some(())?;
    (goal != Goal::Parallel || !are_stencils(model, &leaves)).then_some(())?;
    isl::budget(BUDGET);

    let mut source = Relation::nothing();
    let (mut statements, mut own) = (Vec::new(), Vec::new());
    for (position, leaf) in leaves.iter().enumerate() {
        let iters = leaf.iters();
        let mut time = Vec::new();
        for (level, at) in leaf.place.iter().enumerate() {
            time.push(at.to_string());
            time.extend(iters.get(level).map(|&var| facts::name(&[var])));
        }
        time.resize(2 * depth + 1, "0".to_owned());
        source = source.or(&place(position, leaf, &time));
        let (name, domain) = (format!("S{position}"), leaf.domain.clone());
        statements.push(Statement { name, iters, domain, body: &leaf.body });
        let mut stores = Vec::new();
        visit::each(&leaf.body, &mut |stmt| stores.extend(stmt.stores()));
        visit::each_access(&leaf.body, &mut |access, _| {
            let alike = stores.iter().all(|store| store.array != access.array || *store == access);
            own.extend((alike && stores.contains(&access)).then_some(access));
        });
    }
    let inner = loops.iter().flat_map(|l| Effects::of(&l.body).declared.into_iter().chain([l.var])).collect();
    let group = Group { facts: &model.facts, statements: &statements, inner };
    let (mut conflicts, mut guard, mut aliases) = (Relation::nothing(), Expr::TRUE, Vec::new());
    let (folded, mut fixed) = (
        if matches!(goal, Goal::Tilable | Goal::Blocks) { commuting(&leaves) } else { Vec::new() },
        Relation::nothing(),
    );
    for array in group.written() {
        let touches = group.touches(array, false);
        let foreign = touches.union(&|touch| !own.iter().any(|access| std::ptr::eq(*access, touch.access)));
        aliases.push((array, touches.union(&|touch| touch.writes).then(&foreign.reversed())));
        conflicts = conflicts.or(&touches.conflicts());
        if !folded.is_empty() {
            let rigid = |touch: &Touch| !folded.iter().any(|access| std::ptr::eq(*access, touch.access));
            let others =
                touches.union(&|touch| touch.writes && rigid(touch)).then(&touches.union(&|_| true).reversed());
            let others = others.or(&touches.union(&|touch| touch.writes).then(&touches.union(&rigid).reversed()));
            fixed = fixed.or(&others).or(&others.reversed());
        }
        guard = guard & touches.guard;
    }

    let mut dependences = conflicts.and(&source.order());
    let mut ordered = if folded.is_empty() { dependences.clone() } else { fixed.and(&dependences) };
    isl::budget(BUDGET);
    if let Some(merge) = matches!(goal, Goal::Tilable | Goal::Blocks).then(|| merge_twins(&leaves, &source)).flatten() {
        let renamed = |pairs: &Relation| merge.reversed().then(pairs).then(&merge);
        aliases.iter_mut().for_each(|(_, pairs)| *pairs = renamed(pairs));
        (dependences, ordered, source) = (renamed(&dependences), renamed(&ordered), merge.reversed().then(&source));
    }
    let components =
        isl::schedule(&source, if goal == Goal::Blocks { &ordered } else { &dependences }, &dependences, goal)?;
    Some(Problem { leaves, components, guard, hazards: Hazards { dependences, ordered, aliases } })
}

/// Whether the leaves are sweeps that touch each other's near neighbours along every axis. The scheduler would take seconds
/// to find that it can neither fuse them nor bring a parallel loop out of a time loop.
fn are_stencils(model: &Model, leaves: &[LeafStatement]) -> bool {
    let skipped = usize::from(leaves.first().is_some_and(|leaf| !model.is_plainly_parallel(&leaf.loops[0])));
    let is_coupled =
        |it: Stencil| it.is_whole && it.periods.len() > 1 && (0..it.periods.len()).all(|axis| it.moves_along(axis));
    leaves.len() > 1 && Stencil::of(model, leaves, skipped).is_ok_and(is_coupled)
}

/// The accesses by which leaves do `element = element op x`, for one exact `op` whose order does not matter.
fn commuting(leaves: &[LeafStatement]) -> Vec<&Access> {
    let (mut found, mut common) = (Vec::new(), None);
    for leaf in leaves {
        let Some(Stmt::Store(element, _)) = leaf.body.last() else { continue };
        let unused = Var { id: u32::MAX, ty: element.ty };
        let mut update = leaf.body.clone();
        promote::redirect(&mut update, element, unused);
        let exact = |fold: &Fold| element.ty.is_int() || matches!(fold.op, BinOp::Min | BinOp::Max);
        let fold = carried::fold(&update, unused).filter(|fold| exact(fold) && !fold.observed && fold.check.is_none());
        if fold.is_some_and(|fold| *common.get_or_insert(fold.op) == fold.op) && Effects::of(&update).stored.is_empty()
        {
            visit::each_access(&leaf.body, &mut |access, _| found.extend((access == element).then_some(access)));
        }
    }
    found
}

/// `{ S<position>[iterators] -> S<position>[iterators] }`, which makes one statement of leaves that do the same for
/// different iterations, as the two halves of a row in a factorisation do.
fn merge_twins(leaves: &[LeafStatement], source: &Relation) -> Option<Relation> {
    let (mut merge, mut any) = (Relation::nothing(), false);
    let mut merged: Vec<bool> = vec![false; leaves.len()];
    for (at, leaf) in leaves.iter().enumerate() {
        let iters = coordinates('i', leaf.loops.len()).join(", ");
        let into = |to: usize| Relation::new(&format!("{{ S{at}[{iters}] -> S{to}[{iters}] }}"));
        let disjoint = |to: usize| source.reversed().then(&into(to)).then(source).is_empty() == Some(true);
        let twin = (0..at).find(|&to| !merged[to] && leaves[to].does_the_same(leaf) && disjoint(to));
        if let Some(to) = twin {
            (merged[to], merged[at], any) = (true, true, true);
        }
        merge = merge.or(&into(twin.unwrap_or(at)));
    }
    any.then_some(merge)
}

impl Problem {
    pub fn scheduled(&self, order: &Relation, context: &isl::Set) -> Scheduled<'_> {
        isl::budget(BUDGET);
        Scheduled { leaves: &self.leaves, order: order.clone(), context: context.clone(), hazards: Some(&self.hazards) }
    }
}
