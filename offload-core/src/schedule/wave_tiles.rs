//! A wave on a GPU. A block takes each tile of a front, a diagonal at a time, with a thread or a team for each line of points.

use super::Step;
use super::nest::{Scheduled, condition, value};
use super::problem::{coordinates, only};
use super::staging::Staged;
use super::wavefront::Wave;
use crate::access::nest::{Axis, Lineage, Nest};
use crate::ir::visit::depth;
use crate::ir::{Block, Expr, For, Operators, Stmt, Var, visit};
use crate::isl::{self, BUDGET, PwAff, Relation, Set};
use crate::model::Model;
use crate::model::facts::{floor_div, name};

/// The longest side of a tile, which is a multiple of the others.
const LONGEST: i64 = 32;

/// One coordinate of the band.
struct Side {
    len: i64,
    /// The coordinate itself, the number of its tile, and its offset within that.
    time: Var,
    tile: Var,
    offset: Var,
}

struct Tiling<'a> {
    wave: &'a Wave<'a>,
    sides: Vec<Side>,
    /// That the coordinates lie within the tile.
    within: Set,
    /// The tiles of a front, and the number along the last side that goes with the others.
    axes: Vec<Axis>,
    last: Expr,
}

impl Wave<'_> {
    pub fn on_gpu(&self, model: &mut Model) -> Option<Vec<Step>> {
        let lens: &[i64] = if self.dims == 3 { &[16, 16, LONGEST] } else { &[LONGEST, LONGEST] };
        let sides = Vec::from_iter(lens.iter().map(|&len| {
            let [time, tile, offset] = [(); 3].map(|()| model.region.counter());
            Side { len, time, tile, offset }
        }));
        let within = sides.iter().fold(Set::everything(), |all, side| {
            let (names, len) = ([side.time, side.tile].map(|var| name(&[var])), side.len);
            all.and(&Set::new(&names, &format!("0 <= {} - {len} * {} < {len}", names[0], names[1])))
        });
        let front = model.region.counter();
        let mut tiling = Tiling { wave: self, sides, within, axes: Vec::new(), last: front.into() };
        let (fronts, occupied) = tiling.lay_out(model, front)?;

        let order = &self.component.order;
        let (early, rest) = self.is_deep.then(|| tiling.early_terms(model, order)).flatten().unzip();
        let nests = early.into_iter().chain([tiling.tiles(model, rest.as_ref().unwrap_or(order))?]);
        let [start, end] = fronts;
        let head = For::new(front, start, end, Vec::new(), self.l.origin);
        Some(vec![Step::If(occupied, vec![Step::Repeat(head.into(), nests.map(Step::Nest).collect())], Vec::new())])
    }
}

