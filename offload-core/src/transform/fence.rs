//! Puts barriers into code that the threads of a crew run together, wherever one may touch what another has.

use crate::access::flow::can_abandon;
use crate::ir::visit::Effects;
use crate::ir::{ArrayId, Block, Region, Stmt, Storage, visit};
use std::collections::BTreeSet;

/// The arrays that threads share and have touched since their last barrier.
#[derive(Clone, Default, PartialEq)]
struct Touched {
    loaded: BTreeSet<ArrayId>,
    stored: BTreeSet<ArrayId>,
}

impl Touched {
    fn of(region: &Region, effects: Effects) -> Touched {
        let shared =
            |all: BTreeSet<ArrayId>| all.into_iter().filter(|&it| region.array(it).storage != Storage::Local).collect();
        Touched { loaded: shared(effects.loaded), stored: shared(effects.stored) }
    }

    fn and(&self, other: &Touched) -> Touched {
        Touched { loaded: &self.loaded | &other.loaded, stored: &self.stored | &other.stored }
    }

    fn clashes(&self, later: &Touched) -> bool {
        !(self.stored.is_disjoint(&(&later.loaded | &later.stored)) && self.loaded.is_disjoint(&later.stored))
    }
}

/// A statement that `is_dealt_out` needs no barrier within it, and every other one that stores must be looked into. The
/// result may run again and again with the same tiles and scratch arrays.
pub fn with_barriers(region: &Region, block: &[Stmt], is_dealt_out: &dyn Fn(&Stmt) -> bool) -> Block {
    let mut touched = Touched::default();
    let mut block = fenced(region, block, is_dealt_out, &mut touched);
    let is_reused = |&it: &ArrayId| matches!(region.array(it).storage, Storage::Scratch { .. });
    let effects = Effects::of(&block);
    let needs_last = effects.allocated.iter().any(|&it| region.array(it).storage == Storage::Tile)
        || effects.stored.intersection(&effects.loaded).any(is_reused);
    if needs_last && can_abandon(&block) {
        block = vec![Stmt::Unit(block)];
    }
    block.extend(needs_last.then_some(Stmt::Barrier));
    block
}

fn fenced(region: &Region, block: &[Stmt], is_dealt_out: &dyn Fn(&Stmt) -> bool, touched: &mut Touched) -> Block {
    let mut out = Vec::new();
    for stmt in block {
        let whole = Touched::of(region, Effects::of(stmt.alone()));
        let is_one_step = stmt.blocks().is_empty() || whole.stored.is_empty() || is_dealt_out(stmt);
        let mut head = Effects::default();
        stmt.exprs().into_iter().for_each(|e| head.add(e));
        let first = if is_one_step { whole.clone() } else { Touched::of(region, head) };
        if touched.clashes(&first) {
            out.push(Stmt::Barrier);
            *touched = Touched::default();
        }
        *touched = touched.and(&first);
        let mut stmt = stmt.clone();
        if !is_one_step {
            // Threads that leave early have missed the barriers after that.
            let early = if visit::any(stmt.alone(), &Stmt::may_stop) { whole } else { Touched::default() };
            let (repeats, before) = (stmt.is_loop(), touched.clone());
            for inner in stmt.blocks_mut() {
                let mut start = before.clone();
                *inner = loop {
                    let mut end = start.clone();
                    let code = fenced(region, inner, is_dealt_out, &mut end);
                    let wider = start.and(&end).and(&early);
                    if !repeats || wider == start {
                        *touched = touched.and(&wider);
                        break code;
                    }
                    start = wider;
                };
            }
        }
        out.push(stmt);
    }
    out
}
