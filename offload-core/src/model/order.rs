//! Gives each check its place in source order, so that the earliest failure is the one reported.

use crate::ir::{Block, Check, Expr, Stmt, Ty, visit};

/// Pads the arguments of each check to `Check::MAX_ARGS`, and appends its key: the position and the iterator of each
/// loop around it, then its own position. Returns how many words every check then has.
pub fn number_checks(body: &mut Block) -> usize {
    number(body, &mut Vec::new(), &mut 0, true);
    let mut longest = Check::MAX_ARGS;
    let mut each_check = |f: &mut dyn FnMut(&mut Check)| {
        visit::each_mut(body, &mut |stmt| {
            if let Stmt::Check(check) = stmt {
                f(check);
            }
        });
    };
    each_check(&mut |check| longest = longest.max(check.args.len()));
    each_check(&mut |check| check.args.resize(longest, Expr::index(0)));
    longest
}

/// The first failure ends a `Loop`, so within one nothing needs to be `counted`.
fn number(block: &mut Block, key: &mut Vec<Expr>, position: &mut i64, counted: bool) {
    for stmt in block {
        *position += 1;
        match stmt {
            Stmt::Check(check) => {
                let bits = |arg: Expr| if arg.ty().is_float() { Ty::int(arg.ty().bits(), false) } else { arg.ty() };
                check.args =
                    check.args.iter().map(|arg| arg.clone().bitcast(bits(arg.clone())).cast(Ty::I64)).collect();
                check.args.resize(Check::MAX_ARGS, Expr::index(0));
                check.args.extend(key.iter().cloned().chain([Expr::index(*position)]));
            }
            Stmt::For(l) if counted => {
                let signed = Expr::from(l.var).cast(Ty::I64) ^ if l.var.ty == Ty::U64 { i64::MIN } else { 0 };
                key.extend([Expr::index(*position), signed]);
                number(&mut l.body, key, position, true);
                key.truncate(key.len() - 2);
            }
            _ => {
                let counted = counted && !stmt.is_loop();
                stmt.blocks_mut().into_iter().for_each(|inner| number(inner, key, position, counted));
            }
        }
    }
}
