//! Several steps of a stencil in one GPU launch. A block loads a tile into shared memory and sweeps it there. The
//! tile's rim goes stale a little with each sweep, so tiles overlap, and only their middles are stored.
//!
//! Other blocks still need the old values, so launches go back and forth between the arrays and copies of them.

use super::overlap::{Extent, Tiling};
use super::{Grid, block_each, finish, id};
use crate::access::stencil::{Pair, Stencil, Sweep, contains, hull};
use crate::ir::{ArrayId, Block, Expr, For, Id, Operators, Stmt, Storage, Ty, Unroll, Var, visit};
use crate::machine::gpu::MAX_BLOCK;
use crate::plan::Context;
use crate::schedule::Step;
use std::collections::BTreeMap;

/// Whether a place in the tile lies in a box from [`in_tile`].
fn holds(part: &Pair<[Expr; 2]>, place: &Pair<Expr>) -> Expr {
    contains(part, &place.clone().map(|at| at.cast(Ty::I32)))
}

/// The steps for the time loop `l`, which are `otherwise` if it is no stencil, or has too few steps or points.
pub fn gpu_time_loop(cx: &mut Context, l: &For, otherwise: Vec<Step>) -> Vec<Step> {
    let Some(stencil) = Stencil::of(cx.model, l) else { return otherwise };
    let Some(tiling) = Tiling::of(cx, l, &stencil) else { return otherwise };
    let (rows, columns, steps) = (tiling.padded(0), tiling.padded(1), tiling.steps);
    cx.note(
        l.origin,
        format!("each launch takes {rows} x {columns} tiles through up to {steps} steps in shared memory"),
    );

    let mut host = Vec::new();
    let total = cx.bind(&mut host, l.count());
    let sides = stencil.sweeps.iter().flat_map(|sweep| &sweep.bounds);
    let mut suits = sides.fold((&total).at_least(2), |all, [from, to]| all & from.below(to));
    let (mut extents, mut copies) = (BTreeMap::new(), BTreeMap::new());
    for (&array, row_len) in &stencil.arrays {
        let boxes = stencil.boxes(array);
        let bounds = hull(boxes.clone()).map(|side| side.map(|end| cx.bind(&mut host, end)));
        let width = cx.bind(&mut host, &bounds[1][1] - &bounds[1][0]);
        suits = row_len.iter().fold(suits, |all, len| all & (&width).at_most(len.expr(Ty::I64)));
        let spans = boxes.iter().map(|[r, c]| [&r[0] * &width + &c[0], (&r[1] - 1) * &width + &c[1]]);
        let ends = spans.reduce(|[a, b], [c, d]| [a.min(c), b.max(d)]).expect("the array is written");
        extents.insert(array, Extent { bounds, width, ends: ends.map(|end| cx.bind(&mut host, end)) });
        let original = cx.array(array).clone();
        copies.insert(array, cx.scratch(original.ty, original.dims.into_iter().map(|dim| dim.len)));
    }

    // An even number of launches, whose shares of the steps differ by one at most. The last has some.
    let (pair, mut round) = (cx.counter(), Vec::new());
    let launches = cx.bind(&mut host, (&total).div_ceil(2 * steps).max(1) * 2);
    let spare = &launches - &total % &launches;
    let done = |launch: Expr| &launch * (&total / &launches) + (launch - &spare).max(0);
    for back in [false, true] {
        let range = [0, 1].map(|more| cx.bind(&mut round, done(pair + i64::from(back) + more)));
        let last = if back { (&range[1]).equals(&total) } else { Expr::FALSE };
        let ways = copies.iter().map(|(&array, &copy)| (array, if back { [copy, array] } else { [array, copy] }));
        round.extend(time_kernel(cx, &tiling, &extents, &ways.collect(), range, last));
    }
    let tiled = Stmt::repeat(pair, Expr::index(0), launches, Expr::index(2), Some(Unroll::By(1)), round);
    host.into_iter().map(Step::Host).chain([Step::If(suits, vec![Step::Host(tiled)], otherwise)]).collect()
}

