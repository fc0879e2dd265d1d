//! Finds a loop that the points of a tile can run in step, and what they then share.
//!
//! Only the variables that values depend on are looked at, so a min-plus product, a distance matrix or a product of
//! gathered rows is treated like a matrix product.

use super::operands::extract;
use crate::access::flow::can_abandon;
use crate::access::miss;
use crate::access::miss::{Planned, only_if, require};
use crate::access::nest::Nest;
use crate::ir::visit::Effects;
use crate::ir::{Block, Divergence, Expr, For, Hints, Operators, Ranges, Region, Stmt, Unroll, Var, visit};
use crate::machine::Device;
use crate::model::{Model, work};
use crate::transform::interchange::sink_conditions;

use crate::transform::reduction::join_sums;
use crate::transform::split::coalesce;
use crate::transform::stage::{Operand, Point};
use crate::transform::words::Dots;
use std::collections::HashMap;

/// The longest run of a loop's iterations that a tile holds for the sake of a hint.
const MAX_UNROLL: u32 = 32;
/// The most operands of a contraction, which is enough for a 3 x 3 filter, and the most registers that a point keeps.
const MAX_OPERANDS: usize = 20;
const MAX_REGISTERS: u32 = 8;
/// The longest loop within an iteration whose operands are staged too.
const MAX_RUN: i128 = 256;

/// A nest's body as `before; for l { .. }; after`.
#[derive(Clone)]
pub struct InnerLoop {
    pub before: Block,
    /// Its body takes the values of the operands from their variables.
    pub l: For,
    pub after: Block,
    pub operands: Vec<Operand>,
    /// Whether the start and the end of `l` differ between the points of a tile.
    pub ragged: [bool; 2],
    /// What precedes and follows any run of its iterations.
    pub around: [Block; 2],
}

/// A loop with operands that do not depend on axis `x`, and others that do not depend on axis `y`.
#[derive(Clone)]
pub struct Contraction {
    pub inner: InnerLoop,
    pub y: usize,
    pub x: usize,
}

impl InnerLoop {
    /// Each loop of the nest's body, if its bounds depend on nothing in the body, and at most monotonely on `tiled`. It has no
    /// operands yet.
    pub fn all(model: &Model, nest: &Nest, tiled: &[Var]) -> Vec<Planned<InnerLoop>> {
        let body = sink_conditions(if model.reassociate { join_sums(nest.body.clone()) } else { nest.body.clone() });
        let body = if let [Stmt::Unit(inner)] = &body[..] { inner } else { &body };
        let body = &positions_written_out(body);
        let declared = Effects::of(body).declared;
        let any_box = Vec::from_iter(tiled.iter().map(|&var| (var, [0, 1].map(Expr::index))));
        let at_loop = |at: usize, l: &For| {
            let (before, origin) = (&body[..at], l.origin);
            only_if(Effects::of(&l.body).stored.is_empty())?;
            require(visit::escape(&l.body).is_none(), origin, "this loop can end early")?;
            let is_bounded =
                |e: &&Expr| !e.loads() && !e.uses(&|var| declared.contains(&var)) && e.interval(&any_box).is_some();
            require(
                l.is_regular() && [&l.start, &l.end].iter().all(is_bounded),
                origin,
                "the length of this loop is only known in the kernel",
            )?;
            // A tile cannot stop at a failure.
            let can_fail = can_abandon(before) || ((l.open || nest.axes[0].open) && visit::any(body, &Stmt::is_check));
            require(
                !can_fail,
                origin,
                "an iteration may panic before or in this loop; check the data in a loop of its own",
            )?;
            require(Effects::of(body).allocated.is_empty(), origin, "each iteration has an array of its own")?;
            let is_short = l.hints.unroll != Some(Unroll::Full) && l.unroll_factor().is_none_or(|it| it <= MAX_UNROLL);
            require(
                is_short,
                origin,
                "the hint asks for more iterations than a tile holds; use a factor of at most 32",
            )?;
            let ragged = [&l.start, &l.end].map(|e| e.uses(&|var| tiled.contains(&var)));
            Ok(InnerLoop {
                before: before.to_vec(),
                l: l.clone(),
                after: body[at + 1..].to_vec(),
                operands: Vec::new(),
                ragged,
                around: Default::default(),
            })
        };
        let loops = body
            .iter()
            .enumerate()
            .filter_map(|(at, stmt)| if let Stmt::For(l) = stmt { Some(at_loop(at, l)) } else { None });
        loops.collect()
    }

