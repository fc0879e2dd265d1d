//! Contractions on the CPU: operands packed into cache-sized tiles, and a block of results kept in registers.
//!
//! Each point still runs its loop in order, so the results are those of the plain code.

use super::tasks;
use crate::access::nest::Nest;
use crate::access::reuse::{Contraction, Split, contraction, fetch, runs_along, uses};
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, Operators, Stmt, Storage, Ty, UnOp, Unroll, Var, visit};
use crate::machine::Simd;
use crate::machine::cpu::L1_BYTES;
use crate::plan::Context;
use crate::transform::jam::append_renamed;
use std::collections::HashMap;

/// The bytes of results that a task keeps. The larger it is, the less often each operand is packed.
const TASK_BYTES: i64 = 4 << 20;

#[derive(Clone)]
struct Tiling<'a> {
    nest: &'a Nest,
    split: &'a Split,
    /// The variables of the two tiled axes, and the range of each that is being worked on.
    y: Var,
    x: Var,
    rows: [Expr; 2],
    columns: [Expr; 2],
    /// The size of a register block, and the iterations of the loop that are packed at a time.
    height: i64,
    width: i64,
    depth: i64,
}

/// Where a task keeps the variables of its points, by panel, row and lane.
struct States {
    arrays: Vec<(Var, ArrayId)>,
    /// The row that belongs to the first of the `Tiling`'s.
    first_row: Expr,
}

/// A packed row is written in whole registers, and padded so that rows fall into different sets of the cache.
fn row_len(depth: i64, width: i64) -> i64 {
    (depth + width - 1) / width * width + 16
}

fn rolled(var: Var, end: Expr, step: i64, body: Block) -> Stmt {
    Stmt::repeat(var, Expr::index(0), end, Expr::index(step), Some(Unroll::By(1)), body)
}

impl Tiling<'_> {
    fn inside(&self) -> Expr {
        self.y.below(&self.rows[1]) & self.x.below(&self.columns[1]) & self.nest.within_box()
    }

    fn points(&self) -> [(Var, [Expr; 2]); 2] {
        [(self.y, self.rows.clone()), (self.x, self.columns.clone())]
    }

    /// The rows and the panels, the last ones padded.
    fn extent(&self) -> [Expr; 2] {
        [
            (&self.rows[1] - &self.rows[0]).div_ceil(self.height) * self.height,
            (&self.columns[1] - &self.columns[0]).div_ceil(self.width),
        ]
    }
}

pub fn cpu_contraction(cx: &mut Context, nest: &Nest, simd: Simd) -> Option<Block> {
    let Contraction { split, y, x } = contraction(cx, nest)?;
    let results: Vec<Var> = Effects::of(&split.l.body).carried().collect();
    let bits = results.iter().map(|var| var.ty.bits()).max()?.max(32);
    let allocates = [&split.before, &split.l.body, &split.after].map(|part| !Effects::of(part).allocated.is_empty());
    (bits <= 64 && !allocates.contains(&true)).then_some(())?;

    let width = i64::from(2 * simd.bits() / bits);
    let per_row = 2 * (split.registers() * 32).div_ceil(bits);
    let across = split.operands.iter().filter(|operand| uses(operand, nest.axes[x].var)).count() as i64;
    let costly = split.operations() > 40.0 || visit::any(&split.l.body, &Stmt::is_check);
    let free = simd.registers() * 3 / 4 - if across == 2 { 2 } else { 0 };
    let height = i64::from((free / per_row).clamp(1, if costly { 2 } else { 12 }));
    let (multiple, bytes) = (i64::from(split.l.unroll_factor().unwrap_or(1)), i64::from(bits / 8));
    let depth = (L1_BYTES / (width * bytes * across)).clamp(32, 256) / multiple * multiple;
    let what = format!(
        "operands are packed {depth} iterations at a time, and {height} x {width} results stay in SIMD registers"
    );
    cx.note(nest.origin, what);

    let mut host = Vec::new();
    let work = cx.work(&nest.loops(), &mut host) / Expr::float(Ty::F64, width as f64);
    let work = cx.bind(&mut host, work);
    let mut sizes = vec![Expr::index(1); nest.axes.len()];
    let kept: i64 = split.kept.iter().map(|var| var.ty.bytes() as i64).sum();
    let uneven = nest.within_box() != Expr::TRUE || split.ragged.contains(&true);
    [sizes[y], sizes[x]] =
        task_sizes(cx, nest, [(y, height), (x, width)], &work, uneven, TASK_BYTES / kept.max(1), &mut host);
    // The packed rows of one block take half of the second-level cache.
    let row_bytes = row_len(depth, width) * bytes * (split.operands.len() as i64 - across);
    let block = Expr::unary(UnOp::Cached, Expr::index(2 * row_bytes * height)).max(1) * height;
    let block = cx.bind(&mut host, (&sizes[y]).div_ceil((&sizes[y]).div_ceil(block)).div_ceil(height) * height);

    Some(tasks(cx, nest, &sizes.clone(), work, host, |cx, ranges| {
        let batch = (0..ranges.len()).filter(|at| ![y, x].contains(at));
        let mut code: Block = batch.map(|at| Stmt::Let(nest.axes[at].var, ranges[at][0].clone())).collect();
        let (rows, columns, split) = (ranges[y].clone(), ranges[x].clone(), &split);
        let tiling =
            Tiling { nest, split, y: nest.axes[y].var, x: nest.axes[x].var, rows, columns, height, width, depth };
        let tile = tile(cx, &tiling, [sizes[y].clone(), &sizes[x] / width], &block);
        code.push(Stmt::when(nest.within_box().may_hold(&tiling.points()), tile));
        code
    }))
}

