//! Reads the body of a time loop as sweeps over one grid, each of which touches only elements near its points.
//!
//! isl bounds the distances, so a neighbour may be clamped, mirrored or tested. If it wraps around, distances are measured on
//! a ring.

use super::grid::GridLayout;
use super::leaves;
use super::leaves::{LeafStatement, Opening};
use crate::access::miss::{Miss, Planned, only_if, require};
use crate::access::strides::places;
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, For, Operators, Origin, Stmt, Ty, Var, visit};
use crate::isl;
use crate::isl::{BUDGET, PwAff, Set};
use crate::model::Model;
use crate::model::facts::{Domain, Facts};
use crate::model::guards::Guards;
use crate::model::references::{Reference, References};
use crate::model::verdict::Verdict;
use crate::transform::interchange::sink_conditions;
use std::collections::{BTreeMap, BTreeSet};

const MAX_SWEEPS: usize = 24;
pub const MAX_REACH: i64 = 8;

/// The first and one past the last coordinate along each axis of the grid.
pub type Area = Vec<[Expr; 2]>;

#[derive(Clone)]
pub struct Stencil {
    pub sweeps: Vec<Sweep>,
    /// The arrays that change.
    pub arrays: BTreeMap<ArrayId, GridLayout>,
    /// For the leading axes along which all distances are bounded, which include the first: the length of the ring, if any.
    pub periods: Vec<Option<Expr>>,
    /// Whether those are all the coordinates of every array.
    pub is_whole: bool,
    /// It is right where these hold.
    pub guards: Guards,
}

#[derive(Clone)]
pub struct Sweep {
    /// Parallel loops with empty bodies.
    pub loops: Vec<For>,
    pub body: Block,
    /// The points, which are where it stores.
    pub area: Area,
    pub iters: Vec<Option<Iter>>,
    pub touches: Vec<Neighbour>,
    pub point: Vec<Option<Poly>>,
    pub domain: Domain,
}

/// A coordinate that is `zero + sign * var`.
#[derive(Clone)]
pub struct Iter {
    pub var: Var,
    pub zero: Expr,
    pub sign: i64,
}

/// An access to an array that changes.
#[derive(Clone)]
pub struct Neighbour {
    pub access: Access,
    pub writes: bool,
    pub coordinates: Vec<Option<Poly>>,
    /// Its distance from the point, and the least and the greatest that this is on the ring.
    pub distances: Vec<(Poly, [i64; 2])>,
    pub domain: Domain,
}

impl Stencil {
    pub fn of_time_loop(model: &Model, l: &For, around: &Domain) -> Planned<Stencil> {
        let stencil = || {
            let effects = Effects::of(&l.body);
            let why = "a step may end the loop; test for that in an outer loop, every few steps";
            require(visit::escape(&l.body).is_none(), l.origin, why)?;
            let why = "a step hands a variable to the next; keep its value for each step in an array, or compute it from the step's number";
            require(effects.carried().next().is_none(), l.origin, why)?;
            let makes_array = l.body.iter().any(|stmt| matches!(stmt, Stmt::Alloc(_)));
            require(!makes_array, l.origin, "each step makes an array; make it before the loop")?;
            let is_endless =
                visit::any(Stmt::from(l.clone()).alone(), &Stmt::is_unbounded) && visit::any(&l.body, &Stmt::is_check);
            require(
                !is_endless && l.hints.order.is_none(),
                l.origin,
                "its steps must keep their order, for a hint or a panic",
            )?;
            isl::budget(BUDGET);
            let sunk = l.with_body(sink_conditions(l.body.clone()));
            Stencil::of(model, &leaves::cut(model, &[&sunk], around, Opening::Sweeps), 1)
        };
        stencil().map_err(|miss| if has_neighbours(model, l) { miss } else { Miss::OtherKind })
    }

