//! What a check keeps from running.

use crate::ir::{Block, CheckKind, Stmt, visit};

/// Whether a failed check in `block` keeps the statements after it from running.
pub fn can_abandon(block: &[Stmt]) -> bool {
    block.iter().any(|stmt| match stmt {
        Stmt::For(_) | Stmt::Unit(_) | Stmt::Lanes(..) => false,
        Stmt::Loop(body, ..) => visit::any(body, &Stmt::is_check),
        _ => stmt.is_check() || stmt.blocks().into_iter().any(|inner| can_abandon(inner)),
    })
}

/// Limits what a failed check in `block` abandons to the rest of `block`.
pub fn contain(mut block: Block) -> Block {
    if let Some(first) = block.iter().position(|stmt| can_abandon(stmt.alone())) {
        let rest = block.split_off(first);
        block.push(Stmt::Unit(rest));
    }
    block
}

/// Whether an access after this statement may be in bounds only because of it.
pub fn protects(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Check(check) if check.kind != CheckKind::Overflow)
}

/// The statements that run whenever `block` does, up to the first check on which an access could rely.
pub fn surely_run(block: &[Stmt]) -> Vec<&Stmt> {
    let flat = block.iter().flat_map(|stmt| if let Stmt::Unit(inner) = stmt { &inner[..] } else { stmt.alone() });
    flat.take_while(|stmt| !visit::any(stmt.alone(), &protects) && visit::escape(stmt.alone()).is_none()).collect()
}
