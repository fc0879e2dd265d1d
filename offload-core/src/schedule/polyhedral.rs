//! Runs affine loops in parallel as they are written, or as isl's scheduler rearranges them.

use super::leaves::Opening;
use super::nest::Scheduled;
use super::problem::{Problem, place, solve};
use super::{Step, leaves};
use crate::access::nest::Lineage;
use crate::ir::visit::{Effects, depth};
use crate::ir::{For, Stmt};
use crate::isl;
use crate::isl::{BUDGET, Component, Goal};
use crate::model::facts::Domain;
use crate::model::verdict::Verdict;
use crate::model::{Model, facts};

/// The perfectly nested parallel loops from `l` inwards, in their own order.
pub fn as_written(model: &mut Model, l: &For, around: &Domain) -> Option<Step> {
    isl::budget(BUDGET);
    let leaves = leaves::cut(model, &[l], around, Opening::Perfect);
    let [leaf] = &leaves[..] else { return None };
    let time: Vec<String> = leaf.iters().into_iter().map(|var| facts::name(&[var])).collect();
    let scheduled =
        Scheduled { leaves: &leaves, order: place(0, leaf, &time), context: around.set.clone(), hazards: None };
    let mut nest = scheduled.nest(model, &(0..time.len()).collect::<Vec<_>>(), l.origin, Lineage::AsWritten)?;
    for l in &leaf.loops {
        if let Verdict::Parallel(parallel) = &model.verdicts[&l.var] {
            nest.guard = nest.guard & &parallel.guard;
        }
    }
    Some(Step::Nest(nest))
}

/// Whether `as_written` would leave inside its kernel a parallel loop that the scheduler could bring out.
pub fn hides_parallelism(model: &Model, l: &For, around: &Domain) -> bool {
    let written =
        leaves::cut(model, &[l], around, Opening::Perfect).iter().map(|leaf| leaf.loops.len()).max().unwrap_or(0);
    let all = leaves::cut(model, &[l], around, Opening::Full);
    all.iter().any(|leaf| leaf.loops.iter().skip(written).any(|inner| model.is_plainly_parallel(inner)))
}

impl Problem {
    pub fn parallel_or_serial(
        &self,
        model: &mut Model,
        component: &Component,
        around: &Domain,
        l: &For,
    ) -> Option<Step> {
        let parallel: Vec<usize> = (0..component.band.len()).filter(|&at| component.band[at]).collect();
        self.scheduled(&component.order, &around.set).step(model, &parallel, l.origin, Lineage::Rearranged)
    }

    /// `steps`, once the guard that they rely on is in force.
    pub fn accept(&self, model: &mut Model, steps: Vec<Step>) -> Vec<Step> {
        model.guards.add(self.guard.clone());
        steps
    }
}

/// `loops` interchanged, split and fused, if that makes the outermost loop around all the deepest code parallel.
pub fn rearranged(model: &mut Model, loops: &[&For], around: &Domain) -> Option<Vec<Step>> {
    let fused = scheduled_for(model, loops, around, Goal::Parallel)?;
    // A kernel has tiles for one sum.
    let crowded = |step: &Step| {
        let is_long = |stmt: &&Stmt| matches!(stmt, Stmt::For(l) if l.trips().is_none());
        matches!(step, Step::Nest(nest) if nest.axes.len() > 1 && nest.body.iter().filter(is_long).count() > 1)
    };
    let apart = fused.iter().any(crowded).then(|| scheduled_for(model, loops, around, Goal::Apart)).flatten();
    Some(apart.filter(|steps| !steps.iter().any(crowded)).unwrap_or(fused))
}

fn scheduled_for(model: &mut Model, loops: &[&For], around: &Domain, goal: Goal) -> Option<Vec<Step>> {
    let problem = solve(model, loops, around, goal)?;
    problem.components.iter().any(|c| c.band.contains(&true)).then_some(())?;
    let steps =
        problem.components.iter().map(|component| problem.parallel_or_serial(model, component, around, loops[0]));
    let steps: Vec<Step> = steps.collect::<Option<_>>()?;
    let acceptable = |step: &Step| !matches!(step, Step::Serial(code) if depth(code) > 1);
    // A kernel that only checks is no gain.
    let stores = |step: &Step| matches!(step, Step::Nest(nest) if Effects::of(&nest.body).changed().next().is_some());
    (steps.iter().all(acceptable) && steps.iter().any(stores)).then(|| problem.accept(model, steps))
}