    /// The first loops of each leaf, of which there are `skipped`, are not part of its sweep.
    pub fn of(model: &Model, leaves: &[LeafStatement], skipped: usize) -> Planned<Stencil> {
        let (facts, origin) = (&model.facts, leaves.first().ok_or(Miss::OtherKind)?.loops[0].origin);
        require(leaves.len() <= MAX_SWEEPS, origin, "a step has too many parts")?;
        let changing =
            BTreeSet::from_iter(leaves.iter().flat_map(|leaf| Vec::from_iter(Effects::of(&leaf.body).changed())));
        let references = Vec::from_iter(leaves.iter().map(|leaf| {
            let mut references = References::default();
            references.collect(facts, &leaf.body, &leaf.domain, &|access| changing.contains(&access.array));
            references
        }));
        let (mut arrays, mut guards) = (BTreeMap::new(), model.guards.clone());
        for &array in &changing {
            let all = references.iter().flat_map(|it| &it.list).map(|it| it.access).filter(|it| it.array == array);
            arrays.insert(array, GridLayout::of(facts, &Vec::from_iter(all)).ok_or(Miss::Because(origin, NO_GRID))?);
        }

        let mut touches = Vec::new();
        for (leaf, references) in leaves.iter().zip(&references) {
            let is_long =
                |stmt: &Stmt| matches!(stmt, Stmt::For(l) if l.trips().is_none() && !model.is_plainly_parallel(l));
            let summing = leaf.loops[skipped..].iter().find(|l| !model.is_plainly_parallel(l));
            // A long sum is better served by a kernel of its own.
            require(
                summing.is_none() && !visit::any(&leaf.body, &is_long),
                summing.map_or(origin, |l| l.origin),
                "a step has a sum or a recurrence",
            )?;
            for l in &leaf.loops[skipped..] {
                if let Verdict::Parallel(parallel) = &model.verdicts[&l.var] {
                    guards.add(parallel.guard.clone());
                }
            }
            let touch = |it: &Reference| {
                let domain = references.domains[it.domain].clone();
                isl::budget(BUDGET);
                let coordinates = arrays[&it.access.array].coordinates(facts, &mut guards, it.access, &domain);
                let coordinates = coordinates.ok_or(Miss::Because(it.access.origin, NO_GRID))?;
                Ok(Neighbour {
                    access: it.access.clone(),
                    writes: it.writes,
                    coordinates,
                    distances: Vec::new(),
                    domain,
                })
            };
            touches.push(references.list.iter().map(touch).collect::<Planned<Vec<_>>>()?);
        }
        let is_dropped = drop_planes(leaves, skipped, &mut touches);
        let sweeps = leaves.iter().zip(touches).map(|(leaf, touches)| Sweep::of(facts, leaf, skipped, touches));
        let mut stencil =
            Stencil { sweeps: sweeps.collect::<Planned<_>>()?, arrays, periods: Vec::new(), is_whole: false, guards };

        let ranks = BTreeSet::from_iter(stencil.touches().map(|touch| touch.coordinates.len()));
        for axis in 0..ranks.first().copied().unwrap_or(0) {
            match stencil.measure(facts, axis) {
                Err(at) if axis == 0 => {
                    return Err(Miss::Because(at, "this element may be far from the one that is stored"));
                }
                Err(_) => break,
                Ok(()) => {}
            }
        }
        stencil.is_whole = !is_dropped && ranks.last() == Some(&stencil.periods.len());
        only_if(!stencil.periods.is_empty()).map(|()| stencil)
    }

    pub fn touches(&self) -> impl Iterator<Item = &Neighbour> {
        self.sweeps.iter().flat_map(|sweep| &sweep.touches)
    }

    /// Whether points touch their neighbours along that axis.
    pub fn moves_along(&self, axis: usize) -> bool {
        self.touches().any(|touch| touch.distances[axis].1 != [0, 0])
    }

