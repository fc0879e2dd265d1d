//! Plans in which a block copies operands into shared memory, and each of its threads takes several points.
//!
//! The copy follows the grain of the source, so global loads coalesce whatever the layout. Each point still runs
//! its loop in order, so the results are those of the plain code.

use super::multiprocessors;
use super::pipeline::tiled;

use crate::access::miss::require;
use crate::access::nest::{Nest, transposed_axis};
use crate::access::strides::{Along, Stride};
use crate::ir::UnOp;
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, Operators, Region, Stmt, visit};
use crate::machine::gpu::{MAX_BLOCK, SECTOR, SHARED_BYTES, TRAFFIC, WARP};
use crate::model::work;
use crate::plan::Context;
use crate::plan::choice::{Candidates, Plan, count, number};
use crate::plan::operands::extract;
use crate::plan::reuse::{Contraction, InnerLoop};
use crate::transform::stage::Operand;
use std::fmt::{Display, Formatter};

const TILED: &str = "tiled";

/// How a block covers one axis.
#[derive(Clone, Copy)]
pub struct Side {
    pub axis: usize,
    pub threads: i64,
    /// The points of each thread, which come in adjacent runs of `run`, so that it loads 16 bytes at once.
    pub each: i64,
    pub run: i64,
}

impl Side {
    pub fn len(self) -> i64 {
        self.threads * self.each
    }

    /// The elements after a row of a tile that spread a column over the banks, and keep runs aligned.
    pub fn padding(self, operand: &Operand) -> i64 {
        if self.run == 1 { 1 } else { (16 / operand.bytes()).clamp(self.run, 4) }
    }

    /// The offset along the axis of the point at a position in the tile. A thread's run is spread out, so that
    /// neighbouring threads have neighbouring points, and their own loads and stores fill whole sectors.
    pub fn offset(self, position: &Expr) -> Expr {
        if self.run == 1 {
            return position.clone();
        }
        let shift = i64::from(self.run.ilog2());
        (position & -(SECTOR * self.run)) + (position & (self.run - 1)) * SECTOR + ((position >> shift) & (SECTOR - 1))
    }
}

pub struct Tiles {
    /// The x side, and perhaps a y side.
    pub sides: Vec<Side>,
    pub work: TileWork,
    /// How many blocks have registers enough, so that one computes while another waits, if that is known.
    pub resident: Option<u32>,
}

pub enum TileWork {
    /// With how many of its iterations a tile holds.
    Loop(Box<InnerLoop>, i64),
    /// A point's body, and its operands.
    Once(Vec<Operand>, Block),
}

impl Tiles {
    fn new(nest: &Nest, sides: Vec<Side>, work: TileWork) -> Option<Tiles> {
        let tiles = Tiles { sides, work, resident: None };
        let depth = if let TileWork::Loop(_, depth) = tiles.work { depth } else { 1 };
        let bytes = |operand: &Operand| {
            let sides = tiles.sides.iter().filter(|side| operand.uses(nest.axes[side.axis].var));
            sides.fold(depth * operand.bytes(), |count, side| count * (side.len() + side.padding(operand)))
        };
        (1..=SHARED_BYTES)
            .contains(&(tiles.operands().iter().map(bytes).sum::<i64>() * tiles.copies()))
            .then_some(tiles)
    }

    /// A tile holds the least multiple of the loop's unroll factor from `depth` on.
    fn of_loop(nest: &Nest, sides: Vec<Side>, inner: &InnerLoop, depth: u32) -> Option<Tiles> {
        let depth = depth.next_multiple_of(inner.l.unroll_factor().unwrap_or(1));
        Tiles::new(nest, sides, TileWork::Loop(inner.clone().into(), depth.into()))
    }

    pub fn operands(&self) -> &[Operand] {
        match &self.work {
            TileWork::Loop(inner, _) => &inner.operands,
            TileWork::Once(operands, _) => operands,
        }
    }

