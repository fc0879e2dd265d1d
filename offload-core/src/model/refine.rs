//! Rewrites the sequential loops that another form of the same code makes parallel.

use super::Model;
use super::facts::Domain;
use super::verdict::Verdict;
use crate::ir::{BinOp, Block, Expr, For, Operators, Order, Stmt, visit, visit::Effects};
use crate::isl;

const BUDGET: u32 = 1_000_000;
/// How deeply splits may nest. Each triples the code.
const MAX_SPLITS: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Within {
    Nothing,
    SequentialLoop,
    ParallelLoop,
}

impl Model {
    /// A better body for the region, which must then be analysed afresh.
    pub(super) fn refined(&mut self) -> Option<Block> {
        let mut changed = false;
        let body =
            self.refine(self.region.body.clone(), &Domain::everything(), MAX_SPLITS, Within::Nothing, &mut changed);
        changed.then_some(body)
    }

    fn refine(&mut self, block: Block, around: &Domain, splits: u32, within: Within, changed: &mut bool) -> Block {
        let mut out = Vec::new();
        for mut stmt in block {
            if !visit::any(stmt.alone(), &Stmt::is_loop) {
                out.push(stmt);
                continue;
            }
            let domains: Vec<_> =
                (0..stmt.blocks().len()).map(|at| around.and(&self.facts.within(&stmt, at))).collect();
            let mut pivot = None;
            if let Stmt::For(l) = &stmt
                && matches!(self.verdicts[&l.var], Verdict::Sequential(_))
                && l.hints.order != Some(Order::Sequential)
                && visit::escape(&l.body).is_none()
                && !Effects::of(&l.body).changed().any(|array| self.region.is_in(&self.region.ragged, array))
            {
                isl::budget(BUDGET);
                if self.pivotal(l, around).is_some() {
                    out.push(stmt);
                    continue;
                }
                let private = self.with_private_arrays(l, &domains[0]).map(|private| vec![private.into()]);
                let rewritten = private.or_else(|| self.rewritten(l, &domains[0], within));
                if let Some(better) = rewritten.or_else(|| self.with_newest_last(l)) {
                    *changed = true;
                    out.extend(better);
                    continue;
                }
                isl::budget(BUDGET);
                pivot = (splits > 0 && l.hints == Default::default()).then(|| self.pivot(l, &domains[0])).flatten();
            }
            let within = within.max(match &stmt {
                Stmt::For(l) if matches!(self.verdicts[&l.var], Verdict::Parallel(_)) => Within::ParallelLoop,
                _ if stmt.is_loop() => Within::SequentialLoop,
                _ => Within::Nothing,
            });
            for (inner, domain) in stmt.blocks_mut().into_iter().zip(&domains) {
                *inner =
                    self.refine(std::mem::take(inner), domain, splits - u32::from(pivot.is_some()), within, changed);
            }
            *changed |= pivot.is_some();
            match (&stmt, pivot) {
                (Stmt::For(l), Some(pivot)) => out.extend(self.split_at(l, pivot)),
                _ => out.push(stmt),
            }
        }
        out
    }

    /// A form of `l` that does more work, but in parallel. A nest of recurrences does better as a wave than as scans.
    fn rewritten(&mut self, l: &For, domain: &Domain, within: Within) -> Option<Block> {
        (within < Within::ParallelLoop && l.hints.order.is_none()).then_some(())?;
        let is_simple = self.facts.is_iter(l.var) && !visit::any(&l.body, &Stmt::is_loop);
        (0..5).find_map(|way| {
            isl::budget(BUDGET);
            let block = match way {
                0 => self.with_marks(l),
                1 if is_simple => self.with_old_values(l, domain),
                2 if is_simple => self.recomputing(l),
                3 if is_simple && within == Within::Nothing => self.forwarding(l),
                4 => self.without_short_circuits(l),
                _ => None,
            }?;
            let mut trial = None;
            visit::each(&block, &mut |stmt| match stmt {
                Stmt::For(new) if new.var == l.var => trial = Some((**new).clone()),
                _ => {}
            });
            self.judge(&mut trial?, domain).ok().map(|_| block)
        })
    }

    /// `l` with each `marks[k] = true` as `marks[k] |= true`, and likewise for `false`.
    fn with_marks(&mut self, l: &For) -> Option<Block> {
        let (loaded, mut marks) = (Effects::of(&l.body).loaded, false);
        let body = visit::flat_map(l.body.clone(), &mut |stmt, out| match stmt {
            Stmt::Store(access, value @ (Expr::TRUE | Expr::FALSE)) if !loaded.contains(&access.array) => {
                let op = if value == Expr::TRUE { BinOp::Or } else { BinOp::And };
                // As a constant, it would decide the result and leave no update.
                let value = self.region.declare(out, value);
                out.push(Stmt::Store(access.clone(), Expr::Load(access).op(op, value)));
                marks = true;
            }
            _ => out.push(stmt),
        });
        marks.then(|| vec![l.with_body(body).into()])
    }
}
