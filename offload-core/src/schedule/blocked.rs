//! Blocks loops whose sums read what earlier sums gave, as in a factorisation or a triangular solve.
//!
//! The loops form a band that may be tiled at will. One of its coordinates goes a block at a time, and each other is
//! cut at the block's two ends. The parts that lie outside the block hold nearly all the work, and are parallel nests
//! around the sum: contractions, if there are three loops. Every sum keeps its order.

use super::leaves::{LeafStatement, Opening};
use super::problem::{Problem, coordinates, only, solve};
use super::{Step, leaves};
use crate::access::nest::{Lineage, Nest};
use crate::access::strides::{Along, Stride};
use crate::ir::poly::Poly;
use crate::ir::visit::depth;
use crate::ir::{Access, ArrayId, Expr, For, Stmt, Var, visit};
use crate::isl;
use crate::isl::{BUDGET, Component, Goal, Relation, Set};
use crate::model::facts::Domain;
use crate::model::{Model, facts};
use crate::transform::demote;
use crate::transform::demote::Demoted;
use std::collections::{BTreeMap, HashMap};

const CPU_BLOCK: i64 = 64;
/// A GPU works through the parts that touch a block in tiles, which must fit shared memory.
const GPU_BLOCK: i64 = 32;
/// Where each point has loops of its own, a block's threads share those.
const GPU_PANEL: i64 = 8;

/// The instances for one choice of sides, in the order of the band.
struct Quadrant {
    order: Relation,
    parallel: Vec<usize>,
    is_outside: bool,
}

struct Blocking<'a> {
    problem: &'a Problem,
    context: Set,
    component: &'a Component,
    along: usize,
    ends: [Var; 2],
    parts: Vec<Quadrant>,
    /// The coordinate along which the sums run.
    sum: usize,
    dims: usize,
}

/// Whether the leaf sums over one of its loops, and reads other elements of the array that it sums into.
fn feeds_itself(leaf: &LeafStatement, twins: &BTreeMap<ArrayId, ArrayId>) -> bool {
    leaf.body.iter().filter_map(Stmt::stores).any(|target| {
        let mut others = twins.values().any(|&twin| twin == target.array);
        visit::each_access(&leaf.body, &mut |access, _| others |= access.array == target.array && access != target);
        others && ways_to_stay(target, &leaf.iters()) == 1
    })
}

/// How many directions there are, by at most one step in each loop, in which `element` does not move.
fn ways_to_stay(element: &Access, iters: &[Var]) -> usize {
    let stays = |direction: &usize| {
        let moved =
            iters.iter().zip([1, 3, 9]).map(|(&iter, digit)| (iter, iter + ((direction / digit % 3) as i64 - 1)));
        let moved = HashMap::from_iter(moved);
        element.index.iter().all(|at| Poly::of(at).is_some_and(|own| Poly::of(&at.substitute(&moved)) == Some(own)))
    };
    // The others are their opposites, and no step at all.
    (0..3usize.pow(iters.len() as u32) / 2).filter(stays).count()
}

