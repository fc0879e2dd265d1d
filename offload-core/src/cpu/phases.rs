//! Rows that are first summed in order and then rewritten, as in a layer norm. A few rows at a time are summed side by
//! side on SIMD lanes, and then the lanes run along each of them.

use super::lanes::{choose, speedup_within, vectorise, vectorise_within};
use crate::access::flow::can_abandon;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, Operators, Stmt, Storage, Unroll, Var, visit};
use crate::machine::Simd;
use crate::plan::Context;
use crate::transform::vectorise::Choice;

pub struct Phases {
    /// How many statements of the body run across the rows.
    across: usize,
    pub choice: Choice,
}

pub fn phases(cx: &Context, body: &[Stmt], var: Var, simd: Simd) -> Option<Phases> {
    let is_ordered =
        |stmt: &Stmt| visit::any(stmt.alone(), &Stmt::is_loop) && speedup_within(cx, stmt.alone(), simd) == 1.0;
    let (first, second) = body.split_at(body.iter().rposition(is_ordered)? + 1);
    let splits = speedup_within(cx, first, simd) == 1.0 && speedup_within(cx, second, simd) > 1.0;
    let plain = !can_abandon(body) && visit::escape(body).is_none() && Effects::of(first).allocated.is_empty();
    (splits && plain && simd != Simd::Baseline).then_some(())?;
    Some(Phases { across: first.len(), choice: choose(cx, first, var, simd, false)? })
}

pub fn in_phases(
    cx: &mut Context,
    var: Var,
    [start, end]: [Expr; 2],
    mut body: Block,
    phases: Phases,
    simd: Simd,
) -> Block {
    let (base, rows) = (cx.counter(), i64::from(phases.choice.wide));
    let rest = body.split_off(phases.across);
    let (declared, mut round, mut restore) = (Effects::of(&body).declared, Vec::new(), Vec::new());
    for passed in visit::free(&rest).into_iter().filter(|it| declared.contains(it)) {
        let kept = cx.temporary(passed.ty, Storage::Local, [Expr::index(rows)]);
        round.push(Stmt::Alloc(kept));
        body.push(cx.store(kept, [var - base], passed.into()));
        restore.push(Stmt::Let(passed, cx.load(kept, [var - base])));
    }
    let (last, rolled) = (cx.bind(&mut round, (base + rows).min(&end)), Some(Unroll::By(1)));
    round.extend(vectorise(cx, var, [base.into(), last.clone()], body, phases.choice, None));
    restore.extend(vectorise_within(cx, rest, simd));
    round.push(Stmt::repeat(var, base.into(), last, Expr::index(1), rolled, restore));
    vec![Stmt::repeat(base, start, end, Expr::index(rows), rolled, round)]
}
