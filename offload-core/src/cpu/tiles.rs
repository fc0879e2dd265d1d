//! Plans contractions on the CPU: operands packed into cache-sized tiles, and a block of results kept in registers.
//!
//! Each point still runs its loop in order, so the results are those of the plain code.

use super::SCATTERED;
use super::lanes::choose;
use super::masks::Mask;
use super::packing::{Tile, row_len};
use super::panels::has_squares;
use crate::access::miss::{Miss, Planned, require};
use crate::access::nest::{Axis, Nest};
use crate::access::strides::each_weighted;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, Operators, Stmt, Ty, UnOp, Var, visit};
use crate::machine::Simd;
use crate::machine::cpu::L1_BYTES;
use crate::model::work;
use crate::plan::Context;
use crate::plan::choice::{Plan, count, number};
use crate::plan::reuse::Contraction;
use crate::transform::bind::tasks::Tasks;
use crate::transform::stage::Operand;
use std::fmt::{Display, Formatter};

pub const TILED: &str = "tiled";
/// The bytes of results that a task keeps. The larger it is, the less often each operand is packed.
const TASK_BYTES: i64 = 4 << 20;
/// A thread that has fewer panels takes them as one task.
const FEW_PANELS: i64 = 32;
/// The most rows of a register block that a hint may ask for.
const MAX_HEIGHT: u32 = 16;
/// What it costs to pack an element that is read along its row, one that is read across it, and one that is transposed.
const PACKING: [f64; 3] = [0.5, 2.0, 1.2];

pub struct CpuTiles {
    pub contraction: Contraction,
    pub mask: Option<Mask>,
    /// The size of a register block, and the iterations of the loop that are packed at a time.
    pub height: i64,
    pub width: i64,
    pub depth: i64,
    pub simd: Simd,
    /// The lanes of one register.
    lanes: i64,
    /// The bytes of a packed row of the operands that do not depend on the columns.
    row_bytes: i64,
    /// The operands whose columns lie along the loop, of which each panel is packed just before its first use.
    pub turned: Vec<Var>,
}

impl CpuTiles {
    pub fn plan(cx: &mut Context, nest: &Nest, simd: Simd) -> Planned<CpuTiles> {
        let mut contraction = Contraction::of(cx.model, nest, cx.device)?;
        let [down, across] = [contraction.y, contraction.x].map(|at| &nest.axes[at]);
        let mask = Mask::of(cx, &mut contraction.inner, [down.var, across.var]);
        let inner = &contraction.inner;
        let bits = Effects::of(&inner.l.body).carried().map(|var| var.ty.bits()).max().ok_or(Miss::OtherKind)?.max(32);
        require(bits <= 64, inner.l.origin, "SIMD lanes have no 128-bit integers")?;

        let (lanes, vectors) = (i64::from(simd.bits() / bits), if across.unroll == Some(1) { 1 } else { 2 });
        let longest = inner.operands.iter().map(Operand::len).fold(1, i64::max);
        let is_packed = |operand: &&Operand| mask.as_ref().is_none_or(|mask| mask.test != operand.var);
        let panels = inner
            .operands
            .iter()
            .filter(is_packed)
            .filter(|operand| operand.uses(across.var) && operand.len() == longest)
            .count() as i64;
        let costly = inner.operations() > 40.0 || visit::any(&inner.l.body, &Stmt::is_check);
        // On Arm, LLVM keeps several products at a time that are not fused into their sums.
        let is_crowded =
            panels == 2 || simd.is_arm() && !cx.model.reassociate && inner.kept().iter().any(|var| var.ty.is_float());
        let free = simd.registers() * 3 / 4 - if is_crowded { 2 } else { 0 };
        let fitting =
            (free / (vectors * (inner.registers() * 32).div_ceil(bits))).clamp(1, if costly { 2 } else { 12 });
        let height = match down.unroll {
            Some(1) => 1,
            factor => factor.map_or(fitting, |factor| (fitting / factor).max(1) * factor),
        };
        require(
            height <= MAX_HEIGHT,
            nest.origin,
            "the hint asks for more rows than the registers hold; use a factor of at most 16",
        )?;
        let (width, bytes) = (lanes * i64::from(vectors), i64::from(bits / 8));
        let multiple = i64::from(inner.l.unroll_factor().unwrap_or(1));

        let depth = if longest == 1 {
            (L1_BYTES / (width * bytes * panels)).clamp(32, 256)
        } else {
            (L1_BYTES * 3 / 2 / (width * bytes * longest)).max(1)
        };
        let depth = (depth / multiple).max(1) * multiple;
        let rows = inner.operands.iter().filter(|operand| !operand.uses(across.var));
        let row_bytes = rows.map(|operand| row_len(depth * operand.len(), width) * operand.bytes()).sum();
        let is_whole =
            nest.within_box() == Expr::TRUE && inner.ragged == [false; 2] && mask.is_none() && simd != Simd::Baseline;
        let is_turned = |operand: &&Operand| {
            is_whole && operand.uses(across.var) && operand.runs_along(cx, operand.innermost(inner.l.var), across.var)
        };
        let turned = inner.operands.iter().filter(is_turned).map(|operand| operand.var).collect();
        Ok(CpuTiles { contraction, mask, height: height.into(), width, depth, simd, lanes, row_bytes, turned })
    }