    /// One loop for this and those that are perfectly nested in it, unless that is too short for a tile.
    pub fn coalesced(mut self, region: &mut Region, nest: &Nest, tiled: &[Var]) -> Planned<InnerLoop> {
        let declared = Effects::of(&nest.body).declared;
        let is_uniform = |e: &Expr| !e.loads() && !e.uses(&|var| declared.contains(&var) || tiled.contains(&var));
        self.l = coalesce(region, &self.l, &is_uniform).map_or(self.l, |(whole, _)| whole);
        only_if(self.l.trips().is_none_or(|trips| trips >= 8)).map(|()| self)
    }

    /// With sums of narrow products taken a word at a time, here or in a short loop within, if each factor belongs to one
    /// side. A GPU has such a loop written out.
    fn in_words(mut self, region: &mut Region, [y, x]: [Var; 2], device: Device) -> InnerLoop {
        let outer = Effects::of(&[&self.before[..], &self.l.body].concat());
        let mut all = [&self.before[..], &self.l.body].concat();
        all.retain(|stmt| !stmt.is_loop());
        let sides = [y, x].map(|axis| Divergence::of_lanes(&all, axis));
        let is_ready = |factor: &Expr| {
            !sides.iter().all(|side| side.varies(factor)) && !factor.uses(&|var| outer.assigned.contains(&var))
        };
        let dots = |l: &For| {
            Dots::of(l, device, true).filter(|dots| dots.terms.iter().flat_map(|term| &term.factors).all(is_ready))
        };
        let is_shared = |factor: &Expr| !sides[0].varies(factor);
        if let Some(dots) = dots(&self.l) {
            let (before, l, after) = dots.whole(region, &is_shared);
            return InnerLoop { l, around: [before, after], ..self };
        }
        self.l.body = Vec::from_iter(std::mem::take(&mut self.l.body).into_iter().flat_map(|stmt| {
            let Some(dots) = short_loop(&stmt).and_then(dots) else { return vec![stmt] };
            dots.code(region, &is_shared, device != Device::Gpu)
        }));
        self
    }

    /// Takes the operands out of the short loops within an iteration, as those over a block that has one scale.
    fn take_runs(
        &mut self,
        model: &mut Model,
        nest: &Nest,
        tiled: &[Var],
        wanted: &dyn Fn(&Region, &Block) -> bool,
    ) -> Vec<Operand> {
        let (stored, changing, mut all) =
            (Effects::of(&nest.body).stored, Effects::of(&self.l.body).assigned, Vec::new());
        for at in (0..self.l.body.len()).filter(|_| self.ragged == [false; 2]) {
            let Some(l) = short_loop(&self.l.body[at]).filter(|_| !visit::any(&self.l.body, &Stmt::may_stop)) else {
                continue;
            };
            let before = [&self.before[..], &self.l.body[..at]].concat();
            let own = Effects::of(&l.body);
            if changing.iter().any(|var| {
                !own.assigned.contains(var)
                    && (own.read.contains(var) || Effects::of(&self.l.body[..at]).read.contains(var))
            }) {
                continue;
            }
            let moves = |region: &Region, code: &Block| wanted(region, code) && visit::free(code).contains(&l.var);
            let (operands, body) = extract(model, [&before, &l.body], &stored, tiled, &moves);
            for mut operand in operands {
                operand.run = l.trips().map(|trips| (l.var, trips as i64));
                operand.arguments.insert(self.l.var);
                all.push(operand);
            }
            // A round has work enough for all rows of a register block, and a longer one would spill their sums.
            let unroll = l.hints.unroll.or(Some(Unroll::By(1)));
            self.l.body[at] = For { hints: Hints { unroll, ..l.hints }, ..l.with_body(body) }.into();
        }
        all
    }

