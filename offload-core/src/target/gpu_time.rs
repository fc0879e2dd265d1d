//! Several steps of a stencil in one GPU launch. A block loads a tile into shared memory and sweeps it there. The
//! tile's rim goes stale a little with each sweep, so tiles overlap, and only their middles are stored.
//!
//! Other blocks still need the old values, so launches go back and forth between the arrays and copies of them.

use super::Target;
use super::gpu::{Grid, MAX_BLOCK};
use super::gpu_tiles::SHARED_BYTES;
use crate::ir::{ArrayId, Block, Expr, For, Id, Operators, Stmt, Storage, Ty, Unroll, Var, visit};
use crate::schedule::Step;
use crate::schedule::stencil::{Pair, Stencil, Sweep, contains, hull};
use std::collections::BTreeMap;

/// What a sweep through global memory costs, in sweeps through shared memory.
const TRAFFIC: f64 = 6.0;
const MAX_STEPS: i64 = 32;

struct Tiling<'a> {
    l: &'a For,
    stencil: &'a Stencil,
    threads: Pair<i64>,
    /// The points that a block computes, and the rim around them that it only reads.
    size: Pair<i64>,
    pad: Pair<i64>,
    steps: i64,
    /// How far from each edge of the padded tile the values are stale after that many steps.
    stale: Pair<[i64; 2]>,
}

/// Where an array's elements exist: within a box, and from one element to another in row-major order.
struct Extent {
    bounds: Pair<[Expr; 2]>,
    width: Expr,
    ends: [Expr; 2],
}

impl Tiling<'_> {
    fn padded(&self, at: usize) -> i64 {
        self.size[at] + 2 * self.pad[at]
    }

    fn fresh(&self, at: usize) -> i64 {
        (self.padded(at) - self.stale[at][0] - self.stale[at][1]).max(0)
    }

    /// Per point and step.
    fn cost(&self) -> f64 {
        let useful = (self.fresh(0) * self.fresh(1)) as f64 / (self.padded(0) * self.padded(1)) as f64;
        (self.stencil.sweeps.len() as f64 + TRAFFIC / self.steps as f64) / useful
    }
}

fn stale_after(stencil: &Stencil, pad: Pair<i64>, steps: i64) -> Pair<[i64; 2]> {
    [0, 1].map(|at| {
        [-1, 1].map(|towards| {
            let mut stale: BTreeMap<ArrayId, i64> = stencil.arrays.keys().map(|&array| (array, 0)).collect();
            for sweep in (0..steps).flat_map(|_| &stencil.sweeps) {
                let reads =
                    sweep.touches.iter().map(|(access, distance, _)| stale[&access.array] + distance[at] * towards);
                let result = reads.fold(pad[at], i64::max);
                stale.extend(sweep.touches.iter().filter(|touch| touch.2).map(|touch| (touch.0.array, result)));
            }
            stale.into_values().max().unwrap_or(0)
        })
    })
}

