//! Rewrites loops that Rust's idioms leave in a form whose parallelism the analysis would not see.

mod keys;
mod search;

use std::collections::HashMap;

use crate::ir::{Block, Region, Stmt, visit};
use crate::simplify::prune;

pub fn run(region: &mut Region) {
    let body = visit::flat_map(std::mem::take(&mut region.body), &mut |mut stmt, out| {
        if let Stmt::For(counted) = &mut stmt {
            out.extend(keys::carry_key(region, counted).into_iter().flatten());
        }
        out.push(stmt);
    });
    let body = outermost(region, body);
    region.body = prune(body, &region.outputs);
}

/// The rewrites that repeat a loop's body, which only pay where no other loop encloses it.
fn outermost(region: &mut Region, block: Block) -> Block {
    let mut out = Vec::new();
    for mut stmt in block {
        match &stmt {
            Stmt::For(it) if search::in_blocks(region, it, &mut out) || keys::presume_numbers(region, it, &mut out) => {
                continue;
            }
            Stmt::For(_) | Stmt::Loop(..) => {}
            _ => stmt.blocks_mut().into_iter().for_each(|inner| *inner = outermost(region, std::mem::take(inner))),
        }
        out.push(stmt);
    }
    out
}

/// Gives a copy of a block variables and labels of its own.
fn rename_all(region: &mut Region, block: &mut [Stmt]) {
    let (names, mut labels) = (visit::fresh_names(region, block), HashMap::new());
    visit::rename(block, &names);
    visit::each_mut(block, &mut |stmt| match stmt {
        Stmt::Scope(label, _) => *label = *labels.entry(*label).or_insert_with(|| region.new_label()),
        Stmt::Break(label, _) => *label = *labels.get(label).unwrap_or(label),
        _ => {}
    });
}
