//! A sequential loop around parallel ones that are too short for a launch each. One kernel then runs it all: on the
//! SIMD lanes of one thread, or on the threads of one GPU block.

use super::expand;
use crate::access::independence::FEW_TRIPS;
use crate::access::miss::{Miss, Planned};
use crate::cpu::time_tiles::Bands;
use crate::gpu::cooperative::has_shared_loop;
use crate::gpu::overlap::Overlapped;
use crate::ir::{Expr, For, Operators, Stmt, Ty, visit};
use crate::machine::Device;
use crate::machine::cpu::CPU_LAUNCH;
use crate::machine::gpu::GPU_LAUNCH;
use crate::model::verdict::Verdict;
use crate::model::work;
use crate::plan::Context;
use crate::schedule;
use crate::schedule::Step;
use crate::schedule::stencil::Stencil;
use crate::transform::promote;

const TILED_IN_TIME: &str = "tiled in time";

/// The steps for the sequential loop `l`: tiles in time if it is a stencil, or else as below.
pub fn rounds(cx: &mut Context, l: &For, stencil: &Planned<Stencil>, one_by_one: &[Step]) -> Vec<Step> {
    let Some(stencil) = cx.consider(TILED_IN_TIME, stencil.as_ref().map_err(Miss::clone)) else {
        return untiled(cx, l, one_by_one);
    };
    let plan = match cx.device {
        Device::Gpu => Overlapped::plan(cx, l, stencil).map(|plan| (plan.to_string(), plan.steps(cx))),
        Device::Cpu(_) => Ok(Bands::plan(cx, l, stencil)).map(|plan| (plan.to_string(), plan.steps(cx))),
    };
    let Some((what, (suits, tiled))) = cx.consider(TILED_IN_TIME, plan) else { return untiled(cx, l, one_by_one) };
    cx.note(l.origin, what);
    if suits == Expr::TRUE { tiled } else { vec![Step::If(suits, tiled, untiled(cx, l, one_by_one))] }
}

fn untiled(cx: &mut Context, l: &For, one_by_one: &[Step]) -> Vec<Step> {
    let (mut loops, mut launches) = (0, 0);
    schedule::each(one_by_one, &mut |step| match step {
        Step::Repeat(..) => loops += 1,
        Step::Nest(_) | Step::Serial(_) | Step::Reduce(..) => launches += 1,
        _ => {}
    });
    let (mut whole, on_gpu) = (vec![Stmt::from(l.clone())], cx.device == Device::Gpu);
    let hinted = visit::any(&whole, &|stmt| matches!(stmt, Stmt::For(l) if l.hints.unroll.is_some()));
    let mut steps = expand(cx, one_by_one);

    let spreads = visit::any(&l.body, &|stmt| is_parallel_loop(cx, stmt));
    if loops == 1 && spreads && !hinted && visit::escape(&l.body).is_none() && (!on_gpu || is_all_shared(cx, &l.body)) {
        cx.freshen(&mut whole);
        let (together, mut host) = (promote::run(cx, whole, &Default::default()), Vec::new());
        let most = f64::from(launches) * if on_gpu { GPU_LAUNCH } else { CPU_LAUNCH };
        let short = work::of_one_round(cx, l, &mut host).below(Expr::float(Ty::F64, most));
        let choice = Step::If(short, vec![Step::Serial(together)], steps);
        steps = host.into_iter().map(Step::Host).chain([choice]).collect();
        cx.note(l.origin, "if its iterations are short, one kernel runs the whole loop");
    }
    steps
}

/// Whether `stmt` is a parallel loop that may be long enough for SIMD lanes or a block's threads.
pub fn is_parallel_loop(cx: &Context, stmt: &Stmt) -> bool {
    let Stmt::For(l) = stmt else { return false };
    let proved = matches!(cx.model.verdicts.get(&l.var), Some(Verdict::Parallel(_)));
    proved && l.trips().is_none_or(|trips| trips >= FEW_TRIPS)
}

/// Whether `block` is a row of single loops that a GPU block's threads can share.
fn is_all_shared(cx: &Context, block: &[Stmt]) -> bool {
    block.iter().all(|stmt| match stmt {
        Stmt::For(l) => has_shared_loop(cx, stmt.alone()) && !visit::any(&l.body, &Stmt::is_loop),
        _ => !visit::any(stmt.alone(), &|inner| inner.is_loop() || matches!(inner, Stmt::Alloc(_))),
    })
}
