//! What the runtime asks before it chooses a device: whether the guards hold, and what a run would take.

use super::pieces;
use crate::abi::Footprint;
use crate::access::independence::spreadable;
use crate::cpu::lanes::{choose_across, speedup_within};
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, Region, Stmt, Ty, Var, visit};
use crate::machine::{Device, Simd};
use crate::model::{Model, work};
use crate::plan::{Context, choice::number};
use crate::schedule;
use crate::schedule::Step;
use std::collections::BTreeSet;

/// A launch is counted as so many operations that those of the host's loops around it vanish.
const LAUNCH: f64 = 1e9;

/// The expressions use the inputs and what `body` declares.
pub struct Forecast {
    pub body: Block,
    pub guard: Expr,
    pub work: Expr,
    pub serial_work: Expr,
    pub launches: Expr,
    pub span: Expr,
    pub vector_work: Expr,
    pub double_work: Expr,
    pub pieces: Expr,
    pub is_guess: bool,
    pub is_reordered: bool,
    pub footprints: Vec<Footprint<Expr>>,
}

impl Forecast {
    /// Code whose only output is the work.
    pub fn work_alone(&self, region: &Region) -> Region {
        let (mut region, mut body) = (region.clone(), self.body.clone());
        let outputs = vec![region.declare(&mut body, self.work.clone())];
        Region { body: crate::simplify::prune(body, &outputs), outputs, ..region }
    }

    /// Code whose outputs are the answers, in the order of the fields.
    pub fn as_region(&self, region: &Region) -> Region {
        let (mut region, mut body) = (region.clone(), self.body.clone());
        let ends = self.footprints.iter().flat_map(|it| [&it.needed, &it.written, &it.certain, &it.solid]).flatten();
        let answers = [
            &self.guard,
            &self.work,
            &self.serial_work,
            &self.launches,
            &self.span,
            &self.vector_work,
            &self.double_work,
            &self.pieces,
        ]
        .into_iter()
        .chain(ends);
        let outputs = answers.map(|answer| region.declare(&mut body, answer.clone())).collect();
        Region { body, outputs, ..region }
    }
}

pub fn forecast(model: &mut Model, steps: &[Step], simd: Simd) -> Forecast {
    let mut guards = model.guards.clone();
    schedule::each(steps, &mut |step| match step {
        Step::Nest(nest) => guards.add(nest.guard.clone()),
        Step::Reduce(_, parallel) => guards.add(parallel.guard.clone()),
        _ => {}
    });
    let mut body = model.prologue.clone();
    let known: BTreeSet<Var> = Effects::of(&body).declared.into_iter().chain(model.region.inputs.clone()).collect();
    let everything = model.region.body.clone();
    let serial = outline(steps, &|step| if let Step::Serial(code) = step { code.clone() } else { Vec::new() });
    let launches = outline(steps, &|_| vec![Stmt::Barrier]);
    let weight = |stmt: &Stmt| matches!(stmt, Stmt::Barrier).then(|| Expr::float(Ty::F64, LAUNCH));
    let is_known = |var| known.contains(&var);
    let [work, serial_work, launches] = [&everything, &serial, &launches]
        .map(|code| work::estimate(&mut model.region, code, &is_known, &weight, &mut body));
    let doubles = |stmt: &Stmt| stmt.blocks().is_empty().then(|| number(arithmetic(stmt, &|ty| ty == Ty::F64)));
    let double_work = work::estimate(&mut model.region, &everything, &is_known, &doubles, &mut body);
    let longest = outline(steps, &|step| one_thread(model, step));
    let span = work::estimate(&mut model.region, &longest, &is_known, &weight, &mut body);
    let vector_work = &work / number(typical_speedup(&mut Context::new(model, Device::Cpu(simd)), steps, simd));
    let mut has_floats = false;
    visit::each(&everything, &mut |stmt| has_floats |= arithmetic(stmt, &Ty::is_float) > 0.0);
    Forecast {
        body,
        guard: guards.conditions.into_iter().fold(Expr::TRUE, |all, one| all & one),
        work,
        serial_work,
        launches: launches / Expr::float(Ty::F64, LAUNCH),
        span,
        vector_work,
        double_work,
        pieces: pieces::most(model, steps),
        is_guess: work::is_guess(&everything, &is_known),
        is_reordered: model.reassociate && has_floats,
        footprints: model.footprints().to_vec(),
    }
}

/// The operations of a statement whose results have a `wanted` type.
fn arithmetic(stmt: &Stmt, wanted: &dyn Fn(Ty) -> bool) -> f64 {
    let mut count = 0;
    for expr in stmt.exprs() {
        expr.visit(&mut |e| {
            count += u32::from(wanted(e.ty()) && matches!(e, Expr::Unary(..) | Expr::Binary(..) | Expr::Fma(_)))
        });
    }
    count.into()
}

/// What one thread does of a step, if there are threads enough for all iterations that can be dealt out.
fn one_thread(model: &Model, step: &Step) -> Block {
    let (loops, depth) = match step {
        Step::Nest(nest) => (nest.loops(), nest.axes.len()),
        Step::Reduce(l, _) => (vec![l.clone().into()], 1),
        _ => return Vec::new(),
    };
    let (mut code, mut axes) = (loops, 0..depth);
    visit::each_mut(&mut code, &mut |stmt| {
        if let Stmt::For(l) = stmt
            && (axes.next().is_some() || spreadable(model, l).is_some())
        {
            let body = std::mem::take(&mut l.body);
            *stmt = Stmt::Unit(l.iteration(l.count() / 2, body));
        }
    });
    code
}

/// What SIMD lanes gain in the deepest kernel.
fn typical_speedup(cx: &mut Context, steps: &[Step], simd: Simd) -> f64 {
    let mut deepest = (0, 0.0, 1.0);
    schedule::each(steps, &mut |step| {
        let (loops, across) = match step {
            Step::Nest(nest) => {
                (nest.loops(), nest.axes.last().and_then(|axis| choose_across(cx, &nest.body, axis, simd)))
            }
            Step::Reduce(l, _) => (vec![l.clone().into()], None),
            _ => return,
        };
        let speedup = speedup_within(cx, &loops, simd).max(across.map_or(1.0, |choice| choice.speedup));
        let own = (visit::depth(&loops), work::size(&loops), speedup);
        deepest = if own > deepest { own } else { deepest };
    });
    deepest.2
}

/// The host's control flow on the way to a GPU, around the code that `kernel` gives for each step that launches one.
fn outline(steps: &[Step], kernel: &dyn Fn(&Step) -> Block) -> Block {
    let each = |step: &Step| match step {
        Step::Host(stmt) => vec![stmt.clone()],
        Step::Alloc(_) | Step::Stop => Vec::new(),
        Step::Repeat(head, inner) => {
            let mut whole = head.clone();
            *whole.blocks_mut().remove(0) = outline(inner, kernel);
            vec![whole]
        }
        Step::Scope(_, inner) | Step::Rounds(.., inner) | Step::ByDevice { gpu: inner, .. } => outline(inner, kernel),
        Step::If(_, yes, no) => [outline(yes, kernel), outline(no, kernel)].concat(),
        Step::Serial(_) | Step::Nest(_) | Step::Reduce(..) => kernel(step),
    };
    steps.iter().flat_map(each).collect()
}
