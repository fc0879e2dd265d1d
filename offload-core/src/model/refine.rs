//! Rewrites the sequential loops that another form of the same code makes parallel.

use super::Model;
use super::facts::Domain;
use super::verdict::Verdict;
use crate::ir::{Block, Order, Stmt, visit};
use crate::isl;

const BUDGET: u32 = 1_000_000;
/// How deeply splits may nest. Each triples the code.
const MAX_SPLITS: u32 = 2;

impl Model {
    /// A better body for the region, which must then be analysed afresh.
    pub(super) fn refined(&mut self) -> Option<Block> {
        let mut changed = false;
        let body = self.refine(self.region.body.clone(), &Domain::everything(), MAX_SPLITS, &mut changed);
        changed.then_some(body)
    }

    fn refine(&mut self, block: Block, around: &Domain, splits: u32, changed: &mut bool) -> Block {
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
            {
                isl::budget(BUDGET);
                if let Some(private) = self.with_private_arrays(l, &domains[0]) {
                    *changed = true;
                    out.push(private.into());
                    continue;
                }
                isl::budget(BUDGET);
                pivot = (splits > 0 && l.hints == Default::default()).then(|| self.pivot(l, &domains[0])).flatten();
            }
            for (inner, domain) in stmt.blocks_mut().into_iter().zip(&domains) {
                *inner = self.refine(std::mem::take(inner), domain, splits - u32::from(pivot.is_some()), changed);
            }
            *changed |= pivot.is_some();
            match (&stmt, pivot) {
                (Stmt::For(l), Some(pivot)) => out.extend(self.split_at(l, pivot)),
                _ => out.push(stmt),
            }
        }
        out
    }
}
