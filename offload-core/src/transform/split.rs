//! Splits a loop or an index into two.

use crate::ir::{Block, Expr, Region, Ty};

/// The coordinates of the element at position `flat` in a row-major box.
pub fn unflatten(region: &mut Region, flat: Expr, lens: &[Expr], out: &mut Block) -> Vec<Expr> {
    let mut rest = flat.cast(Ty::U64);
    let mut places = Vec::new();
    for (at, len) in lens.iter().enumerate().rev() {
        let len = len.clone().cast(Ty::U64);
        places.insert(0, region.bind(out, if at == 0 { rest.clone() } else { &rest % &len }.cast(Ty::I64)));
        rest = rest / len;
    }
    places
}
