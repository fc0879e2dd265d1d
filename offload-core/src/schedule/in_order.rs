//! Parallel loops as a nest of one axis, which keeps their iterations in source order.

use crate::access::flow::contain;
use crate::access::nest::{Axis, Nest};
use crate::ir::{Expr, For, Operators, Stmt, Ty};
use crate::model::Model;
use crate::model::verdict::Verdict;

/// The most iterations that [`For::count`] counts.
const MAX_POINTS: f64 = (1u64 << 56) as f64;

/// The iterations of `l`, which is parallel where `guard` holds.
pub fn nest(model: &mut Model, l: &For, guard: Expr) -> Nest {
    let counter = model.region.counter();
    let axis = Axis { unroll: l.unroll_factor(), open: l.open, ..Axis::new(counter, Expr::index(0), l.count()) };
    let body = l.iteration(counter.into(), l.body.clone());
    Nest { guard, ..Nest::boxed(vec![axis], contain(body), l.origin) }
}

/// The same for `l` and the parallel loops that are perfectly nested in it, as far as the host knows their bounds.
pub fn collapsed(model: &mut Model, l: &For, guard: Expr, is_known: &dyn Fn(&Expr) -> bool) -> Nest {
    let Some((Stmt::For(inner), values)) = l.body.split_last() else { return nest(model, l, guard) };
    let suits = |l: &For| is_known(&l.start) && is_known(&l.end) && l.hints.unroll.is_none();
    let is_perfect = values.iter().all(|stmt| matches!(stmt, Stmt::Let(_, value) if !value.loads()));
    let inner_guard = match &model.verdicts[&inner.var] {
        Verdict::Parallel(parallel) if parallel.is_plain() && is_perfect && suits(l) && suits(inner) => &parallel.guard,
        _ => return nest(model, l, guard),
    };
    let (rows, columns) = (l.count(), inner.count());
    let points = rows.clone().cast(Ty::F64) * columns.clone().cast(Ty::F64);
    let guard = guard & inner_guard & points.at_most(Expr::float(Ty::F64, MAX_POINTS));

    let (both, mut body) = (model.region.counter(), Vec::new());
    let row = model.region.bind(&mut body, both / &columns);
    let column = model.region.bind(&mut body, both - &row * &columns);
    body.extend(l.iteration(row, [values, &inner.iteration(column, inner.body.clone())].concat()));
    let joint = For { open: l.open, ..For::new(both, Expr::index(0), rows * columns, body, l.origin) };
    collapsed(model, &joint, guard, is_known)
}
