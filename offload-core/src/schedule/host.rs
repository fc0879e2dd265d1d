//! Walks a region from the outside in, and keeps on the host whatever surrounds parallel loops.

use super::pivots;
use super::stencil::Stencil;
use super::{Step, blocked, has_parallel, in_order, polyhedral, row_totals};
use crate::access::miss::require;
use crate::access::nest::{Lineage, Nest};
use crate::ir::visit::{Effects, depth};
use crate::ir::{ArrayId, Block, Expr, For, Operators, Order, Region, Stmt, Ty, Unroll, Var, visit};
use crate::model::Model;
use crate::model::facts::{Domain, Precision};
use crate::model::polls::has_polls;
use crate::model::verdict::{Parallel, Verdict};
use crate::simplify;
use crate::transform::interchange::sink_conditions;
use crate::transform::{forward, hoist, promote};
use std::collections::BTreeSet;

/// Within a loop on the host, a nest of fewer iterations than this is not worth a launch.
const FEW_ITERATIONS: i128 = 32;
/// Fewer rows than this share too little for tiles.
const FEW_ROWS: i64 = 8;

pub fn plan(model: &mut Model) -> Vec<Step> {
    let body = model.region.body.clone();
    let known = model.prologue.iter().filter_map(Stmt::declares).chain(model.region.inputs.iter().copied()).collect();
    let mutable = Effects::of(&body).assigned;
    Planner { model, known, mutable, repeating: false, checked: false }.sequence(&body, &Domain::everything())
}

struct Planner<'a> {
    model: &'a mut Model,
    /// The variables that the host computes itself.
    known: BTreeSet<Var>,
    mutable: BTreeSet<Var>,
    repeating: bool,
    /// Whether a check may have failed by now.
    checked: bool,
}

/// The array that `nest` sets to one constant from end to end, and that constant.
fn filled<'a>(region: &Region, nest: &'a Nest) -> Option<(ArrayId, &'a Expr)> {
    let ([axis], [Stmt::Store(element, value @ Expr::Const(..))]) = (&nest.axes[..], &nest.body[..]) else {
        return None;
    };
    let whole = [Expr::index(0), region.array(element.array).count().cast(Ty::I64)];
    let is_whole = element.index == [Expr::from(axis.var).cast(Ty::U64)] && axis.bounds == whole;
    let is_sure = nest.inside == Expr::TRUE && nest.occupied == axis.len().at_least(1);
    (is_whole && is_sure).then_some((element.array, value))
}

fn push(region: &Region, steps: &mut Vec<Step>, mut step: Step) {
    if let (Some(Step::Nest(before)), Step::Nest(nest)) = (steps.last(), &mut step)
        && let Some((array, value)) =
            filled(region, before).filter(|_| matches!(nest.shape, Lineage::AsWritten | Lineage::Rearranged))
    {
        forward::first_loads(&mut nest.body, array, value);
    }
    match (steps.last_mut(), step) {
        (Some(Step::Serial(before)), Step::Serial(more)) => before.extend(more),
        (_, step) => steps.push(step),
    }
}

/// Whether the step has a loop within two axes.
fn is_product(step: &Step) -> bool {
    matches!(step, Step::Nest(nest) if nest.axes.len() > 1 && depth(&nest.body) > 0)
}

fn is_known(known: &BTreeSet<Var>, expr: &Expr) -> bool {
    !expr.loads() && !expr.uses(&|var| !known.contains(&var))
}

