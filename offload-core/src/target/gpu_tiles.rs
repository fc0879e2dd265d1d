//! GPU kernels whose blocks copy operands into shared memory, and whose threads each take several points.
//!
//! The copy follows the grain of the source, so global loads coalesce whatever the layout. Each point still runs
//! its loop in order, so the results are those of the plain code.

use super::Target;
use super::gpu::{Grid, MAX_BLOCK};
use super::reuse::{Contraction, Split, replace_loads, uses};
use crate::ir::{Access, ArrayId, Block, Expr, Id, Operators, Stmt, Storage, Ty, Unroll, Var, visit};
use crate::schedule::leaves::contain;
use crate::schedule::strides::{Along, Stride};
use crate::schedule::{Axis, Nest};
use std::collections::HashMap;

/// The shared memory that a block's tiles may take.
const SHARED_BYTES: i64 = 40 << 10;
/// Fewer blocks than this leave a large GPU partly idle.
const ENOUGH_BLOCKS: i64 = 128;

/// How a block covers one axis.
#[derive(Clone, Copy)]
struct Side {
    axis: usize,
    threads: i64,
    /// The points of each thread, which come in adjacent runs of `run`, so that it loads 16 bytes at once.
    each: i64,
    run: i64,
}

impl Side {
    fn len(self) -> i64 {
        self.threads * self.each
    }
}

struct Plan<'a> {
    nest: &'a Nest,
    /// The x side, and perhaps a y side.
    sides: Vec<Side>,
    /// The loop, and how many of its iterations a tile holds.
    split: Option<(&'a Split, i64)>,
    loads: &'a [Access],
}

/// One coordinate of a tile in shared memory.
#[derive(Clone)]
struct Coordinate {
    var: Var,
    len: i64,
    first: Expr,
    end: Expr,
}

impl Plan<'_> {
    fn bytes(&self) -> i64 {
        let depth = self.split.map_or(1, |(_, depth)| depth);
        let elements = |access: &Access| {
            let sides = self.sides.iter().filter(|side| uses(access, self.nest.axes[side.axis].var));
            sides.fold(depth, |count, side| count * (side.len() + 4))
        };
        self.loads.iter().map(|access| elements(access) * access.ty.bytes() as i64).sum()
    }
}

/// The least multiple of the loop's unroll factor from `depth` on.
fn depth_for(split: &Split, depth: i64) -> i64 {
    let factor = i64::from(split.l.unroll_factor().unwrap_or(1));
    (depth + factor - 1) / factor * factor
}