    /// Bounds the distances along the next axis, on a line or else on a ring. The error is an access that is too far.
    fn measure(&mut self, facts: &Facts, axis: usize) -> Result<(), Origin> {
        let ends =
            |end: usize| BTreeSet::from_iter(self.sweeps.iter().filter_map(|it| Poly::of(&it.area.get(axis)?[end])));
        let (starts, ends) = (ends(0), ends(1));
        let lens = BTreeSet::from_iter(ends.iter().flat_map(|end| starts.iter().map(|start| end.minus(start))));
        let mut lens = Vec::from_iter(lens.into_iter().filter(|len| facts.interval(len).1 > 4 * i128::from(MAX_REACH)));
        lens.sort_by_key(|len| -len.coefficient(&[]));
        let mut too_far = None;
        for period in [None].into_iter().chain(lens.into_iter().take(3).map(Some)) {
            let each = self.sweeps.iter().flat_map(|sweep| sweep.touches.iter().map(move |touch| (sweep, touch)));
            let all = each.map(|(sweep, touch)| {
                let point = sweep.point.get(axis).filter(|_| axis < sweep.area.len()).and_then(Option::as_ref);
                let distance = touch.coordinates[axis].as_ref().zip(point).map(|(own, point)| own.minus(point));
                distance
                    .and_then(|it| Some((it.clone(), reach_of(facts, &it, period.as_ref(), &touch.domain)?)))
                    .ok_or(touch.access.origin)
            });
            match all.collect::<Result<Vec<_>, _>>() {
                Ok(all) => {
                    let touches = self.sweeps.iter_mut().flat_map(|sweep| &mut sweep.touches);
                    touches.zip(all).for_each(|(touch, distance)| touch.distances.push(distance));
                    self.periods.push(period.map(|len| len.expr(Ty::I64)));
                    return Ok(());
                }
                Err(at) => too_far = too_far.or(Some(at)),
            }
        }
        Err(too_far.unwrap_or_default())
    }

    pub fn rename(&mut self, from: ArrayId, to: ArrayId) {
        let Some(layout) = self.arrays.remove(&from) else { return };
        self.arrays.insert(to, layout);
        let touches = self.sweeps.iter_mut().flat_map(|sweep| &mut sweep.touches);
        touches.filter(|touch| touch.access.array == from).for_each(|touch| touch.access.array = to);
    }
}

const NO_GRID: &str = "this subscript does not show a row and a column; write it as `y * width + x`";

/// Whether a parallel loop reads several elements of an array that `l` changes.
fn has_neighbours(model: &Model, l: &For) -> bool {
    let stored = Effects::of(&l.body).stored;
    visit::any(&l.body, &|stmt| {
        let Stmt::For(sweep) = stmt else { return false };
        let mut loads = Vec::new();
        visit::each_access(&sweep.body, &mut |access, writes| {
            loads.extend((!writes && stored.contains(&access.array)).then_some(access))
        });
        let is_near = |a: &Access, b: &Access| places(a, b).is_some_and(|by| by != 0);
        matches!(model.verdicts.get(&sweep.var), Some(Verdict::Parallel(_)))
            && loads.iter().any(|a| loads.iter().any(|b| is_near(a, b)))
    })
}

/// Leaves out an array's leading coordinates as long as no sweep moves along them, as in `u[step % 2][y][x]`.
fn drop_planes(leaves: &[LeafStatement], skipped: usize, touches: &mut [Vec<Neighbour>]) -> bool {
    let iters = BTreeSet::from_iter(leaves.iter().flat_map(|leaf| &leaf.loops[skipped..]).map(|l| l.var));
    let mut firsts: BTreeMap<ArrayId, usize> = BTreeMap::new();
    for touch in touches.iter().flatten() {
        let first =
            touch.coordinates.iter().position(|it| it.iter().flat_map(Poly::vars).any(|var| iters.contains(&var)));
        first.into_iter().for_each(|first| {
            _ = firsts.entry(touch.access.array).and_modify(|it| *it = first.min(*it)).or_insert(first)
        });
    }
    for touch in touches.iter_mut().flatten() {
        touch.coordinates.drain(..firsts.get(&touch.access.array).copied().unwrap_or(0));
    }
    firsts.values().any(|&first| first > 0)
}

/// The least and the greatest value of `distance`, give or take a `period`.
pub fn reach_of(facts: &Facts, distance: &Poly, period: Option<&Poly>, domain: &Domain) -> Option<[i64; 2]> {
    let turns = Vec::from_iter(
        [0, 1, -1]
            .into_iter()
            .filter_map(|turns| Some(distance.plus(&if turns == 0 { 0.into() } else { period?.scaled(turns) }))),
    );
    if let Some(fixed) = turns.iter().filter_map(Poly::as_constant).find(|by| by.abs() <= MAX_REACH.into()) {
        return Some([fixed as i64; 2]);
    }
    isl::budget(BUDGET);
    let turns: Vec<PwAff> = turns.iter().map(|it| facts.affine(it)).collect::<Option<_>>()?;
    let is_within = |reach: i64| {
        let [least, most] = [-reach, reach].map(|end| PwAff::constant(end.into()));
        facts.never(&turns.iter().fold(domain.set.clone(), |all, f| all.and(&f.below(&least).or(&most.below(f)))))
    };
    is_within(MAX_REACH).then(|| (0..=MAX_REACH).find(|&reach| is_within(reach)))?.map(|reach| [-reach, reach])
}

