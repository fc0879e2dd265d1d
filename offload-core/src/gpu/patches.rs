//! Sliding windows on the GPU, as in a convolution. A block keeps a patch of the image in shared memory, and each
//! thread a run of it in registers, which serves several points and several taps. Each sum keeps its order.

use super::{Grid, block_each, block_per_point, id};
use crate::access::flow::contain;
use crate::access::nest::{Axis, Nest};
use crate::access::reuse::{Split, fetch, is_regular, replace_operands, split_where, stageable, uses};
use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Expr, For, Id, Operators, Stmt, Storage, Ty, UnOp, Unroll, Var, visit};
use crate::machine::gpu::{MAX_BLOCK, SECTOR, SHARED_BYTES, WARP};
use crate::model::poly::Poly;
use crate::model::work;
use crate::plan::Context;
use std::collections::HashMap;

/// The rows of points that a thread has, and the taps of a row that are written out together.
const ROWS: i64 = 4;
const GROUP: i64 = 8;
/// The rows and the columns of taps that a patch serves.
const TAPS: [i64; 2] = [8, 32];
const HEIGHT: i64 = MAX_BLOCK / WARP * ROWS;

struct Filter {
    split: Split,
    /// The loops over the rows and the columns of the taps. The second holds the body.
    taps: [For; 2],
    /// The loads that slide with the point, and those that depend on the tap alone.
    images: Vec<Expr>,
    weights: Vec<Expr>,
    /// The adjacent points of a row that a thread has: 16 bytes' worth.
    run: i64,
}

fn filter(cx: &mut Context, nest: &Nest, [y, x]: [Var; 2]) -> Option<Filter> {
    let split = split_where(cx, nest, &[y, x], false).filter(|split| split.ragged == [false; 2])?;
    let taps = match &split.l.body[..] {
        [Stmt::For(inner)] => [split.l.with_body(Vec::new()), (**inner).clone()],
        _ => [For::new(cx.counter(), Expr::index(0), Expr::index(1), Vec::new(), split.l.origin), split.l.clone()],
    };
    let (body, inner) = (&taps[1].body, Effects::of(&nest.body).declared);
    let fixed = |e: &Expr| !e.loads() && !e.uses(&|var| [y, x].contains(&var) || inner.contains(&var));
    let regular = taps.iter().all(|l| is_regular(l) && fixed(&l.start) && fixed(&l.end) && l.hints.unroll.is_none());
    let light = split.registers() <= 2 && split.kept.len() <= 2 && work::size(body) <= 16.0;
    (regular && light && !visit::any(body, &|stmt| stmt.is_loop() || stmt.is_check())).then_some(())?;

    let mut loads = stageable(cx, nest, body, &nest.body, &taps.each_ref().map(|l| l.var));
    let slides = |load: &Expr| {
        let Expr::Load(access) = load else { return false };
        let alike = |poly: Poly| {
            [(y, &taps[0]), (x, &taps[1])].iter().all(|(axis, l)| {
                l.trips() == Some(1) || poly.slope(*axis).is_some_and(|slope| poly.slope(l.var) == Some(slope))
            })
        };
        uses(load, x) && uses(load, y) && access.index.iter().all(|e| Poly::of(e).is_some_and(alike))
    };
    let images: Vec<Expr> = loads.extract_if(.., |load| slides(load)).collect();
    let mut rest = body.clone();
    replace_operands(&mut rest, &images.iter().chain(&loads).map(|e| (e, Expr::Const(e.ty(), 0))).collect::<Vec<_>>());
    let staged = Effects::of(&rest).loaded.is_empty() && loads.iter().all(|load| !uses(load, x) && !uses(load, y));
    let run = images.iter().map(|image| (16 / image.ty().bytes() as i64).min(4)).min()?;
    let patch = |image: &Expr| (HEIGHT + TAPS[0] - 1) * (WARP * run + TAPS[1]) * image.ty().bytes() as i64;
    let bytes =
        images.iter().map(patch).sum::<i64>() + (loads.len() as i64 + split.kept.len() as i64 * run) * MAX_BLOCK * 8;
    (staged && bytes <= SHARED_BYTES && run > 1).then_some(Filter { split, taps, images, weights: loads, run })
}