pub fn run(model: &mut Model, l: &For, around: &Domain) -> Option<Vec<Step>> {
    (1..=2).contains(&depth(&l.body)).then_some(())?;
    isl::budget(BUDGET);
    let Demoted { l, guard, twins } = &demote::run(model, l, around);
    let leaves = leaves::cut(model, &[l], around, Opening::Full);
    let dims = leaves.iter().map(|leaf| leaf.loops.len()).max().filter(|dims| (2..=3).contains(dims))?;
    let plain = model.is_plainly_parallel(l);
    (leaves.iter().any(|leaf| leaf.loops.len() == dims && feeds_itself(leaf, twins)) && (dims == 3 || !plain))
        .then_some(())?;
    let problem = solve(model, &[l], around, Goal::Blocks)?;
    let blockings = Vec::from_iter(problem.components.iter().map(|component| {
        let mut all = blockings(model, &problem, component, around, dims);
        // A GPU has the most to do at once if each block's terms go into all later sums.
        let by_terms = all.iter().position(|it| it.along == it.sum).filter(|&at| at > 0).map(|at| all.remove(at));
        Some((all.into_iter().next()?, by_terms))
    }));
    blockings.iter().any(Option::is_some).then_some(())?;

    let mut steps = Vec::from_iter(twins.values().map(|&twin| Step::Alloc(twin)));
    for (component, blockings) in problem.components.iter().zip(blockings) {
        let Some((first, by_terms)) = blockings else {
            steps.push(problem.parallel_or_serial(model, component, around, l)?);
            continue;
        };
        let cpu = first.steps(model, l, around, None)?;
        let gpu = by_terms.unwrap_or(first).steps(model, l, around, Some(GPU_BLOCK * (4 - dims as i64)))?;
        steps.push(Step::ByDevice { cpu, gpu });
    }
    model.guards.add(guard.clone());
    Some(problem.accept(model, steps))
}

/// A GPU's steps for a loop in which each column, once it is done, changes all later ones, as in an orthogonalisation. A
/// block then takes a panel of columns through its own steps, and one kernel applies those to the rest.
pub fn in_panels(model: &mut Model, l: &For, around: &Domain) -> Option<Vec<Step>> {
    let shrinks = |stmt: &Stmt| matches!(stmt, Stmt::For(it) if it.start.mentions(l.var) && depth(&it.body) == 1);
    (depth(&l.body) == 2 && l.body.iter().any(shrinks)).then_some(())?;
    let problem = solve(model, &[l], around, Goal::Tilable)?;
    let steps = problem.components.iter().map(|component| match component.band.contains(&true) {
        true => Some(vec![problem.parallel_or_serial(model, component, around, l)?]),
        false => {
            let blocking =
                blockings(model, &problem, component, around, 2).into_iter().find(|it| it.along == it.sum)?;
            blocking.steps(model, l, around, Some(GPU_PANEL))
        }
    });
    let steps = steps.collect::<Option<Vec<_>>>()?.concat();
    Some(problem.accept(model, steps))
}

/// The ways to block a band of that many coordinates, up to one that goes along the sum.
fn blockings<'a>(
    model: &mut Model,
    problem: &'a Problem,
    component: &'a Component,
    around: &Domain,
    dims: usize,
) -> Vec<Blocking<'a>> {
    let mut found: Vec<Blocking> = Vec::new();
    for at in (0..dims).filter(|&at| component.band.len() == dims && !component.band[at]) {
        if found.iter().all(|it| it.sum == at) {
            // The first iteration of a block, and one past its last.
            let ends = [(); 2].map(|()| model.region.counter());
            found.extend(cut(problem, component, at, ends, around));
        }
    }
    found
}

/// The parts for blocks of the coordinate `along`, if those outside the block are parallel in all but one.
fn cut<'a>(
    problem: &'a Problem,
    component: &'a Component,
    along: usize,
    ends: [Var; 2],
    around: &Domain,
) -> Option<Blocking<'a>> {
    let (dims, names) = (component.band.len(), ends.map(|var| facts::name(&[var])));
    let [first, end] = &names;
    let context = around.set.and(&Set::new(&names, &format!("{first} < {end}")));
    let time = coordinates('t', component.order.image_rank()?).join(", ");
    let within = |at: usize| format!(" and {first} <= t{at} < {end}");
    let mut choices = vec![(within(along), true)];
    for at in (0..dims).filter(|&at| at != along && !component.band[at]) {
        let sides =
            [(format!(" and t{at} < {first}"), true), (within(at), false), (format!(" and t{at} >= {end}"), true)];
        let each = |(so_far, is_outside): &(String, bool)| {
            sides.clone().map(|side| (so_far.clone() + &side.0, *is_outside && side.1))
        };
        choices = choices.iter().flat_map(each).collect();
    }

    let (mut parts, mut sum) = (Vec::new(), None);
    for (condition, is_outside) in choices {
        let only = Relation::new(&format!("[{first}, {end}] -> {{ [{time}] -> [{time}] : true{condition} }}"));
        let scheduled = problem.scheduled(&component.order.then(&only), &context);
        if scheduled.order.within(&context).is_empty()? {
            continue;
        }
        let (parallel, ordered): (Vec<usize>, Vec<usize>) = (0..dims).partition(|&at| scheduled.is_parallel(at, 0));
        if is_outside {
            (ordered.len() <= 1).then_some(())?;
            sum = sum.or(ordered.first().copied());
        }
        parts.push(Quadrant { order: scheduled.order, parallel, is_outside });
    }
    Some(Blocking { problem, context, component, along, ends, parts, sum: sum?, dims })
}