/// Tasks that are about square, equal, and a few to a thread. Each tiled axis comes with its register block's side.
fn task_sizes(
    cx: &mut Context,
    nest: &Nest,
    tiled: [(usize, i64); 2],
    work: &Expr,
    uneven: bool,
    most: i64,
    host: &mut Block,
) -> [Expr; 2] {
    let threads = cx.bind(host, Expr::unary(UnOp::Threads, work.clone().cast(Ty::I64)));
    let wanted = Expr::select((&threads).above(1), threads * if uneven { 8 } else { 2 }, Expr::index(1));
    let [rows, columns] = tiled.map(|(at, _)| nest.axes[at].len());
    let area = cx.bind(host, nest.points().div_ceil(wanted).min(most));
    let side = Expr::unary(UnOp::Sqrt, area.clone().cast(Ty::F64)).cast(Ty::I64).max(&area / &rows).max(1);
    let fit = |len: &Expr, size: Expr, unit: i64| len.div_ceil(len.div_ceil(size.max(1))).div_ceil(unit) * unit;
    let width = cx.bind(host, fit(&columns, (side * 3 / 2).min(1024), tiled[1].1));
    let height = area.div_ceil(&width) + tiled[0].1;
    [cx.bind(host, fit(&rows, height, tiled[0].1)), width]
}

