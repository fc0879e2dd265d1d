//! Rewrites loops that Rust's idioms leave in a form whose parallelism the analysis would not see.

mod keys;
mod latch;
mod search;

use std::collections::HashMap;

use crate::ir::{Block, For, Region, Stmt, Ty, Var, visit};
use crate::simplify::{self, prune};

/// Adds to the `incidental` loops, which are no reason for a region.
pub fn run(region: &mut Region, incidental: &mut Vec<Var>) {
    visit::each_mut(&mut region.body, &mut |stmt| {
        if let Stmt::For(counted) = stmt {
            raise_flags(&mut counted.body);
        }
    });
    if rewrite_outermost(region, &mut latch::split) {
        simplify::tidy(region);
    }
    region.body = visit::flat_map(std::mem::take(&mut region.body), &mut |mut stmt, out| {
        if let Stmt::For(counted) = &mut stmt {
            out.extend(keys::carry_key(region, counted).into_iter().flatten());
        }
        out.push(stmt);
    });
    rewrite_outermost(region, &mut |region, counted, out| {
        search::in_blocks(region, counted, incidental, out) || keys::presume_numbers(region, counted, out)
    });
    region.body = prune(std::mem::take(&mut region.body), &region.outputs);
}

/// What a loop carries is assigned at the end of its body. A flag is best recognised right after its test.
fn raise_flags(body: &mut Block) {
    for at in 0..body.len() {
        let Stmt::Assign(flag @ Var { ty: Ty::Bool, .. }, value, _) = &body[at] else { continue };
        let is_needed = |stmt: &Stmt| {
            let effects = visit::Effects::of(stmt.alone());
            let changes = |var| effects.assigned.contains(&var) || effects.declared.contains(&var);
            effects.read.contains(flag)
                || changes(*flag)
                || value.uses(&changes)
                || value.loads()
                || visit::escape(stmt.alone()).is_some()
        };
        let first = body[..at].iter().rposition(is_needed).map_or(0, |last| last + 1);
        body[first..=at].rotate_right(1);
    }
}

/// Appends another form of a loop to a block, and says whether it has one.
type Rewrite<'a> = &'a mut dyn FnMut(&mut Region, &For, &mut Block) -> bool;

/// For the rewrites that repeat a loop's body, which only pay where no other loop encloses it. Says whether one applied.
fn rewrite_outermost(region: &mut Region, rewrite: Rewrite) -> bool {
    let mut body = std::mem::take(&mut region.body);
    let changed = rewrite_in(region, &mut body, rewrite);
    region.body = body;
    changed
}

fn rewrite_in(region: &mut Region, block: &mut Block, rewrite: Rewrite) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(block) {
        match &stmt {
            Stmt::For(counted) if rewrite(region, counted, block) => {
                changed = true;
                continue;
            }
            Stmt::For(_) | Stmt::Loop(..) => {}
            _ => stmt.blocks_mut().into_iter().for_each(|inner| changed |= rewrite_in(region, inner, rewrite)),
        }
        block.push(stmt);
    }
    changed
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
