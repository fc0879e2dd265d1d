//! Makes an inner loop count from its point, where it runs over a window that slides with that point. Neighbouring points
//! then take their iterations in step.

use crate::ir::poly::Poly;
use crate::ir::{BinOp, Block, Expr, For, Operators, Region, Stmt, Ty, Var, visit};

/// The values of which `bound` is the greatest or the least, according to `op`, with `more` added to each.
fn limits(bound: &Expr, op: BinOp, more: i64) -> Option<Vec<Poly>> {
    match bound {
        Expr::Binary(own, sides) if *own == op => {
            Some([limits(&sides[0], op, more)?, limits(&sides[1], op, more)?].concat())
        }
        Expr::Binary(BinOp::Add, sides) if sides[1].as_int().is_some() => {
            limits(&sides[0], op, more + sides[1].as_int()? as i64)
        }
        _ => Some(vec![Poly::of(&(bound + more))?]),
    }
}

/// `body` with each window around one of `points` as a loop of fixed bounds, which tests the limits that cut it short.
/// `is_fixed` tells the variables that are the same at all points.
pub fn to_offsets(region: &mut Region, body: Block, points: &[Var], is_fixed: &dyn Fn(Var) -> bool) -> Block {
    visit::flat_map(body, &mut |stmt, out| match &stmt {
        Stmt::For(l) => out.push(points.iter().find_map(|&x| shifted(region, l, x, is_fixed)).map_or(stmt, Stmt::from)),
        _ => out.push(stmt),
    })
}

fn shifted(region: &mut Region, l: &For, x: Var, is_fixed: &dyn Fn(Var) -> bool) -> Option<For> {
    (l.is_regular() && !l.open && !visit::any(&l.body, &Stmt::may_stop)).then_some(())?;
    let [mut starts, mut ends] = [limits(&l.start, BinOp::Max, 0)?, limits(&l.end, BinOp::Min, 0)?];
    let slope = ends.iter().map(|end| end.coefficient(&[x])).find(|&slope| slope != 0)?;
    let origin = Poly::from(x).scaled(slope);
    let take = |all: &mut Vec<Poly>| {
        let at = all.iter().position(|it| it.minus(&origin).vars().all(is_fixed))?;
        Some(all.remove(at).minus(&origin).expr(Ty::I64))
    };
    let (start, end, offset) = (take(&mut starts)?, take(&mut ends)?, region.counter());
    let (place, mut body) = (origin.plus(&offset.into()).expr(Ty::I64), l.body.clone());
    visit::substitute(&mut body, &[(l.var, place.clone())].into());
    let tests = starts.iter().map(|it| (&place).at_least(it.expr(Ty::I64)));
    let inside = tests.chain(ends.iter().map(|it| (&place).below(it.expr(Ty::I64)))).reduce(|all, one| all & one);
    if let Some(inside) = inside {
        let mut test = Vec::new();
        let inside = region.declare(&mut test, inside);
        body = [test, vec![Stmt::when(inside.into(), body)]].concat();
    }
    Some(For { var: offset, start, end, ..l.with_body(body) })
}
