//! Gives each check its place in source order, so that the earliest failure is the one reported.

use crate::ir::{Block, Check, Expr, Hints, Order, Origin, Region, Stmt, Ty, visit};

/// Pads the arguments of each check to `Check::MAX_ARGS`, and appends its key: the position and the iterator of each
/// loop around it, then its own position. Returns how many words every check then has.
pub fn number_checks(body: &mut Block) -> usize {
    number(body, &mut Vec::new(), &mut 0);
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

/// The rounds of a `Loop` need no number, since the first that has a failure is its last.
fn number(block: &mut Block, key: &mut Vec<Expr>, position: &mut i64) {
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
            Stmt::For(l) => {
                let signed = Expr::from(l.var).cast(Ty::I64) ^ if l.var.ty == Ty::U64 { i64::MIN } else { 0 };
                key.extend([Expr::index(*position), signed]);
                number(&mut l.body, key, position);
                key.truncate(key.len() - 2);
            }
            _ => stmt.blocks_mut().into_iter().for_each(|inner| number(inner, key, position)),
        }
    }
}

/// A failure in an inner loop leaves that iteration, and the code after the loop goes on with leftovers. Where that
/// code might then never end, the loop is put in a `Loop` of one round, whose failure ends all that follows.
pub fn seal(region: &mut Region, block: &mut Block, inner: bool) {
    let last = block.iter().rposition(|stmt| visit::any(stmt.alone(), &Stmt::is_unbounded)).filter(|_| inner);
    for (at, stmt) in block.iter_mut().enumerate() {
        let inner = inner || stmt.is_loop();
        let sealed = matches!(stmt, Stmt::Scope(_, body) if matches!(body[..], [Stmt::Loop(..)]))
            || matches!(stmt, Stmt::Loop(..));
        stmt.blocks_mut().into_iter().for_each(|block| seal(region, block, inner));
        let checks = |stmt: &Stmt| matches!(stmt, Stmt::For(l) if visit::any(&l.body, &Stmt::is_check));
        if Some(at) < last && !sealed && visit::any(stmt.alone(), &checks) {
            let (label, nowhere) = (region.new_label(), Origin::default());
            let once = vec![stmt.clone(), Stmt::Break(label, nowhere)];
            *stmt = Stmt::Scope(
                label,
                vec![Stmt::Loop(once, Hints { unroll: None, order: Some(Order::Sequential) }, nowhere)],
            );
        }
    }
}
