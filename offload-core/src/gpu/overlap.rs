//! The plan in which a GPU takes a stencil through several steps in overlapping tiles.

use crate::access::miss::{Miss, Planned, only_if, require};
use crate::ir::poly::Poly;
use crate::ir::{ArrayId, Block, Expr, For, Operators, Region, Stmt, Ty, visit};
use crate::isl;
use crate::isl::{BUDGET, PwAff, Set};
use crate::machine::gpu::{MAX_BLOCK, SHARED_BYTES, TRAFFIC};
use crate::model::facts::{Facts, Precision};
use crate::model::guards::Scene;
use crate::plan::Context;
use crate::schedule::stencil::{Area, Iter, Neighbour, Stencil, Sweep, contains, hull};
use std::collections::{BTreeMap, HashMap};
use std::fmt::{Display, Formatter};

const MAX_STEPS: i64 = 32;
/// The columns of a planar tile, its rim included. Each has a thread of its own in every few rows.
const WIDTH: i64 = 64;
/// Tiles start at multiples of this many columns, so that warps load whole sectors.
const ALIGN: i64 = 4;
/// How far from the edges of a sweep its points are expected to be all alike.
const MARGIN: i64 = 4;

/// Each list has an entry for each axis of the grid.
pub struct Overlapped<'a> {
    pub l: &'a For,
    pub stencil: &'a Stencil,
    pub threads: Vec<i64>,
    /// The points that a block computes, and the rim around them that it only reads.
    pub size: Vec<i64>,
    pub pad: Vec<i64>,
    pub steps: i64,
    /// How far from each edge of the padded tile the values are stale after that many steps.
    pub stale: Vec<[i64; 2]>,
    pub extents: BTreeMap<ArrayId, Elements>,
    /// For each sweep.
    pub bulks: Vec<Bulk>,
    /// Whether each access happens at all.
    pub occupied: Expr,
}

/// The elements of an array that exist: those within an area, and from one to another in row-major order.
pub struct Elements {
    pub area: Area,
    width: Expr,
    ends: [Expr; 2],
    /// What each step overwrites before it reads the array, and whether that is more than an edge of the grid.
    pub dead: Option<(Area, bool)>,
}

/// A sweep as it is within `area`, where no test of the position is left, and most distances are constants.
pub struct Bulk {
    pub area: Area,
    pub body: Block,
    pub distances: Vec<Vec<Expr>>,
}

impl Elements {
    fn place(width: &Expr, point: &[Expr]) -> Expr {
        point.iter().fold(Expr::index(0), |sum, at| sum * width + at)
    }

    /// The same, with bounds that `host` has computed.
    pub fn named(&self, region: &mut Region, host: &mut Block) -> Elements {
        let mut name = |ends: &[Expr; 2]| ends.clone().map(|end| region.bind(host, end));
        let dead = self.dead.as_ref().map(|(area, is_wide)| (area.iter().map(&mut name).collect(), *is_wide));
        let (area, ends) = (self.area.iter().map(&mut name).collect(), name(&self.ends));
        Elements { area, ends, dead, width: region.bind(host, self.width.clone()) }
    }

    pub fn has(&self, point: &[Expr]) -> Expr {
        let place = Elements::place(&self.width, point);
        contains(&self.area, point) & (&place).at_least(&self.ends[0]) & place.at_most(&self.ends[1])
    }
}

impl<'a> Overlapped<'a> {
    /// The best tiling, if it beats a launch for each sweep.
    pub fn plan(cx: &Context, l: &'a For, stencil: &'a Stencil) -> Planned<Overlapped<'a>> {
        let (rank, facts) = (stencil.periods.len(), &cx.model.facts);
        only_if((0..rank).any(|axis| stencil.moves_along(axis)))?;
        require(rank <= 2, l.origin, "shared memory holds too little of a grid with three dimensions")?;
        let is_plain = |sweep: &Sweep| {
            let is_on_point = sweep.touches.iter().all(|it| !it.writes || it.distances.iter().all(|by| by.0.is_zero()));
            is_on_point && sweep.iters.iter().flatten().count() == sweep.loops.len()
        };
        require(
            stencil.is_whole && stencil.sweeps.iter().all(is_plain),
            l.origin,
            "an iteration does not keep to one point of the grid and its neighbours",
        )?;
        let is_irregular = |stmt: &Stmt| stmt.is_check() || stmt.is_unbounded() || matches!(stmt, Stmt::Alloc(_));
        require(
            !visit::any(&l.body, &is_irregular),
            l.origin,
            "a step can panic, or has an array or a `while` of its own",
        )?;