    pub fn cost(&self, cx: &mut Context, nest: &Nest, sizes: &mut Block) -> Expr {
        let Contraction { inner, y, x } = &self.contraction;
        let [down, across] = [*y, *x].map(|at| &nest.axes[at]);
        let iterations = cx.iterations(nest, &inner.l, sizes);
        let padded = |axis: &Axis, size: i64| count(axis.len().max(1).div_ceil(size) * size) / count(axis.len());
        // Two vector instructions run at a time, and a multiply-add is one.
        let mut operations = 0.0;
        each_weighted(&inner.l.body, 1.0, &mut |stmt, weight| operations += weight * work::operations(stmt));
        let is_nested = inner.operands.iter().any(|operand| operand.run.is_some());
        let mut arithmetic =
            number(if is_nested { operations } else { work::size(&inner.l.body) }.max(1.0) / (4 * self.lanes) as f64);
        if !Effects::of(&inner.l.body).loaded.is_empty() {
            // What has not been packed is loaded as it would be without tiles.
            let choice = choose(cx, &inner.l.body, across.var, self.simd, false);
            let gain = choice.map_or(1.0, |it| if it.contiguous { 2.0 * it.speedup } else { it.speedup / SCATTERED });
            arithmetic = number(operations / gain);
        }
        let packing = inner.operands.iter().fold(number(0.0), |sum, operand| {
            let (sharing, is_across) = match operand.uses(across.var) {
                true => (down, operand.runs_along(cx, operand.innermost(inner.l.var), across.var)),
                false => (across, operand.runs_along(cx, down.var, operand.innermost(inner.l.var))),
            };
            let each = if self.turned.contains(&operand.var) && has_squares(cx, operand, inner.l.var) {
                PACKING[2]
            } else {
                PACKING[usize::from(is_across)]
            };
            sum + number(each * operand.len() as f64) / count(sharing.len())
        });
        iterations * (arithmetic * padded(down, self.height) * padded(across, self.width) + packing)
    }
}

impl Display for CpuTiles {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        let CpuTiles { depth, height, width, .. } = self;
        write!(
            f,
            "operands are packed {depth} iterations at a time, and {height} x {width} results stay in SIMD registers"
        )?;
        self.mask
            .iter()
            .try_for_each(|_| f.write_str("; terms that are left out count as zeros where that gives the same bits"))
    }
}

impl Plan for CpuTiles {
    fn name(&self) -> &'static str {
        TILED
    }

    fn emit(&self, cx: &mut Context, nest: &Nest) -> Block {
        let (Contraction { y, x, .. }, mut host) = (&self.contraction, Vec::new());
        let work = cx.work(&nest.loops(), &mut host) / number(self.width as f64);
        let work = cx.bind(&mut host, work);
        let mut sizes = vec![Expr::index(1); nest.axes.len()];

        [sizes[*y], sizes[*x]] = self.task_sizes(cx, nest, &work, &mut host);
        // The packed rows of one block take half of the second-level cache.
        let block = Expr::unary(UnOp::Cached, Expr::index(2 * self.row_bytes * self.height)).max(1) * self.height;
        let block = (&sizes[*y]).div_ceil((&sizes[*y]).div_ceil(block)).div_ceil(self.height) * self.height;
        let block = cx.bind(&mut host, block);

        let tasks = Tasks::new(cx, nest, &sizes, host);
        let batch = (0..sizes.len()).filter(|at| ![y, x].contains(&at));
        let mut code = Block::from_iter(batch.map(|at| Stmt::Let(nest.axes[at].var, tasks.ranges[at][0].clone())));
        let [rows, columns] = [*y, *x].map(|at| (nest.axes[at].var, tasks.ranges[at].clone()));
        let tile = Tile { plan: self, nest, points: [rows, columns] };
        let occupied = nest.within_box().may_hold(&tile.points);
        code.push(Stmt::when(occupied, tile.code(cx, [sizes[*y].clone(), &sizes[*x] / self.width], &block)));
        tasks.launch(cx, work, code)
    }
}

impl CpuTiles {
    /// The sides of tasks that are equal, and a few to a thread. They are longer where that spares the dearer packing.
    fn task_sizes(&self, cx: &mut Context, nest: &Nest, work: &Expr, host: &mut Block) -> [Expr; 2] {
        let Contraction { inner, y, x } = &self.contraction;
        let kept: i64 = inner.kept().iter().map(|var| var.ty.bytes() as i64).sum();
        let uneven = nest.within_box() != Expr::TRUE || inner.ragged.contains(&true);
        let threads = cx.bind(host, Expr::unary(UnOp::Threads, work.clone().cast(Ty::I64)));
        let [rows, columns] = [*y, *x].map(|at| nest.axes[at].len());
        // Halves of a few panels would be unequal, and each packs the rows again.
        let is_narrow = (&columns).below(&threads * (FEW_PANELS * self.width)) & (&rows).below(&columns);
        let each = match uneven {
            true => Expr::index(8),
            false if self.turned.is_empty() => Expr::index(2),
            false => Expr::select(is_narrow, Expr::index(1), Expr::index(2)),
        };
        let wanted = Expr::select((&threads).above(1), &threads * each, Expr::index(1));
        let area = cx.bind(host, nest.points().div_ceil(wanted).min(TASK_BYTES / kept.max(1)));
        let side = Expr::unary(UnOp::Sqrt, area.clone().cast(Ty::F64)).cast(Ty::I64);
        let side = if self.turned.is_empty() {
            side.max(&area / &rows) * 3 / 2
        } else {
            (side / 2).max(area.clone().div_ceil(&rows))
        };
        let fit = |len: &Expr, size: Expr, unit: i64| len.div_ceil(len.div_ceil(size.max(1))).div_ceil(unit) * unit;
        let width = cx.bind(host, fit(&columns, side.min(1024), self.width));
        let height = area.div_ceil(&width) + self.height;
        [cx.bind(host, fit(&rows, height, self.height)), width]
    }
}
