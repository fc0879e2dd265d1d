//! From one region of IR to the code that ships.

use super::{Compiled, Refusal, Remark, Settings};
use crate::ir::{CheckKind, Order, Region, Stmt, visit};
use crate::model::{Model, verdict::Verdict};
use crate::schedule::{self, Step};
use crate::target::{self, Device, Simd};
use crate::{explain, hints, llvm, simplify};
use std::panic::{self, AssertUnwindSafe};

/// In the order of the runtime's modes.
const DEVICES: [Device; 4] =
    [Device::Gpu, Device::Cpu(Simd::Baseline), Device::Cpu(Simd::Avx2), Device::Cpu(Simd::Avx512)];

/// Whether `compile` would find a parallel loop, without generating code.
pub fn probe(region: &Region, settings: &Settings) -> Result<(), Refusal> {
    contained(region, || analyse(region, settings).map(drop))
}

pub fn compile(region: &Region, settings: &Settings) -> Result<Compiled, Refusal> {
    contained(region, || {
        let (mut model, steps) = analyse(region, settings)?;
        let mut report = explain::analysis(&model, &steps);
        let forecast = target::forecast(&mut model, &steps);
        let mut programs = DEVICES.map(|device| (device, target::program(&mut model, &steps, device)));
        // The CPU's programs differ only in their widths, so one speaks for all.
        [0, 2].into_iter().for_each(|at| report.append(&mut programs[at].1.report));
        let compiled = llvm::generate(&model.region, settings, &forecast, &programs).map_err(Refusal::Internal)?;
        Ok(Compiled { report, ..compiled })
    })
}

fn analyse(region: &Region, settings: &Settings) -> Result<(Model, Vec<Step>), Refusal> {
    let mut region = region.clone();
    simplify::run(&mut region);
    let mut model = Model::of(region, settings.reassociate || settings.fast_math);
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
        if schedule::has_parallel(&steps) {
            return Ok((model, steps));
        }
        why_sequential(&model, &model.region.body, &mut reasons);
    }
    Err(Refusal::Sequential(reasons))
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