pub fn gpu_filter(cx: &mut Context, nest: &Nest) -> Option<Block> {
    let (batch, [down, across]) = nest.axes.split_last_chunk().filter(|_| nest.within_box() == Expr::TRUE)?;
    let (y, x) = (down.var, across.var);
    let Filter { split, taps, images, weights, run } = filter(cx, nest, [y, x])?;
    let width = WARP * run;
    cx.note(
        nest.origin,
        format!("{HEIGHT} x {width} patches in shared memory, and {ROWS} x {run} results in each thread's registers"),
    );

    let mut grid = Grid::new([MAX_BLOCK, 1, 1].map(Expr::index));
    grid.kernel.resident = Some(2);
    let thread = id(cx, &mut grid, Id::Thread(0));
    let (warp, lane) = (thread >> i64::from(WARP.ilog2()), thread & (WARP - 1));
    let [top, left, first_row, first_column, row, group] = [(); 6].map(|()| cx.counter());
    let mut body = Vec::new();
    let mut tile = |cx: &mut Context, ty: Ty, lens: [i64; 2]| {
        let array = cx.temporary(ty, Storage::Tile, lens.map(Expr::index));
        body.push(Stmt::Alloc(array));
        array
    };
    let patch_lens = [HEIGHT + TAPS[0] - 1, width + TAPS[1]];
    let patches: Vec<ArrayId> = images.iter().map(|image| tile(cx, image.ty(), patch_lens)).collect();
    let tables: Vec<ArrayId> = weights.iter().map(|weight| tile(cx, weight.ty(), TAPS)).collect();
    let exchanges: Vec<ArrayId> = split.kept.iter().map(|var| tile(cx, var.ty, [MAX_BLOCK / WARP, width])).collect();

    // Rows of taps that take several patches go one at a time, to keep their order.
    let depth =
        cx.bind(&mut grid.host, Expr::select(taps[1].count().at_most(TAPS[1]), Expr::index(TAPS[0]), Expr::index(1)));
    let mut round = vec![Stmt::Barrier];
    let rows = cx.bind(&mut round, (&taps[0].end - first_row).min(&depth));
    let columns = cx.bind(&mut round, (&taps[1].end - first_column).min(TAPS[1]));
    let groups = cx.bind(&mut round, (&columns + (GROUP - 1)) & -GROUP);
    let [r, c] = [(); 2].map(|()| cx.counter());
    let mut fill =
        |cx: &mut Context, operand: &Expr, array, point: HashMap<Var, Expr>, ends: [Expr; 2], wanted: [Expr; 2]| {
            let mut one = Vec::new();
            let value = cx.declare(&mut one, Expr::Const(operand.ty(), 0));
            one.push(fetch(cx, operand, &point, r.below(&wanted[0]) & c.below(&wanted[1]), None, |from| {
                Stmt::set(value, from)
            }));
            one.push(cx.store(array, [r.into(), c.into()], value.into()));
            // A warp starts where a sector does, which may be before the row.
            let start = operand.substitute(&point).substitute(&[(c, Expr::index(0))].into());
            let early =
                (Expr::unary(UnOp::Address, start).cast(Ty::I64) & (SECTOR * 4 - 1)) / operand.ty().bytes() as i64;
            let one = vec![Stmt::when(c.at_least(0), one)];
            let line = Stmt::repeat(c, &lane - early, ends[1].clone(), Expr::index(WARP), None, one);
            round.push(Stmt::repeat(r, warp.clone(), ends[0].clone(), Expr::index(MAX_BLOCK / WARP), None, vec![line]));
        };
    let first_tap = [(taps[0].var, first_row.into()), (taps[1].var, first_column.into())];
    for (image, &patch) in images.iter().zip(&patches) {
        let point = first_tap.iter().cloned().chain([(y, top + r), (x, left + c)]).collect();
        let wanted = [&down.bounds[1] - top + &rows - 1, &across.bounds[1] - left + &columns - 1];
        fill(cx, image, patch, point, [&rows + (HEIGHT - 1), &groups + width], wanted);
    }
    for (weight, &table) in weights.iter().zip(&tables) {
        let point = HashMap::from([(taps[0].var, first_row + r), (taps[1].var, first_column + c)]);
        fill(cx, weight, table, point, [rows.clone(), groups.clone()], [rows.clone(), columns.clone()]);
    }

    let mut window = vec![Stmt::Let(taps[0].var, first_row + row)];
    let mut line = |cx: &mut Context, array: ArrayId, row: Expr, from: Expr, count: i64| -> Vec<Expr> {
        (0..count)
            .map(|at| cx.load(array, [row.clone(), &from + at]))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|load| cx.bind(&mut window, load))
            .collect()
    };
    let factors: Vec<_> = tables.iter().map(|&table| line(cx, table, row.into(), group.into(), GROUP)).collect();
    let mut phases: [Block; GROUP as usize + 1] = Default::default();
    let mut finish = Vec::new();
    for own_row in (0..ROWS).map(|at| &warp * ROWS + at) {
        let runs: Vec<_> =
            patches.iter().map(|&patch| line(cx, patch, &own_row + row, &lane * run + group, run + GROUP)).collect();
        let inside = y.below(&down.bounds[1]) & x.below(&across.bounds[1]);
        let place = |column: Expr| vec![Stmt::Let(y, top + &own_row), Stmt::Let(x, left + column)];
        finish.push(Stmt::Barrier);
        for at in 0..run {
            let start =
                [place(&lane * run + at), split.zeroed(), vec![Stmt::when(inside.clone(), split.assigning())]].concat();
            let tap = |tap: usize| {
                let image_values = images.iter().zip(&runs).map(|(image, run)| (image, run[at as usize + tap].clone()));
                let staged =
                    image_values.chain(weights.iter().zip(&factors).map(|(weight, all)| (weight, all[tap].clone())));
                let mut step = taps[1].body.clone();
                replace_operands(&mut step, &staged.collect::<Vec<_>>());
                step
            };
            let mut parts: [Block; GROUP as usize + 1] =
                std::array::from_fn(|at| if at == 0 { start.clone() } else { tap(at - 1) });
            parts[1..].iter_mut().for_each(|step| visit::freshen(cx, step));
            let names = visit::fresh_names(cx, &parts.concat());
            parts.iter_mut().for_each(|part| visit::rename(part, &names));
            phases.iter_mut().zip(parts).for_each(|(phase, part)| phase.extend(part));
            let saves = split.kept.iter().zip(&exchanges);
            finish.extend(
                saves.map(|(var, &array)| cx.store(array, [warp.clone(), &lane * run + at], names[var].into())),
            );
        }
        // The results change hands, so that neighbouring threads finish neighbouring points.
        finish.push(Stmt::Barrier);
        for column in (0..run).map(|at| &lane + at * WARP) {
            let restores = split
                .kept
                .iter()
                .zip(&exchanges)
                .map(|(&var, &array)| Stmt::Let(var, cx.load(array, [warp.clone(), column.clone()])));
            let end = restores.chain(contain(split.after.clone())).collect();
            let mut point = [place(column.clone()), vec![Stmt::when(inside.clone(), end)]].concat();
            visit::freshen(cx, &mut point);
            finish.extend(point);
        }
    }

    let [start, steps @ ..] = phases;
    let chain = steps.into_iter().enumerate().rev().fold(Vec::new(), |later, (tap, step)| {
        let this = visit::with_value(cx, taps[1].var, first_column + group + tap as i64, step);
        vec![Stmt::when((group + tap as i64).below(&columns), [this, later].concat())]
    });
    let rolled =
        |var, [from, to]: [Expr; 2], step: Expr, body| Stmt::repeat(var, from, to, step, Some(Unroll::By(1)), body);
    let in_row = rolled(group, [Expr::index(0), columns], Expr::index(GROUP), [window, chain].concat());
    round.extend([Stmt::Barrier, rolled(row, [Expr::index(0), rows], Expr::index(1), vec![in_row])]);
    let rounds = rolled(first_column, [taps[1].start.clone(), taps[1].end.clone()], Expr::index(TAPS[1]), round);
    let rounds = rolled(first_row, [taps[0].start.clone(), taps[0].end.clone()], depth, vec![rounds]);
    let mut body = [body, start, vec![rounds], finish].concat();
    for (side, corner, axis, size) in [(0, left, across, width), (1, top, down, HEIGHT)] {
        body = block_each(cx, &mut grid, side, corner, axis.bounds.clone(), Expr::index(size), body);
    }
    let body = block_per_point(cx, &mut grid, 2, &batch.iter().collect::<Vec<&Axis>>(), body);
    Some(super::finish(cx, grid, body))
}