    /// With the operands whose code is `wanted`.
    pub fn staging(
        mut self,
        model: &mut Model,
        nest: &Nest,
        tiled: &[Var],
        wanted: &dyn Fn(&Region, &Block) -> bool,
    ) -> InnerLoop {
        // A tile of a ragged loop holds elements that no point reads, and that another thread may be writing.
        let stored = Effects::of(if self.ragged.contains(&true) { &nest.body } else { &self.before }).stored;
        (self.operands, self.l.body) = extract(model, [&self.before, &self.l.body], &stored, tiled, wanted);
        self.operands.iter_mut().for_each(|operand| _ = operand.arguments.insert(self.l.var));
        self
    }

    /// The variables that `before` declares and that the rest uses.
    pub fn kept(&self) -> Vec<Var> {
        let later = visit::free(&[&[self.l.clone().into()], &self.after[..]].concat());
        self.before
            .iter()
            .filter(|it| !it.is_loop())
            .filter_map(Stmt::declares)
            .filter(|var| later.contains(var))
            .collect()
    }

    /// `before` for a point that counts only if `inside`. The kept variables are there in any case.
    pub fn start(&self, inside: Expr) -> Block {
        let kept = self.kept();
        let assign = |stmt: &Stmt| match stmt {
            Stmt::Let(var, value) if kept.contains(var) => Stmt::set(*var, value.clone()),
            _ => stmt.clone(),
        };
        let zeroed = kept.iter().map(|&var| Stmt::Let(var, Expr::Const(var.ty, 0)));
        zeroed.chain([Stmt::when(inside, self.before.iter().map(assign).collect())]).collect()
    }

    /// The 32-bit registers that a point keeps during the loop.
    pub fn registers(&self) -> u32 {
        let used = visit::free(&self.l.body);
        self.kept().iter().filter(|var| used.contains(var)).map(|var| var.ty.bits().div_ceil(32)).sum::<u32>().max(1)
    }

    /// The operations of one iteration, once the operands are staged.
    pub fn operations(&self) -> f64 {
        self.operands.len() as f64 + work::size(&self.l.body)
    }

    /// Whether an iteration may be written out many times.
    pub fn is_light(&self) -> bool {
        let is_long = |stmt: &Stmt| matches!(stmt, Stmt::For(l) if l.trips().is_some_and(|trips| trips > 8));
        self.operations() <= 16.0 && !visit::any(&self.l.body, &is_long)
    }

    /// The iterations that some point of a box runs, and those that all do.
    pub fn iterations(&self, points: Ranges) -> [[Expr; 2]; 2] {
        let bounds = [&self.l.start, &self.l.end].map(|e| e.interval(points).expect("the bounds are monotone"));
        let [[earliest, latest], [soonest, last]] = bounds;
        [[earliest, last], [latest, soonest]]
    }

    /// Whether a point of a box may read `operand`, in terms of the operand's own variables. `None` if all do.
    pub fn needs(&self, nest: &Nest, operand: &Operand, points: Ranges) -> Option<Expr> {
        let others = Vec::from_iter(points.iter().filter(|range| !operand.uses(range.0)).cloned());
        let reads = nest.within_box() & self.runs(true);
        (reads != Expr::TRUE).then(|| reads.may_hold(&others))
    }

    /// Whether a point has the current iteration, which it always has except at an `edge`.
    fn runs(&self, edge: bool) -> Expr {
        let tests = [self.l.var.at_least(&self.l.start), self.l.var.below(&self.l.end)];
        tests.into_iter().zip(self.ragged).filter(|test| edge && test.1).fold(Expr::TRUE, |all, test| all & test.0)
    }

