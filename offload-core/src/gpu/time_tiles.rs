//! Several steps of a stencil in one GPU launch. A block loads a tile into shared memory and sweeps it there. The
//! tile's rim goes stale a little with each sweep, so tiles overlap, and only their middles are stored.
//!
//! Other blocks still need the old values, so launches go back and forth between the arrays and copies of them. On a ring, a
//! tile that reaches over one edge goes on at the other.

use super::overlap::{Bulk, Elements, Overlapped};
use crate::ir::{ArrayId, Block, Expr, Id, Operators, Region, Stmt, Storage, Ty, Unroll, Var, visit};
use crate::machine::gpu::MAX_BLOCK;
use crate::plan::Context;
use crate::schedule::Step;
use crate::schedule::stencil::{Area, Neighbour, Sweep, contains, hull};
use crate::simplify::prune;
use crate::transform::bind::grid::{Grid, block_each, finish, id};
use crate::transform::stage::{Operand, Point};
use std::collections::BTreeMap;

/// One block's tile.
struct Window<'a> {
    plan: &'a Overlapped<'a>,
    /// All that is touched.
    grid: &'a Area,
    corner: Vec<Expr>,
    /// The thread's own coordinates, and the number of one of its points, which lie along the first axis.
    seat: Vec<Expr>,
    own: Var,
    tiles: BTreeMap<ArrayId, ArrayId>,
}

impl Overlapped<'_> {
    /// When the sizes suit the plan, and its steps.
    pub fn steps(&self, cx: &mut Context) -> (Expr, Vec<Step>) {
        let grid = hull(self.extents.values().map(|extent| extent.area.clone()));
        let mut suits = self.l.count().at_least(2) & &self.occupied;
        for (at, len) in self.stencil.periods.iter().enumerate().filter_map(|(at, len)| Some((at, len.as_ref()?))) {
            suits = suits & (&grid[at][1] - &grid[at][0]).at_most(len) & len.at_least(self.padded(at));
        }
        let mut host = Vec::new();
        let grid = Area::from_iter(grid.into_iter().map(|side| side.map(|end| cx.bind(&mut host, end))));
        let copy = |&array: &ArrayId| {
            let original = cx.array(array).clone();
            (array, cx.scratch(original.ty, original.dims.into_iter().map(|dim| dim.len)))
        };
        let copies = BTreeMap::from_iter(self.stencil.arrays.keys().map(copy));
        let extents = self.extents.iter().map(|(&array, elements)| (array, elements.named(cx, &mut host))).collect();

        // An even number of launches, whose shares of the steps differ by one at most. The last has some.
        let (total, pair, mut round) = (cx.bind(&mut host, self.l.count()), cx.counter(), Vec::new());
        let launches = cx.bind(&mut host, (&total).div_ceil(2 * self.steps).max(1) * 2);
        let spare = &launches - &total % &launches;
        let done = |launch: Expr| &launch * (&total / &launches) + (launch - &spare).max(0);
        for back in [false, true] {
            let range = [0, 1].map(|more| cx.bind(&mut round, done(pair + i64::from(back) + more)));
            let last = if back { (&range[1]).equals(&total) } else { Expr::FALSE };
            let ways = copies.iter().map(|(&array, &copy)| (array, if back { [copy, array] } else { [array, copy] }));
            round.extend(self.kernel(cx, &grid, &extents, &ways.collect(), range, last));
        }
        host.push(Stmt::rolled(pair, [Expr::index(0), launches], 2, round));
        (suits, host.into_iter().map(Step::Host).collect())
    }

    /// Runs the steps in `range`, with each array loaded from the first of its `ways` and stored to the second.
    fn kernel(
        &self,
        region: &mut Region,
        whole: &Area,
        extents: &BTreeMap<ArrayId, Elements>,
        ways: &BTreeMap<ArrayId, [ArrayId; 2]>,
        range: [Expr; 2],
        last: Expr,
    ) -> Block {
        let mut grid = Grid::new([MAX_BLOCK, 1, 1].map(Expr::index));
        // Left alone, `ptxas` would spill the addresses of so many arrays to make room for a fourth block.
        grid.kernel.resident = (extents.len() > 2).then_some(3);
        let (thread, step) = (id(region, &mut grid, Id::Thread(0)), region.counter());
        let middle = Vec::from_iter(self.axes().map(|_| region.counter()));
        let lens = Vec::from_iter(self.axes().map(|at| Expr::index(self.padded(at))));
        let tile = |&array: &ArrayId| (array, region.temporary(region.array(array).ty, Storage::Tile, lens.clone()));
        let window = Window {
            plan: self,
            grid: whole,
            tiles: extents.keys().map(tile).collect(),
            corner: self.axes().map(|at| middle[at] - self.stale[at][0]).collect(),
            seat: self
                .axes()
                .map(|at| {
                    (thread >> i64::from(self.threads[at + 1..].iter().product::<i64>().ilog2()))
                        & (self.threads[at] - 1)
                })
                .collect(),
            own: region.counter(),
        };

        let is_interior = window.is_interior(extents);
        let [load, store] = [None, Some(&last)].map(|last| {
            let [inside, edge] =
                [true, false].map(|is_interior| window.transfer(region, extents, ways, last, is_interior));
            Stmt::If(is_interior.clone(), vec![inside], vec![edge])
        });
        let each_step = self
            .stencil
            .sweeps
            .iter()
            .zip(&self.bulks)
            .flat_map(|(sweep, bulk)| window.sweep(region, sweep, bulk))
            .collect();
        let ([from, to], unroll) = (range, Some(Unroll::By(self.l.unroll_factor().unwrap_or(1))));
        let steps = Stmt::repeat(step, from, to, Expr::index(1), unroll, self.l.iteration(step.into(), each_step));
        let mut body = Block::from_iter(window.tiles.values().map(|&tile| Stmt::Alloc(tile)));
        body.extend([load, Stmt::Barrier, steps, store]);
        for at in self.axes() {
            let ([from, to], stale) = (whole[at].clone(), self.stale[at][0]);
            let range = [((from - stale) & -self.alignment(at)) + stale, to];
            body = block_each(
                region,
                &mut grid,
                self.size.len() - 1 - at,
                middle[at],
                range,
                Expr::index(self.fresh(at)),
                body,
            );
        }
        finish(grid, body)
    }
}

