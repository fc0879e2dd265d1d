//! Lets the iterations of a loop that can end early run in parallel, if what they change has no say in that.
//!
//! A copy of the body up to its last way out, without effects, finds the first iteration that would leave the loop or
//! panic there. It takes ever larger blocks of the range, so it does not go far beyond an early find. Then the iterations
//! before that one run as a loop that cannot end early, unless they do nothing, and at last that one itself.

use crate::ir::visit::{self, Effects};
use crate::ir::{ArrayId, BinOp, Block, Expr, For, Hints, Label, Operators, Order, Region, Stmt, Ty, Var};

/// The iterations of the first block. Each next one is twice as long until that is worth threads, and from then on a
/// quarter of those so far, which bounds the work that is done in vain.
const FIRST_BLOCK: i64 = 1 << 7;
const THREADED_BLOCK: i64 = 1 << 15;
/// So many short iterations come before the blocks, one by one, since many searches end at once.
const PROBED: i64 = 32;

/// Appends the parallel form of the loop, if it has one. A search that only serves the loop's effects is `incidental`.
pub fn in_blocks(region: &mut Region, counted: &For, incidental: &mut Vec<Var>, out: &mut Block) -> bool {
    let is_short = counted.trips().is_some_and(|trips| trips < 64);
    if is_short || counted.hints.order == Some(Order::Sequential) || visit::escape(&counted.body).is_none() {
        return false;
    }
    let body = &counted.body[..];
    let Some(last) = body.iter().rposition(|stmt| visit::escape(stmt.alone()).is_some()) else { return false };
    let changes = Effects::of(&body[last + 1..]);
    let whole = Effects::of(body);
    let has_effects = changes.changed().any(|array| !whole.allocated.contains(&array))
        || changes.carried().any(|var| !whole.declared.contains(&var));
    let head = if has_effects { &body[..=last] } else { body };
    let number = |value: i64| Expr::int(Ty::U64, value.into());
    let (none, start) = (number(-1), counted.start.clone());
    let (found, k) = (region.new_var("", Ty::U64), region.new_var("", Ty::U64));
    let (iteration, end) = (region.new_label(), region.new_label());
    let report = [Stmt::set(found, found.min(k)), Stmt::Break(iteration, counted.origin)];
    let at = |k: Expr| [Stmt::Let(counted.var, &start + k.cast(counted.var.ty))].into_iter().chain(head.to_vec());
    let mut trial = without_effects(at(k.into()).collect(), &mut Vec::new(), &report);

    // An iteration that the plain loop never gets to might not end.
    let effects = Effects::of(&trial);
    let is_harmless = effects.stored.is_empty() && effects.carried().all(|var| var == found);
    let is_steered = changes.carried().any(|var| effects.free().any(|read| read == var))
        || changes.changed().any(|array| effects.loaded.contains(&array) && !is_elementwise(counted, array));
    if !is_harmless || is_steered || visit::any(&trial, &|stmt| matches!(stmt, Stmt::Loop(..) | Stmt::Alloc(_))) {
        return false;
    }
    super::rename_all(region, &mut trial);

    let wide = if start.ty().is_signed() { Ty::I64 } else { Ty::U64 };
    let span = (counted.end.clone().cast(wide) - start.clone().cast(wide)).cast(Ty::U64);
    let runs = (&start).op(if counted.inclusive { BinOp::Le } else { BinOp::Lt }, &counted.end);
    let total =
        region.bind(out, Expr::select(runs, span.op(BinOp::SaturatingAdd, i64::from(counted.inclusive)), number(0)));
    let probed = region.bind(out, (&total).min(if visit::depth(&trial) == 0 { PROBED } else { 0 }));
    let (done, width) = (region.declare(out, probed.clone()), region.declare(out, number(FIRST_BLOCK)));
    let in_order = Hints { unroll: None, order: Some(Order::Sequential) };
    let mut search = Vec::new();
    if visit::depth(&trial) == 0 {
        let report = [Stmt::set(found, k.into()), Stmt::Break(end, counted.origin)];
        let body = without_effects(at(k.into()).collect(), &mut Vec::new(), &report);
        search.push(For { hints: in_order, ..For::new(k, number(0), probed, body, counted.origin) }.into());
        super::rename_all(region, &mut search);
    }
    let mut round = Vec::new();
    let from = region.bind(&mut round, done.into());
    let to = region.bind(&mut round, &from + width.min(&total - &from));
    round.extend([
        For {
            hints: counted.hints,
            ..For::new(k, from, to.clone(), vec![Stmt::Scope(iteration, trial)], counted.origin)
        }
        .into(),
        Stmt::when(found.op(BinOp::Ne, &none) | (&to).equals(total), vec![Stmt::Break(end, counted.origin)]),
        Stmt::set(done, to),
        Stmt::set(width, (width.min(THREADED_BLOCK / 2) * 2).max(done / 4)),
    ]);
    search.push(Stmt::Loop(round, in_order, counted.origin));
    out.extend([Stmt::Let(found, none.clone()), Stmt::Scope(end, search)]);
    if has_effects {
        let passed = without_effects(head.to_vec(), &mut Vec::new(), &[]);
        let stop = &start + Expr::from(found).cast(start.ty()) - i64::from(counted.inclusive);
        let end = (&counted.end).min(Expr::select(found.equals(&none), counted.end.clone(), stop));
        let before = For { end, ..counted.with_body([&passed, &body[last + 1..]].concat()) };
        let mut before = vec![Stmt::when(found.op(BinOp::Ne, 0), vec![before.into()])];
        super::rename_all(region, &mut before);
        out.extend(before);
        incidental.push(k);
    }
    out.push(Stmt::when(found.op(BinOp::Ne, none), at(found.into()).collect()));
    true
}

/// Whether each iteration touches only the element, or the row, that has its own number.
fn is_elementwise(counted: &For, array: ArrayId) -> bool {
    let mut own = true;
    visit::each_access(&counted.body, &mut |access, _| {
        own &= access.array != array || access.index[0] == counted.var.into()
    });
    own
}

/// The block, with `report` for each way to leave the scopes in `inside` or to panic.
fn without_effects(block: Block, inside: &mut Vec<Label>, report: &[Stmt]) -> Block {
    // What leads straight to a way out need not be done.
    let is_straight = |stmt: &Stmt| !visit::any(stmt.alone(), &|it| matches!(it, Stmt::Break(..)));
    let (mut block, mut ending) = (block, Vec::new());
    if block.pop_if(|last| matches!(last, Stmt::Break(label, _) if !inside.contains(label))).is_some() {
        while block.pop_if(|last| is_straight(last)).is_some() {}
        ending = report.to_vec();
    }
    let change = |mut stmt: Stmt| {
        match &stmt {
            Stmt::Check(check) => return Stmt::when(!&check.cond, report.to_vec()),
            Stmt::Break(label, _) if !inside.contains(label) => return Stmt::when(Expr::TRUE, report.to_vec()),
            Stmt::Scope(label, _) => inside.push(*label),
            _ => {}
        }
        stmt.blocks_mut().into_iter().for_each(|inner| *inner = without_effects(std::mem::take(inner), inside, report));
        stmt
    };
    block.into_iter().map(change).chain(ending).collect()
}