fn tile(cx: &mut Context, task: &Tiling, [most_rows, most_panels]: [Expr; 2], block_rows: &Expr) -> Block {
    let Tiling { split, width, depth, .. } = *task;
    let mut code = Vec::new();
    let mut allocate = |cx: &mut Context, ty: Ty, lens: Vec<Expr>| {
        let array = cx.temporary(ty, Storage::Tile, lens);
        code.push(Stmt::Alloc(array));
        array
    };
    // One more row keeps the panels from falling into the same sets of the cache.
    let lens = vec![most_panels.clone(), most_rows + 1, Expr::index(width)];
    let arrays = split.kept.iter().map(|&var| (var, allocate(cx, var.ty, lens.clone()))).collect();
    let lens_of = |operand: &Expr| match uses(operand, task.x) {
        true => vec![most_panels.clone(), Expr::index(depth + 1), Expr::index(width)],
        false => vec![block_rows.clone(), Expr::index(row_len(depth, width))],
    };
    let packs: Vec<(&Expr, ArrayId)> =
        split.operands.iter().map(|operand| (operand, allocate(cx, operand.ty(), lens_of(operand)))).collect();

    let [[start, end], _] = split.iterations(&task.points());
    let (start, end) = (cx.bind(&mut code, start), cx.bind(&mut code, end));
    let (first, top) = (cx.counter(), cx.counter());
    let (mut round, mut block) = (Vec::new(), Vec::new());
    let count = cx.bind(&mut round, (&end - first).min(depth));
    let bottom = cx.bind(&mut block, (top + block_rows).min(&task.rows[1]));
    let part = Tiling { rows: [top.into(), bottom], ..task.clone() };
    // With one round, each block of rows is done before the next, and all use the same memory.
    let first_row = Expr::select((&end - &start).above(depth), top - &task.rows[0], Expr::index(0));
    let states = States { arrays, first_row: cx.bind(&mut block, first_row) };

    let begin = each_point(cx, &part, &states, |places| {
        let saves = places.into_iter().map(|(var, place)| Stmt::Store(place, var.into()));
        [split.zeroed(), vec![Stmt::when(part.inside(), split.assigning())], saves.collect()].concat()
    });
    block.push(Stmt::when(first.equals(&start), vec![begin]));
    for &(operand, array) in &packs {
        let (tiling, code) = if uses(operand, task.x) { (task, &mut round) } else { (&part, &mut block) };
        code.push(pack(cx, tiling, operand, array, first, &count));
    }
    block.push(multiply(cx, &part, &states, &packs, first, &count));
    let finish = each_point(cx, &part, &states, |places| {
        let restores = places.into_iter().map(|(var, place)| Stmt::Let(var, Expr::Load(place)));
        vec![Stmt::when(part.inside(), restores.chain(split.after.clone()).collect())]
    });
    block.push(Stmt::when((first + depth).at_least(&end), vec![finish]));

    let [from, to] = task.rows.clone();
    round.push(Stmt::repeat(top, from, to, block_rows.clone(), Some(Unroll::By(1)), block));
    code.push(Stmt::repeat(first, start.clone(), end.max(start + 1), Expr::index(depth), Some(Unroll::By(1)), round));
    code
}

/// Runs `code` for every point of the padded tile. It is given the places of the point's variables.
fn each_point(
    cx: &mut Context,
    tiling: &Tiling,
    states: &States,
    code: impl FnOnce(Vec<(Var, Access)>) -> Block,
) -> Stmt {
    let (row, panel, lane) = (cx.counter(), cx.counter(), cx.counter());
    let [rows, panels] = tiling.extent();
    let point = vec![
        Stmt::Let(tiling.y, &tiling.rows[0] + row),
        Stmt::Let(tiling.x, &tiling.columns[0] + panel * tiling.width + lane),
    ];
    let place = |array| cx.element(array, [panel.into(), &states.first_row + row, lane.into()]);
    let body = [point, code(states.arrays.iter().map(|&(var, array)| (var, place(array))).collect())].concat();
    rolled(row, rows, 1, vec![rolled(panel, panels, 1, vec![Stmt::Lanes(lane, tiling.width as u32, body)])])
}

/// Computes `operand` for `count` iterations from `first` on, padded with zeros.
fn pack(cx: &mut Context, tiling: &Tiling, operand: &Expr, array: ArrayId, first: Var, count: &Expr) -> Stmt {
    let (outer, step, lane) = (cx.counter(), cx.counter(), cx.counter());
    let value = cx.new_var("", operand.ty());
    let [rows, panels] = tiling.extent();
    let (l, lanes) = (tiling.split.l.var, tiling.width as u32);
    let needed = tiling.split.needs(tiling.nest, operand, &tiling.points());
    let copy = |cx: &Context, point: HashMap<Var, Expr>, wanted: Expr, index: Vec<Expr>| {
        let fetch = fetch(cx, operand, &point, wanted, needed.as_ref(), |from| Stmt::set(value, from));
        let body = vec![Stmt::Let(value, Expr::Const(value.ty, 0)), fetch, cx.store(array, index, value.into())];
        vec![Stmt::Lanes(lane, lanes, body)]
    };
    if uses(operand, tiling.x) {
        let x = &tiling.columns[0] + outer * tiling.width + lane;
        let point = HashMap::from([(tiling.x, x.clone()), (l, first + step)]);
        let body = copy(cx, point, x.below(&tiling.columns[1]), vec![outer.into(), step.into(), lane.into()]);
        // The source is read in the order in which it lies.
        return match runs_along(cx, operand, l, tiling.x) {
            true => rolled(outer, panels, 1, vec![rolled(step, count.clone(), 1, body)]),
            false => rolled(step, count.clone(), 1, vec![rolled(outer, panels, 1, body)]),
        };
    }
    let (y, at) = (&tiling.rows[0] + outer, step + lane);
    let point = HashMap::from([(tiling.y, y.clone()), (l, first + &at)]);
    let body = copy(cx, point, y.below(&tiling.rows[1]) & (&at).below(count), vec![outer.into(), at]);
    match runs_along(cx, operand, tiling.y, l) {
        true => rolled(step, count.clone(), tiling.width, vec![rolled(outer, rows, 1, body)]),
        false => rolled(outer, rows, 1, vec![rolled(step, count.clone(), tiling.width, body)]),
    }
}