        let reach =
            |axis: usize| stencil.touches().flat_map(|touch| touch.distances[axis].1).map(i64::abs).fold(0, i64::max);
        let pad = Vec::from_iter((0..rank).map(reach));
        let room = SHARED_BYTES / stencil.arrays.keys().map(|&array| cx.array(array).ty.bytes() as i64).sum::<i64>();
        let (threads, size) = match rank {
            2 => {
                (vec![MAX_BLOCK / WIDTH, WIDTH], vec![(room / WIDTH - 2 * pad[0]).min(48) / 4 * 4, WIDTH - 2 * pad[1]])
            }
            _ => (vec![MAX_BLOCK], vec![(room - 2 * pad[0]).min(2048) / MAX_BLOCK * MAX_BLOCK]),
        };
        require(size.iter().all(|&len| len > 0), l.origin, "its arrays do not fit shared memory")?;
        let (extents, occupied) =
            extents(facts, stencil).ok_or(Miss::Because(l.origin, "it is not known which elements it touches"))?;
        let bulks = stencil.sweeps.iter().map(|sweep| Bulk::of(facts, sweep)).collect();
        let mut plan =
            Overlapped { l, stencil, threads, size, pad, steps: 0, stale: Vec::new(), extents, bulks, occupied };
        let costs = Vec::from_iter((1..=MAX_STEPS).map(|steps| (plan.with_steps(steps), steps)));
        let best = costs.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1, |it| it.1);
        let pays = plan.with_steps(best) < 0.8 * (1.0 + TRAFFIC) * plan.full_sweeps();
        require(pays, l.origin, "its sweeps reach so far that tiles would mostly overlap").map(|()| plan)
    }

    fn full_sweeps(&self) -> f64 {
        self.stencil.sweeps.iter().filter(|sweep| sweep.iters.iter().all(Option::is_some)).count() as f64
    }

    /// Sets the steps of a launch. Returns the cost for each point and step.
    fn with_steps(&mut self, steps: i64) -> f64 {
        let stale_towards = |axis: usize, side: usize| {
            let reach = |touch: &Neighbour| touch.distances[axis].1[side] * [-1, 1][side];
            let mut stale: BTreeMap<ArrayId, i64> = self.stencil.arrays.keys().map(|&array| (array, 0)).collect();
            for sweep in (0..steps).flat_map(|_| &self.stencil.sweeps) {
                let reads = sweep.touches.iter().map(|it| stale[&it.access.array] + reach(it));
                let result = reads.fold(self.pad[axis], i64::max);
                stale.extend(
                    sweep.touches.iter().filter(|touch| touch.writes).map(|touch| (touch.access.array, result)),
                );
            }
            // The sweeps of one line, such as a border, take staleness further only once: afterwards it has passed that line.
            let (mut each_step, mut lines) = (0, HashMap::new());
            for sweep in &self.stencil.sweeps {
                let own = sweep.touches.iter().map(reach).fold(0, i64::max);
                match sweep.iters[axis] {
                    Some(_) => each_step += own,
                    None => {
                        _ = lines.entry(&sweep.area[axis][0]).and_modify(|most| *most = own.max(*most)).or_insert(own)
                    }
                }
            }
            let of_all = self.pad[axis] + steps * each_step + lines.values().sum::<i64>();
            stale.into_values().max().unwrap_or(0).min(of_all)
        };
        (self.stale, self.steps) =
            ((0..self.pad.len()).map(|axis| [0, 1].map(|side| stale_towards(axis, side))).collect(), steps);
        let useful: f64 = self.axes().map(|at| self.fresh(at) as f64 / self.padded(at) as f64).product();
        (self.full_sweeps() + TRAFFIC / steps as f64) / useful
    }

    pub fn axes(&self) -> std::ops::Range<usize> {
        0..self.size.len()
    }

    pub fn padded(&self, at: usize) -> i64 {
        self.size[at] + 2 * self.pad[at]
    }

    /// The length of the tile's middle, whose values are right after the sweeps.
    pub fn fresh(&self, at: usize) -> i64 {
        (self.padded(at) - self.stale[at][0] - self.stale[at][1]).max(0) & -self.alignment(at)
    }

    pub fn alignment(&self, at: usize) -> i64 {
        if at + 1 == self.size.len() { ALIGN } else { 1 }
    }
}