    /// A loop's tiles come in pairs: one is filled while the other is still read.
    pub fn copies(&self) -> i64 {
        1 + i64::from(matches!(self.work, TileWork::Loop(..)))
    }

    /// Adds tiles of three sizes, if the nest is a contraction. Gives the least number of points that use each operand.
    pub fn propose(cx: &mut Context, nest: &Nest, candidates: &mut Candidates) -> Option<Expr> {
        let contraction = Contraction::of(cx.model, nest, cx.device);
        let Contraction { inner, y, x } = cx.consider(TILED, contraction)?;
        let run = inner.operands.iter().map(|operand| 16 / operand.bytes()).fold(4, i64::min);
        let plan = |each: i64, depth: u32| {
            let side = |axis: usize| match nest.axes[axis].unroll.map(i64::from) {
                Some(1) => Some(Side { axis, threads: 16, each: 1, run: 1 }),
                factor => (factor <= Some(each)).then_some(Side { axis, threads: 16, each, run: run.min(each) }),
            };
            Tiles::of_loop(nest, vec![side(x)?, side(y)?], &inner, depth)
        };
        let light = inner.is_light() && !visit::any(&nest.body, &Stmt::is_check);
        let medium = [16, 8].into_iter().filter(|_| light && inner.registers() <= 4).find_map(|depth| plan(4, depth));
        let small = [32, 16, 8, 4].into_iter().skip(if light { 0 } else { 2 }).find_map(|depth| plan(2, depth));
        let large =
            plan(8, 8).filter(|_| light && inner.registers() == 1 && inner.l.unroll_factor().is_none_or(|it| it <= 8));
        let why = "its operands do not fit shared memory, or a hint asks for more than 8 iterations to a thread";
        cx.consider(TILED, require(small.is_some() || medium.is_some() || large.is_some(), nest.origin, why));

        let iterations = cx.iterations(nest, &inner.l, &mut candidates.sizes);
        for mut tiles in large.into_iter().chain(medium).chain(small) {
            tiles.resident = match tiles.sides[0].each {
                8 => tiles.has_spare_registers(cx, nest, &inner).then_some(2),
                each => (light && each == 2).then_some(2),
            };
            let padded = |side: &Side| {
                count(nest.axes[side.axis].len().max(1).div_ceil(side.len()) * side.len())
                    / count(nest.axes[side.axis].len())
            };
            let (waste, each) =
                (padded(&tiles.sides[0]) * padded(&tiles.sides[1]), (tiles.sides[0].each * tiles.sides[1].each) as f64);
            // An operand serves the points of the other side: all of the tile's in global memory, and a thread's in shared.
            let traffic = inner.operands.iter().map(|operand| {
                let other = tiles.sides[usize::from(operand.uses(nest.axes[x].var))];
                TRAFFIC / other.len() as f64 + 1.0 / other.each as f64
            });
            let work = &iterations * &waste * number(work::size(&inner.l.body) / 2.0 + traffic.sum::<f64>());
            // A multiprocessor takes whole tiles, and the last round of them may leave most idle.
            let (blocks, card) = (
                count(nest.points()) * waste / number(each * MAX_BLOCK as f64),
                multiprocessors(cx, &mut candidates.sizes),
            );
            let rounds = Expr::unary(UnOp::Ceil, &blocks / card);
            candidates.add(tiles, work / blocks * rounds / number(MAX_BLOCK as f64));
        }
        Some(nest.axes[y].len().min(nest.axes[x].len()))
    }

    /// That takes one fused instruction for each point, and few addresses: an operand read across its rows needs several.
    fn has_spare_registers(&self, cx: &Context, nest: &Nest, inner: &InnerLoop) -> bool {
        let across_rows =
            |operand: &&Operand| nest.axes.iter().all(|axis| operand.runs_along(cx, inner.l.var, axis.var));
        let mut fused = false;
        visit::each_expr(&inner.l.body, &mut |e| {
            fused |= matches!(e, Expr::Binary(BinOp::Mul, _)) && e.ty().is_float()
        });
        let is_direct = inner.operands.iter().all(|operand| operand.code().len() <= 2);
        let simple = fused && is_direct && cx.model.reassociate && inner.operations() <= 4.0 && nest.axes.len() == 2;
        simple && inner.operands.iter().filter(across_rows).count() < 2
    }

