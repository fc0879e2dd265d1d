//! Turns each [`CheckKind::Poll`] into a look at the record of failures. `llvm/failure.rs` has the record's protocol.

use super::checks::{RECORD_SITE, RECORD_VERSION, RECORD_WORDS};
use crate::ir::{ArrayId, Block, Check, CheckKind, Expr, Operators, Stmt, Ty, visit};
use crate::machine::Device;
use crate::model::polls::has_polls;
use crate::plan::Context;

/// A GPU thread looks once in this many rounds, since the record is not in its own cache, as it is in a CPU's.
const ROUNDS: i64 = 256;

/// A kernel's `body` with ordinary checks for its polls.
pub fn lower_polls(cx: &mut Context, body: Block, record: ArrayId) -> Block {
    if !has_polls(&body) {
        return body;
    }
    let mut start = Vec::new();
    let rounds = (cx.device == Device::Gpu).then(|| cx.declare(&mut start, Expr::int(Ty::U32, 0)));
    start.extend(visit::flat_map(body, &mut |stmt, out| match stmt {
        Stmt::Check(poll) if poll.kind == CheckKind::Poll => {
            let look = give_up_if_overtaken(cx, poll, record);
            out.extend(match rounds {
                Some(n) => vec![Stmt::set(n, n + 1), Stmt::when((n & (ROUNDS - 1)).equals(0), vec![look])],
                None => vec![look],
            });
        }
        _ => out.push(stmt),
    }));
    start
}

/// The check that fails is later than the one in the record, so it is never reported.
fn give_up_if_overtaken(cx: &mut Context, poll: Check, record: ArrayId) -> Stmt {
    let mut code = Vec::new();
    let mut read = |at: usize| {
        let word = cx.load(record, [Expr::index(at as i64)]);
        cx.bind(&mut code, word)
    };
    let before = read(RECORD_VERSION);
    let key = Vec::from_iter((Check::MAX_ARGS..poll.args.len()).map(|at| (read(RECORD_WORDS + at), &poll.args[at])));
    let is_whole = read(RECORD_VERSION).equals(before & -2);
    let is_earlier =
        key.iter().rfold(Expr::FALSE, |by_rest, (word, own)| word.below(*own) | word.equals(*own) & by_rest);
    code.push(Stmt::Check(Check { cond: !(is_whole & is_earlier), kind: CheckKind::Other, ..poll }));
    Stmt::when(cx.load(record, [Expr::index(RECORD_SITE as i64)]).above(0), code)
}