impl Neighbour {
    /// The elements that it ever touches.
    fn elements(&self, facts: &Facts) -> Set {
        let places = self.coordinates.iter().enumerate().filter_map(|(axis, at)| {
            Some(facts.affine(at.as_ref()?)?.equals(&PwAff::variable(&format!("place{axis}"))))
        });
        let all = places.fold(self.domain.set.clone(), |all, place| all.and(&place));
        all.project(&|name| name.starts_with("place") || facts.names_params(name))
    }

    /// Whether the two may ever name the same element.
    pub fn may_meet(&self, facts: &Facts, other: &Neighbour) -> bool {
        isl::budget(BUDGET);
        self.access.array == other.access.array && !facts.never(&self.elements(facts).and(&other.elements(facts)))
    }
}

impl Sweep {
    fn of(facts: &Facts, leaf: &LeafStatement, skipped: usize, touches: Vec<Neighbour>) -> Planned<Sweep> {
        let loops = &leaf.loops[skipped..];
        let store = touches
            .iter()
            .find(|touch| touch.writes)
            .ok_or(Miss::Because(leaf.loops[0].origin, "a part of a step stores nothing"))?;
        let is_size = |poly: &Poly| poly.vars().all(|var| facts.is_param(var));
        let side = |coordinate: &Option<Poly>| {
            let coordinate = coordinate.as_ref()?;
            let Some(l) = loops.iter().find(|l| coordinate.vars().any(|var| var == l.var)) else {
                return is_size(coordinate).then(|| ([0, 1].map(|more| coordinate.expr(Ty::I64) + more), None));
            };
            let sign = Some(coordinate.coefficient(&[l.var])).filter(|sign| sign.abs() == 1)?;
            let zero = Some(coordinate.minus(&Poly::from(l.var).scaled(sign))).filter(is_size)?.expr(Ty::I64);
            [&l.start, &l.end].iter().all(|end| Poly::of(end).is_some_and(|end| is_size(&end))).then_some(())?;
            let range =
                if sign > 0 { [&zero + &l.start, &zero + &l.end] } else { [&zero - &l.end + 1, &zero - &l.start + 1] };
            Some((range, Some(Iter { var: l.var, zero, sign: sign as i64 })))
        };
        let (area, iters): (Area, Vec<_>) = store.coordinates.iter().map_while(side).unzip();
        require(!area.is_empty(), store.access.origin, "the row of this store does not simply follow a loop")?;
        Ok(Sweep {
            loops: loops.to_vec(),
            body: leaf.body.clone(),
            area,
            iters,
            point: store.coordinates.clone(),
            touches,
            domain: leaf.domain.clone(),
        })
    }

    /// The coordinates of the point.
    pub fn position(&self) -> Vec<Expr> {
        self.point.iter().flatten().map(|at| at.expr(Ty::I64)).collect()
    }

    /// The points that are at least `margin` from the edges of the area.
    pub fn interior(&self, facts: &Facts, margin: i64) -> Option<Set> {
        self.loops.iter().try_fold(self.domain.set.clone(), |all, l| {
            let [at, from, to] =
                [l.var.into(), &l.start + margin, &l.end - margin].map(|e: Expr| facts.affine(&Poly::of(&e)?));
            Some(all.and(&from?.at_most(at.as_ref()?)).and(&at?.below(&to?)))
        })
    }
}

/// The least area around some.
pub fn hull(areas: impl IntoIterator<Item = Area>) -> Area {
    let join = |([a, b], [c, d]): ([Expr; 2], [Expr; 2])| [a.min(c), b.max(d)];
    areas.into_iter().reduce(|a, b| a.into_iter().zip(b).map(join).collect()).expect("there is an area")
}

pub fn contains(area: &Area, point: &[Expr]) -> Expr {
    area.iter().zip(point).fold(Expr::TRUE, |all, ([from, to], at)| all & at.at_least(from) & at.below(to))
}
