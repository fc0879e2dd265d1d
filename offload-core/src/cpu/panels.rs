//! Copies the operands of a round into the order in which the register blocks read them.

use super::packing::{Round, Tile, counted};
use crate::access::strides::Along;
use crate::ir::{Block, Expr, Operators, Region, Stmt, Var, visit};
use crate::model::work;
use crate::transform::prefetch::prefetch;
use crate::transform::stage::{Operand, Point};
use crate::transform::vectorise::walks::transposed;

/// The bytes of a row of the squares that are transposed in registers.
const SQUARE_BYTES: i64 = 32;
/// The most operations of an operand that is written out for each row of a square.
const LIGHT: f64 = 60.0;

/// Whether lanes along the loop of `var` load an operand with ease, so that squares of it can be transposed.
pub fn has_squares(region: &Region, operand: &Operand, var: Var) -> bool {
    let (along, mut is_dense) = (Along::new(region, operand.code(), operand.innermost(var)), true);
    visit::each_access(operand.code(), &mut |access, _| {
        is_dense &= along.bytes(access).is_some_and(|step| (0..=8).contains(&step))
    });
    is_dense && work::size(operand.code()) <= LIGHT && operand.bytes() >= 4
}

/// The iterations in which an operand differs: those of the round, or for each of these those of a loop within it.
struct Steps {
    /// The loop around them, in the second case.
    around: Option<Var>,
    count: Expr,
    /// Counts them.
    at: Var,
}