/// The instances of each leaf apart, so that each kernel has one shape, unless a later leaf feeds an earlier one.
fn by_leaf(problem: &Problem, order: &Relation, context: &Set) -> Option<Vec<Relation>> {
    let mut pieces: Vec<Relation> = Vec::new();
    for at in 0..problem.leaves.len() {
        let own = only(&problem.leaves, at).then(order);
        let clear_of = |earlier: &Relation| {
            own.reversed().then(&problem.hazards.dependences).then(earlier).within(context).is_empty()
        };
        pieces.iter().all(|earlier| clear_of(earlier) == Some(true)).then_some(())?;
        pieces.extend((!own.within(context).is_empty()?).then_some(own));
    }
    Some(pieces)
}

/// The leaves in an order that keeps the dependences between the instances that `order` gives the same first coordinate.
fn in_phases(problem: &Problem, order: &Relation, context: &Set) -> Option<Vec<usize>> {
    let time = coordinates('t', order.image_rank()?).join(", ");
    let first = order.then(&Relation::new(&format!("{{ [{time}] -> [t0] }}")));
    let together = problem.hazards.dependences.and(&first.then(&first.reversed())).within(context);
    let (mut left, mut done) = (Vec::from_iter(0..problem.leaves.len()), Vec::new());
    while !left.is_empty() {
        let feeds = |a: usize, b: usize| {
            a != b && only(&problem.leaves, a).then(&together).then(&only(&problem.leaves, b)).is_empty() != Some(true)
        };
        let next = left.iter().position(|&leaf| !left.iter().any(|&other| feeds(other, leaf)))?;
        done.push(left.remove(next));
    }
    Some(done)
}

