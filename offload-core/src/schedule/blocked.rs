//! Blocks loops whose sums read what earlier sums gave, as in a factorisation or a triangular solve.
//!
//! The loops form a band that may be tiled at will. One of its coordinates goes a block at a time, and each other is
//! cut at the block's two ends. The parts that lie outside the block hold nearly all the work, and are parallel nests
//! around the sum: contractions, if there are three loops. Every sum keeps its order.

use super::leaves::{LeafStatement, Opening};
use super::problem::{Problem, coordinates, solve};
use super::{Step, leaves};
use crate::access::nest::{Lineage, Nest};
use crate::access::strides::{Along, Stride};
use crate::ir::visit::depth;
use crate::ir::{Access, ArrayId, Expr, For, Stmt, Var, visit};
use crate::isl;
use crate::isl::{BUDGET, Component, Goal, Relation, Set};
use crate::model::facts::Domain;
use crate::model::poly::Poly;
use crate::model::{Model, facts};
use crate::transform::demote;
use crate::transform::demote::Demoted;
use std::collections::{BTreeMap, HashMap};

/// One GPU thread works through the part on the diagonal, so a GPU's blocks are smaller.
const CPU_BLOCK: i64 = 64;
const GPU_BLOCK: i64 = 16;

/// The instances for one choice of sides, in the order of the band.
struct Quadrant {
    order: Relation,
    parallel: Vec<usize>,
}

struct Blocking<'a> {
    problem: &'a Problem,
    context: Set,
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
    // The first iteration of a block, and one past its last.
    let ends = [(); 2].map(|()| model.region.counter());
    let blockings = problem.components.iter().map(|component| {
        let band = 0..if component.band.len() == dims { dims } else { 0 };
        band.filter(|&at| !component.band[at]).find_map(|at| Some((at, cut(&problem, component, at, ends, around)?)))
    });
    let blockings: Vec<_> = blockings.collect();
    blockings.iter().any(Option::is_some).then_some(())?;

    let mut steps = Vec::from_iter(twins.values().map(|&twin| Step::Alloc(twin)));
    for (component, blocking) in problem.components.iter().zip(blockings) {
        let Some((along, blocking)) = blocking else {
            steps.push(problem.parallel_or_serial(model, component, around, l)?);
            continue;
        };
        let mut whole = problem.scheduled(&component.order, &around.set);
        let var = whole.fix(model, along)?;
        let ([start, end], occupied) = whole.range(model, var, &[])?;
        let parts: Vec<Step> =
            blocking.parts.iter().map(|part| blocking.step(model, part, l)).collect::<Option<_>>()?;
        let [cpu, gpu] = [CPU_BLOCK, GPU_BLOCK].map(|size| {
            let head =
                For { step: Expr::index(size), ..For::new(ends[0], start.clone(), end.clone(), Vec::new(), l.origin) };
            vec![Step::Repeat(head.into(), [&[Step::Host(Stmt::Let(ends[1], ends[0] + size))], &parts[..]].concat())]
        });
        steps.push(Step::If(occupied, vec![Step::ByDevice { cpu, gpu }], Vec::new()));
    }
    model.guards.add(guard.clone());
    Some(problem.accept(model, steps))
}

/// The parts for blocks of the coordinate `along`, if those outside the block are parallel in all but one.
fn cut<'a>(
    problem: &'a Problem,
    component: &Component,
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
        let pieces = if parallel.len() > 1 { by_leaf(problem, &scheduled.order, &context) } else { None };
        parts.extend(
            pieces
                .unwrap_or(vec![scheduled.order])
                .into_iter()
                .map(|order| Quadrant { order, parallel: parallel.clone() }),
        );
    }
    Some(Blocking { problem, context, parts, sum: sum?, dims })
}

/// The instances of each leaf apart, so that each kernel has one shape, unless a later leaf feeds an earlier one.
fn by_leaf(problem: &Problem, order: &Relation, context: &Set) -> Option<Vec<Relation>> {
    let mut pieces: Vec<Relation> = Vec::new();
    for (at, leaf) in problem.leaves.iter().enumerate() {
        let iters = coordinates('i', leaf.loops.len()).join(", ");
        let own = Relation::new(&format!("{{ S{at}[{iters}] -> S{at}[{iters}] }}")).then(order);
        let clear_of = |earlier: &Relation| {
            own.reversed().then(&problem.hazards.dependences).then(earlier).within(context).is_empty()
        };
        pieces.iter().all(|earlier| clear_of(earlier) == Some(true)).then_some(())?;
        pieces.extend((!own.within(context).is_empty()?).then_some(own));
    }
    Some(pieces)
}

impl Blocking<'_> {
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