impl Planner<'_> {
    fn sequence(&mut self, block: &[Stmt], around: &Domain) -> Vec<Step> {
        let (mut steps, mut rest) = (Vec::new(), Vec::new());
        for stmt in block {
            match stmt {
                Stmt::Let(var, value) if !self.mutable.contains(var) && self.is_known(value) => {
                    self.known.insert(*var);
                    steps.push(Step::Host(stmt.clone()));
                }
                _ => rest.push(stmt),
            }
        }
        let mut rest = &rest[..];
        while let Some(&stmt) = rest.first() {
            if self.checked && visit::any(stmt.alone(), &Stmt::is_unbounded) {
                steps.push(Step::Stop);
            }
            let run = self.fusable(rest);
            let fused = (run.len() > 1).then(|| polyhedral::rearranged(self.model, &run, around)).flatten();
            let taken = if fused.is_some() { run.len() } else { 1 };
            let own = fused.or_else(|| self.parallel(stmt, around)).unwrap_or_else(|| self.serial(stmt));
            own.into_iter().for_each(|step| push(&self.model.region, &mut steps, step));
            self.checked |= rest[..taken].iter().any(|stmt| visit::any(stmt.alone(), &Stmt::is_check));
            rest = &rest[taken..];
        }
        steps
    }

    fn is_known(&self, expr: &Expr) -> bool {
        is_known(&self.known, expr)
    }

    /// Whether the scheduler may take `l` apart.
    fn is_flexible(&self, l: &For) -> bool {
        self.has_flexible_shape(l) && Effects::of(&l.body).carried().next().is_none()
    }

    fn has_flexible_shape(&self, l: &For) -> bool {
        let unrolled = |stmt: &Stmt| matches!(stmt, Stmt::For(it) if it.hints.unroll == Some(Unroll::Full) && self.model.is_plainly_parallel(it));
        self.model.facts.is_iter(l.var)
            && (!l.open || (self.model.is_plainly_parallel(l) && !has_polls(&l.body)))
            && l.hints.unroll != Some(Unroll::Full)
            && l.hints.order != Some(Order::Sequential)
            && !visit::any(&l.body, &unrolled)
            && visit::escape(&l.body).is_none()
    }

    /// The leading parallel loops that have the same shape, and of which each uses what the one before it wrote.
    fn fusable<'s>(&self, stmts: &[&'s Stmt]) -> Vec<&'s For> {
        let mut run: Vec<&For> = Vec::new();
        for stmt in stmts.iter().take(4) {
            let Stmt::For(l) = stmt else { break };
            let follows = |last: &&For| {
                let (written, used) = (Effects::of(&last.body).stored, Effects::of(&l.body).loaded);
                (&last.start, &last.end, depth(&last.body)) == (&l.start, &l.end, depth(&l.body))
                    && !written.is_disjoint(&used)
                    && !visit::any(&l.body, &Stmt::is_unbounded)
            };
            if !(self.model.is_plainly_parallel(l) && self.is_flexible(l) && run.last().is_none_or(follows)) {
                break;
            }
            run.push(l);
        }
        run
    }

    /// The steps for a statement that has parallel work in it.
    fn parallel(&mut self, stmt: &Stmt, around: &Domain) -> Option<Vec<Step>> {
        visit::any(stmt.alone(), &|s| matches!(s, Stmt::For(_))).then_some(())?;
        let mut head = stmt.clone();
        let bodies: Vec<Block> = head.blocks_mut().into_iter().map(std::mem::take).collect();

        if let Stmt::For(head) = &head {
            let l = head.with_body(bodies[0].clone());
            if self.repeating && iterations(stmt.alone()).is_some_and(|count| count < FEW_ITERATIONS) {
                return None;
            }
            if let Some([checks, rest]) = self.checks_apart(&l) {
                let first = Step::Nest(in_order::nest(self.model, &checks, Expr::TRUE));
                if let Some(own) = self.parallel(&rest.into(), around) {
                    return Some([vec![first, Step::Stop], own].concat());
                }
            }
            if let Some(own) = self.with_conditions_sunk(&l, around).or_else(|| self.parallel_loop(&l, around)) {
                return Some(own);
            }
            self.known.insert(l.var);
        }
        let outer = self.repeating;
        self.repeating |= stmt.is_loop();
        let checks = visit::any(stmt.alone(), &Stmt::is_check);
        self.checked |= checks && stmt.is_loop();
        let within = |at: usize| around.and(&self.model.facts.within(stmt, at));
        let domains: Vec<Domain> = (0..bodies.len()).map(within).collect();
        let mut inner: Vec<Vec<Step>> =
            bodies.iter().zip(&domains).map(|(body, domain)| self.sequence(body, domain)).collect();
        self.repeating = outer;

        if !inner.iter().any(|steps| has_parallel(steps)) {
            return self.as_wave(stmt, around);
        }
        let mut first = inner.remove(0);
        // One wave through three loops has far fewer launches than a wave or blocks in each round of the outer one.
        let mut shapes = Vec::new();
        super::each(&first, &mut |step| {
            shapes.extend(if let Step::Nest(nest) = step { Some(nest.shape) } else { None })
        });
        let only_waves = shapes.iter().all(|shape| *shape == Lineage::Wavefront);
        let wanted =
            (only_waves || shapes.contains(&Lineage::Blocked)) && depth(stmt.alone()) == 3 && !shapes.is_empty();
        let wave = wanted.then(|| self.as_wave(stmt, around)).flatten();
        let wave = wave.filter(|steps| !steps.iter().any(|step| matches!(step, Step::Serial(code) if depth(code) > 1)));
        // Tiles that are skewed in time have rows too ragged for a CPU's lanes.
        let in_space =
            matches!(stmt, Stmt::For(l) if visit::free(&simplify::prune(l.body.clone(), &[])).contains(&l.var));
        if only_waves && in_space && wave.is_some() {
            return wave;
        }
        let panels =
            |this: &mut Self, l: &For| this.is_flexible(l).then(|| blocked::in_panels(this.model, l, around)).flatten();
        let wave = wave.or_else(|| if let Stmt::For(l) = stmt { panels(self, l) } else { None });
        first.extend((checks && stmt.is_unbounded()).then_some(Step::Stop));
        Some(vec![match head {
            Stmt::If(cond, ..) => Step::If(cond, first, inner.remove(0)),
            Stmt::Scope(label, _) => Step::Scope(label, first),
            _ => {
                let plain = Step::Repeat(head, first);
                match (stmt, wave) {
                    (_, Some(gpu)) => Step::ByDevice { cpu: vec![plain], gpu },
                    (Stmt::For(l), _) => self.time_tiled(l, around, plain),
                    _ => plain,
                }
            }
        }])
    }

    /// A pass of their own, and the wait for its outcome, pay for checks that keep a deep nest from its tiles.
    fn checks_apart(&self, l: &For) -> Option<[For; 2]> {
        let is_plain = !l.open && Effects::of(&l.body).carried().next().is_none();
        let parts = (is_plain && depth(&l.body) >= 2).then(|| hoist::checks(l))?;
        parts.filter(|[checks, _]| self.is_known(&checks.start) && self.is_known(&checks.end))
    }

    /// The steps for a nest in which a test of the data, as for a weight of zero, stands between the loops of a product.
    fn with_conditions_sunk(&mut self, l: &For, around: &Domain) -> Option<Vec<Step>> {
        let is_in_the_way = |stmt: &Stmt| {
            let by_data =
                |cond| self.model.facts.branches.get(cond).is_some_and(|it| it[0].precision == Precision::Data);
            matches!(stmt, Stmt::If(Expr::Var(cond), ..) if by_data(cond) && depth(stmt.alone()) > 0)
        };
        (depth(&l.body) == 2 && visit::any(&l.body, &is_in_the_way) && self.is_flexible(l)).then_some(())?;
        let sunk = l.with_body(sink_conditions(l.body.clone()));
        let steps =
            polyhedral::rearranged(self.model, &[&sunk], around).filter(|steps| steps.iter().any(is_product))?;
        // Without tiles, the test would be repeated along each row.
        let Verdict::Parallel(parallel) = self.model.verdicts[&l.var].clone() else { return Some(steps) };
        Some(vec![Step::If(l.count().at_least(FEW_ROWS), steps, vec![self.as_written(l, parallel, around)])])
    }

    fn as_wave(&mut self, stmt: &Stmt, around: &Domain) -> Option<Vec<Step>> {
        let Stmt::For(l) = stmt else { return None };
        self.has_flexible_shape(l)
            .then(|| row_totals::wave(self.model, l, around))
            .flatten()
            .filter(|steps| has_parallel(steps))
    }

    fn time_tiled(&mut self, l: &For, around: &Domain, plain: Step) -> Step {
        let is_known = require(
            self.is_known(&l.start) && self.is_known(&l.end),
            l.origin,
            "the number of steps is only known on the device",
        );
        let stencil = Stencil::of_time_loop(self.model, l, around).and_then(|stencil| is_known.map(|()| stencil));
        if let Ok(stencil) = &stencil {
            self.model.guards = stencil.guards.clone();
        }
        Step::Rounds(l.clone(), stencil, vec![plain])
    }

    /// The steps for a loop that is parallel itself, or can be rearranged so that its outermost loop is.
    fn parallel_loop(&mut self, l: &For, around: &Domain) -> Option<Vec<Step>> {
        let verdict = self.model.verdicts[&l.var].clone();
        let plain = self.model.is_plainly_parallel(l);
        let flexible = self.is_flexible(l);
        if let Some(pivotal) = self.model.pivotal(l, around) {
            return Some(pivots::in_blocks(self.model, &pivotal));
        }
        if let Some(steps) = flexible.then(|| blocked::run(self.model, l, around)).flatten() {
            return Some(steps);
        }
        let worthwhile = flexible && (!plain || polyhedral::hides_parallelism(self.model, l, around));
        let rearranged = worthwhile.then(|| polyhedral::rearranged(self.model, &[l], around)).flatten();
        let Verdict::Parallel(parallel) = verdict else { return rearranged };
        // A GPU needs every parallel loop. A CPU does better with one pass over the data, unless a product is hidden.
        let few = l.trips().is_some_and(|trips| trips < FEW_ITERATIONS);
        Some(match rearranged {
            Some(steps) if few || steps.len() == 1 || steps.iter().any(is_product) => steps,
            Some(gpu) => vec![Step::ByDevice { cpu: vec![self.as_written(l, parallel, around)], gpu }],
            None => vec![self.as_written(l, parallel, around)],
        })
    }

    fn as_written(&mut self, l: &For, parallel: Parallel, around: &Domain) -> Step {
        if !parallel.is_plain() {
            return Step::Reduce(l.clone(), parallel);
        }
        if has_polls(&l.body) {
            // A CPU has iterations enough without the inner loops, whose lanes a collapsed loop would scatter.
            let cpu = in_order::nest(self.model, l, parallel.guard.clone());
            let gpu = in_order::collapsed(self.model, l, parallel.guard, &|expr| is_known(&self.known, expr));
            return Step::ByDevice { cpu: vec![Step::Nest(cpu)], gpu: vec![Step::Nest(gpu)] };
        }
        let affine = self.model.facts.is_iter(l.var).then(|| polyhedral::as_written(self.model, l, around)).flatten();
        affine.unwrap_or_else(|| Step::Nest(in_order::nest(self.model, l, parallel.guard)))
    }

    /// The steps for a statement that one thread runs. A `Break` out of it is passed on to the host by a flag.
    fn serial(&mut self, stmt: &Stmt) -> Vec<Step> {
        let region = &mut self.model.region;
        match stmt {
            Stmt::Alloc(array) => return vec![Step::Alloc(*array)],
            Stmt::Break(..) => return vec![Step::Host(stmt.clone())],
            _ => {}
        }
        let (mut code, mut flags, mut after) =
            (promote::run(region, vec![stmt.clone()], &Default::default()), Vec::new(), Vec::new());
        while let Some(&Stmt::Break(outer, origin)) = visit::escape(&code) {
            let (flag, inner) = (region.declare(&mut flags, Expr::FALSE), region.new_label());
            let body = visit::flat_map(code, &mut |stmt, out| match stmt {
                Stmt::Break(label, _) if label == outer => {
                    out.extend([Stmt::set(flag, Expr::TRUE), Stmt::Break(inner, origin)])
                }
                _ => out.push(stmt),
            });
            code = vec![Stmt::Scope(inner, body)];
            after.push(Step::If(flag.into(), vec![Step::Host(Stmt::Break(outer, origin))], Vec::new()));
        }
        [vec![Step::Serial([flags, code].concat())], after].concat()
    }
}

/// How often the innermost statements of `block` run, if all its loops have constant bounds and no hints.
fn iterations(block: &[Stmt]) -> Option<i128> {
    block.iter().try_fold(1, |most: i128, stmt| {
        let inner = stmt.blocks().into_iter().try_fold(1, |most: i128, inner| Some(most.max(iterations(inner)?)))?;
        let times = match stmt {
            Stmt::For(l) if l.hints.order.is_none() => l.trips()?,
            Stmt::For(_) | Stmt::Loop(..) => return None,
            _ => 1,
        };
        Some(most.max(times.saturating_mul(inner)))
    })
}
