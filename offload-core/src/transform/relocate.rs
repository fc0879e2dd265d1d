//! Moves an array into other memory.

use crate::ir::{ArrayId, Block, Expr, Stmt, visit};

/// `body` with the array `new` for `old`, and `alloc` for its `Alloc`.
pub fn relocate(
    body: Block,
    old: ArrayId,
    alloc: Option<Stmt>,
    new: ArrayId,
    subscripts: &dyn Fn(&mut Vec<Expr>),
) -> Block {
    let mut body = visit::flat_map(body, &mut |stmt, out| match stmt {
        Stmt::Alloc(array) if array == old => out.extend(alloc.clone()),
        _ => out.push(stmt),
    });
    visit::map_accesses(&mut body, &mut |access| {
        if access.array == old {
            access.array = new;
            subscripts(&mut access.index);
        }
    });
    body
}
