//! The three ways to run affine loops in parallel: as written, rearranged by isl's scheduler, or as a wavefront.

use super::leaves::{self, Depth, Leaf};
use super::nest::Scheduled;
use super::{Shape, Step};
use crate::ir::{Expr, For, Stmt, visit::Effects};
use crate::isl::{self, Component, Goal, Relation};
use crate::model::Model;
use crate::model::dependences::{Group, Statement};
use crate::model::facts::{self, Domain};
use crate::model::verdict::Verdict;

/// isl's operations for the dependences of a nest, for its schedule, and for the code of one part.
const BUDGET: u32 = 1_500_000;
/// The scheduler's time grows steeply with the number of statements.
const MAX_LEAVES: usize = 16;

/// `{ S<position>[iterators] -> [time] }` for one leaf.
fn place(position: usize, leaf: &Leaf, time: &[String]) -> Relation {
    let iters: Vec<String> = leaf.iters().into_iter().map(|var| facts::name(&[var])).collect();
    leaf.domain
        .set
        .relate((&format!("S{position}"), &iters), ("", time), &|name| !iters.iter().any(|iter| iter == name))
}

/// The perfectly nested parallel loops from `l` inwards, in their own order.
pub fn as_written(model: &mut Model, l: &For, around: &Domain) -> Option<Step> {
    isl::budget(BUDGET);
    let leaves = leaves::cut(model, &[l], around, Depth::Perfect);
    let [leaf] = &leaves[..] else { return None };
    let time: Vec<String> = leaf.iters().into_iter().map(|var| facts::name(&[var])).collect();
    let scheduled = Scheduled { leaves: &leaves, order: place(0, leaf, &time), context: around.set.clone() };
    let mut nest = scheduled.nest(model, &(0..time.len()).collect::<Vec<_>>(), l.origin, Shape::AsWritten)?;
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
        leaves::cut(model, &[l], around, Depth::Perfect).iter().map(|leaf| leaf.loops.len()).max().unwrap_or(0);
    let all = leaves::cut(model, &[l], around, Depth::Full);
    all.iter().any(|leaf| leaf.loops.iter().skip(written).any(|inner| model.is_plainly_parallel(inner)))
}

struct Problem {
    leaves: Vec<Leaf>,
    components: Vec<Component>,
    guard: Expr,
}

fn solve(model: &Model, loops: &[&For], around: &Domain, goal: Goal) -> Option<Problem> {
    isl::budget(BUDGET);
    let leaves = leaves::cut(model, loops, around, Depth::Full);
    let depth = leaves.iter().map(|leaf| leaf.loops.len()).max().filter(|_| leaves.len() <= MAX_LEAVES)?;
    // One statement in one loop has only one order.
    (leaves.len() > 1 || depth > 1).then_some(())?;

    let mut source = Relation::nothing();
    let mut statements = Vec::new();
    for (position, leaf) in leaves.iter().enumerate() {
        let iters = leaf.iters();
        let mut time = Vec::new();
        for (level, at) in leaf.place.iter().enumerate() {
            time.push(at.to_string());
            time.extend(iters.get(level).map(|&var| facts::name(&[var])));
        }
        time.resize(2 * depth + 1, "0".to_owned());
        source = source.or(&place(position, leaf, &time));
        statements.push(Statement {
            name: format!("S{position}"),
            iters,
            domain: leaf.domain.clone(),
            body: &leaf.body,
        });
    }
    let inner = loops.iter().flat_map(|l| Effects::of(&l.body).declared.into_iter().chain([l.var])).collect();
    let group = Group { facts: &model.facts, statements: &statements, inner };
    let (mut conflicts, mut guard) = (Relation::nothing(), Expr::TRUE);
    for array in group.written() {
        let touches = group.touches(array, false);
        conflicts = conflicts.or(&touches.conflicts());
        guard = guard & touches.guard;
    }
    let dependences = conflicts.and(&source.order());
    isl::budget(BUDGET);
    let components = isl::schedule(&source, &dependences, goal)?;
    Some(Problem { leaves, components, guard })
}

