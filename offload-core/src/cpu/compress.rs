//! A long loop on the CPU that does something for some of its iterations, as a compaction does. The tests for a word of
//! iterations run on SIMD lanes, and the rest runs for the bits that are set, so no branch depends on the data.

use crate::ir::visit::Effects;
use crate::ir::{Expr, For, Operators, Stmt, Ty, UnOp, Unroll, visit};
use crate::plan::Context;

const WORD: i64 = 64;

/// `l` has an `I64` variable and a step of 1.
pub fn compressed(cx: &mut Context, l: &For) -> Option<Stmt> {
    let (Stmt::If(cond, chosen, otherwise), before) = l.body.split_last()? else { return None };
    let (changes, mut test) = (Effects::of(&l.body), Effects::of(before));
    test.add(cond);
    let apart = test.stored.is_empty()
        && test.loaded.is_disjoint(&changes.stored)
        && test.free().all(|var| !Effects::of(chosen).assigned.contains(&var))
        && test.carried().next().is_none();
    let straight = !visit::any(&l.body, &Stmt::is_loop) && visit::escape(&l.body).is_none();
    // The second run of a test that has failed its check would go on with other values.
    let sure = !visit::any(before, &Stmt::is_check) && !l.open && l.hints.unroll.is_none();
    (otherwise.is_empty() && apart && straight && sure).then_some(())?;

    cx.note(l.origin, "the tests run on SIMD lanes, and the rest only for the iterations that pass");
    let [first, offset, nth] = [(); 3].map(|()| cx.counter());
    let mut word = Vec::new();
    let bits = cx.declare(&mut word, Expr::int(Ty::U64, 0));
    let bit = cond.clone().cast(Ty::U64) << Expr::from(offset).cast(Ty::U64);
    let mut tests = [before, &[Stmt::set(bits, bits | bit)]].concat();
    visit::freshen(cx, &mut tests);
    visit::substitute(&mut tests, &[(l.var, first + offset)].into());
    word.push(For::new(offset, Expr::index(0), (&l.end - first).min(WORD), tests, l.origin).into());

    let of_bits = |op| Expr::unary(op, bits.into()).cast(Ty::I64);
    let next = [Stmt::Let(l.var, first + of_bits(UnOp::TrailingZeros)), Stmt::set(bits, bits & (bits - 1))];
    let (count, rolled) = (cx.bind(&mut word, of_bits(UnOp::CountOnes)), Some(Unroll::By(1)));
    word.push(Stmt::repeat(nth, Expr::index(0), count, Expr::index(1), rolled, [&next, before, chosen].concat()));
    Some(Stmt::repeat(first, l.start.clone(), l.end.clone(), Expr::index(WORD), rolled, word))
}
