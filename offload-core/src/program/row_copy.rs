//! Copies a short row that a point reads again and again, as when it is compared with every centre of a clustering, into
//! an array of the point's own. Neighbouring points have their copies side by side, on SIMD lanes and on a GPU.

use crate::access::flow::surely_run;
use crate::access::strides::{Along, Stride};
use crate::ir::visit::Effects;
use crate::ir::{Access, Block, Expr, For, Hints, Operators, Order, Stmt, Storage, Var, visit};
use crate::machine::Device;
use crate::plan::Context;
use crate::transform::stage::{Operand, Point};

/// A longer row fills the lanes or a warp by itself.
const LONGEST: i64 = 128;
/// The readings that pay for a copy.
const FEWEST: i64 = 4;

/// A load in the loop `inner`, which the loop at a position of the body repeats.
struct Row {
    at: usize,
    inner: For,
    access: Access,
    /// Whether the sizes suit a copy.
    pays: Expr,
}

/// `body` with such a copy for each of that many values of `x`, and the condition under which to prefer it.
/// The host knows the variables from outside, except for those that are `hidden`.
pub fn with_row_copy(cx: &mut Context, body: &[Stmt], x: Var, points: Expr, hidden: &[Var]) -> Option<(Expr, Block)> {
    let Row { at, inner, access, pays } =
        repeated_row(cx, body, x, hidden).filter(|row| !cx.is_in(&cx.ragged, row.access.array))?;
    let (copy, counter) = (cx.temporary(access.ty, Storage::Local, [Expr::index(LONGEST)]), cx.counter());
    let hints = Hints { unroll: None, order: Some(Order::Sequential) };
    let (mut body, own) = (body.to_vec(), cx.element(copy, [inner.var - &inner.start]));
    visit::each_mut(&mut body[at..=at], &mut |stmt| match stmt {
        Stmt::For(l) if l.var == inner.var => {
            l.hints.order = hints.order;
            visit::replace(&mut l.body, &mut |e| {
                matches!(e, Expr::Load(read) if *read == access).then(|| Expr::Load(own.clone()))
            });
        }
        _ => {}
    });
    let fill = Operand::new(cx, Vec::new(), Expr::Load(access)).copy(cx, &Point::new(), Expr::TRUE, None, own);
    let fill = inner.iteration(counter.into(), fill);
    let fill = For { hints, ..For::new(counter, Expr::index(0), inner.count(), fill, inner.origin) };
    body.splice(at..at, [Stmt::Alloc(copy), fill.into()]);
    cx.note(
        inner.origin,
        format!("each iteration copies the row that this loop reads, if it is at most {LONGEST} long"),
    );
    Some((pays & points.at_least(if cx.device == Device::Gpu { 4096 } else { 16 }), body))
}

fn repeated_row(cx: &Context, body: &[Stmt], x: Var, hidden: &[Var]) -> Option<Row> {
    let (effects, across) = (Effects::of(body), Along::new(cx, body, x));
    let inside = |var| effects.declared.contains(&var) || effects.assigned.contains(&var);
    let unknown = |var| inside(var) || hidden.contains(&var) || cx.on_device.contains(&var);
    let fixed = |l: &For| l.is_regular() && !l.open && [&l.start, &l.end].iter().all(|e| !e.uses(&unknown));
    let loops = |block| {
        surely_run(block).into_iter().filter_map(move |stmt| match stmt {
            Stmt::For(l) if fixed(l) && l.trips().is_none_or(|trips| trips > 8) => Some(&**l),
            _ => None,
        })
    };
    loops(body).find_map(|outer| {
        let at = body.iter().position(|stmt| stmt.declares() == Some(outer.var))?;
        loops(&outer.body).find_map(|inner| {
            let mut found = None;
            for stmt in surely_run(&inner.body) {
                visit::own_accesses(stmt, &mut |access, _| {
                    let reads = |test: &dyn Fn(Var) -> bool| access.index.iter().any(|e| e.uses(test));
                    let steady = !effects.stored.contains(&access.array) && !access.index.iter().any(Expr::loads);
                    let row = reads(&|var| var == inner.var) && !reads(&|var| var != inner.var && inside(var));
                    let jumps = matches!(across.stride(access), Stride::Short | Stride::Long);
                    found = found.or((steady && row && jumps && access.ty.bits() <= 64).then_some(access));
                });
            }
            let pays = inner.count().at_most(LONGEST) & outer.count().at_least(FEWEST);
            let access = found.filter(|_| pays != Expr::FALSE)?.clone();
            Some(Row { at, inner: inner.with_body(Vec::new()), access, pays })
        })
    })
}
