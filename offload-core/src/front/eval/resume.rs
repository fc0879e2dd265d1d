//! Makes the IR of a function's body able to stop at a call of itself, and to go on from there later.
//!
//! Calls are numbered from 1 in source order. The body goes on by starting over with the call's number in a variable,
//! and skipping everything until it gets to that call. There the variable becomes 0, and statements run again.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::builder::Builder;
use super::value::{usize, zero};
use crate::ir::visit::{self, Effects};
use crate::ir::{
    Access, ArrayId, BinOp, Block, Check, CheckKind, Expr, For, Label, Operators, Origin, Site, Stmt, Ty, Var,
};

pub struct Stack {
    /// Where each variable is kept.
    pub slots: HashMap<Var, ArrayId>,
    /// The number of each call that is waited for.
    pub callers: ArrayId,
    pub depth: u64,
    pub overflow: Site,
    /// Left to start the body again, and to end the outermost call.
    pub next: Label,
    pub done: Label,
    pub origin: Origin,
}

pub struct Resumable {
    body: Block,
    /// The variables that each call must keep, by the label of its scope.
    calls: HashMap<Label, Vec<Var>>,
    /// All of those.
    pub kept: BTreeSet<Var>,
}

impl Resumable {
    pub fn new(builder: &mut Builder, body: Block, calls: &HashSet<Label>) -> Resumable {
        let mut this = Resumable {
            body: Vec::new(),
            calls: calls.iter().map(|call| (*call, Vec::new())).collect(),
            kept: BTreeSet::new(),
        };
        let body = visit::flat_map(body, &mut |stmt, out| match stmt {
            Stmt::For(counted) if this.count(&counted.body) > 0 => uncounted(builder, *counted, out),
            other => out.push(other),
        });
        this.find_kept(&body, Vec::new(), &BTreeSet::new());
        Resumable { body, ..this }
    }

    fn count(&self, block: &[Stmt]) -> i64 {
        let mut count = 0;
        visit::each(block, &mut |stmt| {
            count += i64::from(matches!(stmt, Stmt::Scope(label, _) if self.calls.contains_key(label)))
        });
        count
    }

    /// A call keeps the variables that are declared before it and may be read after it.
    fn find_kept(&mut self, block: &[Stmt], mut declared: Vec<Var>, later: &BTreeSet<Var>) {
        for (position, stmt) in block.iter().enumerate() {
            if self.count(stmt.alone()) > 0 {
                let mut later = later.clone();
                later.extend(Effects::of(&block[position + usize::from(!stmt.is_loop())..]).read);
                match stmt {
                    Stmt::Scope(label, _) if self.calls.contains_key(label) => {
                        let kept: Vec<_> = declared.iter().copied().filter(|var| later.contains(var)).collect();
                        self.kept.extend(&kept);
                        self.calls.insert(*label, kept);
                    }
                    _ => stmt.blocks().into_iter().for_each(|inner| self.find_kept(inner, declared.clone(), &later)),
                }
            }
            declared.extend(stmt.declares());
        }
    }

    /// The body of the loop. Declares its variables in the builder's current block.
    pub fn finish(mut self, builder: &mut Builder, stack: &Stack) -> Block {
        let depth = builder.depth();
        let (resumed, height) = (builder.mutable("", zero(Ty::U32), depth), builder.mutable("", usize(0), depth));
        let body = std::mem::take(&mut self.body);
        let mut rewrite = Rewrite { resumable: &self, builder, stack, resumed, height, calls: 0 };
        let mut body = rewrite.block(body);
        body.push(Stmt::when(height.equals(0), vec![Stmt::Break(stack.done, stack.origin)]));
        body.push(Stmt::set(height, height - 1));
        body.push(Stmt::set(resumed, Expr::Load(rewrite.top(stack.callers, Ty::U32))));
        body
    }
}