impl Problem {
    fn scheduled(&self, order: &Relation, around: &Domain) -> Scheduled<'_> {
        isl::budget(BUDGET);
        Scheduled { leaves: &self.leaves, order: order.clone(), context: around.set.clone() }
    }

    fn parallel_or_serial(&self, model: &mut Model, component: &Component, around: &Domain, l: &For) -> Option<Step> {
        let scheduled = self.scheduled(&component.order, around);
        let parallel: Vec<usize> = (0..component.band.len()).filter(|&at| component.band[at]).collect();
        if parallel.is_empty() {
            return Some(Step::Serial(scheduled.code(model, &around.set)?));
        }
        let mut nest = scheduled.nest(model, &parallel, l.origin, Shape::Rearranged)?;
        nest.guard = self.guard.clone();
        Some(Step::Nest(nest))
    }
}

/// How many loops deep `block` is.
pub fn depth(block: &[Stmt]) -> usize {
    let inner = |stmt: &Stmt| stmt.blocks().into_iter().map(|b| depth(b)).max().unwrap_or(0);
    block.iter().map(|stmt| inner(stmt) + usize::from(stmt.is_loop())).max().unwrap_or(0)
}

/// `loops` interchanged, split and fused, if that makes the outermost loop around all the deepest code parallel.
pub fn rearranged(model: &mut Model, loops: &[&For], around: &Domain) -> Option<Vec<Step>> {
    let problem = solve(model, loops, around, Goal::Parallel)?;
    problem.components.iter().any(|c| c.band.contains(&true)).then_some(())?;
    let steps =
        problem.components.iter().map(|component| problem.parallel_or_serial(model, component, around, loops[0]));
    let steps: Vec<Step> = steps.collect::<Option<_>>()?;
    let acceptable = |step: &Step| !matches!(step, Step::Serial(code) if depth(code) > 1);
    // A kernel that only checks is no gain.
    let stores = |step: &Step| matches!(step, Step::Nest(nest) if Effects::of(&nest.body).changed().next().is_some());
    (steps.iter().all(acceptable) && steps.iter().any(stores)).then_some(steps)
}

/// Skews and tiles `l`, and runs the tiles of each diagonal in parallel.
pub fn wavefront(model: &mut Model, l: &For, around: &Domain) -> Option<Vec<Step>> {
    let problem = solve(model, &[l], around, Goal::Tilable)?;
    problem.components.iter().any(|component| component.band.len() > 1).then_some(())?;
    let steps = problem.components.iter().map(|component| match component.band.len().min(3) {
        dims @ 2.. if !component.band.contains(&true) => {
            // A CPU thread wants tens of microseconds of work at a time. A GPU wants as many threads as it can get.
            let cpu = fronts(model, &problem, component, around, l, dims, if dims == 2 { 64 } else { 24 })?;
            let gpu = fronts(model, &problem, component, around, l, dims, 1)?;
            Some(Step::ByDevice { cpu: vec![cpu], gpu: vec![gpu] })
        }
        _ => problem.parallel_or_serial(model, component, around, l),
    });
    steps.collect()
}

fn fronts(
    model: &mut Model,
    problem: &Problem,
    component: &Component,
    around: &Domain,
    l: &For,
    dims: usize,
    size: u32,
) -> Option<Step> {
    let time: Vec<String> = (0..component.order.image_rank()?).map(|at| format!("t{at}")).collect();
    let tiles: Vec<String> = time[..dims].iter().map(|t| format!("floor({t}/{size})")).collect();
    let (front, across, time) = (tiles.join(" + "), tiles[..dims - 1].join(", "), time.join(", "));
    let skew = Relation::new(&format!("{{ [{time}] -> [{front}, {across}, {time}] }}"));

    let mut scheduled = problem.scheduled(&component.order.then(&skew), around);
    let var = scheduled.fix(model, 0)?;
    let ([start, end], occupied) = scheduled.range(var, &[])?;
    let mut nest = scheduled.nest(model, &(1..dims).collect::<Vec<_>>(), l.origin, Shape::Wavefront)?;
    nest.guard = problem.guard.clone();
    let each_front = Step::Repeat(For::new(var, start, end, Vec::new(), l.origin).into(), vec![Step::Nest(nest)]);
    Some(Step::If(occupied, vec![each_front], Vec::new()))
}
