//! Declares a local array in the loop that uses it, if each iteration starts by overwriting all of it. rustc does not
//! always say where a variable starts to live.

use std::collections::BTreeSet;

use crate::ir::visit::{self, Effects};
use crate::ir::{ArrayId, Block, Expr, Region, Stmt};

pub fn narrow(region: &mut Region) {
    let mut body = std::mem::take(&mut region.body);
    within(region, &mut body);
    region.body = body;
}

fn uses(stmt: &Stmt, array: ArrayId) -> bool {
    let mut found = false;
    visit::each_access(stmt.alone(), &mut |access, _| found |= access.array == array);
    found
}

fn within(region: &Region, block: &mut Block) {
    let declared =
        Vec::from_iter(block.iter().filter_map(|it| if let Stmt::Alloc(array) = it { Some(*array) } else { None }));
    for array in declared {
        if let Some(body) = innermost(region, block, array) {
            body.insert(0, Stmt::Alloc(array));
            block.retain(|it| !matches!(it, Stmt::Alloc(other) if *other == array));
        }
    }
    block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| within(region, inner));
}

/// The body of a loop in the block that has all uses of the array, and keeps nothing in it between iterations.
fn innermost<'a>(region: &Region, block: &'a mut [Stmt], array: ArrayId) -> Option<&'a mut Block> {
    let [user] = <[_; 1]>::try_from(Vec::from_iter(block.iter_mut().filter(|it| uses(it, array)))).ok()?;
    let is_loop = user.is_loop();
    let [inner] = <[_; 1]>::try_from(Vec::from_iter(
        user.blocks_mut().into_iter().filter(|it| it.iter().any(|it| uses(it, array))),
    ))
    .ok()?;
    if is_loop && overwrites_first(region, inner, array) { Some(inner) } else { innermost(region, inner, array) }
}

/// Whether a block writes every element of the array before it reads any.
pub fn overwrites_first(region: &Region, block: &[Stmt], array: ArrayId) -> bool {
    let [dim] = &region.array(array).dims[..] else { return false };
    let Some(len) = dim.len.as_int() else { return false };
    let (users, mut written) = (Vec::from_iter(block.iter().filter(|it| uses(it, array))), BTreeSet::new());
    for stmt in &users {
        let loads = Effects::of(stmt.alone()).loaded.contains(&array);
        match stmt {
            Stmt::Store(access, _) if !loads => written.extend(access.index[0].as_int()),
            Stmt::For(l)
                if !loads
                    && l.trips() == Some(len)
                    && l.start.as_int() == Some(0)
                    && visit::escape(&l.body).is_none() =>
            {
                return l
                    .body
                    .iter()
                    .filter_map(Stmt::stores)
                    .any(|it| it.array == array && it.index[0] == Expr::from(l.var));
            }
            Stmt::If(..) | Stmt::Scope(..) | Stmt::For(_) | Stmt::Loop(..) if users.len() == 1 => {
                let mut inner = stmt.blocks().into_iter().filter(|it| it.iter().any(|it| uses(it, array)));
                return inner.all(|it| overwrites_first(region, it, array));
            }
            _ => return false,
        }
        if written.len() as i128 == len {
            return true;
        }
    }
    false
}