/// A counted loop as one whose counter is a variable like any other.
fn uncounted(builder: &mut Builder, counted: For, out: &mut Block) {
    let For { var, start, end, inclusive, body, hints, origin, .. } = counted;
    let label = builder.region.new_label();
    let leave_if = |cond| Stmt::when(cond, vec![Stmt::Break(label, origin)]);
    let is_past = var.op(if inclusive { BinOp::Gt } else { BinOp::Ge }, &end);
    let step = [leave_if(var.equals(end)), Stmt::set(var, var + 1)];
    let body = [leave_if(is_past)].into_iter().chain(body).chain(step).collect();
    out.extend([Stmt::Let(var, start), Stmt::Scope(label, vec![Stmt::Loop(body, hints, origin)])]);
}

struct Rewrite<'a> {
    resumable: &'a Resumable,
    builder: &'a mut Builder,
    stack: &'a Stack,
    /// The number of the call to go on from, or 0.
    resumed: Var,
    /// How many calls are waited for.
    height: Var,
    /// How many calls have been rewritten.
    calls: i64,
}

impl Rewrite<'_> {
    fn top(&self, array: ArrayId, ty: Ty) -> Access {
        Access { array, ty, index: vec![self.height.into()], origin: self.stack.origin }
    }

    fn block(&mut self, block: Block) -> Block {
        let (mut out, mut plain) = (Vec::new(), Vec::new());
        let flush = |plain: &mut Block, out: &mut Block, resumed: Var| {
            out.extend((!plain.is_empty()).then(|| Stmt::when(resumed.equals(0), std::mem::take(plain))));
        };
        for stmt in block {
            match (self.resumable.count(stmt.alone()), stmt) {
                (_, Stmt::Let(var, value)) => {
                    self.builder.push(Stmt::Let(var, zero(var.ty)));
                    plain.push(Stmt::set(var, value));
                }
                (0, stmt) => plain.push(stmt),
                (count, stmt) => {
                    flush(&mut plain, &mut out, self.resumed);
                    let is_ahead = self.resumed.at_most(self.calls + count);
                    out.push(Stmt::when(is_ahead, vec![self.around_calls(stmt)]));
                }
            }
        }
        flush(&mut plain, &mut out, self.resumed);
        out
    }

    fn around_calls(&mut self, stmt: Stmt) -> Stmt {
        match stmt {
            Stmt::Scope(label, pass) if self.resumable.calls.contains_key(&label) => self.call(label, pass),
            Stmt::Scope(label, body) => Stmt::Scope(label, self.block(body)),
            Stmt::Loop(body, hints, origin) => Stmt::Loop(self.block(body), hints, origin),
            Stmt::If(cond, yes, no) => {
                let yes = self.block(yes);
                Stmt::If(
                    Expr::select(self.resumed.equals(0), cond, self.resumed.at_most(self.calls)),
                    yes,
                    self.block(no),
                )
            }
            other => other,
        }
    }

    fn call(&mut self, label: Label, pass: Block) -> Stmt {
        self.calls += 1;
        let Stack { ref slots, callers, depth, overflow, next, origin, .. } = *self.stack;
        let kept = || self.resumable.calls[&label].iter().map(|&var| (var, self.top(slots[&var], var.ty)));
        let fits = Check {
            cond: self.height.below(depth as i64),
            kind: CheckKind::Other,
            site: overflow,
            args: Vec::new(),
            origin,
        };
        let mut stop =
            vec![Stmt::Check(fits), Stmt::Store(self.top(callers, Ty::U32), Expr::int(Ty::U32, self.calls.into()))];
        stop.extend(kept().map(|(var, slot)| Stmt::Store(slot, var.into())).chain(pass));
        stop.extend([Stmt::set(self.height, self.height + 1), Stmt::Break(next, origin)]);
        let go_on =
            kept().map(|(var, slot)| Stmt::set(var, Expr::Load(slot))).chain([Stmt::set(self.resumed, zero(Ty::U32))]);
        Stmt::If(self.resumed.equals(0), stop, go_on.collect())
    }
}
