//! A thread takes a stack of points along an outer axis, and keeps the planes or rows that they share in its registers.

use crate::access::flow::contain;
use crate::access::nest::{Axis, Nest};
use crate::access::strides::in_normal_form;
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, Expr, Operators, Stmt, visit};
use crate::plan::Context;

/// The most points of a stack, and the most loads of all of them.
const HEIGHT: usize = 8;
const LOADS: usize = 64;

/// The nest with such stacks for its points, if points load what the next ones along some axis do.
pub fn in_stacks(cx: &mut Context, nest: &Nest) -> Option<Nest> {
    let (stored, mut loads) = (Effects::of(&nest.body).stored, Vec::new());
    visit::each_access(&nest.body, &mut |access, _| loads.extend((!stored.contains(&access.array)).then_some(access)));
    let at = nest.axes[..nest.axes.len() - 1].iter().position(|axis| {
        let place = |access: &Access, by: i64| -> Option<Vec<Poly>> {
            access.index.iter().map(|e| Poly::of(&e.substitute(&[(axis.var, axis.var + by)].into()))).collect()
        };
        let follows = |a: &Access, b: &Access| {
            a.array == b.array && a != b && place(a, 1).is_some_and(|it| Some(it) == place(b, 0))
        };
        loads.iter().any(|a| loads.iter().any(|b| follows(a, b)))
    })?;
    let (axis, height) = (&nest.axes[at], HEIGHT.min(LOADS / loads.len()).min(2 << (nest.axes.len() - 1)) as i64);
    let is_boxed = nest.inside == Expr::TRUE && nest.axes[..nest.axes.len() - 1].iter().all(|it| it.tight == it.bounds);
    (height > 1 && is_boxed && !nest.within_box().mentions(axis.var)).then_some(())?;

    let stack = Axis::new(cx.counter(), Expr::index(0), axis.len().div_ceil(height));
    let first = &axis.bounds[0] + stack.var * height;
    // Loads that are written alike are done once.
    let whole = Vec::from_iter((0..height).flat_map(|nth| {
        let mut point = contain(nest.body.clone());
        visit::freshen(cx, &mut point);
        visit::substitute(&mut point, &[(axis.var, &first + nth)].into());
        visit::map_accesses(&mut point, &mut in_normal_form);
        point
    }));
    let rest = Stmt::rolled(axis.var, [first.clone(), axis.bounds[1].clone()], 1, nest.body.clone());
    let mut stacked =
        Nest { body: vec![Stmt::If((first + height).at_most(&axis.bounds[1]), whole, vec![rest])], ..nest.clone() };
    stacked.axes[at] = stack;
    Some(stacked)
}