impl Target<'_> {
    fn time_tiling<'a>(&self, l: &'a For, stencil: &'a Stencil) -> Option<Tiling<'a>> {
        let touches = || stencil.sweeps.iter().flat_map(|sweep| &sweep.touches);
        let pad = [0, 1].map(|at| touches().map(|touch| touch.1[at].abs()).max().unwrap_or(0));
        let bytes: i64 = stencil.arrays.keys().map(|&array| self.model.region.array(array).ty.bytes() as i64).sum();
        let (threads, size) = if stencil.planar {
            ([MAX_BLOCK / 64, 64], [(SHARED_BYTES / bytes / (64 + 2 * pad[1]) - 2 * pad[0]).min(48) / 4 * 4, 64])
        } else {
            ([1, MAX_BLOCK], [1, (SHARED_BYTES / bytes - 2 * pad[1]).min(2048) / MAX_BLOCK * MAX_BLOCK])
        };
        (size[0] > 0 && size[1] > 0).then_some(())?;
        let tiling = |steps| Tiling { l, stencil, threads, size, pad, steps, stale: stale_after(stencil, pad, steps) };
        let best = (1..=MAX_STEPS).map(tiling).min_by(|a, b| a.cost().total_cmp(&b.cost()))?;
        (best.cost() < 0.8 * TRAFFIC * stencil.sweeps.len() as f64).then_some(best)
    }

    /// The steps for the time loop `l`, which are `otherwise` if it is no stencil, or has too few steps or points.
    pub(super) fn gpu_time_loop(&mut self, l: &For, otherwise: Vec<Step>) -> Vec<Step> {
        let Some(stencil) = Stencil::of(self.model, l) else { return otherwise };
        let Some(tiling) = self.time_tiling(l, &stencil) else { return otherwise };
        let (rows, columns, steps) = (tiling.padded(0), tiling.padded(1), tiling.steps);
        self.note(
            l.origin,
            format!("each launch takes {rows} x {columns} tiles through up to {steps} steps in shared memory"),
        );

        let mut host = Vec::new();
        let total = self.bind(&mut host, l.count());
        let sides = stencil.sweeps.iter().flat_map(|sweep| &sweep.bounds);
        let mut suits = sides.fold((&total).at_least(2), |all, [from, to]| all & from.below(to));
        let (mut extents, mut copies) = (BTreeMap::new(), BTreeMap::new());
        for (&array, row_len) in &stencil.arrays {
            let boxes = stencil.boxes(array);
            let bounds = hull(boxes.clone()).map(|side| side.map(|end| self.bind(&mut host, end)));
            let width = self.bind(&mut host, &bounds[1][1] - &bounds[1][0]);
            suits = row_len.iter().fold(suits, |all, len| all & (&width).at_most(len.expr(Ty::I64)));
            let spans = boxes.iter().map(|[r, c]| [&r[0] * &width + &c[0], (&r[1] - 1) * &width + &c[1]]);
            let ends = spans.reduce(|[a, b], [c, d]| [a.lesser(c), b.greater(d)]).expect("the array is written");
            extents.insert(array, Extent { bounds, width, ends: ends.map(|end| self.bind(&mut host, end)) });
            let original = self.model.region.array(array).clone();
            copies.insert(array, self.scratch(original.ty, original.dims.into_iter().map(|dim| dim.len)));
        }

        // An even number of launches, whose shares of the steps differ by one at most. The last has some.
        let (pair, mut round) = (self.counter(), Vec::new());
        let launches = self.bind(&mut host, (&total).over(2 * steps).greater(1) * 2);
        let spare = &launches - &total % &launches;
        let done = |launch: Expr| &launch * (&total / &launches) + (launch - &spare).greater(0);
        for back in [false, true] {
            let range = [0, 1].map(|more| self.bind(&mut round, done(pair + i64::from(back) + more)));
            let last = if back { (&range[1]).equals(&total) } else { Expr::FALSE };
            let ways = copies.iter().map(|(&array, &copy)| (array, if back { [copy, array] } else { [array, copy] }));
            round.extend(self.time_kernel(&tiling, &extents, &ways.collect(), range, last));
        }
        let tiled = Stmt::repeat(pair, Expr::index(0), launches, Expr::index(2), Some(Unroll::By(1)), round);
        host.into_iter().map(Step::Host).chain([Step::If(suits, vec![Step::Host(tiled)], otherwise)]).collect()
    }

    /// Runs the steps in `range`, with each array loaded from the first of its `ways` and stored to the second.
    fn time_kernel(
        &mut self,
        tiling: &Tiling,
        extents: &BTreeMap<ArrayId, Extent>,
        ways: &BTreeMap<ArrayId, [ArrayId; 2]>,
        range: [Expr; 2],
        last: Expr,
    ) -> Block {
        let stencil = tiling.stencil;
        let mut grid = Grid::new([MAX_BLOCK, 1, 1].map(Expr::index));
        let thread = self.id(&mut grid, Id::Thread(0));
        let (middle, [step, flat]) = ([(); 2].map(|()| self.counter()), [(); 2].map(|()| self.counter()));
        let corner = [0, 1].map(|at| middle[at] - tiling.stale[at][0]);
        let lens = [0, 1].map(|at| Expr::index(tiling.padded(at)));
        let tile =
            |array: &ArrayId| (*array, self.array(self.model.region.array(*array).ty, Storage::Tile, lens.clone()));
        let tiles: BTreeMap<ArrayId, ArrayId> = stencil.arrays.keys().map(tile).collect();

        // Copies the box of the tile that starts at `from`, in or out.
        let mut transfer = |from: Pair<i64>, [rows, columns]: Pair<i64>, out: bool| {
            let own = Expr::from(flat).cast(Ty::U32);
            let place = [(&own / columns).cast(Ty::I64) + from[0], (own % columns).cast(Ty::I64) + from[1]];
            let (point, mut body) = ([0, 1].map(|at| &corner[at] + &place[at]), Vec::new());
            for (&array, Extent { bounds, width, ends }) in extents {
                let order = &point[0] * width + &point[1];
                let dead = stencil.overwriting(array).map_or(Expr::FALSE, |sweep| contains(&sweep.bounds, &point));
                let wanted = contains(bounds, &point) & (&order).at_least(&ends[0]) & order.below(&ends[1]);
                let element =
                    self.model.region.element(ways[&array][usize::from(out)], stencil.subscripts(array, point.clone()));
                let kept = self.model.region.element(tiles[&array], place.clone());
                if out {
                    body.push(Stmt::when(wanted & (!dead | &last), vec![Stmt::Store(element, Expr::Load(kept))]));
                } else {
                    let value = self.region().declare(&mut body, Expr::Const(kept.ty, 0));
                    body.extend([
                        Stmt::when(wanted & !dead, vec![Stmt::set(value, Expr::Load(element))]),
                        Stmt::Store(kept, value.into()),
                    ]);
                }
            }
            Stmt::repeat(
                flat,
                thread.into(),
                Expr::index(rows * columns),
                Expr::index(MAX_BLOCK),
                Some(Unroll::By(if out { 1 } else { 4 })),
                body,
            )
        };
        let load = transfer([0, 0], [0, 1].map(|at| tiling.padded(at)), false);
        let store = transfer(tiling.stale.map(|side| side[0]), [0, 1].map(|at| tiling.fresh(at)), true);

        let mut each_step = stencil.values.clone();
        for sweep in &stencil.sweeps {
            each_step.extend([self.sweep_tile(tiling, sweep, &tiles, &corner, thread), Stmt::Barrier]);
        }
        let [from, to] = range;
        let steps = Stmt::repeat(
            step,
            from,
            to,
            Expr::index(1),
            Some(Unroll::By(1)),
            tiling.l.iteration(step.into(), each_step),
        );
        let mut body: Block = tiles.values().map(|&tile| Stmt::Alloc(tile)).collect();
        body.extend([Stmt::Barrier, load, Stmt::Barrier, steps, store]);
        let whole = hull(extents.values().map(|extent| extent.bounds.clone()));
        for at in [1, 0] {
            body = vec![self.over_blocks(
                &mut grid,
                1 - at,
                middle[at],
                whole[at].clone(),
                Expr::index(tiling.fresh(at)),
                body,
            )];
        }
        self.finish(grid, body)
    }

    /// A thread takes adjacent rows, which share loads if the tile lies wholly within the sweep and needs no tests.
    fn sweep_tile(
        &mut self,
        tiling: &Tiling,
        sweep: &Sweep,
        tiles: &BTreeMap<ArrayId, ArrayId>,
        corner: &Pair<Expr>,
        thread: Var,
    ) -> Stmt {
        let (own, [across, size]) = (self.counter(), [tiling.threads[1], tiling.size[1]]);
        let each = tiling.size[0] / tiling.threads[0] * (size / across);
        let (row, column) = (thread >> i64::from(across.ilog2()), thread & (across - 1));
        let place = if tiling.stencil.planar { [row * each + own, column] } else { [row, column + own * across] };
        let place = [0, 1].map(|at| &place[at] + tiling.pad[at]);
        let point = [0, 1].map(|at| &corner[at] + &place[at]);

        let mut body = sweep.body.clone();
        visit::map_accesses(&mut body, &mut |access| {
            if let Some((_, distance, _)) = sweep.touches.iter().find(|touch| touch.0 == *access) {
                *access = self.model.region.element(tiles[&access.array], [0, 1].map(|at| &place[at] + distance[at]));
            }
        });
        let iters = sweep
            .iters
            .iter()
            .zip(&point)
            .filter_map(|(iter, at)| iter.as_ref().map(|(var, zero)| Stmt::Let(*var, at + zero)));
        let body: Block = iters.chain(body).collect();
        let over = |unroll, body| {
            vec![Stmt::repeat(own, Expr::index(0), Expr::index(each), Expr::index(1), Some(unroll), body)]
        };
        let ends = [0, 1].map(|far| [0, 1].map(|at| &corner[at] + tiling.pad[at] + far * (tiling.size[at] - 1)));
        let within = contains(&sweep.bounds, &ends[0]) & contains(&sweep.bounds, &ends[1]);
        let tested = vec![Stmt::when(contains(&sweep.bounds, &point), body.clone())];
        Stmt::If(within, over(Unroll::Full, body), over(Unroll::By(1), tested))
    }
}
