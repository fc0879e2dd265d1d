//! Removes what has no effect.

use crate::ir::{Block, Expr, Stmt, Var, visit};
use std::collections::{HashMap, HashSet};

/// Keeps what reaches memory, a check, or a variable of `wanted` or from outside the block.
pub fn prune(mut block: Block, wanted: &[Var]) -> Block {
    loop {
        let effects = visit::Effects::of(&block);
        let live = live(&block, wanted.iter().copied().chain(effects.carried()).collect());
        let mut again = false;
        block = visit::flat_map(block, &mut |stmt, out| {
            let hollow = !stmt.blocks().is_empty() && stmt.blocks().iter().all(|inner| inner.is_empty());
            match &stmt {
                Stmt::Let(var, _) | Stmt::Assign(var, ..) if !live.contains(var) => {}
                Stmt::Alloc(array) if !effects.arrays().any(|used| used == *array) => {}
                Stmt::Loop(..) => out.push(stmt),
                _ if hollow => again = true,
                _ => out.push(stmt),
            }
        });
        if !again {
            return block;
        }
    }
}

fn live(block: &Block, mut pending: Vec<Var>) -> HashSet<Var> {
    let mut sources: HashMap<Var, Vec<Var>> = HashMap::new();
    visit::each(block, &mut |stmt| {
        let into = match stmt {
            Stmt::Let(var, _) | Stmt::Assign(var, ..) => sources.entry(*var).or_default(),
            _ => &mut pending,
        };
        for expr in stmt.exprs() {
            expr.visit(&mut |e| {
                if let Expr::Var(var) = e {
                    into.push(*var);
                }
            });
        }
    });
    let mut live = HashSet::new();
    while let Some(var) = pending.pop() {
        if live.insert(var) {
            pending.extend(sources.remove(&var).unwrap_or_default());
        }
    }
    live
}