impl Target<'_> {
    pub(super) fn gpu_contraction(&mut self, nest: &Nest) -> Option<Block> {
        let Contraction { split, y, x } = self.contraction(nest)?;
        let run = split.loads.iter().map(|access| (16 / access.ty.bytes() as i64).min(4)).min()?;
        let plan = |each: i64, depth: i64| {
            let sides = [x, y].map(|axis| Side { axis, threads: 16, each, run: run.min(each) }).to_vec();
            Some(Plan { nest, sides, split: Some((&split, depth_for(&split, depth))), loads: &split.loads })
                .filter(|plan| plan.bytes() <= SHARED_BYTES)
        };
        let light = split.operations() <= 12.0 && !visit::any(&nest.body, &Stmt::is_check);
        let small = [(4, 16), (4, 8), (2, 8)]
            .into_iter()
            .filter(|&(each, _)| each == 2 || (light && split.registers() <= 4))
            .find_map(|(each, depth)| plan(each, depth))?;
        let large = plan(8, 8)
            .filter(|_| light && split.registers() == 1 && split.l.unroll_factor().is_none_or(|factor| factor <= 8));

        let best = large.as_ref().unwrap_or(&small).sides[0];
        let (len, each) = (best.len(), best.each);
        self.note(
            nest.origin,
            format!("{len} x {len} tiles in shared memory, and {each} x {each} results in each thread's registers"),
        );
        let small = self.tiled(&small);
        let Some(large) = large else { return Some(small) };
        let blocks =
            nest.axes.iter().enumerate().fold(Expr::index(1), |all, (at, axis)| {
                all * axis.len().over(if at == x || at == y { len } else { 1 })
            });
        Some(vec![Stmt::If(blocks.at_least(ENOUGH_BLOCKS), self.tiled(&large), small)])
    }

    /// Tiles for a loop whose loads all threads share or walk along rows, and for transposed loads.
    pub(super) fn gpu_staged(&mut self, nest: &Nest) -> Option<Block> {
        let x = nest.axes.len() - 1;
        let across = Along::new(&self.model.region, &nest.body, nest.axes[x].var);
        if let Some(split) = self.split(nest, &[nest.axes[x].var]).filter(|_| x == 0) {
            let helps = |access: &&Access| match across.stride(access) {
                Stride::Zero => true,
                Stride::Long => self.runs_along(access, split.l.var, nest.axes[x].var),
                _ => false,
            };
            let loads: Vec<Access> = split.loads.iter().filter(helps).cloned().collect();
            let rows = loads.iter().any(|access| uses(access, nest.axes[x].var));
            let sides = vec![Side { axis: x, threads: if rows { 64 } else { 128 }, each: 1, run: 1 }];
            let plan = Plan {
                nest,
                sides,
                split: Some((&split, depth_for(&split, if rows { 32 } else { 128 }))),
                loads: &loads,
            };
            if !loads.is_empty() && plan.bytes() <= SHARED_BYTES {
                self.note(
                    nest.origin,
                    "one thread for each iteration; each block shares the inner loop's loads through shared memory",
                );
                return Some(self.tiled(&plan));
            }
        }
        let y = self.transposed_axis(nest)?;
        let mut loads = self.stageable(nest, &nest.body, None);
        loads.retain(|access| {
            across.stride(access) == Stride::Long && self.runs_along(access, nest.axes[y].var, nest.axes[x].var)
        });
        let sides = vec![
            Side { axis: x, threads: 32, each: 1, run: 1 },
            Side { axis: y, threads: MAX_BLOCK / 32, each: 4, run: 1 },
        ];
        let plan = Plan { nest, sides, split: None, loads: &loads };
        (!loads.is_empty() && plan.bytes() <= SHARED_BYTES).then_some(())?;
        self.note(nest.origin, "32 x 32 tiles are transposed in shared memory, so that loads and stores both coalesce");
        Some(self.tiled(&plan))
    }

    fn tiled(&mut self, plan: &Plan) -> Block {
        let nest = plan.nest;
        let threads: i64 = plan.sides.iter().map(|side| side.threads).product();
        let mut grid = Grid::new([threads, 1, 1].map(Expr::index));
        let thread = self.id(&mut grid, Id::Thread(0));

        // A point is given by its offset within the tile along each side.
        let (mut coordinates, mut points, mut below) = (Vec::new(), vec![Vec::new()], 1);
        for side in &plan.sides {
            let axis = &nest.axes[side.axis];
            coordinates.push(Coordinate {
                var: axis.var,
                len: side.len(),
                first: self.counter().into(),
                end: axis.bounds[1].clone(),
            });
            let own = (thread >> i64::from(i64::ilog2(below))) & (side.threads - 1);
            let offsets =
                (0..side.each).map(|at| &own * side.run + (at / side.run * side.threads * side.run + at % side.run));
            points = offsets
                .flat_map(|offset| points.iter().map(move |point| [point.clone(), vec![offset.clone()]].concat()))
                .collect();
            below *= side.threads;
        }
        let (first, step) = (self.counter(), self.counter());
        let mut all = coordinates.clone();
        all.extend(plan.split.map(|(split, len)| Coordinate {
            var: split.l.var,
            len,
            first: first.into(),
            end: split.l.end.clone(),
        }));

        let mut staging = Staging::default();
        let tiles: Vec<ArrayId> =
            plan.loads.iter().map(|access| self.stage(plan, access, &all, thread, threads, &mut staging)).collect();
        let mut phases: [Block; 3] = Default::default();
        for offsets in points {
            let mut start: Block =
                coordinates.iter().zip(&offsets).map(|(c, offset)| Stmt::Let(c.var, &c.first + offset)).collect();
            let inside = coordinates.iter().fold(nest.within_box(), |all, c| all & c.var.below(&c.end));
            let inside = self.bind(&mut start, inside);
            let offsets: Vec<Expr> = offsets.into_iter().chain([step.into()]).collect();
            let place = |access: &Access| {
                all.iter()
                    .zip(&offsets)
                    .rev()
                    .filter(|(c, _)| uses(access, c.var))
                    .map(|(_, at)| at.clone())
                    .collect::<Vec<_>>()
            };
            let staged: Vec<(&Access, Expr)> =
                plan.loads.iter().zip(&tiles).map(|(access, &tile)| (access, self.load(tile, place(access)))).collect();
            let (each, end) = match plan.split {
                Some((split, _)) => {
                    start.extend(split.zeroed().into_iter().chain([Stmt::when(inside.clone(), split.assigning())]));
                    (split.step(&staged, inside.clone()), split.after.clone())
                }
                None => {
                    let mut body = nest.body.clone();
                    replace_loads(&mut body, &staged);
                    (Vec::new(), body)
                }
            };
            let mut parts = [start, each, vec![Stmt::when(inside, contain(end))]];
            let names = visit::fresh_names(self.region(), &parts.concat());
            for (part, phase) in parts.iter_mut().zip(&mut phases) {
                visit::rename(part, &names);
                phase.append(part);
            }
        }

        let [start, each, end] = phases;
        let publish = [vec![Stmt::Barrier], staging.stores, vec![Stmt::Barrier]].concat();
        let middle = match plan.split {
            None => [staging.fetches, publish].concat(),
            Some((split, depth)) => self.pipelined(split, depth, [first, step], staging.fetches, publish, each),
        };
        let mut body =
            [tiles.iter().map(|&tile| Stmt::Alloc(tile)).collect(), start, staging.values, middle, end].concat();
        for (side, c) in coordinates.iter().enumerate() {
            let Expr::Var(corner) = c.first else { unreachable!("a tile starts at a variable") };
            let bounds = nest.axes[plan.sides[side].axis].bounds.clone();
            body = vec![self.over_blocks(&mut grid, side, corner, bounds, Expr::index(c.len), body)];
        }
        let batch: Vec<&Axis> = nest.axes.iter().filter(|axis| coordinates.iter().all(|c| c.var != axis.var)).collect();
        let body = self.block_per_point(&mut grid, 2, &batch, body);
        self.finish(grid, body)
    }

    /// The loop, a tile at a time. The next tile is on its way into registers while this one is used.
    fn pipelined(
        &mut self,
        split: &Split,
        depth: i64,
        [first, step]: [Var; 2],
        fetches: Block,
        publish: Block,
        each: Block,
    ) -> Block {
        let fetch_at = |from: Expr| {
            let mut code = fetches.clone();
            visit::substitute(&mut code, &[(first, from)].into());
            code
        };
        let l = &split.l;
        let each = [vec![Stmt::Let(l.var, first + step)], each].concat();
        let run =
            |count: Expr, unroll| vec![Stmt::repeat(step, Expr::index(0), count, Expr::index(1), unroll, each.clone())];
        let left = &l.end - first;
        let steps = match l.hints.unroll {
            None if split.operations() <= 12.0 && depth <= 32 => {
                vec![Stmt::If(
                    (&left).at_least(depth),
                    run(Expr::index(depth), Some(Unroll::Full)),
                    run(left, Some(Unroll::By(1))),
                )]
            }
            hint => run(left.lesser(depth), hint),
        };
        let round = [publish, fetch_at(first + depth), steps].concat();
        let mut code = fetch_at(l.start.clone());
        code.push(Stmt::repeat(first, l.start.clone(), l.end.clone(), Expr::index(depth), None, round));
        code
    }

    /// Makes the tile for one load, whose subscripts are its coordinates from the last to the first.
    fn stage(
        &mut self,
        plan: &Plan,
        access: &Access,
        all: &[Coordinate],
        thread: Var,
        threads: i64,
        staging: &mut Staging,
    ) -> ArrayId {
        let used: Vec<&Coordinate> = all.iter().rev().filter(|c| uses(access, c.var)).collect();
        let against = matches!(used[..], [outer, inner] if self.runs_along(access, outer.var, inner.var));
        let mut lens: Vec<i64> = used.iter().map(|c| c.len).collect();
        if against {
            // Padding spreads a column over the banks, and keeps runs aligned.
            lens[1] += plan.sides[0].run;
        }
        let tile = self.array(access.ty, Storage::Tile, lens.into_iter().map(Expr::index));

        let count: i64 = used.iter().map(|c| c.len).product();
        for pass in (0..count).step_by(threads as usize) {
            let flat = (thread + pass).cast(Ty::U32);
            let fast = used[if against { 0 } else { used.len() - 1 }].len;
            let mut offsets: Vec<Expr> =
                [&flat / fast, &flat % fast][2 - used.len()..].iter().map(|e| e.clone().cast(Ty::I64)).collect();
            if against {
                offsets.reverse();
            }
            let exists = if pass + threads <= count { Expr::TRUE } else { flat.below(count) };
            let point: HashMap<Var, Expr> =
                used.iter().zip(&offsets).map(|(c, offset)| (c.var, &c.first + offset)).collect();
            let wanted = used.iter().fold(exists.clone(), |all, c| all & (&point[&c.var]).below(&c.end));
            let value = self.region().declare(&mut staging.values, Expr::Const(access.ty, 0));
            staging.fetches.push(self.fetch(plan.nest, access, &point, wanted, value));
            staging.stores.push(Stmt::when(exists, vec![self.store(tile, offsets, value.into())]));
        }
        tile
    }
}

/// One thread's share of filling the tiles: its variables, the loads into them, and the stores from them.
#[derive(Default)]
struct Staging {
    values: Block,
    fetches: Block,
    stores: Block,
}
