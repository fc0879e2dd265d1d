//! Recursion that no constant bounds. The function's body becomes that of a loop, and each call of itself starts the
//! next iteration. A call that is not the last thing it does keeps what it needs afterwards on a stack.

use std::collections::HashSet;
use std::rc::Rc;

use super::memory::Layout;
use super::resume::{self, Stack};
use super::value::{CellId, Value, usize};
use super::vectors::sequence_of;
use super::{Evaluator, Frame, Result, Stop};
use crate::front::boundary::Site;
use crate::front::tree::{self, Body, Kind, Message, Node, Statement, TargetId};
use crate::front::types::{Head, Instance, Prim, Type};
use crate::ir::{self, ArrayId, Block, Hints, Label, Stmt, Ty, visit};

/// The memory that a thread's stack may take, and the bounds on the number of calls that it holds.
const STACK_BYTES: u64 = 8192;
const STACK_DEPTHS: (u64, u64) = (64, 1024);

/// A function whose loop is being evaluated.
pub struct Recursion {
    instance: Instance,
    body: Rc<Body>,
    /// Holds those of the next call, as a tuple.
    args: CellId,
    /// Holds that of the latest call to end.
    result: CellId,
    /// The scope that an iteration leaves to start the next.
    next: Label,
    /// The scopes that pass the arguments of a call which is waited for.
    calls: HashSet<Label>,
    /// The calls whose result is the function's.
    tails: HashSet<*const tree::Expr>,
}

impl Recursion {
    fn add_tails(&mut self, node: &Node) {
        match &node.kind {
            Kind::Call(..) => _ = self.tails.insert(Rc::as_ptr(node)),
            Kind::Scope(_, inner) => self.add_tails(inner),
            Kind::If(_, yes, no) => [yes, no].into_iter().for_each(|arm| self.add_tails(arm)),
            Kind::Match(_, arms) => arms.iter().for_each(|arm| self.add_tails(&arm.body)),
            Kind::Block(block) => {
                if let Some(Statement::Expr(last)) = block.statements.last() {
                    self.add_tails(last);
                }
            }
            _ => {}
        }
    }
}

impl Evaluator<'_> {
    /// Notes that the value of a jump is a recursive function's result, if the jump is its `return`.
    pub(super) fn note_return(&mut self, id: TargetId, value: &Node) {
        let returns = matches!(self.frame.body.value.kind, Kind::Scope(function, _) if function == id);
        let own = self.recursions.iter_mut().rfind(|recursion| Rc::ptr_eq(&recursion.body, &self.frame.body));
        own.into_iter().filter(|_| returns).for_each(|recursion| recursion.add_tails(value));
    }

    /// A call that `call` makes of a function whose loop is open, if this is one.
    pub(super) fn call_again(
        &mut self,
        instance: &Instance,
        args: &[Value],
        call: Option<&Node>,
    ) -> Option<Result<Value>> {
        let position = self.recursions.iter().rposition(|recursion| recursion.instance == *instance)?;
        let Recursion { args: cell, result, next, ref tails, .. } = self.recursions[position];
        let is_tail = call.is_some_and(|call| tails.contains(&Rc::as_ptr(call)));
        self.builder.begin(None);
        let passed = self.assign_cell(cell, &[], Value::fields(args.to_vec()));
        let block = self.builder.end();
        Some(passed.and_then(|()| {
            if is_tail {
                self.builder.absorb(block);
                self.builder.push(Stmt::Break(next, self.origin()));
                return Err(Stop::Diverged);
            }
            let label = self.builder.region.new_label();
            self.recursions[position].calls.insert(label);
            self.builder.push(Stmt::Scope(label, block.stmts));
            self.builder.forget(|_| true);
            self.latest_result(result)
        }))
    }

    /// Until a way to end has been evaluated there is none, and the loop is evaluated again when there is.
    fn latest_result(&mut self, result: CellId) -> Result<Value> {
        match self.peek(result, &[]) {
            Value::Unset => Err(Stop::Diverged),
            value => Ok(self.snapshot(&value)),
        }
    }

    pub(super) fn call_recursive(&mut self, instance: Instance, frame: Frame, args: Vec<Value>) -> Result<Value> {
        let (name, body) = (self.program.describe_function(instance.item), frame.body.clone());
        let (args, result) = (self.new_cell("", Value::fields(args)), self.new_cell("", Value::Unset));
        let (next, (calls, tails)) = (self.builder.region.new_label(), Default::default());
        let mut recursion = Recursion { instance, body: body.clone(), args, result, next, calls, tails };
        recursion.add_tails(&body.value);
        self.recursions.push(recursion);
        let outcome = self.repeat(None, &mut |this, _| {
            let held = this.peek(args, &[]);
            let passed = this.snapshot(&held).parts().to_vec();
            let value = this.enter(frame.clone(), &body.params, passed, &body.value)?;
            this.assign_cell(result, &[], value)
        });
        let calls = self.recursions.pop().map(|recursion| recursion.calls).unwrap_or_default();
        let (mut block, done) = (outcome?.0, self.builder.region.new_label());
        if visit::any(&block, &|stmt| matches!(stmt, Stmt::Scope(label, _) if calls.contains(label))) {
            block = self.with_stack(&name, block, &calls, (next, done))?;
        } else {
            block.push(Stmt::Break(done, self.origin()));
        }
        let repeated = Stmt::Loop(vec![Stmt::Scope(next, block)], Hints::default(), self.origin());
        self.builder.push(Stmt::Scope(done, vec![repeated]));
        self.latest_result(result)
    }

    fn with_stack(
        &mut self,
        name: &str,
        body: Block,
        calls: &HashSet<Label>,
        (next, done): (Label, Label),
    ) -> Result<Block> {
        if !self.request.is_some_and(|request| request.allows_stack) {
            return Err(
                self.unsupported(format!("`{name}` calls itself, and a kernel's stack might be too small for that"))
            );
        }
        if visit::any(&body, &|stmt| matches!(stmt, Stmt::Alloc(_))) {
            return Err(self.unsupported(format!("`{name}` calls itself, and has arrays of its own")));
        }
        let origin = self.origin();
        let body = resume::Resumable::new(&mut self.builder, body, calls);
        let frame: u64 = body.kept.iter().map(|var| var.ty.bytes()).sum();
        let depth = (STACK_BYTES / (frame + 4)).clamp(STACK_DEPTHS.0, STACK_DEPTHS.1);
        let slots = body.kept.iter().map(|var| Ok((*var, self.stack_of(var.ty, depth)?))).collect::<Result<_>>()?;
        let message = Message::Literal(format!(
            "`{name}` has called itself {depth} levels deep, which is all that a kernel's stack holds"
        ));
        self.sites.push(Site { message, args: Vec::new(), at: self.at.0 });
        let overflow = ir::Site(self.sites.len() as u32 - 1);
        let stack = Stack { slots, callers: self.stack_of(Ty::U32, depth)?, depth, overflow, next, done, origin };
        Ok(body.finish(&mut self.builder, &stack))
    }

    fn stack_of(&mut self, ty: Ty, depth: u64) -> Result<ArrayId> {
        let array = Type::new(Head::Array, [Prim::Plain(ty).into(), Head::Value(depth.into()).into()]);
        let memory = self.allocate_local(&array, &usize(depth as usize))?;
        match sequence_of(&memory).map(|sequence| &*sequence.element) {
            Some(Layout::Scalar(array)) => Ok(*array),
            _ => Err(self.misuse(&Value::Unset)),
        }
    }
}
