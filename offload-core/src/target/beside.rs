//! Lanes that lie side by side take their neighbours' elements from registers. Under AVX-512 that is one instruction,
//! while nearly every load would straddle two cache lines.

use super::reuse::replace_operands;
use super::{Device, Simd, Target};
use crate::ir::{Access, Block, Expr, Stmt, UnOp, Var, visit, visit::Effects};
use crate::model::poly::Poly;
use crate::schedule::strides::{Along, Stride};

/// The most places between an element and the one that is loaded for it.
const REACH: i128 = 4;

/// How many places `other` lies after `access` in the same row.
fn places(access: &Access, other: &Access) -> Option<i128> {
    let ((last, row), (other_last, other_row)) = (access.index.split_last()?, other.index.split_last()?);
    (access.array == other.array && row == other_row).then_some(())?;
    Poly::of(other_last)?.minus(&Poly::of(last)?).as_constant().filter(|places| places.abs() <= REACH)
}

impl Target<'_> {
    /// `body` for several registers of lanes across `var`.
    pub(super) fn beside(&self, var: Var, mut body: Block) -> Block {
        let may_stop = |stmt: &Stmt| stmt.is_check() || matches!(stmt, Stmt::Break(..));
        if self.device != Device::Cpu(Simd::Avx512) || visit::any(&body, &may_stop) {
            return body;
        }
        let (along, mutable) = (Along::new(&self.model.region, &body, var), Effects::of(&body).assigned);
        let is_dense = |access: &Access| {
            matches!(access.ty.bytes(), 4 | 8)
                && along.stride(access) == Stride::Unit
                && !access.index.iter().any(|e| e.uses(&|used| mutable.contains(&used)))
        };
        let mut loads = Vec::new();
        for stmt in body.iter().filter(|stmt| stmt.blocks().is_empty()) {
            visit::own_accesses(stmt, &mut |access, writes| {
                loads.extend((!writes && is_dense(access) && !loads.contains(access)).then(|| access.clone()))
            });
        }
        let mut shifts = Vec::new();
        while let Some(first) = loads.first().cloned() {
            let mut row = Vec::from_iter(loads.extract_if(.., |other| places(&first, other).is_some()));
            row.sort_by_key(|other| places(&first, other));
            let middle = row.remove(row.len() / 2);
            shifts.extend(row.into_iter().filter_map(|other| {
                let shift = UnOp::Beside(places(&middle, &other)? as i8);
                Some((Expr::Load(other), Expr::Unary(shift, Box::new(Expr::Load(middle.clone())))))
            }));
        }
        replace_operands(&mut body, &Vec::from_iter(shifts.iter().map(|(load, shift)| (load, shift.clone()))));
        body
    }
}
