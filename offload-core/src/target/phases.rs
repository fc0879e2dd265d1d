//! Rows that are first summed in order and then rewritten, as in a layer norm. A few rows at a time are summed side by
//! side on SIMD lanes, and then the lanes run along each of them.

use super::simd::Choice;
use super::{Simd, Target};
use crate::ir::{Block, Expr, Operators, Stmt, Storage, Unroll, Var, visit, visit::Effects};
use crate::schedule::leaves::can_abandon;

pub struct Phases {
    /// How many statements of the body run across the rows.
    across: usize,
    pub choice: Choice,
}

impl Target<'_> {
    pub(super) fn phases(&self, body: &[Stmt], var: Var, simd: Simd) -> Option<Phases> {
        let is_ordered =
            |stmt: &Stmt| visit::any(stmt.alone(), &Stmt::is_loop) && self.speedup_within(stmt.alone(), simd) == 1.0;
        let (first, second) = body.split_at(body.iter().rposition(is_ordered)? + 1);
        let splits = self.speedup_within(first, simd) == 1.0 && self.speedup_within(second, simd) > 1.0;
        let plain = !can_abandon(body) && visit::escape(body).is_none() && Effects::of(first).allocated.is_empty();
        (splits && plain && simd != Simd::Baseline).then_some(())?;
        Some(Phases { across: first.len(), choice: self.choose(first, var, simd, false)? })
    }

    pub(super) fn in_phases(
        &mut self,
        var: Var,
        [start, end]: [Expr; 2],
        mut body: Block,
        phases: Phases,
        simd: Simd,
    ) -> Block {
        let (base, rows) = (self.counter(), i64::from(phases.choice.wide));
        let rest = body.split_off(phases.across);
        let (declared, mut round, mut restore) = (Effects::of(&body).declared, Vec::new(), Vec::new());
        for passed in visit::free(&rest).into_iter().filter(|it| declared.contains(it)) {
            let kept = self.array(passed.ty, Storage::Local, [Expr::index(rows)]);
            round.push(Stmt::Alloc(kept));
            body.push(self.store(kept, [var - base], passed.into()));
            restore.push(Stmt::Let(passed, self.load(kept, [var - base])));
        }
        let (last, rolled) = (self.bind(&mut round, (base + rows).lesser(&end)), Some(Unroll::By(1)));
        round.extend(self.across_lanes(var, [base.into(), last.clone()], body, phases.choice, None));
        restore.extend(self.vectorise_within(rest, simd));
        round.push(Stmt::repeat(var, base.into(), last, Expr::index(1), rolled, restore));
        vec![Stmt::repeat(base, start, end, Expr::index(rows), rolled, round)]
    }
}
