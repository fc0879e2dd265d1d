//! Turns the checks that are left in a kernel into a record of the failure and a jump past what relies on them.

use crate::ir::{Block, Label, Origin, Region, Stmt};

/// The record is a version, the failed site plus 1, how many blocks of a GPU kernel that polls have started, and then
/// the words of `Fail`.
pub const RECORD_VERSION: usize = 0;
pub const RECORD_SITE: usize = 1;
pub const RECORD_TICKET: usize = 2;
pub const RECORD_WORDS: usize = 3;

pub fn lower(region: &mut Region, mut block: Block) -> Block {
    let mut exit = None;
    lower_in(region, &mut block, &mut exit, false);
    match exit {
        Some(label) => vec![Stmt::Scope(label, block)],
        None => block,
    }
}

/// Within a `Loop`, a failure leaves all loops: carrying on with its leftovers might never end.
fn lower_in(region: &mut Region, block: &mut Block, exit: &mut Option<Label>, in_loop: bool) {
    for mut stmt in std::mem::take(block) {
        match &mut stmt {
            Stmt::Check(check) => {
                let leave = Stmt::Break(*exit.get_or_insert_with(|| region.new_label()), Origin::default());
                stmt = Stmt::when(!&check.cond, vec![Stmt::Fail(check.site, std::mem::take(&mut check.args)), leave]);
            }
            Stmt::Unit(body) => {
                block.extend(lower(region, std::mem::take(body)));
                continue;
            }
            Stmt::Lanes(_, _, body) => *body = lower(region, std::mem::take(body)),
            Stmt::For(l) if !in_loop => l.body = lower(region, std::mem::take(&mut l.body)),
            _ => {
                let in_loop = in_loop || stmt.is_loop();
                stmt.blocks_mut().into_iter().for_each(|inner| lower_in(region, inner, exit, in_loop));
            }
        }
        block.push(stmt);
    }
}