impl Blocking<'_> {
    /// A CPU's steps, or a GPU's with blocks of that size.
    fn steps(&self, model: &mut Model, l: &For, around: &Domain, on_gpu: Option<i64>) -> Option<Vec<Step>> {
        let (size, [first, end]) = (on_gpu.unwrap_or(CPU_BLOCK), self.ends);
        let mut whole = self.problem.scheduled(&self.component.order, &around.set);
        let var = whole.fix(model, self.along)?;
        let (range, occupied) = whole.range(model, var, &[])?;
        let mut round = vec![Step::Host(Stmt::Let(end, first + size))];
        for part in &self.parts {
            if on_gpu.is_some() && !part.is_outside {
                round.push(Step::Nest(self.tiles(model, part, size, l)?));
                continue;
            }
            let pieces = (part.parallel.len() > 1).then(|| by_leaf(self.problem, &part.order, &self.context)).flatten();
            for order in pieces.unwrap_or(vec![part.order.clone()]) {
                round.push(self.step(model, &Quadrant { order, parallel: part.parallel.clone(), ..*part }, l)?);
            }
        }
        let [start, stop] = range;
        let head = For { step: Expr::index(size), ..For::new(first, start, stop, Vec::new(), l.origin) };
        Some(vec![Step::If(occupied, vec![Step::Repeat(head.into(), round)], Vec::new())])
    }

    /// A tile takes one term of all its sums at a time, leaf by leaf, or else goes as a wave.
    fn tiles(&self, model: &mut Model, part: &Quadrant, size: i64, l: &For) -> Option<Nest> {
        let (time, names) = (coordinates('t', part.order.image_rank()?), self.ends.map(|var| facts::name(&[var])));
        let context = self.context.and(&Set::new(&names, &format!("{} = {} + {size}", names[1], names[0])));
        let side = size.min(GPU_BLOCK);
        let mut across = Vec::from_iter(part.parallel.iter().map(|at| format!("floor((t{at} - {})/{side})", names[0])));
        across.resize(across.len().max(1), "0".to_owned());
        let others = Vec::from_iter((0..time.len()).filter(|&at| at != self.sum).map(|at| time[at].clone()));
        let reordered = |order: &Relation, to: &[&[String]]| {
            order.then(&Relation::new(&format!(
                "[{}] -> {{ [{}] -> [{}] }}",
                names[0],
                time.join(", "),
                to.concat().join(", ")
            )))
        };
        let (sum, count) = (&time[self.sum..=self.sum], across.len());
        let by_phase = in_phases(self.problem, &reordered(&part.order, &[sum]), &context).map(|leaves| {
            let phase = |(rank, &leaf): (usize, &usize)| {
                reordered(
                    &only(&self.problem.leaves, leaf).then(&part.order),
                    &[&across, sum, &[rank.to_string()], &others],
                )
            };
            self.problem
                .scheduled(&Relation::union(Vec::from_iter(leaves.iter().enumerate().map(phase)).iter()), &context)
        });
        let by_phase = by_phase.filter(|it| (count + 2..=count + self.dims).all(|at| it.is_parallel(at, count + 2)));
        let scheduled = by_phase.unwrap_or_else(|| {
            let wave = [time[..self.dims].join(" + ")];
            self.problem.scheduled(&reordered(&part.order, &[&across, &wave, &time]), &context)
        });
        scheduled.tiles(model, &Vec::from_iter(0..count), l.origin, size)
    }

    /// The sum runs innermost, in registers, unless only another order walks through neighbouring memory.
    fn step(&self, model: &mut Model, part: &Quadrant, l: &For) -> Option<Step> {
        let summing = self.ordered(model, part, self.sum, l)?;
        let contiguous = |model: &Model, body: &[Stmt], var: Var| {
            let (along, mut all) = (Along::new(&model.region, body, var), true);
            visit::each_access(body, &mut |access, _| {
                all &= matches!(along.stride(access), Stride::Zero | Stride::Unit)
            });
            all
        };
        let other = (0..self.dims).rfind(|at| *at != self.sum && !part.parallel.contains(at));
        let good =
            matches!(&summing, Step::Nest(nest) if contiguous(model, &nest.body, nest.axes[nest.axes.len() - 1].var));
        let Some(other) = other.filter(|_| !good) else { return Some(summing) };

        let updating = self.ordered(model, part, other, l)?;
        let (Step::Nest(Nest { body, .. }) | Step::Serial(body)) = &updating else { return None };
        let better = |stmt: &Stmt| matches!(stmt, Stmt::For(inner) if inner.independent && contiguous(model, &inner.body, inner.var));
        Some(if visit::any(body, &better) { updating } else { summing })
    }

    fn ordered(&self, model: &mut Model, part: &Quadrant, innermost: usize, l: &For) -> Option<Step> {
        let time = coordinates('t', part.order.image_rank()?);
        let mut band: Vec<usize> = (0..self.dims).collect();
        band.sort_by_key(|at| (!part.parallel.contains(at), *at == innermost));
        let permuted: Vec<&str> = band.into_iter().chain(self.dims..time.len()).map(|at| time[at].as_str()).collect();
        let order =
            part.order.then(&Relation::new(&format!("{{ [{}] -> [{}] }}", time.join(", "), permuted.join(", "))));
        let parallel: Vec<usize> = (0..part.parallel.len()).collect();
        self.problem.scheduled(&order, &self.context).step(model, &parallel, l.origin, Lineage::Blocked)
    }
}
