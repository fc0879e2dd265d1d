//! Turns `continue` and early `return` into `if` and `else`.

use crate::ir::{Block, Label, Stmt, visit};

pub fn run(block: Block) -> Block {
    structure(block, &[])
}

/// `ends` are the scopes that end where `block` does.
fn structure(block: Block, ends: &[Label]) -> Block {
    let mut out = Vec::new();
    let mut rest = block.into_iter();
    while let Some(mut stmt) = rest.next() {
        if let Stmt::If(_, yes, no) = &mut stmt {
            let skips = |branch: &Block| matches!(branch.last(), Some(Stmt::Break(label, _)) if ends.contains(label));
            if skips(yes) {
                no.extend(rest.by_ref());
            } else if skips(no) {
                yes.extend(rest.by_ref());
            }
        }
        let ends = if rest.len() == 0 { ends } else { &[] };
        match stmt {
            Stmt::Break(..) => {
                out.push(stmt);
                break;
            }
            Stmt::If(cond, yes, no) => out.push(Stmt::If(cond, structure(yes, ends), structure(no, ends))),
            Stmt::Scope(label, body) => {
                let body = structure(body, &[ends, &[label]].concat());
                if visit::any(&body, &|s| matches!(s, Stmt::Break(target, _) if *target == label)) {
                    out.push(Stmt::Scope(label, body));
                } else {
                    out.extend(body);
                }
            }
            _ => {
                stmt.blocks_mut().into_iter().for_each(|body| *body = run(std::mem::take(body)));
                out.push(stmt);
            }
        }
    }
    out.pop_if(|last| matches!(last, Stmt::Break(label, _) if ends.contains(label)));
    out
}
