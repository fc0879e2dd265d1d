//! Lets an iteration that would never end notice that an earlier one has failed.
//!
//! The plain code would have panicked before reaching it, so the call must not wait for it. Each such loop gets a
//! [`CheckKind::Poll`]. The schedule and the targets must then see to it that the earlier iteration gets its turn.

use super::Model;
use super::verdict::Verdict;
use crate::ir::{Block, Check, CheckKind, Expr, Origin, Site, Stmt, visit};
use crate::simplify;

/// A counted loop this long stands for one without an end, as `0..u64::MAX` does.
const ENDLESS_TRIPS: i128 = 1 << 40;

fn may_never_end(stmt: &Stmt) -> bool {
    match stmt {
        Stmt::Loop(body, ..) => !matches!(body.last(), Some(Stmt::Break(..))) && !simplify::is_counted(body),
        Stmt::For(l) => l.open && l.trips().is_some_and(|trips| trips >= ENDLESS_TRIPS),
        _ => false,
    }
}

impl Model {
    /// Whether `block` needed any. It is `watched` if it is within a parallel loop that can fail.
    pub(super) fn add_polls(&self, block: &mut Block, watched: bool) -> bool {
        let mut added = false;
        for stmt in block {
            let needs_one = watched && may_never_end(stmt);
            let watched = watched
                || matches!(stmt, Stmt::For(l) if l.open
                    && matches!(self.verdicts[&l.var], Verdict::Parallel(_))
                    && visit::any(&l.body, &Stmt::is_check));
            for inner in stmt.blocks_mut() {
                added |= self.add_polls(inner, watched) | needs_one;
                if needs_one {
                    let (cond, kind, origin) = (Expr::FALSE, CheckKind::Poll, Origin::default());
                    inner.insert(0, Stmt::Check(Check { cond, kind, site: Site(0), args: Vec::new(), origin }));
                }
            }
        }
        added
    }
}

pub fn has_polls(block: &[Stmt]) -> bool {
    visit::any(block, &Stmt::is_poll)
}

/// Whether runs of `block` in lock step might hang, since one that would go on to fail waits for one that never ends.
pub fn stalls_in_lock_step(block: &[Stmt]) -> bool {
    has_polls(block) && fails_after_wait(block, &mut false)
}

/// `waiting` says whether a loop that may never end lies behind.
fn fails_after_wait(block: &[Stmt], waiting: &mut bool) -> bool {
    block.iter().any(|stmt| {
        let blocks = stmt.blocks();
        // All of a loop's body comes after the loops within it, in its next round.
        *waiting |= stmt.is_loop() && blocks[0].iter().any(|inner| !inner.is_poll() && has_polls(inner.alone()));
        let fails = *waiting && stmt.is_check() && !stmt.is_poll();
        let fails = fails || blocks.into_iter().any(|inner| fails_after_wait(inner, waiting));
        *waiting |= stmt.is_loop() && has_polls(stmt.alone());
        fails
    })
}
