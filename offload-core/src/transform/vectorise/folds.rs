//! Runs a loop that carries sums or the like on SIMD lanes, each with a copy of its own.

use super::Choice;
use super::condense::condense;
use super::shuffles::share_loads;
use super::walks::{Lanes, along_rows};
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, For, Operators, Stmt, Ty, Unroll, visit};
use crate::model::Model;
use crate::model::carried::{Carry, Fold};
use crate::transform::reduction::{Partials, Unchecked, butterfly, commit, privatise, unchecked};

/// Fewer iterations than this are done sooner one by one than combined from lanes.
const FEW_MASKED: i64 = 8;

/// `l` on SIMD lanes, for a loop that carries something. The last few iterations are masked, or follow one by one.
/// Those may have a body of their own.
pub fn on_lanes(model: &mut Model, l: &For, carries: &[Carry], choice: Choice, rest_body: Option<Block>) -> Block {
    let lanes = if l.hints.unroll.is_some() { choice.narrow } else { choice.wide };
    let Unchecked { before: mut out, body, carries, after } = unchecked(model, l, carries);
    let (l, count, rest) = (&l.with_body(body), model.region.bind(&mut out, l.count()), model.region.counter());
    let mut done = rounds(model, l, &carries, [Expr::index(0), count.clone()], lanes, choice, &mut out);
    let is_filled = l.trips().is_some_and(|trips| trips % i128::from(lanes) < choice.narrow.into());
    if lanes > 2 * choice.narrow && !choice.maskable && !is_filled {
        done = rounds(model, l, &carries, [done, count.clone()], choice.narrow, choice, &mut out);
    }
    let each = l.iteration(rest.into(), rest_body.unwrap_or(l.body.clone()));
    out.push(Stmt::repeat(rest, done, count, Expr::index(1), Some(Unroll::By(1)), each));
    [out, after].concat()
}

/// Runs a range of the iterations on so many lanes, and returns the first that is left.
fn rounds(
    model: &mut Model,
    l: &For,
    carries: &[Carry],
    [from, end]: [Expr; 2],
    lanes: u32,
    choice: Choice,
    out: &mut Block,
) -> Expr {
    let ([lane, base, counter], body) = ([(); 3].map(|()| model.region.counter()), &l.body);
    let count = model.region.bind(out, &end - &from);
    let whole = model.region.bind(out, &from + (&count & -i64::from(lanes)));

    let mut own = l.iteration(counter.into(), body.clone());
    visit::freshen(&mut model.region, &mut own);
    let parts = privatise(model, &mut own, carries, counter);
    let unroll = Some(Unroll::By(l.unroll_factor().unwrap_or(1)));
    let mut together: Block = parts.iter().flat_map(Partials::declare).collect();
    let bulk = match choice.turns {
        true => along_rows(
            model,
            &Lanes { simd: choice.simd, count: lanes, lane, var: counter, row: base + lane, streams: None },
            own.clone(),
        ),
        false => share_loads(&model.region, choice.simd, counter, own.clone(), lanes > choice.narrow),
    };
    // A choice between a sum's old value and its new one is made lane by lane.
    let is_always = |fold: &Fold| {
        let chooses =
            |e: &Expr| e.any(&|it| matches!(it, Expr::Select(_)) && it.uses(&|var| fold.family.contains(&var)));
        let is_nested = |stmt: &Stmt| {
            !stmt.blocks().is_empty() && Effects::of(stmt.alone()).free().any(|var| fold.family.contains(&var))
        };
        !body.iter().any(|stmt| is_nested(stmt) || stmt.exprs().into_iter().any(chooses))
    };
    let is_sum = |carry: &Carry| matches!(carry, Carry::Fold(fold) if fold.op == BinOp::Add && fold.steps == 1 && is_always(fold));
    let sums = Vec::from_iter(carries.iter().zip(&parts).filter(|it| is_sum(it.0)).map(|it| it.1.own[0]));
    let round = [vec![Stmt::Let(counter, base + lane)], condense(bulk, &sums)].concat();
    together
        .push(Stmt::repeat(base, from.clone(), whole.clone(), Expr::index(lanes.into()), unroll, round).opened(l.open));
    if choice.maskable {
        let wanted = Expr::from(lane).cast(Ty::I32).below((&end - &whole).cast(Ty::I32));
        let last = vec![Stmt::Let(counter, &whole + lane), Stmt::when(wanted, vec![Stmt::Unit(own)])];
        together.push(Stmt::when((&whole).below(&end), last));
    }
    together.extend([butterfly(&mut model.region, &parts, lanes), commit(&mut model.region, &parts)].concat());

    let enough = (&count).at_least(if choice.maskable { FEW_MASKED } else { lanes.into() });
    out.push(Stmt::when(enough.clone(), vec![Stmt::Lanes(lane, lanes, together)]));
    if choice.maskable { Expr::select(enough, end, from) } else { whole }
}
