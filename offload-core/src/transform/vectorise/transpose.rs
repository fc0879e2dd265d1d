//! Lanes that each walk along a row of their own load 16 bytes of it at a time, which are transposed in registers.

use crate::access::strides::{Along, Stride};
use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, Block, Expr, For, Region, Stmt, Storage, UnOp, Unroll, Var, visit};
use crate::model::work;

/// Beside more operations than this, it does not matter how the lanes load.
const LIGHT: f64 = 24.0;

/// `body` for lanes across `var`, with its walks along rows in such steps.
pub fn transpose_rows(region: &mut Region, var: Var, body: Block) -> Block {
    let (across, mut walks) = (Along::new(region, &body, var), Vec::new());
    visit::each(&body, &mut |stmt| {
        if let Stmt::For(l) = stmt
            && !across.divergence.affects(stmt)
        {
            walks.push((l.var, walked(region, l, &across)));
        }
    });
    visit::flat_map(body, &mut |stmt, out| match &stmt {
        Stmt::For(l) => match walks.iter().find(|(var, loads)| *var == l.var && !loads.is_empty()) {
            Some((_, loads)) => out.extend(in_steps(region, l, loads)),
            None => out.push(stmt),
        },
        _ => out.push(stmt),
    })
}

/// The loads that every iteration of `l` does, each of the element after the last iteration's.
fn walked(region: &Region, l: &For, across: &Along) -> Vec<Access> {
    let effects = Effects::of(&l.body);
    let is_irregular = |stmt: &Stmt| stmt.is_loop() || stmt.may_stop() || matches!(stmt, Stmt::Alloc(_));
    let is_plain = l.is_regular() && l.hints.unroll.is_none() && l.trips().is_none_or(|trips| trips >= 8);
    let is_walk = |access: &Access| {
        let array = region.array(access.array);
        let changes =
            |e: &Expr| e.loads() || e.uses(&|var| effects.declared.contains(&var) || effects.assigned.contains(&var));
        let steps =
            access.index.iter().zip(&array.dims).try_fold(0, |bytes, (e, dim)| match e.uses(&|var| var == l.var) {
                true => Some(bytes + Poly::of(e)?.slope(l.var)?.as_constant()?.checked_mul(dim.stride.as_int()?)?),
                false => Some(bytes),
            });
        matches!(access.ty.bytes(), 4 | 8)
            && steps == Some(access.ty.bytes().into())
            && matches!(across.stride(access), Stride::Short | Stride::Long)
            && array.storage != Storage::Local
            && !effects.stored.contains(&access.array)
            && !access.index.iter().any(changes)
    };
    let mut loads = Vec::new();
    if is_plain && work::size(&l.body) <= LIGHT && !visit::any(&l.body, &is_irregular) {
        for stmt in &l.body {
            visit::own_accesses(stmt, &mut |access, _| {
                loads.extend((is_walk(access) && !loads.contains(access)).then(|| access.clone()))
            });
        }
    }
    loads
}

fn in_steps(region: &mut Region, l: &For, loads: &[Access]) -> Block {
    let run = |access: &Access| 16 / access.ty.bytes() as i64;
    let (first, step) = (region.counter(), loads.iter().map(run).fold(1, i64::max));
    let (mut out, mut round) = (Vec::new(), Vec::new());
    let end = region.bind(&mut out, &l.start + (l.count() & -step));
    let operands = Vec::from_iter(loads.iter().cloned().map(Expr::Load));
    for at in 0..step {
        let ahead = loads.iter().zip(&operands).map(|(access, operand)| {
            let start = operand.substitute(&[(l.var, first + (at - at % run(access)))].into());
            (operand.clone(), Expr::Unary(UnOp::Ahead((at % run(access)) as u8), Box::new(start)))
        });
        let mut copy = l.body.clone();
        visit::replace_all(&mut copy, &Vec::from_iter(ahead));
        visit::substitute(&mut copy, &[(l.var, first + at)].into());
        visit::freshen(region, &mut copy);
        round.extend(copy);
    }
    let rolled = Some(Unroll::By(1));
    out.push(Stmt::repeat(first, l.start.clone(), end.clone(), Expr::index(step), rolled, round));
    out.push(Stmt::repeat(l.var, end, l.end.clone(), Expr::index(1), rolled, l.body.clone()));
    out
}