/// Runs the steps in `range`, with each array loaded from the first of its `ways` and stored to the second.
fn time_kernel(
    cx: &mut Context,
    tiling: &Tiling,
    extents: &BTreeMap<ArrayId, Extent>,
    ways: &BTreeMap<ArrayId, [ArrayId; 2]>,
    range: [Expr; 2],
    last: Expr,
) -> Block {
    let stencil = tiling.stencil;
    let mut grid = Grid::new([MAX_BLOCK, 1, 1].map(Expr::index));
    // Left alone, `ptxas` would spill the addresses of so many arrays to make room for a fourth block.
    grid.kernel.resident = (extents.len() > 2).then_some(3);
    let thread = id(cx, &mut grid, Id::Thread(0));
    let (middle, [step, own]) = ([(); 2].map(|()| cx.counter()), [(); 2].map(|()| cx.counter()));
    let corner = [0, 1].map(|at| middle[at] - tiling.stale[at][0]);
    let lens = [0, 1].map(|at| Expr::index(tiling.padded(at)));
    let tile = |array: &ArrayId| {
        let ty = cx.array(*array).ty;
        (*array, cx.temporary(ty, Storage::Tile, lens.clone()))
    };
    let tiles: BTreeMap<ArrayId, ArrayId> = stencil.arrays.keys().map(tile).collect();

    let ([row, column], along) = (tiling.seat(thread), usize::from(!stencil.planar));
    let mut place = [row, column];
    place[along] = &place[along] + own * tiling.threads[along];
    let point = [0, 1].map(|at| &corner[at] + &place[at]);
    let whole = [0, 1].map(|at| [0, tiling.padded(at)]);
    let mut transfer = |part: Pair<[i64; 2]>, out: bool, is_interior: bool| {
        let (mut code, mut body) = (Vec::new(), Vec::new());
        for (&array, extent) in extents {
            let (wanted, dead) = if is_interior {
                let is_dead = stencil.overwriting(array).is_some_and(|sweep| tiling.is_spanned_by(sweep));
                (
                    holds(&part.map(|side| side.map(|end| Expr::int(Ty::I32, end.into()))), &place),
                    Expr::int(Ty::Bool, is_dead.into()),
                )
            } else {
                let mut has = |bounds| holds(&in_tile(cx, bounds, &corner, part, &mut code), &place);
                let bounds = if stencil.planar { extent.in_column(&point[1]) } else { extent.bounds.clone() };
                (has(&bounds), stencil.overwriting(array).map_or(Expr::FALSE, |sweep| has(&sweep.bounds)))
            };
            let element = cx.element(ways[&array][usize::from(out)], stencil.subscripts(array, point.clone()));
            let kept = cx.element(tiles[&array], place.clone());
            if out {
                body.push(Stmt::when(wanted & (!dead | &last), vec![Stmt::Store(element, Expr::Load(kept))]));
            } else {
                let value = cx.declare(&mut body, Expr::Const(kept.ty, 0));
                body.extend([
                    Stmt::when(wanted & !dead, vec![Stmt::set(value, Expr::Load(element))]),
                    Stmt::when((&place[along]).below(tiling.padded(along)), vec![Stmt::Store(kept, value.into())]),
                ]);
            }
        }
        let [from, to] = [
            Expr::index(part[along][0]) / tiling.threads[along],
            Expr::index(part[along][1]).div_ceil(tiling.threads[along]),
        ];
        code.push(Stmt::repeat(own, from, to, Expr::index(1), Some(Unroll::By(if is_interior { 4 } else { 1 })), body));
        code
    };
    let interior = tiling.is_interior(extents, &corner);
    let [load, store] = [(whole, false), (tiling.middle(), true)]
        .map(|(part, out)| Stmt::If(interior.clone(), transfer(part, out, true), transfer(part, out, false)));

    let mut each_step = stencil.values.clone();
    for sweep in &stencil.sweeps {
        each_step.extend(sweep_tile(cx, tiling, sweep, &tiles, &corner, thread));
    }
    let [from, to] = range;
    let steps =
        Stmt::repeat(step, from, to, Expr::index(1), Some(Unroll::By(1)), tiling.l.iteration(step.into(), each_step));
    let mut body: Block = tiles.values().map(|&tile| Stmt::Alloc(tile)).collect();
    body.extend([load, Stmt::Barrier, steps, store]);
    for (at, range) in tiling.cover(extents).into_iter().enumerate() {
        body = block_each(cx, &mut grid, 1 - at, middle[at], range, Expr::index(tiling.fresh(at)), body);
    }
    finish(cx, grid, body)
}

