//! A CPU leaves the rows of a `Vec<Vec<T>>` where they are. In place of such a buffer it gets a table with the distance in
//! bytes from that table to each row, in every other word.

use crate::ir::visit::Effects;
use crate::ir::{Array, Dim, Expr, Region, Stmt, Ty, visit};
use std::collections::BTreeMap;

/// Makes each access to a row in `code` go through its table.
pub fn look_up(region: &mut Region, code: &mut [Stmt]) {
    let used = Vec::from_iter(Effects::of(code).arrays().filter(|&array| region.is_in(&region.rows, array)));
    let through_table = |array| {
        let mut own = region.array(array).clone();
        let dims = vec![Dim { len: own.dims[0].len.clone(), stride: Expr::int(Ty::U64, 16) }];
        let table = region.new_array(Array { dims, ..Array::dense("", Ty::U64, own.storage.clone(), Vec::new()) });
        own.dims[0] = Dim { len: Expr::int(Ty::U64, -1), stride: Expr::int(Ty::U64, 1) };
        (array, (region.element(table, []), region.new_array(own)))
    };
    let new = BTreeMap::from_iter(used.into_iter().map(through_table));
    visit::map_accesses(code, &mut |access| {
        if let Some((entry, array)) = new.get(&access.array) {
            let mut entry = entry.clone();
            entry.index.push(access.index[0].clone());
            (access.array, access.index[0]) = (*array, Expr::Load(entry));
        }
    });
}
