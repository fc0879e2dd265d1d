//! Drops an assignment that gives a variable the value that it still has, as on a way out of a loop that has changed nothing.

use crate::ir::{Block, Expr, Stmt, Var, visit, visit::Effects};

/// Returns whether anything changed.
pub fn run(block: &mut Block) -> bool {
    let mut changed = false;
    for at in 0..block.len() {
        let (stmt, rest) = block[at..].split_first_mut().expect("it is there");
        match stmt {
            Stmt::Let(copy, Expr::Var(var)) if visit::any(rest, &|it| restores(it, *var, *copy)) => {
                if !Effects::of(rest).assigned.contains(copy) {
                    while_unchanged(rest, *var, *copy, &mut changed);
                }
            }
            _ => stmt.blocks_mut().into_iter().for_each(|inner| changed |= run(inner)),
        }
    }
    changed
}

fn restores(stmt: &Stmt, var: Var, copy: Var) -> bool {
    matches!(stmt, Stmt::Assign(own, Expr::Var(value), _) if (*own, *value) == (var, copy))
}

/// Says whether `var` is sure to equal `copy` afterwards too.
fn while_unchanged(block: &mut [Stmt], var: Var, copy: Var, changed: &mut bool) -> bool {
    let changes = |stmt: &Stmt| matches!(stmt, Stmt::Assign(own, ..) if *own == var) && !restores(stmt, var, copy);
    block.iter_mut().all(|stmt| {
        let stays = !visit::any(stmt.alone(), &changes);
        if restores(stmt, var, copy) {
            (*stmt, *changed) = (Stmt::when(Expr::FALSE, Vec::new()), true);
        } else if stays || !stmt.is_loop() {
            stmt.blocks_mut().into_iter().for_each(|inner| _ = while_unchanged(inner, var, copy, changed));
        }
        stays
    })
}
