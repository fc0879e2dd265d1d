//! Writes out two rounds at a time of a loop that runs other loops in its even rounds than in its odd ones.

use crate::ir::{BinOp, Block, Divergence, Expr, For, Operators, Region, Stmt, visit};

/// Whether anything changed.
pub fn unroll(region: &mut Region) -> bool {
    let (mut changed, body) = (false, std::mem::take(&mut region.body));
    region.body = visit::flat_map(body, &mut |stmt, out| match &stmt {
        Stmt::For(l) if alternates(l) => {
            changed = true;
            out.extend(in_pairs(region, l));
        }
        _ => out.push(stmt),
    });
    changed
}

fn is_parity(e: &Expr, l: &For) -> bool {
    let Expr::Binary(op, sides) = e else { return false };
    sides[0] == l.var.into() && matches!((op, sides[1].as_int()), (BinOp::Rem, Some(2)) | (BinOp::And, Some(1)))
}

fn alternates(l: &For) -> bool {
    let is_plain = l.hints.unroll.is_none()
        && l.hints.order.is_none()
        && !l.inclusive
        && l.start.as_int() == Some(0)
        && !l.end.loads();
    let mut body = l.body.clone();
    let mut has_parity = false;
    visit::replace(&mut body, &mut |e| {
        is_parity(e, l).then(|| {
            has_parity = true;
            Expr::int(e.ty(), 0)
        })
    });
    let is_choice = |stmt: &Stmt| matches!(stmt, Stmt::If(_, yes, no) if visit::depth(yes) > 0 && visit::depth(no) > 0);
    let varies = |block: &Block| {
        let apart = Divergence::of_values(block, [l.var]);
        block.iter().any(|stmt| is_choice(stmt) && apart.affects(stmt))
    };
    is_plain
        && has_parity
        && varies(&l.body)
        && !varies(&body)
        && visit::Effects::of(&l.body).allocated.is_empty()
        && visit::escape(&l.body).is_none()
        && !visit::any(&l.body, &|stmt| matches!(stmt, Stmt::Scope(..)))
}

fn in_pairs(region: &mut Region, l: &For) -> Block {
    let mut out = Vec::new();
    let (count, pair) = (region.bind(&mut out, (&l.end).max(0)), region.new_var("", l.var.ty));
    let mut round = |value: Expr, parity: i128| {
        let mut body = l.body.clone();
        visit::replace(&mut body, &mut |e| is_parity(e, l).then(|| Expr::int(e.ty(), parity)));
        visit::freshen(region, &mut body);
        visit::with_value(region, l.var, value, body)
    };
    let both = [round(pair * 2, 0), round(pair * 2 + 1, 1)].concat();
    out.push(For { var: pair, end: &count / 2, ..l.with_body(both) }.into());
    out.push(Stmt::when((&count % 2).equals(1), round(&count - 1, 0)));
    out
}