impl Display for Overlapped<'_> {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        let shape = Vec::from_iter(self.axes().map(|at| self.padded(at).to_string())).join(" x ");
        write!(f, "each launch takes tiles of {shape} through up to {} steps in shared memory", self.steps)
    }
}

/// The elements of each array, and whether every access happens.
fn extents(facts: &Facts, stencil: &Stencil) -> Option<(BTreeMap<ArrayId, Elements>, Expr)> {
    let (mut areas, mut occupied) = (BTreeMap::<ArrayId, Vec<Area>>::new(), Vec::new());
    let mut dead = BTreeMap::new();
    for sweep in &stencil.sweeps {
        for touch in &sweep.touches {
            isl::budget(BUDGET);
            let mut scene = Scene::new(touch.domain.clone());
            (touch.domain.precision != Precision::Tangled).then_some(())?;
            let area: Area = touch
                .coordinates
                .iter()
                .map(|at| scene.extent(facts, at.as_ref()?).map(|[least, most]| [least, most + 1]))
                .collect::<Option<_>>()?;
            occupied.push(scene.occupied(facts)?);
            let only_writes =
                sweep.touches.iter().all(|other| other.access.array != touch.access.array || other.writes);
            let is_dead = only_writes && fills_its_area(facts, sweep, touch);
            dead.entry(touch.access.array)
                .or_insert(is_dead.then(|| (area.clone(), sweep.iters.iter().all(Option::is_some))));
            let known = areas.entry(touch.access.array).or_default();
            known.extend((!known.contains(&area)).then_some(area));
        }
    }
    let elements = areas.into_iter().map(|(array, all)| {
        let area = hull(all.clone());
        let width = area.last().map_or(Expr::index(0), |[from, to]| to - from);
        let corner = |area: &Area, end: usize| {
            Elements::place(&width, &Vec::from_iter(area.iter().map(|it| &it[end] - end as i64)))
        };
        let ends = hull(all.iter().map(|area| vec![[corner(area, 0), corner(area, 1)]])).remove(0);
        (array, Elements { area, width, ends, dead: dead[&array].clone() })
    });
    occupied.dedup();
    Some((elements.collect(), occupied.into_iter().fold(Expr::TRUE, |all, one| all & one)))
}

/// Whether a store happens in every step, at all points between its first and its last.
fn fills_its_area(facts: &Facts, sweep: &Sweep, store: &Neighbour) -> bool {
    let (set, is_size) = (&store.domain.set, |name: &str| facts.names_params(name));
    let boxed = sweep.loops.iter().try_fold(sweep.domain.set.clone(), |all, l| {
        let at = facts.affine(&l.var.into())?;
        let [least, most] = set.range_of(&at, &is_size);
        Some(all.and(&least.at_most(&at)).and(&at.at_most(&most)))
    });
    store.domain.precision == Precision::Exact && boxed.is_some_and(|all| all.is_surely_within(set))
}

impl Bulk {
    fn of(facts: &Facts, sweep: &Sweep) -> Bulk {
        isl::budget(BUDGET);
        let interior = sweep.interior(facts, MARGIN).unwrap_or(Set::everything());
        let mut is_simpler = false;
        let body = visit::flat_map(sweep.body.clone(), &mut |stmt, out| {
            let is_dead =
                |at: usize| matches!(stmt, Stmt::If(..)) && facts.never(&interior.and(&facts.within(&stmt, at).set));
            match (0..stmt.blocks().len()).find(|&at| is_dead(at)) {
                Some(dead) => {
                    out.extend(stmt.blocks()[1 - dead].clone());
                    is_simpler = true;
                }
                None => out.push(stmt),
            }
        });
        let mut constant = |(distance, [least, most]): &(Poly, [i64; 2])| {
            let f = facts.affine(distance).filter(|_| distance.as_constant().is_none())?;
            let is_always = |by: PwAff| facts.never(&interior.and(&f.below(&by).or(&by.below(&f))));
            let found = (*least..=*most).find(|&by| is_always(PwAff::constant(by.into())))?;
            is_simpler = true;
            Some(Expr::index(found))
        };
        let distances = sweep
            .touches
            .iter()
            .map(|touch| touch.distances.iter().map(|it| constant(it).unwrap_or(it.0.expr(Ty::I64))).collect());
        let distances = distances.collect();
        let inset = |([from, to], iter): (&[Expr; 2], &Option<Iter>)| {
            let margin = if is_simpler && iter.is_some() { MARGIN } else { 0 };
            [from + margin, to - margin]
        };
        Bulk { area: sweep.area.iter().zip(&sweep.iters).map(inset).collect(), body, distances }
    }
}
