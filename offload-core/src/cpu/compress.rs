//! A long loop on the CPU that does something for some of its iterations, as a compaction does. The tests for a word of
//! iterations run on SIMD lanes, and the rest runs for the bits that are set, so no branch depends on the data.

use super::lanes::choose;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, For, Operators, Stmt, Ty, UnOp, Unroll, visit};
use crate::machine::Simd;
use crate::plan::Context;
use crate::simplify::prune;

const WORD: i64 = 64;

/// The code that ends in `mark` where an iteration passes its tests, and the code for such an iteration.
fn apart(body: &[Stmt], mark: &dyn Fn(Expr) -> Stmt) -> Option<[Block; 2]> {
    let (last, before) = body.split_last()?;
    let (test, chosen) = match last {
        Stmt::If(cond, chosen, otherwise) if otherwise.is_empty() => (mark(cond.clone()), chosen.clone()),
        Stmt::Scope(label, inner) => {
            let (head, tail) =
                inner.split_at(inner.iter().rposition(|stmt| visit::escape(stmt.alone()).is_some())? + 1);
            let passed = visit::flat_map(head.to_vec(), &mut |stmt, out| {
                out.extend((!matches!(stmt, Stmt::Break(own, _) if own == *label)).then_some(stmt))
            });
            (Stmt::Scope(*label, [head, &[mark(Expr::TRUE)]].concat()), [&passed, tail].concat())
        }
        _ => return None,
    };
    Some([[before, &[test]].concat(), [before, &chosen].concat()])
}

/// `l` has an `I64` variable and a step of 1.
pub fn compressed(cx: &mut Context, l: &For, simd: Simd) -> Option<Stmt> {
    let ([first, offset, nth], mut word) = ([(); 3].map(|()| cx.counter()), Vec::new());
    let bits = cx.declare(&mut word, Expr::int(Ty::U64, 0));
    let mark = |cond: Expr| Stmt::set(bits, bits | (cond.cast(Ty::U64) << Expr::from(offset).cast(Ty::U64)));
    let [tests, chosen] = apart(&l.body, &mark)?;
    Effects::of(&tests).carried().all(|var| var == bits).then_some(())?;
    let (mut tests, changes) = (prune(tests, &[bits]), Effects::of(&l.body));
    let chosen = prune(chosen, &Vec::from_iter(changes.carried()));
    let test = Effects::of(&tests);
    let is_apart = test.stored.is_empty()
        && test.allocated.is_empty()
        && test.loaded.is_disjoint(&changes.stored)
        && test.free().all(|var| !changes.assigned.contains(&var));
    // The second run of a test that has failed its check would go on with other values.
    let sure = !visit::any(&tests, &Stmt::is_check) && !l.open && l.hints.unroll.is_none();
    let pays = visit::depth(&tests) == 0 || choose(cx, &tests, l.var, simd, true).is_some();
    (is_apart && sure && pays && visit::depth(&chosen) == 0 && visit::escape(&l.body).is_none()).then_some(())?;

    cx.note(l.origin, "the tests run on SIMD lanes, and the rest only for the iterations that pass");
    visit::freshen(cx, &mut tests);
    visit::substitute(&mut tests, &[(l.var, first + offset)].into());
    word.push(For::new(offset, Expr::index(0), (&l.end - first).min(WORD), tests, l.origin).into());

    let of_bits = |op| Expr::unary(op, bits.into()).cast(Ty::I64);
    let next = [Stmt::Let(l.var, first + of_bits(UnOp::TrailingZeros)), Stmt::set(bits, bits & (bits - 1))];
    let (count, rolled) = (cx.bind(&mut word, of_bits(UnOp::CountOnes)), Some(Unroll::By(1)));
    word.push(Stmt::repeat(nth, Expr::index(0), count, Expr::index(1), rolled, [&next, &chosen[..]].concat()));
    Some(Stmt::repeat(first, l.start.clone(), l.end.clone(), Expr::index(WORD), rolled, word))
}
