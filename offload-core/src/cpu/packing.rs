//! The code of one task of a tiled contraction.
//!
//! The loop is split, and the points are distributed over what precedes it, its runs and what follows. Each run stages
//! its operands. The rows of a register block are unrolled and jammed, and its columns vectorised.

use super::tiles::CpuTiles;
use crate::access::nest::Nest;
use crate::ir::{ArrayId, Block, Expr, For, Operators, Region, Stmt, Storage, Ty, Unroll, Var, visit};
use crate::plan::reuse::{Contraction, InnerLoop};
use crate::transform::distribute::Expansion;
use crate::transform::jam::unroll_and_jam;
use crate::transform::split::split;
use crate::transform::stage::Operand;
use std::collections::HashMap;

/// A box of points.
#[derive(Clone)]
pub struct Tile<'a> {
    pub plan: &'a CpuTiles,
    pub nest: &'a Nest,
    /// The variables of the rows and the columns, with their ranges.
    pub points: [(Var, [Expr; 2]); 2],
}

/// A run of the loop's iterations, for a block of rows.
pub struct Round<'a> {
    pub tile: Tile<'a>,
    /// The points of the task, and whether the block of rows is their first.
    pub whole: &'a Tile<'a>,
    is_first: Expr,
    /// 1 if there are several blocks, and 0 if not.
    are_kept: Expr,
    pub first: Var,
    pub count: Expr,
    /// The variables of the points by panel, row and lane, and the row there of the tile's first.
    pub states: &'a Expansion,
    pub first_row: Expr,
    /// The operands that depend on the column by panel, iteration and lane, and the others by row and iteration.
    pub packs: &'a HashMap<Var, ArrayId>,
}

/// A packed row is written in whole registers, and padded so that rows fall into different sets of the cache.
pub fn row_len(depth: i64, width: i64) -> i64 {
    (depth + width - 1) / width * width + 16
}

pub fn counted(var: Var, end: Expr, step: i64, body: Block) -> Stmt {
    Stmt::rolled(var, [Expr::index(0), end], step, body)
}

impl Tile<'_> {
    fn inside(&self) -> Expr {
        self.points.iter().fold(self.nest.within_box(), |all, (var, [_, end])| all & var.below(end))
    }

    /// The rows and the panels, the last ones padded.
    pub fn extent(&self) -> [Expr; 2] {
        let [rows, columns] = self.points.each_ref().map(|(_, [start, end])| end - start);
        [rows.div_ceil(self.plan.height) * self.plan.height, columns.div_ceil(self.plan.width)]
    }

    /// Declares the variables of the point in a row and a lane of a panel.
    pub fn point(&self, [row, panel, lane]: [&Expr; 3]) -> Block {
        let [(y, rows), (x, columns)] = &self.points;
        vec![Stmt::Let(*y, &rows[0] + row), Stmt::Let(*x, &columns[0] + panel * self.plan.width + lane)]
    }

    pub fn code(&self, region: &mut Region, [most_rows, most_panels]: [Expr; 2], block_rows: &Expr) -> Block {
        let (CpuTiles { contraction: Contraction { inner, .. }, width, depth, .. }, x) = (self.plan, self.points[1].0);
        let parts = [inner.start(Expr::TRUE), vec![inner.l.clone().into()], inner.after.clone()];
        // One more row keeps the panels from falling into the same sets of the cache.
        let states =
            Expansion::of(region, &parts, Storage::Tile, &[most_panels.clone(), most_rows + 1, Expr::index(*width)]);
        let (mut code, mut packs) = (states.allocs(), HashMap::new());
        for operand in &inner.operands {
            let lens = match operand.uses(x) {
                true => vec![most_panels.clone(), Expr::index(depth * operand.len() + 1), Expr::index(*width)],
                false => vec![block_rows.clone(), Expr::index(row_len(depth * operand.len(), *width))],
            };
            packs.insert(operand.var, region.temporary(operand.var.ty, Storage::Tile, lens));
            code.push(Stmt::Alloc(packs[&operand.var]));
        }

        let [start, end] = inner.iterations(&self.points)[0].clone().map(|end| region.bind(&mut code, end));
        let (y, [from, to]) = self.points[0].clone();
        let are_kept = region.bind(&mut code, (&to - &from).above(block_rows).cast(Ty::I64));
        let (first, [blocks, block]) =
            (region.counter(), split(region, &For::new(y, from.clone(), to, Vec::new(), inner.l.origin), block_rows));
        let (mut each_round, mut each_block) = (Vec::new(), Vec::new());
        let count = region.bind(&mut each_round, (&end - first).min(*depth));
        let rows = [block.start, region.bind(&mut each_block, block.end)];
        // With one round, each block of rows is done before the next, and all use the same memory.
        let first_row = region
            .bind(&mut each_block, Expr::select((&end - &start).above(*depth), blocks.var - &from, Expr::index(0)));
        let tile = Tile { points: [(y, rows), self.points[1].clone()], ..*self };
        let round = Round {
            tile,
            whole: self,
            is_first: blocks.var.equals(from),
            are_kept,
            first,
            count,
            states: &states,
            first_row,
            packs: &packs,
        };

        let inside = round.tile.inside();
        each_block.push(Stmt::when(
            first.equals(&start),
            vec![round.each_point(region, inner.start(inside.clone()), Expr::TRUE)],
        ));
        for operand in inner.operands.iter().filter(|operand| !self.plan.turned.contains(&operand.var)) {
            match operand.uses(x) {
                true => each_round.extend(round.pack_panels(region, operand)),
                false => each_block.extend(round.pack_rows(region, &round.tile, operand)),
            }
        }
        match &self.plan.mask {
            Some(mask) => each_block.extend(mask.multiply(region, &round, &mut each_round)),
            None => each_block.push(round.multiply(region, inner)),
        }
        each_block.push(Stmt::when(
            (first + *depth).at_least(&end),
            vec![round.each_point(region, inner.after.clone(), inside)],
        ));
        each_round.push(blocks.with_body(each_block).into());
        code.push(Stmt::rolled(first, [start.clone(), end.max(start + 1)], *depth, each_round));
        code
    }
}

