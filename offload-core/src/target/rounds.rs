//! A sequential loop around parallel ones that are too short for a launch each. One kernel then runs it all: on the
//! SIMD lanes of one thread, or on the threads of one GPU block.

use super::team::FEW_TRIPS;
use super::{Device, Target};
use crate::ir::{Expr, For, Operators, Stmt, Ty, visit};
use crate::model::{verdict::Verdict, work};
use crate::schedule::{self, Step, promote};

/// The operations that such a kernel does in the time that a launch takes.
const CPU_LAUNCH: f64 = 2000.0;
const GPU_LAUNCH: f64 = 10_000.0;

impl Target<'_> {
    pub(super) fn rounds(&mut self, l: &For, one_by_one: &[Step]) -> Vec<Step> {
        let (mut loops, mut launches) = (0, 0);
        schedule::each(one_by_one, &mut |step| match step {
            Step::Repeat(..) => loops += 1,
            Step::Nest(_) | Step::Serial(_) | Step::Reduce(..) => launches += 1,
            _ => {}
        });
        let (mut whole, on_gpu) = (vec![Stmt::from(l.clone())], self.device == Device::Gpu);
        let hinted = visit::any(&whole, &|stmt| matches!(stmt, Stmt::For(l) if l.hints.unroll.is_some()));
        let mut steps = self.expand(one_by_one);

        let spreads = visit::any(&l.body, &|stmt| self.is_parallel_loop(stmt));
        if loops == 1 && spreads && !hinted && (!on_gpu || self.is_all_teamwork(&l.body)) {
            let names = visit::fresh_names(self.region(), &whole);
            visit::rename(&mut whole, &names);
            let verdicts: Vec<_> =
                names.iter().filter_map(|(old, &new)| Some((new, self.model.verdicts.get(old)?.clone()))).collect();
            self.model.verdicts.extend(verdicts);
            let (together, mut host) = (promote::run(self.region(), whole, &Default::default()), Vec::new());
            let most = f64::from(launches) * if on_gpu { GPU_LAUNCH } else { CPU_LAUNCH };
            let short = work::of_one_round(self.region(), l, &mut host).below(Expr::float(Ty::F64, most));
            let choice = Step::If(short, vec![Step::Serial(together)], steps);
            steps = host.into_iter().map(Step::Host).chain([choice]).collect();
            self.note(l.origin, "if its iterations are short, one kernel runs the whole loop");
        }
        if on_gpu { self.gpu_time_loop(l, steps) } else { steps }
    }

    /// Whether `stmt` is a parallel loop that may be long enough for SIMD lanes or a block's threads.
    pub(super) fn is_parallel_loop(&self, stmt: &Stmt) -> bool {
        let Stmt::For(l) = stmt else { return false };
        let proved = matches!(self.model.verdicts.get(&l.var), Some(Verdict::Parallel(_)));
        proved && l.trips().is_none_or(|trips| trips >= FEW_TRIPS)
    }

    /// Whether `block` is a row of single loops that a GPU block's threads can share.
    fn is_all_teamwork(&self, block: &[Stmt]) -> bool {
        block.iter().all(|stmt| match stmt {
            Stmt::For(l) => self.has_team_loop(stmt.alone()) && !visit::any(&l.body, &Stmt::is_loop),
            _ => !visit::any(stmt.alone(), &|inner| inner.is_loop() || matches!(inner, Stmt::Alloc(_))),
        })
    }
}
