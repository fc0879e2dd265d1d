//! Branches, jumps and panics.

use super::builder::Open;
use super::value::{CellId, Value, zero};
use super::{Evaluator, Result, Stop, survived};
use crate::front::boundary::{MessageArg, Site};
use crate::front::tree::{Message, Node, TargetId};
use crate::front::types::{Head, Prim, Type};
use crate::ir::{self, Check, CheckKind, Expr, Label, Stmt};

/// The most operations of a branch that are computed whether it is taken or not.
const MAX_SPECULATED: usize = 8;

pub struct Target {
    pub label: Label,
    /// Receives the value of each jump.
    pub result: CellId,
    pub reached: bool,
    /// That of the block which its jumps leave.
    depth: usize,
}

impl Evaluator<'_> {
    pub(super) fn scalar(&mut self, value: &Value) -> Result<Expr> {
        match value {
            Value::Scalar(scalar) => Ok(scalar.clone()),
            Value::Ref(..) | Value::Enum(..) => {
                let target = self.target(value).and_then(|place| self.read(&place))?;
                self.scalar(&target)
            }
            other => Err(self.misuse(other)),
        }
    }

    pub(super) fn eval_scalar(&mut self, node: &Node) -> Result<Expr> {
        let value = self.eval(node)?;
        self.scalar(&value)
    }

    fn arm(
        &mut self,
        cond: &Expr,
        holds: bool,
        work: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<(Open, Option<Value>)> {
        self.builder.begin(None);
        self.builder.assume(cond, holds);
        let value = survived(work(self));
        Ok((self.builder.end(), value?))
    }

    /// Reopens an arm to settle its value, so that it can meet the other arm's.
    fn settle_arm(&mut self, block: Open, value: &Value, other: &Value, moves: bool) -> Result<(Open, Value)> {
        let depth = self.builder.depth();
        self.builder.open.push(block);
        let value = self.made_alike(value, other, moves).and_then(|value| self.settle(&value, depth));
        Ok((self.builder.end(), value?))
    }

    pub(super) fn branch(
        &mut self,
        cond: Expr,
        yes: impl FnOnce(&mut Self) -> Result<Value>,
        no: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let cond = match self.builder.bind(cond) {
            Expr::TRUE => return yes(self),
            Expr::FALSE => return no(self),
            _ if self.is_constant() => return Err(self.unsupported("this condition is not constant")),
            cond => cond,
        };
        match (self.arm(&cond, true, yes)?, self.arm(&cond, false, no)?) {
            ((yes, None), (no, None)) => {
                self.builder.push(Stmt::If(cond, yes.stmts, no.stmts));
                Err(Stop::Diverged)
            }
            ((leaves, None), (stays, Some(value))) => Ok(self.continue_unless(cond, leaves, stays, value)),
            ((stays, Some(value)), (leaves, None)) => Ok(self.continue_unless(!cond, leaves, stays, value)),
            ((yes, Some(a)), (no, Some(b))) => {
                let ((yes, a), (no, b)) = (self.settle_arm(yes, &a, &b, false)?, self.settle_arm(no, &b, &a, true)?);
                self.join(cond, (yes, a), (no, b))
            }
        }
    }

    /// A branch of which one arm never ends.
    fn continue_unless(&mut self, cond: Expr, mut leaves: Open, stays: Open, value: Value) -> Value {
        match leaves.stmts.pop() {
            Some(Stmt::Check(check)) if check.cond == Expr::FALSE && is_cheap(&leaves) => {
                self.builder.speculate(leaves);
                self.builder.push(Stmt::Check(Check { cond: !cond, ..check }));
            }
            last => {
                leaves.stmts.extend(last);
                self.builder.push(Stmt::If(cond, leaves.stmts, Vec::new()));
            }
        }
        self.builder.absorb(stays);
        value
    }

    fn join(&mut self, cond: Expr, (mut yes, a): (Open, Value), (mut no, b): (Open, Value)) -> Result<Value> {
        if is_cheap(&yes) && is_cheap(&no) {
            self.builder.speculate(yes);
            self.builder.speculate(no);
            return self.select(&cond, &a, &b);
        }
        let (depth, origin) = (self.builder.depth(), self.origin());
        let value = self.merge((&a, &b), |this, a, b| {
            let any = a.or(b).cloned().unwrap_or(Expr::FALSE);
            if a.zip(b).is_none_or(|(a, b)| a == b) && this.builder.is_visible(&any, depth) {
                return any;
            }
            // What does not come from the arms, such as which variant it is, stays in sight of the analysis.
            if let Some((a, b)) = a.zip(b).filter(|(a, b)| [a, b].iter().all(|it| this.builder.is_visible(it, depth))) {
                return this.builder.bind(Expr::select(cond.clone(), a.clone(), b.clone()));
            }
            // The value of the arm that does less is the one to start with.
            let initial = [b, a].into_iter().flatten().find(|it| this.builder.is_visible(it, depth));
            let var = this.builder.mutable("", initial.cloned().unwrap_or(zero(any.ty())), depth);
            for (arm, value) in [(&mut yes, a), (&mut no, b)] {
                arm.stmts.extend(value.filter(|_| value != initial).map(|it| Stmt::Assign(var, it.clone(), origin)));
            }
            this.builder.freeze(var);
            var.into()
        })?;
        self.builder.push(Stmt::If(cond, yes.stmts, no.stmts));
        Ok(value)
    }

    pub(super) fn select(&mut self, cond: &Expr, yes: &Value, no: &Value) -> Result<Value> {
        self.merge((yes, no), |this, a, b| match a.zip(b) {
            Some((a, b)) => this.builder.bind(Expr::select(cond.clone(), a.clone(), b.clone())),
            None => a.or(b).cloned().unwrap_or(Expr::FALSE),
        })
    }

    /// `first && second`
    pub(super) fn both(&mut self, first: Expr, second: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let value = self.branch(first, |this| second(this).map(Value::Scalar), |_| Ok(Value::Scalar(Expr::FALSE)))?;
        self.scalar(&value)
    }

    pub(super) fn new_target(&mut self) -> usize {
        let (label, result) = (self.builder.region.new_label(), self.new_cell("", Value::Unset));
        self.targets.push(Target { label, result, reached: false, depth: self.builder.depth() + 1 });
        self.targets.len() - 1
    }

    /// Does something that may jump to its own end.
    pub(super) fn scope(&mut self, target: usize, work: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        let work = |this: &mut Self| match work(this) {
            Err(Stop::Jump(to, value)) if to == target => Ok(value),
            other => other,
        };
        if self.is_constant() {
            return work(self);
        }
        let result = self.targets[target].result;
        self.builder.begin(None);
        let value = work(self).and_then(|value| match self.targets[target].reached {
            true => self.assign_cell(result, &[], value).map(|()| Value::Unset),
            false => Ok(value),
        });
        let block = self.builder.end();
        if !self.targets[target].reached {
            self.builder.absorb(block);
            return value;
        }
        survived(value)?;
        self.builder.push(Stmt::Scope(self.targets[target].label, block.stmts));
        let value = self.peek(result, &[]);
        Ok(value.map(&mut |scalar| {
            self.builder.as_mutable(scalar).into_iter().for_each(|var| self.builder.freeze(var));
            scalar.clone()
        }))
    }

    pub(super) fn jump(&mut self, id: TargetId, node: &Node) -> Result<Value> {
        self.note_return(id, node);
        let value = self.eval(node)?;
        let (target, value) = match self.frame.targets.get(&id) {
            Some(&target) => (target, value),
            None => self.leave_region(id, value, self.certain(node.ty)?),
        };
        self.jump_to(target, value)
    }

    /// The `Err` with that argument. If a loop cannot make it, as it cannot make a message, the plain code takes over.
    pub(super) fn error(&mut self, argument: &Node) -> Result<Value> {
        match self.eval(argument) {
            Err(Stop::Unsupported(_)) if self.builder.loop_depth() > 0 && !self.lessons.cannot_start_over => {
                let (target, value) = self.leave_region(TargetId::PLAIN, Value::unit(), Type::unit());
                self.jump_to(target, value)
            }
            error => Ok(Value::compound(Some(1), vec![error?])),
        }
    }

    fn jump_to(&mut self, target: usize, value: Value) -> Result<Value> {
        if self.is_constant() || self.targets[target].depth == self.builder.depth() {
            return Err(Stop::Jump(target, value));
        }
        self.assign_cell(self.targets[target].result, &[], value)?;
        self.targets[target].reached = true;
        self.builder.push(Stmt::Break(self.targets[target].label, self.origin()));
        Err(Stop::Diverged)
    }

    /// Panics unless the condition holds.
    pub(super) fn check(&mut self, cond: Expr, kind: CheckKind, message: Message, args: &[(Prim, Expr)]) -> Result<()> {
        let descriptions = args.iter().map(|(prim, _)| MessageArg::Scalar(*prim)).collect();
        self.check_with(cond, kind, (message, descriptions), args.iter().map(|(_, arg)| arg.clone()).collect())
    }

    fn check_with(
        &mut self,
        cond: Expr,
        kind: CheckKind,
        site: (Message, Vec<MessageArg>),
        args: Vec<Expr>,
    ) -> Result<()> {
        // An overflow check keeps its shape, by which it is recognised.
        let bound = if kind == CheckKind::Overflow { cond.clone() } else { self.builder.bind(cond.clone()) };
        if bound == Expr::TRUE {
            return Ok(());
        }
        self.sites.push(Site { message: site.0, args: site.1, at: self.at.0 });
        let site = ir::Site(self.sites.len() as u32 - 1);
        self.builder.push(Stmt::Check(Check { cond: bound.clone(), kind, site, args, origin: self.origin() }));
        if kind != CheckKind::Overflow {
            self.builder.assume(&bound, true);
        }
        if bound == Expr::FALSE { Err(Stop::Diverged) } else { Ok(()) }
    }

    /// Panics with a fixed text unless the condition holds.
    pub(super) fn require(&mut self, cond: Expr, kind: CheckKind, text: &str) -> Result<()> {
        self.check(cond, kind, Message::Literal(text.to_owned()), &[])
    }

    pub(super) fn panic(&mut self, message: &Message, args: &[Node]) -> Result<Value> {
        let (mut descriptions, mut scalars) = (Vec::new(), Vec::new());
        for arg in args {
            let prim = self.type_of(arg).peeled().prim().filter(|prim| prim.ty().bits() <= 64);
            let is_shown = prim.is_some() || self.type_of(arg).peeled().head() == Some(Head::Str);
            // The panic matters more than its message.
            descriptions.push(match (is_shown.then(|| self.eval(arg).ok()).flatten(), prim) {
                (Some(Value::Text(Some(text))), _) => MessageArg::Text(text.to_string()),
                (Some(value @ (Value::Scalar(_) | Value::Ref(..))), Some(prim)) if scalars.len() < Check::MAX_ARGS => {
                    scalars.push(self.scalar(&value)?);
                    MessageArg::Scalar(prim)
                }
                _ => MessageArg::Text("..".to_owned()),
            });
        }
        self.check_with(Expr::FALSE, CheckKind::Other, (message.clone(), descriptions), scalars)?;
        Err(Stop::Diverged)
    }
}

/// Whether running the block when it is not needed is harmless.
fn is_cheap(block: &Open) -> bool {
    let harmless = |stmt: &Stmt| matches!(stmt, Stmt::Let(_, value) if !value.loads());
    block.stmts.len() <= MAX_SPECULATED && block.stmts.iter().all(harmless)
}