/// Runs `count` iterations of the loop for every register block.
fn multiply(
    cx: &mut Context,
    tiling: &Tiling,
    states: &States,
    packs: &[(&Expr, ArrayId)],
    first: Var,
    count: &Expr,
) -> Stmt {
    let split = tiling.split;
    let (panel, top, lane, step) = (cx.counter(), cx.counter(), cx.counter(), cx.counter());
    let effects = Effects::of(&split.l.body);
    let (left, upper) = (&tiling.columns[0] + panel * tiling.width, &tiling.rows[0] + top);
    let iteration = vec![Stmt::Let(split.l.var, first + step)];
    let mut phases = [vec![Stmt::Let(tiling.x, &left + lane)], iteration.clone(), iteration, Vec::new()];
    for row in (0..tiling.height).map(|offset| top + offset) {
        let place = [panel.into(), &states.first_row + &row, lane.into()];
        let mut start = vec![Stmt::Let(tiling.y, &tiling.rows[0] + &row)];
        let inside = cx.bind(&mut start, tiling.inside());
        let mut end = Vec::new();
        for &(var, array) in states.arrays.iter().filter(|(var, _)| effects.free().any(|used| used == *var)) {
            start.push(Stmt::Let(var, cx.load(array, place.clone())));
            end.extend(effects.assigned.contains(&var).then(|| cx.store(array, place.clone(), var.into())));
        }
        let packed = |&(operand, array): &(&Expr, ArrayId)| match uses(operand, tiling.x) {
            true => cx.load(array, [panel.into(), step.into(), lane.into()]),
            false => cx.load(array, [row.clone(), step.into()]),
        };
        let tiles: Vec<(&Expr, Expr)> = packs.iter().map(|pack| (pack.0, packed(pack))).collect();
        let parts = [start, split.step(&tiles, inside.clone(), false), split.step(&tiles, inside, true), end];
        append_renamed(cx, parts, &mut phases);
    }

    // Iterations that only some points of the block have stay out of the main loop.
    let points = [(tiling.y, [upper.clone(), upper + tiling.height]), (tiling.x, [left.clone(), left + tiling.width])];
    let [[from, to], [all_from, all_to]] = split.iterations(&points).map(|ends| ends.map(|end| end - first));
    let mut bounds = Vec::new();
    let (from, to) = (cx.bind(&mut bounds, from.max(0)), cx.bind(&mut bounds, to.min(count)));
    let all_from = cx.bind(&mut bounds, all_from.max(&from).min(&to));
    let all_to = cx.bind(&mut bounds, all_to.max(&all_from).min(&to));
    let [before, main, edge, after] = phases;
    let run = |from: &Expr, to: &Expr, unroll, body: &Block| {
        Stmt::repeat(step, from.clone(), to.clone(), Expr::index(1), Some(Unroll::By(unroll)), body.clone())
    };
    let unroll = split.l.unroll_factor().unwrap_or(if split.operations() <= 8.0 { 2 } else { 1 });
    let mut block = before;
    block.extend(split.ragged[0].then(|| run(&from, &all_from, 1, &edge)));
    block.push(run(&all_from, &all_to, unroll, &main));
    block.extend(split.ragged[1].then(|| run(&all_to, &to, 1, &edge)));
    block.extend(after);
    let occupied = tiling.nest.within_box().may_hold(&points) & from.below(to);
    bounds.push(Stmt::when(occupied, vec![Stmt::Lanes(lane, tiling.width as u32, block)]));
    let [rows, panels] = tiling.extent();
    rolled(panel, panels, 1, vec![rolled(top, rows, tiling.height, bounds)])
}
