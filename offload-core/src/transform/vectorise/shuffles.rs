//! Loads of neighbouring elements share whole registers, which are then shuffled.
//!
//! That always pays for the fields of a record. For the points of a stencil it pays under AVX-512, where a shift is one
//! instruction and nearly every load would straddle two cache lines.

use crate::access::strides::{Along, Stride, places};
use crate::ir::visit::Effects;
use crate::ir::{Access, Block, Expr, Region, Stmt, UnOp, Var, visit};
use crate::machine::{MAX_RECORD, Simd};

/// The most places between a row's first load and the others that share registers with it.
const REACH: i128 = 4;

/// The expression for each of `row`, in terms of `from`.
fn relative(row: &[Access], from: &Access, op: impl Fn(i128) -> UnOp) -> Vec<(Expr, Expr)> {
    let shifted = |to: &Access| Some(Expr::Unary(op(places(from, to)?), Box::new(Expr::Load(from.clone()))));
    row.iter().filter_map(|access| Some((Expr::Load(access.clone()), shifted(access)?))).collect()
}

/// `body` for lanes across `var`, which fill one register or `several`.
pub fn share_loads(region: &Region, simd: Simd, var: Var, mut body: Block, several: bool) -> Block {
    if visit::any(&body, &Stmt::may_stop) {
        return body;
    }
    let (along, mutable) = (Along::new(region, &body, var), Effects::of(&body).assigned);
    let mut loads = Vec::new();
    for stmt in body.iter().filter(|stmt| stmt.blocks().is_empty()) {
        visit::own_accesses(stmt, &mut |access, writes| {
            let is_fixed = !access.index.iter().any(|e| e.uses(&|used| mutable.contains(&used)));
            loads.extend((!writes && is_fixed && !loads.contains(access)).then(|| access.clone()))
        });
    }
    let mut shared = Vec::new();
    while let Some(first) = loads.pop() {
        let is_near = |other: &mut Access| places(&first, other).is_some_and(|by| by.abs() <= REACH);
        let mut row = Vec::from_iter(loads.extract_if(.., is_near).chain([first.clone()]));
        row.sort_by_key(|other| places(&first, other));
        let (span, size) = (places(&row[0], &row[row.len() - 1]).unwrap_or(0) + 1, first.ty.bytes());
        let shifts = several && simd.is_avx512() && matches!(size, 4 | 8);
        if (2..=MAX_RECORD).contains(&span) && along.bytes(&first) == Some(span * i128::from(size)) {
            shared.extend(relative(&row, &row[0], |place| UnOp::Field(place as u8, span as u8)));
        } else if shifts && along.stride(&first) == Stride::Unit {
            let middle = row.remove(row.len() / 2);
            shared.extend(relative(&row, &middle, |places| UnOp::Shifted(places as i8)));
        }
    }
    visit::replace_all(&mut body, &shared);
    body
}
