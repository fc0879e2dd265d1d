//! Whether code gains from the higher levels of an instruction set, each of which costs build time.

use crate::ir::poly::Poly;
use crate::ir::{Expr, Stmt, UnOp, visit};
use crate::machine::{Device, MAX_RECORD, Simd};
use crate::transform::words::Dots;

pub fn gains_from(simd: Simd, code: &[Stmt], fast_math: bool) -> bool {
    let has_dots = |test: &dyn Fn(Dots) -> bool| {
        visit::any(code, &|stmt| matches!(stmt, Stmt::For(l) if Dots::of(l, Device::Cpu(simd), true).is_some_and(test)))
    };
    match simd {
        Simd::Vnni => has_dots(&|_| true) || works_on_parts(code),
        Simd::Dot => has_dots(&|_| true),
        Simd::I8mm => has_dots(&|dots| dots.mixes_signs()),
        Simd::Bf16 | Simd::NeonBf16 => fast_math && has_dots(&|dots| dots.has_floats()),
        Simd::Baseline | Simd::Avx2 | Simd::Avx512 | Simd::Neon => true,
    }
}

/// Whether `code` counts bits or takes bytes apart.
fn works_on_parts(code: &[Stmt]) -> bool {
    let mut does = false;
    visit::each(code, &mut |stmt| {
        let Stmt::For(l) = stmt else { return };
        visit::each_access(&l.body, &mut |access, _| {
            let step = access.index.last().and_then(|at| Poly::of(at)?.slope(l.var)?.as_constant());
            does |= access.ty.bytes() == 1 && step.is_some_and(|step| (2..=MAX_RECORD).contains(&step));
        });
    });
    visit::each_expr(code, &mut |e| does |= matches!(e, Expr::Unary(UnOp::CountOnes, _)));
    does
}
