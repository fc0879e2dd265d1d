//! Reverses a sum whose order is free and whose first term is the one computed last, as in a back substitution. Its older
//! terms then need not wait, so the loops around it can be blocked.

use super::Model;
use super::carried::Carry;
use super::verdict::Verdict;
use crate::ir::poly::Poly;
use crate::ir::{Block, Expr, For, Stmt, visit, visit::Effects};

impl Model {
    /// `l` is sequential. With only one loop within it, the sum would merely read its rows backwards.
    pub(super) fn with_newest_last(&mut self, l: &For) -> Option<Block> {
        (visit::depth(&l.body) == 2 && self.facts.is_iter(l.var)).then_some(())?;
        let (written, mut body, mut has_changed) = (Effects::of(&l.body).stored, l.body.clone(), false);
        let slope = |bound: &Expr| Poly::of(bound)?.slope(l.var)?.as_constant();
        visit::each_mut(&mut body, &mut |stmt| {
            let Stmt::For(sum) = stmt else { return };
            let Some(Verdict::Parallel(parallel)) = self.verdicts.get(&sum.var) else { return };
            let is_free = parallel.carries.iter().all(|carry| matches!(carry, Carry::Fold(fold) if !fold.observed))
                && sum.body.iter().all(|stmt| matches!(stmt, Stmt::Let(..) | Stmt::Assign(..)));
            let grows_in_front =
                self.facts.is_iter(sum.var) && [&sum.start, &sum.end].map(slope) == [Some(-1), Some(0)];
            if is_free && grows_in_front && sum.is_regular() && !Effects::of(&sum.body).loaded.is_disjoint(&written) {
                let (from_end, len) = (self.region.counter(), &sum.end - &sum.start);
                let body = sum.iteration(&len - 1 - from_end, sum.body.clone());
                **sum = For { var: from_end, start: Expr::index(0), end: len, body, ..(**sum).clone() };
                has_changed = true;
            }
        });
        has_changed.then(|| vec![l.with_body(body).into()])
    }
}