    /// The loop's body for a point that counts only if `inside`, with each operand's value from `staged`. At an `edge`, the
    /// point may not have this iteration.
    pub fn step(&self, staged: &Point, inside: Expr, edge: bool) -> Block {
        let mut body = self.l.body.clone();
        // Arithmetic on the zeros that pad a tile does no harm.
        let harmless = Effects::of(&body).loaded.is_empty()
            && !visit::any(&body, &|it| it.is_check() || (it.is_loop() && short_loop(it).is_none()));
        let runs = self.runs(edge) & if harmless { Expr::TRUE } else { inside };
        visit::substitute(&mut body, staged);
        if runs == Expr::TRUE && harmless { body } else { vec![Stmt::when(runs, vec![Stmt::Unit(body)])] }
    }
}

impl Contraction {
    pub fn of(model: &mut Model, nest: &Nest, device: Device) -> Planned<Contraction> {
        let x = nest.axes.len() - 1;
        let is_long = |at: usize| nest.axes[at].len().as_int().is_none_or(|len| len >= 8);
        only_if(is_long(x) && nest.work.is_none())?;
        miss::first((0..x).rev().filter(|&y| is_long(y)).map(|y| {
            let tiled = [y, x].map(|at| nest.axes[at].var);
            let loops = InnerLoop::all(model, nest, &tiled).into_iter();
            miss::first(loops.map(|inner| Ok(Contraction { inner: shared(model, nest, tiled, inner?, device)?, y, x })))
        }))
    }
}

/// Whatever is done to one side's loads, as in `alpha * a[i][k]`, is done once, on the way into the tile.
fn shared(model: &mut Model, nest: &Nest, tiled: [Var; 2], inner: InnerLoop, device: Device) -> Planned<InnerLoop> {
    let mut inner = inner.coalesced(&mut model.region, nest, &tiled)?;
    // A word of an operand that no point needs might reach beyond its array.
    if nest.within_box() == Expr::TRUE && inner.ragged == [false; 2] {
        inner = inner.in_words(&mut model.region, tiled, device);
    }
    let is_one_sided = |_: &Region, code: &Block| {
        let (free, is_costly) = (visit::free(code), !Effects::of(code).loaded.is_empty() || work::size(code) > 8.0);
        is_costly && !tiled.iter().all(|axis| free.contains(axis))
    };
    let runs = if device == Device::Gpu { Vec::new() } else { inner.take_runs(model, nest, &tiled, &is_one_sided) };
    let mut inner = inner.staging(model, nest, &tiled, &is_one_sided);
    inner.operands.extend(runs);
    let moves = Vec::from_iter(
        inner
            .operands
            .iter()
            .filter(|it| visit::free(it.code()).contains(&inner.l.var) && !Effects::of(it.code()).loaded.is_empty())
            .map(|it| it.var),
    );
    only_if(
        tiled
            .iter()
            .all(|&axis| inner.operands.iter().any(|operand| operand.uses(axis) && moves.contains(&operand.var))),
    )?;
    let origin = inner.l.origin;
    require(inner.operands.len() <= MAX_OPERANDS, origin, "this loop reads too many values for a tile; split it")?;
    require(
        inner.registers() <= MAX_REGISTERS,
        origin,
        "this loop keeps too many variables for the registers; split it",
    )?;
    Ok(inner)
}

fn short_loop(stmt: &Stmt) -> Option<&For> {
    let Stmt::For(l) = stmt else { return None };
    let is_short = l.trips().is_some_and(|trips| (4..=MAX_RUN).contains(&trips) && trips % 4 == 0);
    (is_short && l.is_regular() && l.start.as_int() == Some(0) && visit::depth(&l.body) == 0).then_some(l)
}

/// `body` with no variables for what follows from the point's position in a step or two, which would each take a register.
fn positions_written_out(body: &[Stmt]) -> Block {
    let (mutable, mut values, mut body) = (Effects::of(body).assigned, HashMap::new(), body.to_vec());
    body.retain_mut(|stmt| {
        visit::substitute(std::slice::from_mut(stmt), &values);
        let Stmt::Let(var, value) = stmt else { return true };
        let is_fixed = !mutable.contains(var) && !value.uses(&|used| mutable.contains(&used));
        let is_short = var.ty.is_int() && !value.loads() && value.nodes() <= 6;
        values.extend((is_fixed && is_short).then(|| (*var, value.clone())));
        !(is_fixed && is_short)
    });
    body
}
