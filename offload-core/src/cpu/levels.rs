//! Whether code gains from the levels beyond AVX-512, each of which costs build time.

use crate::ir::poly::Poly;
use crate::ir::{Expr, Stmt, UnOp, visit};
use crate::machine::{Device, MAX_RECORD, Simd};
use crate::transform::words::Dots;

fn has_dots(stmt: &Stmt, simd: Simd) -> bool {
    matches!(stmt, Stmt::For(l) if Dots::of(l, Device::Cpu(simd), true).is_some())
}

/// Whether `code` counts bits, multiplies narrow integers, or takes bytes apart.
pub fn gains_from_vnni(code: &[Stmt]) -> bool {
    let mut gains = visit::any(code, &|stmt| has_dots(stmt, Simd::Vnni));
    visit::each(code, &mut |stmt| {
        let Stmt::For(l) = stmt else { return };
        visit::each_access(&l.body, &mut |access, _| {
            let step = access.index.last().and_then(|at| Poly::of(at)?.slope(l.var)?.as_constant());
            gains |= access.ty.bytes() == 1 && step.is_some_and(|step| (2..=MAX_RECORD).contains(&step));
        });
    });
    visit::each_expr(code, &mut |e| gains |= matches!(e, Expr::Unary(UnOp::CountOnes, _)));
    gains
}

pub fn gains_from_bf16(code: &[Stmt]) -> bool {
    visit::any(code, &|stmt| has_dots(stmt, Simd::Bf16) && !has_dots(stmt, Simd::Vnni))
}