impl Tiling<'_> {
    /// The instances of `order` at one point of the band.
    fn at_point(&self, order: &Relation, context: &Set) -> Option<Scheduled<'_>> {
        let mut scheduled = self.wave.problem.scheduled(order, &self.wave.around.set.and(context));
        self.sides.iter().enumerate().try_for_each(|(at, side)| scheduled.fix_as(at, side.time))?;
        Some(scheduled)
    }

    /// Those within one tile.
    fn in_tile(&self, order: &Relation) -> Option<Scheduled<'_>> {
        let mut time = coordinates('t', order.image_rank()?);
        self.sides.iter().zip(&mut time).for_each(|(side, t)| *t = name(&[side.time]));
        let inside = self.within.relate(("", &time), ("", &time), &|it| !time.iter().any(|t| t == it));
        Some(self.wave.problem.scheduled(&order.then(&inside), &self.wave.around.set))
    }

    /// Finds the axes. Returns the range of the fronts, and whether there is anything to do.
    fn lay_out(&mut self, model: &Model, front: Var) -> Option<([Expr; 2], Expr)> {
        let (points, context) =
            (self.at_point(&self.wave.component.order, &Set::everything())?.points(), &self.wave.around.set);
        let is_outer = |it: &str| self.sides.iter().all(|side| name(&[side.time]) != it);
        let tiles = |f: &PwAff, len: i64| -> Option<[Expr; 2]> {
            let [least, most] =
                points.bounds_of(f, &is_outer).map(|end| Some(floor_div(value(model, &end, context)?, len.into())));
            Some([least?, most?])
        };
        let time = |side: &Side| PwAff::variable(&name(&[side.time]));
        let ranges = self.sides.iter().map(|side| tiles(&time(side), side.len)).collect::<Option<Vec<_>>>()?;
        let sum = self
            .sides
            .iter()
            .fold(PwAff::constant(0), |sum, side| sum.plus(&time(side).times((LONGEST / side.len).into())));
        let total = |end: usize, but: usize| {
            ranges.iter().enumerate().filter(|it| it.0 != but).fold(Expr::index(0), |sum, (_, range)| sum + &range[end])
        };
        let ([first, last], count) = (tiles(&sum, LONGEST)?, self.sides.len());
        let fronts = [(first - (count as i64 - 1)).max(total(0, count)), last.min(total(1, count)) + 1];
        let occupied = condition(model, &points.project(&is_outer), context)?;
        for (at, (side, [least, most])) in self.sides[..count - 1].iter().zip(&ranges).enumerate() {
            self.axes.push(Axis::new(side.tile, least.max(front - total(1, at)), most.min(front - total(0, at)) + 1));
            self.last = &self.last - side.tile;
        }
        Some((fronts, occupied))
    }

    /// A nest over the tiles and any further axes, for the values of isl's variables in `points`.
    fn nest(&self, model: &Model, more: Vec<Axis>, points: &Set, mut body: Block) -> Option<Nest> {
        let last = [(self.sides[self.sides.len() - 1].tile, self.last.clone())].into();
        let times = self.sides.iter().map(|side| (side.time, side.tile * side.len + side.offset)).collect();
        let inside =
            condition(model, points, &self.wave.around.set.and(&self.within))?.substitute(&times).substitute(&last);
        [&times, &last].into_iter().for_each(|values| visit::substitute(&mut body, values));
        let nest = Nest::boxed([self.axes.clone(), more].concat(), body, self.wave.l.origin);
        Some(Nest { inside, shape: Lineage::Wavefront, ..nest })
    }

    fn tiles(&self, model: &mut Model, order: &Relation) -> Option<Nest> {
        let tile = self.in_tile(order)?;
        let Staged { leaves, hazards, before, after } = Staged::of(model, &tile)?;
        let point = Scheduled { leaves: &leaves, hazards: Some(&hazards), ..self.at_point(order, &self.within)? };
        let (code, _) = point.code(model, &point.context)?;

        let ((last, lines), step) = (self.sides.split_last()?, model.region.counter());
        let place = Stmt::Let(last.offset, lines.iter().fold(step.into(), |rest: Expr, side| rest - side.offset));
        let one = vec![place, Stmt::when(last.offset.at_least(0) & last.offset.below(last.len), code)];
        let counted = |var, end: i64, body| For::new(var, Expr::index(0), Expr::index(end), body, self.wave.l.origin);
        let diagonal = lines
            .iter()
            .rfold(one, |body, side| vec![For { independent: true, ..counted(side.offset, side.len, body) }.into()]);
        let steps = counted(step, self.sides.iter().map(|side| side.len - 1).sum::<i64>() + 1, diagonal);
        let body = [before, vec![steps.into()], after].concat();
        Some(Nest { side: Some(lines[0].len), ..self.nest(model, Vec::new(), &tile.points(), body)? })
    }

    /// The terms of the points' own loops that wait for nothing in the same tile, as a nest of all points of the front, and
    /// the order of the other instances. With two loops around them, those terms are a contraction.
    fn early_terms(&self, model: &mut Model, order: &Relation) -> Option<(Nest, Relation)> {
        let (problem, dims, tile) = (self.wave.problem, self.sides.len(), self.in_tile(order)?.order);
        let leaves = |is_deep: bool| {
            let wanted = (0..problem.leaves.len()).filter(|&at| (problem.leaves[at].loops.len() > dims) == is_deep);
            Relation::union(Vec::from_iter(wanted.map(|at| only(&problem.leaves, at))).iter())
        };
        let names = coordinates('x', order.image_rank()?);
        let to_names = Relation::new(&format!("[{0}] -> {{ [{0}] -> [] }}", names.join(", ")));
        let terms = leaves(true).then(&tile);
        let times = |instances: &Relation| instances.then(&to_names).when().and(&self.wave.around.set);
        let early = times(&terms).minus(&times(&tile.reversed().then(&problem.hazards.ordered).then(&terms)));

        // A term that any point of the tile must wait for, or lacks, waits in all.
        let (point, term) = names.split_at(dims);
        let without = |set: &Set, hidden: &[String]| set.project(&|name| !hidden.iter().any(|it| it == name));
        let shared = without(&early, point).minus(&without(&without(&times(&terms), term).minus(&early), point));

        let only_if = |set: &Set| {
            leaves(true).then(order).then(&set.relate(("", &names), ("", &names), &|it| !names.iter().any(|x| x == it)))
        };

        isl::budget(BUDGET);
        let first = only_if(&shared);
        let is_parallel = (0..dims).all(|at| self.in_tile(&first).is_some_and(|it| it.is_parallel(at, 0)));
        let point = self.at_point(&first, &self.within).filter(|_| is_parallel)?;
        let points = point.points();
        let (body, _) = point.code(model, &points).filter(|it| depth(&it.0) > 0)?;
        let offsets = self.sides.iter().map(|side| Axis::new(side.offset, Expr::index(0), Expr::index(side.len)));
        let rest = leaves(false).then(order).or(&only_if(&Set::everything().minus(&shared)));
        Some((self.nest(model, offsets.collect(), &points, body)?, rest))
    }
}
