//! Finds the hints that cannot be honoured.

use crate::ir::Remark;
use crate::ir::{Hints, Order, Origin, Stmt, Unroll};
use crate::model::Model;
use crate::model::verdict::Verdict;

/// The most copies of a loop's body that the hints on it and around it may ask for together.
pub const MAX_COPIES: u64 = 1024;

pub fn check(model: &Model) -> Vec<Remark> {
    let mut problems = Vec::new();
    walk(model, &model.region.body, 1, &mut problems);
    problems
}

fn walk(model: &Model, block: &[Stmt], around: u64, problems: &mut Vec<Remark>) {
    for stmt in block {
        let (hints, at, factor, verdict) = match stmt {
            Stmt::For(l) => (l.hints, l.origin, l.trips(), model.verdicts.get(&l.var)),
            Stmt::Loop(_, hints, origin) => (*hints, *origin, None, None),
            _ => (Hints::default(), Origin::default(), None, None),
        };
        let mut refuse = |message: String, notes| problems.push(Remark { at, message, notes });
        let mut copies = around.saturating_mul(match (hints.unroll, factor) {
            (Some(Unroll::By(factor)), _) => factor.max(1).into(),
            (Some(Unroll::Full), Some(trips)) => trips.clamp(1, u32::MAX.into()) as u64,
            (Some(Unroll::Full), None) => {
                let message = "`#[unroll]` needs a number of iterations that is known at build time; \
                               give a factor, as in `#[unroll(4)]`";
                refuse(message.to_owned(), Vec::new());
                1
            }
            (None, _) => 1,
        });
        if copies > MAX_COPIES {
            refuse(
                format!("the unroll hints ask for {copies} copies of this loop's body, and the limit is {MAX_COPIES}"),
                Vec::new(),
            );
            copies = 1;
        }
        match verdict {
            _ if hints.order != Some(Order::Parallel) => {}
            Some(Verdict::Parallel(_)) => {}
            Some(Verdict::Sequential(why)) => {
                refuse(format!("`#[parallel]` does not hold: {}", why.message), why.notes.clone())
            }
            None => refuse(format!("`#[parallel]` does not hold: {UNCOUNTED}"), Vec::new()),
        }
        stmt.blocks().into_iter().for_each(|inner| walk(model, inner, copies, problems));
    }
}

pub const UNCOUNTED: &str =
    "the number of this loop's iterations is not known when it starts, so it cannot run in parallel";
