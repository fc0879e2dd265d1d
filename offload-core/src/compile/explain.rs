//! Words what the analysis and the schedule did with each loop, for the report.

use crate::access::nest::Lineage;
use crate::ir::Remark;
use crate::ir::{BinOp, CheckKind, For, Origin, Stmt, Unroll, visit};
use crate::model::Model;
use crate::model::carried::Carry;
use crate::model::hints::UNCOUNTED;
use crate::model::verdict::{Parallel, SCRATCH, Verdict};
use crate::schedule::{self, Step};

pub fn analysis(model: &Model, steps: &[Step]) -> Vec<Remark> {
    let mut report = Vec::new();
    let mut say = |at: Origin, message: String, notes: &[(Origin, String)]| {
        if !report.iter().any(|said: &Remark| said.at == at && said.message == message) {
            report.push(Remark { at, message, notes: notes.to_vec() });
        }
    };
    visit::each(&model.region.body, &mut |stmt| match stmt {
        Stmt::For(l) => {
            match &model.verdicts[&l.var] {
                Verdict::Sequential(why) => say(l.origin, why.message.clone(), &why.notes),
                Verdict::Parallel(parallel) => say(l.origin, independence(model, parallel), &[]),
            }
            hint(l).into_iter().for_each(|effect| say(l.origin, effect, &[]));
        }
        Stmt::Loop(_, hints, origin) if hints.order.is_none() => say(*origin, UNCOUNTED.to_owned(), &[]),
        Stmt::Check(check) if !stmt.is_poll() => {
            let what = match check.kind {
                CheckKind::Bounds => "this index is checked in the kernel, since the sizes alone do not decide it",
                CheckKind::Overflow => "this arithmetic is checked for overflow in the kernel, as the profile asks",
                _ => "this can panic, so it is checked in the kernel",
            };
            say(check.origin, what.to_owned(), &[]);
        }
        _ => {}
    });
    let mut first = None;
    schedule::each(steps, &mut |step| {
        let (at, what) = match step {
            Step::Repeat(Stmt::For(l), _) if has_scratch(model, l) => (l.origin, NEEDLESSLY_IN_ORDER),
            Step::Repeat(Stmt::For(l), _) => {
                (l.origin, "the host runs a loop here, and launches kernels in each round")
            }
            Step::Nest(nest) if nest.shape == Lineage::Rearranged => {
                (nest.origin, "the loops from here inwards are interchanged, split or fused to bring parallel ones out")
            }
            Step::Nest(nest) if nest.shape == Lineage::Wavefront => {
                (nest.origin, "the loops from here inwards run as a wave: each diagonal of iterations is parallel")
            }
            Step::Nest(nest) if nest.shape == Lineage::Blocked => {
                (nest.origin, "the loops from here inwards run in blocks, so that most of the work is parallel updates")
            }

            Step::Nest(nest) => (nest.origin, "a kernel starts here"),
            Step::Reduce(l, _) => (l.origin, "a kernel runs this loop in chunks, whose results are combined in order"),
            _ => return,
        };
        first.get_or_insert(at);
        say(at, what.to_owned(), &[]);
    });
    if let (Some(at), count @ 1..) = (first, model.guards.conditions.len()) {
        let what =
            "that the indices stay in bounds, do not overflow and keep to their rows; if not, your own statements run";
        say(at, format!("before the launch, {count} tests of the sizes show {what}"), &[]);
    }
    report
}

fn has_scratch(model: &Model, l: &For) -> bool {
    matches!(model.verdicts.get(&l.var), Some(Verdict::Sequential(why)) if why.message.ends_with(SCRATCH))
}

fn independence(model: &Model, parallel: &Parallel) -> String {
    let carries = parallel.carries.iter().map(|carry| match carry {
        Carry::Fold(fold) => {
            let kind = match fold.op {
                BinOp::Add => "sum",
                BinOp::Mul => "product",
                BinOp::Min => "minimum",
                BinOp::Max => "maximum",
                _ => "bitwise or logical combination",
            };
            format!("`{}` is a {}{kind}", model.name_of(fold.var), if fold.observed { "running " } else { "" })
        }
        Carry::Best { key, .. } => format!("`{}` keeps the best value, with ties as written", model.name_of(*key)),
        Carry::Last(var) => format!("`{}` is private to each iteration, and keeps its last value", model.name_of(*var)),
    });
    let bins = parallel.histograms.iter().map(|&array| format!("`{}` is a histogram", model.region.array(array).name));
    carries.chain(bins).fold("the iterations can run in parallel".to_owned(), |text, part| text + "; " + &part)
}

fn hint(l: &For) -> Option<String> {
    Some(match l.hints.unroll? {
        Unroll::Full => format!("`#[unroll]`: all {} iterations are written out", l.unroll_factor()?),
        Unroll::By(0 | 1) => "`#[nounroll]`: the loop stays rolled, also in the driver's compiler".to_owned(),
        Unroll::By(factor) => format!("`#[unroll({factor})]`: {factor} iterations are written out together"),
    })
}

/// In a report, it follows the reason why a loop is sequential, and makes a warning of that.
pub const NEEDLESSLY_IN_ORDER: &str = "only the loops within this one run in parallel";