    /// Tiles for a loop whose loads all threads share or walk along rows, and for transposed loads.
    pub fn against_the_grain(cx: &mut Context, nest: &Nest) -> Option<Tiles> {
        let x = nest.axes.len() - 1;
        let across = nest.axes[x].var;
        let stride = |region: &Region, code: &Block, var| match &code[..] {
            [Stmt::Let(_, Expr::Load(access))] => Along::new(region, &[], var).stride(access),
            _ => Stride::Unknown,
        };
        let jumps = |region: &Region, code: &Block, along| {
            stride(region, code, across) == Stride::Long
                && matches!(stride(region, code, along), Stride::Unit | Stride::Short)
        };
        for inner in InnerLoop::all(cx.model, nest, &[across]).into_iter().flatten().filter(|_| x == 0) {
            let Ok(inner) = inner.coalesced(cx, nest, &[across]) else { continue };
            let var = inner.l.var;
            let helps = |region: &Region, code: &Block| {
                jumps(region, code, var)
                    || (stride(region, code, across) == Stride::Zero && stride(region, code, var) != Stride::Zero)
            };
            let inner = inner.staging(cx.model, nest, &[across], &helps);

            let row_bytes: i64 = inner.operands.iter().filter(|it| it.uses(across)).map(Operand::bytes).sum();
            let mut has_own = false;
            visit::each_access(&inner.l.body, &mut |access, writes| {
                has_own |= !writes && access.index.iter().any(|e| e.mentions(var));
            });
            // Points that wait for loads of their own do better to make all of them far ahead.
            if row_bytes == 0 && has_own {
                continue;
            }
            // A thread holds as many elements of each row on their way as the tile is deep.
            let depth = if row_bytes <= 4 { 32 } else { 16 };
            let shapes: &[(i64, u32)] = if row_bytes > 0 { &[(64, depth), (32, 16), (32, 8)] } else { &[(128, 128)] };
            let plan = |&(threads, depth): &(i64, u32)| {
                Tiles::of_loop(nest, vec![Side { axis: x, threads, each: 1, run: 1 }], &inner, depth)
            };
            if let Some(tiles) = shapes.iter().find_map(plan) {
                return Some(tiles);
            }
        }
        let y = transposed_axis(cx, nest)?;
        let (down, stored) = (nest.axes[y].var, Effects::of(&nest.body).stored);
        let (operands, body) =
            extract(cx.model, [&[], &nest.body], &stored, &[down, across], &|region, code| jumps(region, code, down));
        let sides = vec![
            Side { axis: x, threads: WARP, each: 1, run: 1 },
            Side { axis: y, threads: MAX_BLOCK / WARP, each: 4, run: 1 },
        ];
        Tiles::new(nest, sides, TileWork::Once(operands, body))
    }
}

impl Display for Tiles {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        match (&self.work, &self.sides[..]) {
            (TileWork::Once(..), _) => {
                f.write_str("32 x 32 tiles are transposed in shared memory, so that loads and stores both coalesce")
            }
            (_, [x, y]) => write!(
                f,
                "{} x {} tiles in shared memory, and {} x {} results in each thread's registers",
                y.len(),
                x.len(),
                y.each,
                x.each
            ),
            _ => f.write_str(
                "one thread for each iteration; each block shares the inner loop's loads through shared memory",
            ),
        }
    }
}

impl Plan for Tiles {
    fn name(&self) -> &'static str {
        if self.sides.len() > 1 { TILED } else { "staged in shared memory" }
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        tiled(cx, nest, self)
    }
}
