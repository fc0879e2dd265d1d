//! Asks a CPU's memory for what some code will read, while other work goes on.

use super::stage::Point;
use crate::access::strides::bytes_into;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, Region, Stmt, Storage, Ty, UnOp, Var, visit};
use crate::machine::cpu::LINE_BYTES;

/// For `count` values of `var` from `point` on, in each buffer that `code` goes through in small steps.
pub fn prefetch(region: &mut Region, code: &[Stmt], point: &Point, var: Var, count: &Expr) -> Block {
    let (declared, offset) = (Effects::of(code).declared, region.counter());
    let (mut seen, mut out) = (region.rows.clone(), Vec::new());
    visit::each_access(code, &mut |access, _| {
        let first = Expr::Load(access.clone()).substitute(point);
        if let Storage::Buffer(buffer) = region.array(access.array).storage
            && let Some(step @ 1..=1024) = bytes_into(region, access).and_then(|at| at.slope(var)?.as_constant())
            && !first.uses(&|used| declared.contains(&used))
            && !seen.contains(&buffer)
        {
            seen.push(buffer);
            let line = Stmt::Prefetch(Expr::unary(UnOp::Address, first) + Expr::from(offset).cast(Ty::U64));
            out.push(Stmt::rolled(
                offset,
                [Expr::index(0), count * step as i64 + (LINE_BYTES - 1)],
                LINE_BYTES,
                vec![line],
            ));
        }
    });
    out
}
