//! Asks a CPU's memory for what some code will read, while other work goes on.

use super::stage::Point;
use crate::access::strides::bytes_into;
use crate::ir::visit::Effects;
use crate::ir::{Access, Block, Expr, Region, Stmt, Storage, Ty, UnOp, Unroll, Var, visit};
use crate::machine::cpu::{AHEAD_BYTES, LINE_BYTES};
use std::collections::BTreeSet;

/// For `count` values of `var` from `point` on, in each buffer that `code` goes through in small steps.
pub fn prefetch(region: &mut Region, code: &[Stmt], point: &Point, var: Var, count: &Expr) -> Block {
    let mut elements = Vec::new();
    visit::each_access(code, &mut |access, _| elements.push(access.clone()));
    prefetch_elements(region, &elements, &Effects::of(code).declared, point, var, count)
}

/// The same for some elements, unless they depend on `unknown` variables. The point need not exist, so nothing is loaded for it.
pub fn prefetch_elements(
    region: &mut Region,
    elements: &[Access],
    unknown: &BTreeSet<Var>,
    point: &Point,
    var: Var,
    count: &Expr,
) -> Block {
    let (mut seen, mut out) = (region.rows.clone(), Vec::new());
    for access in elements {
        let first = Expr::Load(access.clone()).substitute(point);
        if let Storage::Buffer(buffer) = region.array(access.array).storage
            && let Some(step @ 1..=1024) = bytes_into(region, access).and_then(|at| at.slope(var)?.as_constant())
            && !first.uses(&|used| unknown.contains(&used))
            && !access.index.iter().any(Expr::loads)
            && !seen.contains(&buffer)
        {
            seen.push(buffer);
            let (offset, end) = (region.counter(), count * step as i64 + (LINE_BYTES - 1));
            let line = Stmt::Prefetch(Expr::unary(UnOp::Address, first) + Expr::from(offset).cast(Ty::U64));
            let unroll = if end.as_int().is_some_and(|end| end <= 1024) { Unroll::Full } else { Unroll::By(1) };
            out.push(Stmt::repeat(offset, Expr::index(0), end, Expr::index(LINE_BYTES), Some(unroll), vec![line]));
        }
    }
    out
}

/// For what follows some elements at `point`, in each of their arrays.
pub fn prefetch_streams(region: &Region, elements: &[Access], point: &Point) -> Block {
    let (mut seen, mut out) = (Vec::new(), Vec::new());
    for access in elements {
        let storage = &region.array(access.array).storage;
        if matches!(storage, Storage::Buffer(_)) && !seen.contains(&storage) {
            seen.push(storage);
            let here = Expr::unary(UnOp::Address, Expr::Load(access.clone()).substitute(point));
            out.push(Stmt::Prefetch(here + Expr::int(Ty::U64, AHEAD_BYTES)));
        }
    }
    out
}
