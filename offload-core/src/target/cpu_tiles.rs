//! Contractions on the CPU: operands packed into cache-sized tiles, and a block of results kept in registers.
//!
//! Each point still runs its loop in order, so the results are those of the plain code.

use super::reuse::{Contraction, Split, uses};
use super::{Simd, Target};
use crate::ir::{Access, ArrayId, Block, Expr, Operators, Stmt, Storage, Ty, Unroll, Var, visit, visit::Effects};
use crate::schedule::Nest;
use std::collections::HashMap;

/// The bytes of one packed column panel, which stays in the first-level cache while rows stream past it.
const PANEL_BYTES: i64 = 16 << 10;
/// The most register blocks that a task has down and across. Its tiles then fit the second-level cache.
const MAX_BLOCKS: [i64; 2] = [32, 16];
/// Tasks shrink until there are this many, to share among threads.
const ENOUGH_TASKS: i64 = 16;

struct Tiling<'a> {
    nest: &'a Nest,
    split: &'a Split,
    /// The variables of the two tiled axes, and this task's range of each.
    y: Var,
    x: Var,
    rows: [Expr; 2],
    columns: [Expr; 2],
    /// The size of a register block, and the iterations of the loop that are packed at a time.
    height: i64,
    width: i64,
    depth: i64,
}

fn rolled(var: Var, end: Expr, step: i64, body: Block) -> Stmt {
    Stmt::repeat(var, Expr::index(0), end, Expr::index(step), Some(Unroll::By(1)), body)
}

impl Tiling<'_> {
    fn inside(&self) -> Expr {
        self.y.below(&self.rows[1]) & self.x.below(&self.columns[1]) & self.nest.within_box()
    }

    /// The rows and the panels of this task, the last ones padded.
    fn extent(&self) -> [Expr; 2] {
        [
            (&self.rows[1] - &self.rows[0]).over(self.height) * self.height,
            (&self.columns[1] - &self.columns[0]).over(self.width),
        ]
    }
}

