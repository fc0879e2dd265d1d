//! From one region of IR to the code that ships.

use super::stages::Stages;
use super::{Compiled, Refusal};
use crate::compile::explain;
use crate::config::Settings;
use crate::cpu::levels::gains_from;
use crate::ir::Remark;
use crate::ir::visit::Effects;
use crate::ir::{Block, CheckKind, Form, Order, Region, Stmt, visit};
use crate::llvm;
use crate::machine::{Device, Simd};
use crate::model::hints;
use crate::model::{Model, verdict::Verdict};
use crate::program;
use crate::schedule::{self, Step};
use crate::simplify;
use std::panic::{self, AssertUnwindSafe};

/// Whether `compile` would find a parallel loop, without generating code.
pub fn probe(region: &Region, settings: &Settings) -> Result<(), Refusal> {
    let mut stages = Stages::new();
    // A region that passes is dumped when it is compiled.
    contained(region, || analyse(region, settings, &mut stages).map(drop)).inspect_err(|_| stages.dump())
}

pub fn compile(region: &Region, settings: &Settings) -> Result<Compiled, Refusal> {
    let mut stages = Stages::new();
    let compiled = contained(region, || generate(region, settings, &mut stages));
    stages.dump();
    compiled
}

fn generate(region: &Region, settings: &Settings, stages: &mut Stages) -> Result<Compiled, Refusal> {
    let (mut model, steps) = analyse(region, settings, stages)?;
    let mut report = explain::analysis(&model, &steps);
    let usual = Simd::usual(settings.processor);
    let forecast = program::forecast(&mut model, &steps, usual);
    stages.after("forecast", Form::Program, || forecast.as_region(&model.region))?;
    let mut programs = Vec::new();
    let levels =
        Simd::levels(settings.processor).iter().filter(|&&it| gains_from(it, &model.region.body, settings.fast_math));
    let levels = Vec::from_iter(levels.map(|&simd| (Device::Cpu(simd), simd.name())));
    for (device, stage) in [(Device::Gpu, "gpu")].into_iter().chain(levels) {
        let mut program = program::build(&mut model, &steps, device);
        if [Device::Gpu, Device::Cpu(usual)].contains(&device) {
            report.append(&mut program.report);
        }
        stages.after(stage, Form::Program, || Region {
            body: program.body.clone(),
            outputs: program.outputs.clone(),
            ..model.region.clone()
        })?;
        programs.push((device, program));
    }

    let mut sites = std::collections::BTreeSet::new();
    visit::each(&model.region.body, &mut |stmt| match stmt {
        Stmt::Check(check) if check.kind != CheckKind::Poll => _ = sites.insert(check.site.0),
        _ => {}
    });
    let is_float_sum =
        |stmt: &Stmt| matches!(stmt, Stmt::For(l) if Effects::of(&l.body).carried().any(|var| var.ty.is_float()));
    let has_chains = model.reassociate && visit::any(&model.region.body, &is_float_sum);
    Ok(Compiled {
        report,
        has_hoped: model.guards.has_hoped,
        is_guess: forecast.is_guess,
        has_chains,
        work: forecast.work_alone(&model.region).to_string(),
        sites: sites.into_iter().collect(),
        code: llvm::generate(&model.region, settings, &forecast, &programs)?,
    })
}

fn analyse(region: &Region, settings: &Settings, stages: &mut Stages) -> Result<(Model, Vec<Step>), Refusal> {
    let mut region = region.clone();
    stages.after("front", Form::Source, || region.clone())?;
    simplify::run(&mut region);
    stages.after("simplify", Form::Source, || region.clone())?;
    let mut model = Model::of(region, settings.reassociate || settings.fast_math, settings.may_hope);
    stages.after("model", Form::Model, || after_prologue(&model, model.region.body.clone()))?;
    let problems = hints::check(&model);
    if !problems.is_empty() {
        return Err(Refusal::Hint(problems));
    }
    let mut reasons = Vec::new();
    visit::each(&model.region.body, &mut |stmt| match stmt {
        Stmt::Check(check) if check.kind == CheckKind::Assumption => {
            let message = "the size or the depth of this depends on the data, so no room can be set aside for it";
            reasons.push(Remark { at: check.origin, message: message.to_owned(), notes: Vec::new() });
        }
        _ => {}
    });
    if reasons.is_empty() {
        let steps = schedule::plan(&mut model);
        if let Some(access) = model.unbounded_access().filter(|_| schedule::has_parallel(&steps)) {
            let message = format!(
                "nothing shows how far this reaches from the pointer in `{}`; use indices that are checked, as those of \
                 a slice or an array's own `[[i, j]]` are",
                model.region.array(access.array).name
            );
            return Err(Refusal::Sequential(vec![Remark { at: access.origin, message, notes: Vec::new() }]));
        } else if schedule::has_parallel(&steps) {
            for (stage, on_gpu) in [("schedule-gpu", true), ("schedule-cpu", false)] {
                stages.after(stage, Form::Schedule, || after_prologue(&model, schedule::as_code(&steps, on_gpu)))?;
            }
            return Ok((model, steps));
        }
        why_sequential(&model, &model.region.body, &mut reasons);
    }
    Err(Refusal::Sequential(reasons))
}

fn after_prologue(model: &Model, body: Block) -> Region {
    Region { body: [model.prologue.clone(), body].concat(), ..model.region.clone() }
}

fn why_sequential(model: &Model, block: &[Stmt], reasons: &mut Vec<Remark>) {
    let remark = |at, message: &str| Remark { at, message: message.to_owned(), notes: Vec::new() };
    for stmt in block {
        match stmt {
            Stmt::For(l) if l.hints.order != Some(Order::Sequential) => reasons.push(match &model.verdicts[&l.var] {
                Verdict::Sequential(why) => why.clone(),
                Verdict::Parallel(_) => remark(l.origin, "this loop has too few iterations to be worth a launch"),
            }),
            Stmt::Loop(_, hints, at) if hints.order.is_none() => reasons.push(remark(*at, hints::UNCOUNTED)),
            Stmt::For(_) | Stmt::Loop(..) => {}
            _ => stmt.blocks().into_iter().for_each(|inner| why_sequential(model, inner, reasons)),
        }
    }
}

/// Turns a broken invariant into a refusal, so that the user's code still builds.
fn contained<T>(region: &Region, stage: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    panic::catch_unwind(AssertUnwindSafe(stage)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Refusal::Internal(format!("{}\n{region}", text.unwrap_or("the compiler panicked"))))
    })
}
