//! Drops the overflow checks that the types rule out, as of a product of two bytes, or of a short sum of those.

use crate::ir::range::Range;
use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, For, Stmt, UnOp, Var, visit};
use std::collections::{BTreeSet, HashMap};

type Known = HashMap<Var, Range>;

pub fn run(body: &mut Block) {
    if visit::any(body, &Stmt::is_check) {
        within(body, &Effects::of(body).assigned, &mut Known::new());
    }
}

fn within(block: &mut Block, mutable: &BTreeSet<Var>, known: &mut Known) {
    // The variables that still have their first values.
    let mut fresh = Known::new();
    block.retain_mut(|stmt| {
        let mut sums = Vec::new();
        match &*stmt {
            Stmt::Check(check) => return !cannot_overflow(&check.cond, known),
            Stmt::Let(var, value) if var.ty.is_int() => {
                let range = value.range_given(known);
                if mutable.contains(var) { &mut fresh } else { &mut *known }.insert(*var, range);
            }
            Stmt::For(l) => {
                let carried = Vec::from_iter(Effects::of(&l.body).carried());
                sums.extend(
                    carried
                        .iter()
                        .filter_map(|sum| Some((*sum, running_sum(l, *sum, *fresh.get(sum)?, mutable, known)?))),
                );
            }
            _ => {}
        }
        if !fresh.is_empty() {
            Effects::of(stmt.alone()).assigned.iter().for_each(|var| _ = fresh.remove(var));
        }
        known.extend(sums.iter().copied());
        stmt.blocks_mut().into_iter().for_each(|inner| within(inner, mutable, known));
        sums.iter().for_each(|(sum, _)| _ = known.remove(sum));
        true
    });
}

fn cannot_overflow(cond: &Expr, known: &Known) -> bool {
    let Expr::Unary(UnOp::Not, test) = cond else { return false };
    let Expr::Binary(op, sides) = &**test else { return false };
    let ([a, b], ty) = (sides.each_ref().map(|side| side.range_given(known)), sides[0].ty());
    op.overflow_of().filter(|_| ty.bits() <= 64).and_then(|op| op.range(a, b)).is_some_and(|range| ty.holds(range))
}

/// The values that `sum` has in a loop of constant length, if each iteration adds to it what is known to be small.
fn running_sum(l: &For, sum: Var, first: Range, mutable: &BTreeSet<Var>, known: &Known) -> Option<Range> {
    let trips = l.trips().filter(|&trips| {
        trips < 1 << 32 && sum.ty.bits() <= 64 && l.body.iter().all(|stmt| stmt.blocks().is_empty())
    })?;
    // Each variable that is `sum` as of the start of the iteration and some more, with how much.
    let (mut known, mut excess) = (known.clone(), HashMap::from([(sum, (0, 0))]));
    let mut step = (0, 0);
    for stmt in &l.body {
        let (Stmt::Let(var, value) | Stmt::Assign(var, value, _)) = stmt else { continue };
        let more = |e: &Expr| if let Expr::Var(from) = e { excess.get(from).copied() } else { None };
        let own = more(value).or_else(|| match value {
            Expr::Binary(BinOp::Add, sides) => {
                (0..2).find_map(|at| BinOp::Add.range(more(&sides[at])?, sides[1 - at].range_given(&known)))
            }
            _ => None,
        });
        if *var == sum {
            let own = own?;
            step = (step.0.min(own.0), step.1.max(own.1));
            excess.insert(sum, own);
        } else if !mutable.contains(var) && var.ty.is_int() {
            excess.extend(own.map(|own| (*var, own)));
            known.insert(*var, value.range_given(&known));
        }
    }
    BinOp::Add.range(first, BinOp::Mul.range(step, (0, trips))?).filter(|&all| sum.ty.holds(all))
}