impl Target<'_> {
    pub(super) fn cpu_contraction(&mut self, nest: &Nest, simd: Simd) -> Option<Block> {
        let Contraction { split, y, x } = self.contraction(nest)?;
        let results: Vec<Var> = Effects::of(&split.l.body).carried().collect();
        let bits = results.iter().map(|var| var.ty.bits()).max()?.max(32);
        (bits <= 64
            && Effects::of(&split.after).allocated.is_empty()
            && Effects::of(&split.before).allocated.is_empty())
        .then_some(())?;

        let width = i64::from(2 * simd.bits() / bits);
        let per_row = 2 * (split.registers() * 32).div_ceil(bits);
        let costly = split.operations() > 24.0 || visit::any(&split.l.body, &Stmt::is_check);
        let height = i64::from((simd.registers() * 3 / 4 / per_row).clamp(1, if costly { 2 } else { 12 }));
        let operands = split.loads.iter().filter(|access| uses(access, nest.axes[x].var)).count() as i64;
        let multiple = i64::from(split.l.unroll_factor().unwrap_or(1));
        let depth = (PANEL_BYTES / (width * i64::from(bits / 8) * operands)).clamp(64, 256) / multiple * multiple;
        self.note(nest.origin, format!("operands are packed {depth} iterations at a time, and {height} x {width} results stay in SIMD registers"));

        let mut host = Vec::new();
        let most = [MAX_BLOCKS[0].min(192 / height) * height, MAX_BLOCKS[1] * width];
        let mut sizes = vec![Expr::index(1); nest.axes.len()];
        let mut others = nest
            .axes
            .iter()
            .enumerate()
            .filter(|(at, _)| ![y, x].contains(at))
            .fold(Expr::index(1), |all, (_, axis)| all * axis.len());
        others = others * nest.axes[y].len().over(most[0]) * nest.axes[x].len().over(most[1]);
        let halve = self.bind(&mut host, others.below(ENOUGH_TASKS).cast(Ty::I64));
        for (at, most, unit) in [(y, most[0], height), (x, most[1], width)] {
            // Tasks of equal size end together.
            let pieces = nest.axes[at].len().over(Expr::index(most) >> &halve);
            sizes[at] = self.bind(&mut host, nest.axes[at].len().over(pieces).over(unit) * unit);
        }
        let work = self.work(&nest.loops(), &mut host) / Expr::float(Ty::F64, 2.0 * width as f64);

        Some(self.tasks(nest, &sizes, work, host, |target, ranges| {
            let batch = (0..ranges.len()).filter(|at| ![y, x].contains(at));
            let mut code: Block = batch.map(|at| Stmt::Let(nest.axes[at].var, ranges[at][0].clone())).collect();
            let (rows, columns) = (ranges[y].clone(), ranges[x].clone());
            let tiling = Tiling {
                nest,
                split: &split,
                y: nest.axes[y].var,
                x: nest.axes[x].var,
                rows,
                columns,
                height,
                width,
                depth,
            };
            code.extend(target.tile(&tiling, most));
            code
        }))
    }

    fn tile(&mut self, tiling: &Tiling, [most_rows, most_columns]: [i64; 2]) -> Block {
        let Tiling { split, width, depth, .. } = *tiling;
        let mut code = Vec::new();
        let mut allocate = |target: &mut Self, ty: Ty, lens: &[i64]| {
            let array = target.array(ty, Storage::Tile, lens.iter().map(|&len| Expr::index(len)));
            code.push(Stmt::Alloc(array));
            array
        };
        let panels = most_columns / width;
        let states: Vec<(Var, ArrayId)> =
            split.kept.iter().map(|&var| (var, allocate(self, var.ty, &[panels, most_rows, width]))).collect();
        let pack = |access: &Access| {
            if uses(access, tiling.x) { vec![panels, depth, width] } else { vec![most_rows, depth + 16] }
        };
        let packs: Vec<(&Access, ArrayId)> =
            split.loads.iter().map(|access| (access, allocate(self, access.ty, &pack(access)))).collect();

        code.push(self.each_point(tiling, |target, index| {
            let saves = states.iter().map(|&(var, array)| target.store(array, index.clone(), var.into()));
            [split.zeroed(), vec![Stmt::when(tiling.inside(), split.assigning())], saves.collect()].concat()
        }));
        let (first, mut round) = (self.counter(), Vec::new());
        let count = self.bind(&mut round, (&split.l.end - first).lesser(depth));
        round.extend(
            packs.iter().map(|&(access, array)| self.pack(tiling, access, array, first, &count)).collect::<Block>(),
        );
        round.push(self.multiply(tiling, &states, &packs, first, &count));
        code.push(Stmt::repeat(
            first,
            split.l.start.clone(),
            split.l.end.clone(),
            Expr::index(depth),
            Some(Unroll::By(1)),
            round,
        ));
        code.push(self.each_point(tiling, |target, index| {
            let restores = states.iter().map(|&(var, array)| Stmt::Let(var, target.load(array, index.clone())));
            vec![Stmt::when(tiling.inside(), restores.chain(split.after.clone()).collect())]
        }));
        code
    }

    /// Runs `code` for every point of the padded tile. It is given the point's place in the arrays of state.
    fn each_point(&mut self, tiling: &Tiling, code: impl FnOnce(&Self, [Expr; 3]) -> Block) -> Stmt {
        let (row, panel, lane) = (self.counter(), self.counter(), self.counter());
        let [rows, panels] = tiling.extent();
        let point = vec![
            Stmt::Let(tiling.y, &tiling.rows[0] + row),
            Stmt::Let(tiling.x, &tiling.columns[0] + panel * tiling.width + lane),
        ];
        let body = [point, code(self, [panel.into(), row.into(), lane.into()])].concat();
        rolled(row, rows, 1, vec![rolled(panel, panels, 1, vec![Stmt::Lanes(lane, tiling.width as u32, body)])])
    }

    /// Copies what `access` loads in `count` iterations from `first` on, padded with zeros.
    fn pack(&mut self, tiling: &Tiling, access: &Access, array: ArrayId, first: Var, count: &Expr) -> Stmt {
        let (outer, step, lane) = (self.counter(), self.counter(), self.counter());
        let value = self.region().new_var("", access.ty);
        let [rows, panels] = tiling.extent();
        let (l, lanes) = (tiling.split.l.var, tiling.width as u32);
        let copy = |target: &Self, point: HashMap<Var, Expr>, wanted: Expr, index: Vec<Expr>| {
            let fetch = target.fetch(tiling.nest, access, &point, wanted, value);
            vec![Stmt::Lanes(
                lane,
                lanes,
                vec![Stmt::Let(value, Expr::Const(access.ty, 0)), fetch, target.store(array, index, value.into())],
            )]
        };
        if uses(access, tiling.x) {
            let x = &tiling.columns[0] + outer * tiling.width + lane;
            let point = HashMap::from([(tiling.x, x.clone()), (l, first + step)]);
            let body = copy(self, point, x.below(&tiling.columns[1]), vec![outer.into(), step.into(), lane.into()]);
            // The source is read in the order in which it lies.
            return match self.runs_along(access, l, tiling.x) {
                true => rolled(outer, panels, 1, vec![rolled(step, count.clone(), 1, body)]),
                false => rolled(step, count.clone(), 1, vec![rolled(outer, panels, 1, body)]),
            };
        }
        let (y, at) = (&tiling.rows[0] + outer, step + lane);
        let point = HashMap::from([(tiling.y, y.clone()), (l, first + &at)]);
        let body = copy(self, point, y.below(&tiling.rows[1]) & (&at).below(count), vec![outer.into(), at]);
        match self.runs_along(access, tiling.y, l) {
            true => rolled(step, count.clone(), tiling.width, vec![rolled(outer, rows, 1, body)]),
            false => rolled(outer, rows, 1, vec![rolled(step, count.clone(), tiling.width, body)]),
        }
    }

    /// Runs `count` iterations of the loop for every register block.
    fn multiply(
        &mut self,
        tiling: &Tiling,
        states: &[(Var, ArrayId)],
        packs: &[(&Access, ArrayId)],
        first: Var,
        count: &Expr,
    ) -> Stmt {
        let split = tiling.split;
        let (panel, top, lane, step) = (self.counter(), self.counter(), self.counter(), self.counter());
        let effects = Effects::of(&split.l.body);
        let mut before = vec![Stmt::Let(tiling.x, &tiling.columns[0] + panel * tiling.width + lane)];
        let (mut each, mut after) = (vec![Stmt::Let(split.l.var, first + step)], Vec::new());
        let mut occupied = Expr::FALSE;
        for row in (0..tiling.height).map(|offset| top + offset) {
            let place = [panel.into(), row.clone(), lane.into()];
            let mut start = vec![Stmt::Let(tiling.y, &tiling.rows[0] + &row)];
            let inside = self.bind(&mut start, tiling.inside());
            let mut end = Vec::new();
            for &(var, array) in states.iter().filter(|(var, _)| effects.free().any(|used| used == *var)) {
                start.push(Stmt::Let(var, self.load(array, place.clone())));
                end.extend(effects.assigned.contains(&var).then(|| self.store(array, place.clone(), var.into())));
            }
            let packed = |&(access, array): &(&Access, ArrayId)| match uses(access, tiling.x) {
                true => self.load(array, [panel.into(), step.into(), lane.into()]),
                false => self.load(array, [row.clone(), step.into()]),
            };
            let tiles: Vec<(&Access, Expr)> = packs.iter().map(|pack| (pack.0, packed(pack))).collect();
            let mut parts = [start, split.step(&tiles, inside), end];
            let names = visit::fresh_names(self.region(), &parts.concat());
            for (part, all) in parts.iter_mut().zip([&mut before, &mut each, &mut after]) {
                visit::rename(part, &names);
                all.append(part);
            }
            occupied = occupied | tiling.nest.within_box().substitute(&[(tiling.y, &tiling.rows[0] + row)].into());
        }
        let unroll = split.l.unroll_factor().unwrap_or(if split.operations() <= 8.0 { 2 } else { 1 });
        let run = Stmt::repeat(step, Expr::index(0), count.clone(), Expr::index(1), Some(Unroll::By(unroll)), each);
        let mut block = [before, vec![run], after].concat();
        // A block wholly outside a triangle is skipped.
        let rest = block.split_off(1);
        block.push(Stmt::when(occupied, rest));
        let [rows, panels] = tiling.extent();
        rolled(
            panel,
            panels,
            1,
            vec![rolled(top, rows, tiling.height, vec![Stmt::Lanes(lane, tiling.width as u32, block)])],
        )
    }
}