/// What lies within both `bounds` and a `part` of the tile at `corner`, in the tile's own `I32` coordinates.
fn in_tile(
    cx: &mut Context,
    bounds: &Pair<[Expr; 2]>,
    corner: &Pair<Expr>,
    part: Pair<[i64; 2]>,
    out: &mut Block,
) -> Pair<[Expr; 2]> {
    [0, 1].map(|at| {
        let clamped = |end: &Expr| (end - &corner[at]).max(part[at][0]).min(part[at][1]).cast(Ty::I32);
        bounds[at].each_ref().map(|end| cx.bind(out, clamped(end)))
    })
}

/// A thread takes adjacent rows, which share loads if they all lie within the sweep and need no tests.
fn sweep_tile(
    cx: &mut Context,
    tiling: &Tiling,
    sweep: &Sweep,
    tiles: &BTreeMap<ArrayId, ArrayId>,
    corner: &Pair<Expr>,
    thread: Var,
) -> Block {
    let (own, [row, column], planar) = (cx.counter(), tiling.seat(thread), tiling.stencil.planar);
    let along = usize::from(!planar);
    let each = tiling.size[along] / tiling.threads[along];
    let mut place = if planar { [row * each + own, column] } else { [row, column + own * MAX_BLOCK] };
    place[along] = &place[along] + tiling.pad[along];
    let point = [0, 1].map(|at| &corner[at] + &place[at]);

    let mut body = sweep.body.clone();
    visit::map_accesses(&mut body, &mut |access| {
        if let Some((_, distance, _)) = sweep.touches.iter().find(|touch| touch.0 == *access) {
            *access = cx.element(tiles[&access.array], [0, 1].map(|at| &place[at] + distance[at]));
        }
    });
    let iters = sweep
        .iters
        .iter()
        .zip(&point)
        .filter_map(|(iter, at)| iter.as_ref().map(|(var, zero)| Stmt::Let(*var, at + zero)));
    let body: Block = iters.chain(body).collect();
    let over =
        |unroll, body| vec![Stmt::repeat(own, Expr::index(0), Expr::index(each), Expr::index(1), Some(unroll), body)];
    let (inner, mut code) = ([0, 1].map(|at| [tiling.pad[at], tiling.pad[at] + tiling.size[at]]), Vec::new());
    let part = in_tile(cx, &sweep.bounds, corner, inner, &mut code);
    let has = |at: Expr| holds(&part, &place).substitute(&[(own, at)].into());
    let tested = over(Unroll::By(1), vec![Stmt::when(has(own.into()), body.clone())]);
    let across = (&part[1 - along], place[1 - along].clone().cast(Ty::I32));
    let takes_part = (&across.1).at_least(&across.0[0]) & across.1.below(&across.0[1]);
    let sweep = Stmt::If(has(Expr::index(0)) & has(Expr::index(each - 1)), over(Unroll::Full, body), tested);
    code.extend([Stmt::when(takes_part, vec![sweep]), Stmt::Barrier]);
    code
}