impl Round<'_> {
    /// `part` of the point in a row and a lane of a panel, with its variables.
    pub fn with_state(&self, region: &Region, part: Block, [row, panel, lane]: [&Expr; 3]) -> Block {
        self.states.part(region, part, &[panel.clone(), &self.first_row + row, lane.clone()])
    }

    /// The body of `inner` for that point and the iteration `step` of the round.
    pub fn step(
        &self,
        region: &Region,
        inner: &InnerLoop,
        [row, panel, lane]: [&Expr; 3],
        step: Var,
        edge: bool,
    ) -> Block {
        let packed = |operand: &Operand| {
            let (pack, step) =
                (self.packs[&operand.var], operand.run.map_or(step.into(), |(own, len)| step * len + own));
            let slot = if self.tile.plan.turned.contains(&operand.var) { self.slot(panel) } else { panel.clone() };
            let index = if operand.uses(self.tile.points[1].0) {
                vec![slot, step, lane.clone()]
            } else {
                vec![row.clone(), step]
            };
            (operand.var, region.load(pack, index))
        };
        let body = inner.step(&inner.operands.iter().map(packed).collect(), self.tile.inside(), edge);
        [vec![Stmt::Let(inner.l.var, self.first + step)], body].concat()
    }

    /// Where a panel lies that is packed just before its first use. If that is its only one, all take the same place.
    fn slot(&self, panel: &Expr) -> Expr {
        panel * &self.are_kept
    }

    /// Runs `part` for the points of the padded tile that are `wanted`.
    fn each_point(&self, region: &mut Region, part: Block, wanted: Expr) -> Stmt {
        let [row, panel, lane] = [(); 3].map(|()| region.counter());
        let ([rows, panels], place) = (self.tile.extent(), [row, panel, lane].map(Expr::from));
        let mut body = self.tile.point(place.each_ref());
        body.push(Stmt::when(wanted, self.with_state(region, part, place.each_ref())));
        counted(
            row,
            rows,
            1,
            vec![counted(panel, panels, 1, vec![Stmt::Lanes(lane, self.tile.plan.width as u32, body)])],
        )
    }

    /// Runs the round's iterations of `inner` for every register block.
    pub fn multiply(&self, region: &mut Region, inner: &InnerLoop) -> Stmt {
        let (CpuTiles { height, width, .. }, [(y, rows), (x, columns)]) = (self.tile.plan, &self.tile.points);
        let [panel, top, row, lane, step] = [(); 5].map(|()| region.counter());
        let (left, upper) = (&columns[0] + panel * *width, &rows[0] + top);

        // Iterations that only some points of the block have stay out of the main loop.
        let points = [(*y, [upper.clone(), upper + *height]), (*x, [left.clone(), left + *width])];
        let [[from, to], [all_from, all_to]] = inner.iterations(&points).map(|ends| ends.map(|end| end - self.first));
        let mut bounds = Vec::new();
        let (from, to) = (region.bind(&mut bounds, from.max(0)), region.bind(&mut bounds, to.min(&self.count)));
        let all_from = region.bind(&mut bounds, all_from.max(&from).min(&to));
        let all_to = region.bind(&mut bounds, all_to.max(&all_from).min(&to));

        let place = [top + row, panel.into(), lane.into()];
        let unroll =
            inner.l.unroll_factor().unwrap_or(if inner.operations() <= 8.0 && visit::depth(&inner.l.body) == 0 {
                if self.tile.plan.simd.is_arm() { 4 } else { 2 }
            } else {
                1
            });
        let run = |from: &Expr, to: &Expr, edge: bool| {
            let (unroll, body) =
                (Unroll::By(if edge { 1 } else { unroll }), self.step(region, inner, place.each_ref(), step, edge));
            Stmt::repeat(step, from.clone(), to.clone(), Expr::index(1), Some(unroll), body)
        };
        let loops = [
            inner.ragged[0].then(|| run(&from, &all_from, true)),
            Some(run(&all_from, &all_to, false)),
            inner.ragged[1].then(|| run(&all_to, &to, true)),
        ];
        let one = [
            self.tile.point(place.each_ref()),
            self.with_state(
                region,
                [inner.around[0].clone(), loops.into_iter().flatten().collect(), inner.around[1].clone()].concat(),
                place.each_ref(),
            ),
        ]
        .concat();
        let block = Stmt::Lanes(lane, *width as u32, unroll_and_jam(region, row, *height, one));
        bounds.push(Stmt::when(self.tile.nest.within_box().may_hold(&points) & from.below(to), vec![block]));
        let [rows, panels] = self.tile.extent();
        let turned = Vec::from_iter(inner.operands.iter().filter(|it| self.tile.plan.turned.contains(&it.var)));
        let mut each_panel = Vec::new();
        if !turned.is_empty() {
            let (own, slot) = (panel.into(), self.slot(&panel.into()));
            let packs = turned.iter().flat_map(|operand| self.pack_panel(region, operand, [&own, &slot])).collect();
            each_panel.push(Stmt::when(self.is_first.clone(), packs));
            let next = self.prefetch_panel(region, &turned, panel + 1, [top / *height, &rows / *height]);
            bounds.insert(0, Stmt::when(self.is_first.clone(), next));
        }
        each_panel.push(counted(top, rows, *height, bounds));
        counted(panel, panels, 1, each_panel)
    }
}
