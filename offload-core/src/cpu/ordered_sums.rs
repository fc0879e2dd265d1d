//! Computes the costly terms of a float sum on SIMD lanes, and adds them one by one, so that the sum keeps its order.

use super::lanes::choose;
use crate::access::independence::spreadable_if;
use crate::ir::{BinOp, Block, Expr, For, Operators, Stmt, Storage, Unroll, visit};
use crate::machine::Simd;
use crate::model::carried::{Carry, Fold};
use crate::model::work;
use crate::plan::Context;
use crate::transform::distribute::Expansion;
use crate::transform::reduction::identity;
use crate::transform::vectorise::Choice;

/// Fewer operations than this for each sum are done while it waits for its last addition anyway.
const COSTLY: f64 = 12.0;
/// With this many, the last few terms too are computed on lanes, of which the others are idle.
const WORTH_A_MASK: f64 = 40.0;

/// The sums and products that `l` carries, if each takes one term an iteration at most, and lanes pay.
pub fn ordered_folds(cx: &Context, l: &For, simd: Simd) -> Option<(Vec<Fold>, Choice)> {
    let in_order = |carry: Carry| match carry {
        Carry::Fold(fold) if fold.var.ty.is_float() && fold.steps == 1 => {
            let updates = |stmt: &Stmt| matches!(stmt, Stmt::Assign(var, ..) if fold.family.contains(var));
            let repeats = |stmt: &Stmt| stmt.is_loop() && visit::any(stmt.alone(), &updates);
            (matches!(fold.op, BinOp::Add | BinOp::Mul) && !visit::any(&l.body, &repeats)).then_some(fold)
        }
        _ => None,
    };
    // The terms of an iteration that has failed a check would have no value.
    let plain = l.hints.unroll.is_none() && visit::escape(&l.body).is_none() && !visit::any(&l.body, &Stmt::is_check);
    let carries = spreadable_if(l, &|_| true).filter(|_| plain && simd != Simd::Baseline)?;
    let folds: Vec<Fold> = carries.into_iter().map(in_order).collect::<Option<_>>()?;
    let choice = choose(cx, &l.body, l.var, simd, false).filter(|choice| choice.contiguous)?;
    let size = work::size(&l.body);
    let is_worth = size >= COSTLY * folds.len() as f64 && l.trips().is_none_or(|trips| trips >= choice.narrow.into());
    // Each term is stored, loaded and added alone.
    let speedup = size / (size / choice.speedup + 3.0 * folds.len() as f64);
    (is_worth && speedup > 1.2).then_some((folds, Choice { speedup, ..choice }))
}

pub fn in_order(cx: &mut Context, l: &For, folds: &[Fold], choice: Choice) -> Block {
    cx.note(l.origin, "the terms are computed on SIMD lanes, and added in their order");
    let (mut out, lanes, rolled) = (Vec::new(), i64::from(choice.narrow), Some(Unroll::By(1)));
    let count = cx.bind(&mut out, l.count());
    let (whole, base) = (cx.bind(&mut out, &count & -lanes), cx.counter());
    let bulk = round(cx, l, folds, choice.narrow, base.into(), None);
    out.push(Stmt::repeat(base, Expr::index(0), whole.clone(), Expr::index(lanes), rolled, bulk));
    out.push(if work::size(&l.body) >= WORTH_A_MASK {
        Stmt::when((&whole).below(&count), round(cx, l, folds, choice.narrow, whole, Some(count)))
    } else {
        let rest = cx.counter();
        Stmt::repeat(rest, whole, count, Expr::index(1), rolled, l.iteration(rest.into(), l.body.clone()))
    });
    out
}

/// So many iterations from number `base`, but none from `end` on.
fn round(cx: &mut Context, l: &For, folds: &[Fold], lanes: u32, base: Expr, end: Option<Expr>) -> Block {
    let ([lane, at], all) = ([(); 2].map(|()| cx.counter()), Expr::index(lanes.into()));
    let mut terms = l.iteration(&base + lane, l.body.clone());
    if let Some(end) = end {
        terms = vec![Stmt::when((base + lane).below(end), terms)];
    }
    let mut names = visit::fresh_names(cx, &terms);
    names.extend(folds.iter().map(|fold| (fold.var, cx.new_var("", fold.var.ty))));
    visit::rename(&mut terms, &names);
    let starts = folds.iter().map(|fold| Stmt::Let(names[&fold.var], identity(fold.op, fold.var.ty)));
    let additions = folds.iter().map(|fold| Stmt::set(fold.var, fold.var.op(fold.op, names[&fold.var]))).collect();
    let parts = [starts.chain(terms).collect(), additions];
    let passed = Expansion::of(cx, &parts, Storage::Local, std::slice::from_ref(&all));
    let [terms, additions] =
        [(0, lane), (1, at)].map(|(part, own)| passed.part(cx, parts[part].clone(), &[own.into()]));
    let additions = Stmt::repeat(at, Expr::index(0), all, Expr::index(1), Some(Unroll::Full), additions);
    [passed.allocs(), vec![Stmt::Lanes(lane, lanes, terms), additions]].concat()
}