impl Window<'_> {
    fn at(&self, place: &[Expr]) -> Vec<Expr> {
        self.corner.iter().zip(place).map(|(corner, at)| corner + at).collect()
    }

    /// The point of the grid that a place of the tile stands for.
    fn wrapped(&self, place: &[Expr]) -> Vec<Expr> {
        let sides = self.at(place).into_iter().zip(&self.plan.stencil.periods).zip(self.grid);
        sides
            .map(|((at, len), [low, _])| {
                len.as_ref().map_or(at.clone(), |len| wrap(at, [low.clone(), low + len - 1], len))
            })
            .collect()
    }

    /// Whether the tile is clear of all edges, so that its elements are loaded and stored alike.
    fn is_interior(&self, extents: &BTreeMap<ArrayId, Elements>) -> Expr {
        let (near, far) =
            (&self.corner, &self.at(&Vec::from_iter(self.plan.axes().map(|at| Expr::index(self.plan.padded(at) - 1)))));
        extents.values().fold(Expr::TRUE, |all, elements| {
            let is_alike = match &elements.dead {
                Some((area, true)) => contains(area, near) & contains(area, far),
                Some((area, false)) => self.plan.axes().fold(Expr::FALSE, |any, at| {
                    any | (&far[at]).below(&area[at][0]) | (&near[at]).at_least(&area[at][1])
                }),
                None => Expr::TRUE,
            };
            all & elements.has(near) & elements.has(far) & is_alike
        })
    }

    /// Stages the tile, or stores its middle if it is known whether this launch is the `last`.
    fn transfer(
        &self,
        region: &mut Region,
        extents: &BTreeMap<ArrayId, Elements>,
        ways: &BTreeMap<ArrayId, [ArrayId; 2]>,
        last: Option<&Expr>,
        is_interior: bool,
    ) -> Stmt {
        let (plan, mut place) = (self.plan, self.seat.clone());
        place[0] = &place[0] + self.own * plan.threads[0];
        let part = |at: usize| {
            if last.is_some() { [plan.stale[at][0], plan.stale[at][0] + plan.fresh(at)] } else { [0, plan.padded(at)] }
        };
        let narrow = Vec::from_iter(place.iter().map(|at| at.clone().cast(Ty::I32)));
        let is_in_part =
            contains(&plan.axes().map(|at| part(at).map(|end| Expr::int(Ty::I32, end.into()))).collect(), &narrow);
        let (point, mut body) = (if is_interior { self.at(&place) } else { self.wrapped(&place) }, Vec::new());
        for (array, elements) in extents {
            let (exists, is_dead) = match &elements.dead {
                dead if is_interior => (Expr::TRUE, Expr::int(Ty::Bool, matches!(dead, Some((_, true))).into())),
                dead => (elements.has(&point), dead.as_ref().map_or(Expr::FALSE, |(area, _)| contains(area, &point))),
            };
            let element =
                region.element(ways[array][usize::from(last.is_some())], plan.stencil.arrays[array].subscripts(&point));
            let kept = region.element(self.tiles[array], place.clone());
            body.extend(match last {
                None => Operand::new(region, Vec::new(), Expr::Load(element)).copy(
                    region,
                    &Point::new(),
                    exists & !is_dead,
                    None,
                    kept,
                ),
                Some(last) => {
                    let is_own = if is_interior { Expr::TRUE } else { contains(self.grid, &self.at(&place)) };
                    vec![Stmt::when(is_own & exists & (!is_dead | last), vec![Stmt::Store(element, Expr::Load(kept))])]
                }
            });
        }
        let ([from, to], unroll) = (part(0).map(Expr::index), Some(Unroll::By(if is_interior { 4 } else { 1 })));
        Stmt::repeat(
            self.own,
            from / plan.threads[0],
            to.div_ceil(plan.threads[0]),
            Expr::index(1),
            unroll,
            vec![Stmt::when(is_in_part, body)],
        )
    }

    /// A thread takes adjacent rows, which share loads if they all lie within the bulk and need no tests.
    fn sweep(&self, region: &Region, sweep: &Sweep, bulk: &Bulk) -> Block {
        let (plan, mut place) = (self.plan, self.seat.clone());
        let each = plan.size[0] / plan.threads[0];
        place[0] = Expr::index(plan.pad[0])
            + if place.len() == 1 { &place[0] + self.own * MAX_BLOCK } else { &place[0] * each + self.own };
        let on_ring = |touch: &Neighbour, distances: &[Expr]| {
            let sides = distances.iter().zip(&touch.distances).zip(&plan.stencil.periods).zip(&plan.pad);
            Vec::from_iter(sides.map(|(((by, (exact, ends)), len), &pad)| match len {
                _ if exact.vars().all(|var| len.as_ref().is_some_and(|len| len.mentions(var)))
                    && ends[0] == ends[1] =>
                {
                    Expr::index(ends[0])
                }
                Some(len) if by.as_int().is_none() => wrap(by.clone(), [-pad, pad].map(Expr::index), len),
                _ => by.clone(),
            }))
        };
        let in_tile = |body: &Block, point: Vec<Expr>, distances: Vec<Vec<Expr>>| {
            let mut body = body.clone();
            visit::map_accesses(&mut body, &mut |access| {
                if let Some((touch, by)) = sweep.touches.iter().zip(&distances).find(|it| it.0.access == *access) {
                    *access = region.element(
                        self.tiles[&access.array],
                        place.iter().zip(on_ring(touch, by)).map(|(at, by)| at + by),
                    );
                }
            });
            let iters = sweep
                .iters
                .iter()
                .zip(point)
                .filter_map(|(iter, at)| iter.as_ref().map(|it| Stmt::Let(it.var, (at - &it.zero) * it.sign)));
            prune(iters.chain(body).collect(), &[])
        };
        let over = |unroll, body| {
            vec![Stmt::repeat(self.own, Expr::index(0), Expr::index(each), Expr::index(1), Some(unroll), body)]
        };
        let distances =
            sweep.touches.iter().map(|touch| touch.distances.iter().map(|by| by.0.expr(Ty::I64)).collect()).collect();
        let tested = Stmt::when(
            contains(&sweep.area, &self.wrapped(&place)),
            in_tile(&sweep.body, self.wrapped(&place), distances),
        );
        let mut code = over(Unroll::By(1), vec![tested]);
        if sweep.iters[0].is_some() {
            let has =
                |own: i64| contains(&bulk.area, &self.at(&place)).substitute(&[(self.own, Expr::index(own))].into());
            let is_rolled = sweep.loops.iter().any(|l| l.unroll_factor() == Some(1));
            let quick = over(
                if is_rolled { Unroll::By(1) } else { Unroll::Full },
                in_tile(&bulk.body, self.at(&place), bulk.distances.clone()),
            );
            code = vec![Stmt::If(has(0) & has(each - 1), quick, code)];
        }

        let mut takes_part =
            place[1..].iter().fold(Expr::TRUE, |_, at| at.at_least(plan.pad[1]) & at.below(plan.pad[1] + plan.size[1]));
        for (at, [from, to]) in sweep.area.iter().enumerate() {
            let meets =
                |by: Expr| (&self.corner[at] + &by).below(to) & (&self.corner[at] + by + plan.padded(at)).above(from);
            let turned = plan.stencil.periods[at].iter().flat_map(|len| [len.clone(), Expr::index(0) - len]);
            takes_part = takes_part & turned.fold(meets(Expr::index(0)), |any, by| any | meets(by));
        }
        vec![Stmt::when(takes_part, code), Stmt::Barrier]
    }
}

/// `value`, or what lies a turn of the ring away if that is nearer to being from `least` to `most`.
fn wrap(value: Expr, [least, most]: [Expr; 2], len: &Expr) -> Expr {
    Expr::select((&value).below(least), &value + len, Expr::select((&value).above(most), &value - len, value.clone()))
}