impl Round<'_> {
    fn steps(&self, region: &mut Region, operand: &Operand) -> Steps {
        let count = operand.run.map_or(self.count.clone(), |(_, len)| Expr::index(len));
        Steps { around: operand.run.map(|_| region.counter()), count, at: region.counter() }
    }

    /// The operand's arguments at a step, and its position in the pack.
    fn at_step(&self, operand: &Operand, steps: &Steps, at: Expr) -> (Point, Expr) {
        let var = self.tile.plan.contraction.inner.l.var;
        match operand.run.zip(steps.around) {
            Some(((own, len), step)) => (Point::from([(var, self.first + step), (own, at.clone())]), step * len + at),
            None => (Point::from([(var, self.first + &at)]), at),
        }
    }

    fn each_run(&self, steps: &Steps, body: Block) -> Block {
        match steps.around {
            Some(step) => vec![counted(step, self.count.clone(), 1, body)],
            None => body,
        }
    }

    /// Stages an operand of the rows of `tile`, padded with zeros. The source is read in the order in which it lies.
    pub fn pack_rows(&self, region: &mut Region, tile: &Tile, operand: &Operand) -> Block {
        let (inner, (y, rows), steps) = (&tile.plan.contraction.inner, &tile.points[0], self.steps(region, operand));
        let [row, lane] = [(); 2].map(|()| region.counter());
        let width = operand.run.map_or(tile.plan.width, |(_, len)| tile.plan.width.min(1 << len.trailing_zeros()));
        let (mut point, place) = self.at_step(operand, &steps, steps.at + lane);
        point.insert(*y, &rows[0] + row);
        let has_step = if operand.run.is_some() { Expr::TRUE } else { (steps.at + lane).below(&steps.count) };
        let (needed, to) = (
            inner.needs(tile.nest, operand, &tile.points),
            region.element(self.packs[&operand.var], [row.into(), place]),
        );
        let copy = operand.copy(region, &point, (&rows[0] + row).below(&rows[1]) & has_step, needed.as_ref(), to);
        let copy = vec![Stmt::Lanes(lane, width as u32, copy)];
        let along = |body| self.each_run(&steps, vec![counted(steps.at, steps.count.clone(), width, body)]);
        let down = |body| vec![counted(row, tile.extent()[0].clone(), 1, body)];
        if operand.runs_along(region, *y, operand.innermost(inner.l.var)) {
            along(down(copy))
        } else {
            down(along(copy))
        }
    }

    /// The code for one step of a panel, with lanes across its columns.
    fn pack_step(&self, region: &mut Region, operand: &Operand, steps: &Steps, [panel, slot]: [&Expr; 2]) -> Block {
        let (tile, lane) = (&self.tile, region.counter());
        let ((x, columns), (mut point, place)) = (&tile.points[1], self.at_step(operand, steps, steps.at.into()));
        let column = &columns[0] + panel * tile.plan.width + lane;
        point.insert(*x, column.clone());
        let needed = tile.plan.contraction.inner.needs(tile.nest, operand, &self.whole.points);
        let to = region.element(self.packs[&operand.var], [slot.clone(), place, lane.into()]);
        vec![Stmt::Lanes(
            lane,
            tile.plan.width as u32,
            operand.copy(region, &point, column.below(&columns[1]), needed.as_ref(), to),
        )]
    }

    /// Stages an operand of the columns for all panels.
    pub fn pack_panels(&self, region: &mut Region, operand: &Operand) -> Block {
        let (steps, panel) = (self.steps(region, operand), region.counter());
        let copy = self.pack_step(region, operand, &steps, [&panel.into(); 2]);
        let along = |body| self.each_run(&steps, vec![counted(steps.at, steps.count.clone(), 1, body)]);
        let across = |body| vec![counted(panel, self.tile.extent()[1].clone(), 1, body)];
        let var = operand.innermost(self.tile.plan.contraction.inner.l.var);
        if operand.runs_along(region, var, self.tile.points[1].0) { across(along(copy)) } else { along(across(copy)) }
    }

    /// Stages one panel in a slot of the pack, for an operand whose columns lie along the loop.
    pub fn pack_panel(&self, region: &mut Region, operand: &Operand, [panel, slot]: [&Expr; 2]) -> Block {
        let ((x, columns), width, steps) = (&self.tile.points[1], self.tile.plan.width, self.steps(region, operand));
        let ([left, lane], side) =
            ([(); 2].map(|()| region.counter()), (SQUARE_BYTES / operand.bytes()).clamp(4, 8).min(width));
        let (mut square, mut rows) = (Vec::new(), Vec::new());
        for column in 0..side {
            // The columns that pad the panel repeat the last.
            let mut point = self.at_step(operand, &steps, steps.at + lane).0;
            point.insert(*x, (&columns[0] + panel * width + left + column).min(&columns[1] - 1));
            let value = region.new_var("", operand.var.ty);
            square.extend(operand.fetch(region, &point, Expr::TRUE, None, |own| Stmt::Let(value, own)));
            rows.push(value.into());
        }
        for (value, step) in transposed(region, lane, rows, &mut square).into_iter().zip(0..) {
            let place = self.at_step(operand, &steps, steps.at + step).1;
            square.push(region.store(self.packs[&operand.var], [slot.clone(), place, left + lane], value));
        }
        let has_squares = has_squares(region, operand, self.tile.plan.contraction.inner.l.var);
        let whole = if has_squares { &steps.count & -side } else { Expr::index(0) };
        let squares = counted(steps.at, whole.clone(), side, vec![Stmt::Lanes(lane, side as u32, square)]);
        let mut code = Block::from_iter(
            has_squares.then(|| counted(left, Expr::index(width), side, self.each_run(&steps, vec![squares]))),
        );
        if whole != steps.count {
            let rest = self.pack_step(region, operand, &steps, [panel, slot]);
            code.extend(self.each_run(&steps, vec![Stmt::rolled(steps.at, [whole, steps.count.clone()], 1, rest)]));
        }
        code
    }

    /// Asks memory for the `nth` of so many shares of what `pack_panel` will read.
    pub fn prefetch_panel(
        &self,
        region: &mut Region,
        operands: &[&Operand],
        panel: Expr,
        [nth, shares]: [Expr; 2],
    ) -> Block {
        let ((x, columns), width, column) = (&self.tile.points[1], self.tile.plan.width, region.counter());
        let l = &self.tile.plan.contraction.inner.l;
        // After a round's last panel comes the first of the next round.
        let is_last = (&panel).at_least(&self.tile.extent()[1]);
        let first = Expr::select(is_last.clone(), self.first + &self.count, self.first.into());
        let panel = Expr::select(is_last, Expr::index(0), panel);
        let mut point = Point::from([(*x, column.into()), (l.var, first)]);
        point.extend(operands.iter().filter_map(|operand| Some((operand.run?.0, Expr::index(0)))));
        let code = Vec::from_iter(operands.iter().flat_map(|operand| operand.code().clone()));
        let lines = prefetch(region, &code, &point, l.var, &self.count);
        let (left, each) = (&columns[0] + panel * width, Expr::index(width).div_ceil(shares));
        let range = [&left + &nth * &each, (&left + ((nth + 1) * each).min(width)).min(&columns[1])];
        vec![Stmt::rolled(column, range, 1, lines)]
    }
}
