//! Element-wise GPU kernels in which a thread takes 16 bytes at once, where the addresses allow it.

use crate::access::nest::{Axis, Nest};
use crate::access::strides::bytes_into;
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, Block, Expr, For, Operators, Region, Stmt, Ty, UnOp, Var, visit};
use crate::model::work;
use crate::plan::Context;

/// A body of more operations than this does not wait for memory.
const LIGHT: f64 = 40.0;

/// The nest with runs of points along its last axis, and the condition that all runs are aligned.
pub fn in_runs(cx: &mut Context, nest: &Nest) -> Option<(Nest, Expr)> {
    let (x, outer) = nest.axes.split_last()?;
    let branches = |stmt: &Stmt| !stmt.blocks().is_empty() || stmt.is_check() || matches!(stmt, Stmt::Alloc(_));
    (nest.within_box() == Expr::TRUE && !visit::any(&nest.body, &branches) && work::size(&nest.body) <= LIGHT)
        .then_some(())?;
    let (declared, mut accesses) = (Effects::of(&nest.body).declared, Vec::<&Access>::new());
    visit::each_access(&nest.body, &mut |access, _| accesses.push(access));
    accesses.iter().all(|access| access.index.iter().all(|e| !e.uses(&|var| declared.contains(&var)))).then_some(())?;
    accesses.retain(|access| access.index.iter().any(|e| e.uses(&|var| var == x.var)));
    let run = accesses.iter().map(|access| (16 / access.ty.bytes() as i64).min(4)).min().filter(|&run| run > 1)?;

    let corner = Vec::from_iter(nest.axes.iter().map(|axis| (axis.var, axis.bounds[0].clone())));
    let aligned = alignment(cx, &accesses, run, &corner)?;
    let (group, lane) = (Axis::new(cx.counter(), Expr::index(0), x.len().div_ceil(run)), cx.counter());
    let first = &x.bounds[0] + group.var * run;
    let whole: Block = [&[Stmt::Let(x.var, &first + lane)], &nest.body[..]].concat();
    let rest = For::new(x.var, first.clone(), x.bounds[1].clone(), nest.body.clone(), nest.origin);
    let body = vec![Stmt::If(
        (first + run).at_most(&x.bounds[1]),
        vec![Stmt::Lanes(lane, run as u32, whole)],
        vec![rest.into()],
    )];
    Some((Nest { axes: [outer, &[group]].concat(), body, ..nest.clone() }, aligned))
}

/// When each `run` of the elements is aligned, if those are neighbours along the last of some variables. `corner` has their
/// first values.
pub fn alignment(region: &Region, accesses: &[&Access], run: i64, corner: &[(Var, Expr)]) -> Option<Expr> {
    let ((x, outer), point) = (corner.split_last()?, corner.iter().cloned().collect());
    let (mut aligned, mut seen) = (Expr::TRUE, Vec::<(&Access, Poly)>::new());
    for &access in accesses {
        let size = access.ty.bytes() as i64;
        let bytes = bytes_into(region, access)?;
        let step =
            |var: Var| bytes.slope(var).filter(|slope| slope.vars().all(|var| corner.iter().all(|it| it.0 != var)));
        // Neighbours, as in a stencil, are never all aligned.
        let clashes = |(other, at): &(&Access, Poly)| {
            other.array == access.array
                && bytes.minus(at).as_constant().is_some_and(|gap| gap % i128::from(run * size) != 0)
        };
        (step(x.0)?.as_constant()? == size.into() && !seen.iter().any(clashes)).then_some(())?;
        let first = Expr::unary(UnOp::Address, Expr::Load(access.clone()).substitute(&point)).cast(Ty::I64);
        let all = outer.iter().try_fold(first, |all, axis| Some(all | step(axis.0)?.expr(Ty::I64)))?;
        aligned = aligned & (all & (run * size - 1)).equals(0);
        seen.push((access, bytes));
    }
    Some(aligned)
}
