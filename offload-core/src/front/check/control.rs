//! Branches, loops, jumps and closures.

use std::rc::Rc;

use super::traits::Obligation;
use super::{Checker, Mention, Use, env};
use crate::front::tree::{Arm, Block, Closure, Expr, Kind, LocalId, Node, Pattern, Statement, TargetId};
use crate::front::types::{Head, Prim, Type};
use crate::front::{Jump, hints};

/// Something that a `return`, `break` or `continue` may refer to.
pub struct Target {
    id: TargetId,
    role: Role,
    label: Option<String>,
    /// That of the value which a jump carries.
    ty: Type,
    used: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Function,
    Block,
    Loop,
    Iteration,
}

/// One of the operands of `&&` in a condition.
enum Test {
    Holds(Node),
    Matches(Node, Pattern),
}

impl Checker<'_> {
    /// Checks something that jumps may leave with a value of this type, and says whether any does.
    fn target(
        &mut self,
        role: Role,
        label: Option<&syn::Label>,
        ty: &Type,
        work: impl FnOnce(&mut Self) -> Node,
    ) -> (Node, bool) {
        let label = label.map(|label| label.name.clone());
        let id = self.outline.new_target(match role {
            Role::Function => Jump::Return,
            Role::Iteration => Jump::Continue(label.clone()),
            Role::Block | Role::Loop => Jump::Break(label.clone()),
        });
        self.targets.push(Target {
            id,
            role,
            label: label.map(|it| env::name(&it.ident)),
            ty: ty.clone(),
            used: false,
        });
        let body = work(self);
        match self.targets.pop() {
            Some(Target { used: true, .. }) => (self.node(Kind::Scope(id, body), ty.clone()), true),
            _ => (body, false),
        }
    }

    /// The body of a function or a closure, whose own variables start at `first`.
    pub(super) fn returning(&mut self, first: LocalId, result: &Type, work: impl FnOnce(&mut Self) -> Node) -> Node {
        let body = |this: &mut Self| {
            let body = work(this);
            let body = this.coerce(body, result);
            with_last_use(&body, first).unwrap_or(body)
        };
        self.target(Role::Function, None, result, body).0
    }

    fn find_target(&mut self, test: impl Fn(&Target) -> bool) -> Option<(TargetId, Type)> {
        let target = self.targets.iter_mut().rfind(|target| test(target))?;
        target.used = true;
        Some((target.id, target.ty.clone()))
    }

    fn jump(&mut self, target: Option<(TargetId, Type)>, value: impl FnOnce(&mut Self) -> Node) -> Node {
        let value = value(self);
        let Some((id, ty)) = target else { return self.unknown("the target of this jump is not understood", &[value]) };
        let value = self.coerce(value, &ty);
        self.node(Kind::Jump(id, value), Head::Never.into())
    }

    fn jump_with(&mut self, target: Option<(TargetId, Type)>, value: Option<&syn::Expr>) -> Node {
        let want = target.as_ref().map(|target| target.1.clone());
        self.jump(target, |this| match value {
            Some(value) => this.expr_for(value, want.as_ref()),
            None => this.unit(),
        })
    }

    pub(super) fn leave_function(&mut self, value: Option<&syn::Expr>) -> Node {
        let target = self.find_target(|target| target.role == Role::Function);
        self.jump_with(target, value)
    }

    pub(super) fn leave_loop(
        &mut self,
        label: Option<&syn::Lifetime>,
        value: Option<&syn::Expr>,
        continues: bool,
    ) -> Node {
        let label = label.map(|label| env::name(&label.ident));
        let target = self.find_target(|target| match target.role {
            Role::Function => false,
            Role::Block => label.is_some() && target.label == label,
            role => (role == Role::Iteration) == continues && (label.is_none() || target.label == label),
        });
        self.jump_with(target, value)
    }

    pub(super) fn labelled(&mut self, block: &syn::ExprBlock, want: Option<&Type>) -> Node {
        let Some(label) = &block.label else { return self.block(&block.block, want) };
        let ty = want.cloned().unwrap_or_else(|| self.infer.fresh());
        let body = |this: &mut Self| {
            let body = this.block(&block.block, Some(&ty));
            this.coerce(body, &ty)
        };
        self.target(Role::Block, Some(label), &ty, body).0
    }

    /// The operands of a condition, whose variables stay in scope.
    fn tests(&mut self, cond: &syn::Expr, tests: &mut Vec<Test>) {
        match cond {
            syn::Expr::Binary(both) if matches!(both.op, syn::BinOp::And(_)) && has_let(cond) => {
                self.tests(&both.left, tests);
                self.tests(&both.right, tests);
            }
            syn::Expr::Let(it) => {
                let scrutinee = self.expr(&it.expr);
                let pattern = self.pattern(&it.pat, &self.type_of(&scrutinee));
                self.note_match(&scrutinee, &pattern);
                tests.push(Test::Matches(scrutinee, pattern));
            }
            _ => tests.push(Test::Holds(self.expr_as(cond, &Prim::BOOL.into()))),
        }
    }

    /// `if cond { yes } else { no }`, with a value of that type.
    fn conditional(
        &mut self,
        cond: &syn::Expr,
        yes: impl FnOnce(&mut Self) -> Node,
        no: impl FnOnce(&mut Self) -> Node,
        ty: &Type,
    ) -> Node {
        let (outer, mut tests) = (self.innermost, Vec::new());
        self.tests(cond, &mut tests);
        let yes = yes(self);
        let yes = self.coerce(yes, ty);
        self.innermost = outer;
        let no = no(self);
        let no = self.coerce(no, ty);
        let ty = if self.diverges(&yes) && self.diverges(&no) { Head::Never.into() } else { ty.clone() };
        tests.into_iter().rfold(yes, |yes, test| {
            let kind = match test {
                Test::Holds(cond) => Kind::If(cond, yes, no.clone()),
                Test::Matches(scrutinee, pattern) => {
                    Kind::Match(scrutinee, vec![Arm::new(pattern, yes), Arm::new(Pattern::Any, no.clone())])
                }
            };
            self.node(kind, ty.clone())
        })
    }

    pub(super) fn if_else(&mut self, expr: &syn::ExprIf, want: Option<&Type>) -> Node {
        let Some((_, no)) = &expr.else_branch else {
            return self.conditional(&expr.cond, |this| this.block(&expr.then_branch, None), Self::unit, &Type::unit());
        };
        let ty = want.cloned().unwrap_or_else(|| self.infer.fresh());
        self.conditional(&expr.cond, |this| this.block(&expr.then_branch, want), |this| this.expr_for(no, want), &ty)
    }

    pub(super) fn match_arms(&mut self, expr: &syn::ExprMatch, want: Option<&Type>) -> Node {
        let (scrutinee, outer) = (self.expr(&expr.expr), self.innermost);
        let ty = want.cloned().unwrap_or_else(|| self.infer.fresh());
        let arm = |arm: &syn::Arm| {
            let pattern = self.pattern(&arm.pat, &self.type_of(&scrutinee));
            self.note_match(&scrutinee, &pattern);
            let guard = arm.guard.as_ref().map(|(_, guard)| self.expr_as(guard, &Prim::BOOL.into()));
            let body = self.expr_as(&arm.body, &ty);
            self.innermost = outer;
            Arm { pattern, guard, body }
        };
        let arms: Vec<_> = expr.arms.iter().map(arm).collect();
        let ty = if arms.iter().all(|arm| self.diverges(&arm.body)) { Head::Never.into() } else { ty };
        self.node(Kind::Match(scrutinee, arms), ty)
    }

    /// `operand?`
    pub(super) fn propagate(&mut self, operand: &syn::Expr) -> Node {
        let (operand, target) = (self.expr(operand), self.find_target(|target| target.role == Role::Function));
        let ty = self.settled(&self.type_of(&operand));
        let Some(name) = ["Option", "Result"].into_iter().find(|name| self.program.is_library_type(&ty, name)) else {
            return self.unknown("`?` is only understood on an `Option` or a `Result`", &[operand]);
        };
        let (good, bad) = if name == "Option" { (1, 0) } else { (0, 1) };
        let ((kept, value), (whole, failure)) = (self.temporary(ty.arg(0)), self.temporary(ty.clone()));
        let leave =
            self.jump(target, |this| this.call_library(&format!("{}_failure", name.to_lowercase()), vec![failure]));
        let failed = match whole {
            Pattern::Bind(local, ..) => Pattern::Bind(local, None, Box::new(Pattern::Compound(Some(bad), Vec::new()))),
            other => other,
        };
        let arms = vec![Arm::new(Pattern::Compound(Some(good), vec![(0, kept)]), value), Arm::new(failed, leave)];
        self.node(Kind::Match(operand, arms), ty.arg(0))
    }

    fn iteration(&mut self, label: Option<&syn::Label>, body: &syn::Block) -> Node {
        self.target(Role::Iteration, label, &Type::unit(), |this| this.block(body, None)).0
    }

    pub(super) fn forever(&mut self, expr: &syn::ExprLoop, want: Option<&Type>) -> Node {
        let ty = want.cloned().unwrap_or_else(|| self.infer.fresh());
        let repeat = |this: &mut Self| {
            let body = this.iteration(expr.label.as_ref(), &expr.body);
            this.node(Kind::Loop(body, hints::parse(&expr.attrs).unwrap_or_default()), Head::Never.into())
        };
        self.target(Role::Loop, expr.label.as_ref(), &ty, repeat).0
    }

    pub(super) fn while_loop(&mut self, expr: &syn::ExprWhile) -> Node {
        let repeat = |this: &mut Self| {
            let body = |this: &mut Self| this.iteration(expr.label.as_ref(), &expr.body);
            let body = this.conditional(&expr.cond, body, |this| this.leave_loop(None, None, false), &Type::unit());
            this.node(Kind::Loop(body, hints::parse(&expr.attrs).unwrap_or_default()), Head::Never.into())
        };
        self.target(Role::Loop, expr.label.as_ref(), &Type::unit(), repeat).0
    }

    pub(super) fn for_loop(&mut self, expr: &syn::ExprForLoop) -> Node {
        let iterable = self.expr(&expr.expr);
        self.note_move(&iterable);
        let (ty, item) = (self.settled(&self.type_of(&iterable)), self.infer.fresh());
        let (iterator, drive) = if self.is_opaque(&ty) {
            let unknown = self.unknown("the type of what this loop runs over could not be worked out", &[iterable]);
            let guess = self.infer.unknown();
            self.infer.unify(&item, &guess);
            (unknown.clone(), unknown)
        } else {
            let iterator = self.call_trait("IntoIterator", "into_iter", iterable);
            let goal = self.infer.library_goal("Iterator", vec![self.type_of(&iterator)]);
            self.infer
                .obligations
                .extend(goal.map(|goal| Obligation::Implements(goal, vec![("Item".into(), item.clone())])));
            self.infer.solve();
            let drive = self.program.library_member("Iterator", "drive");
            let args = self.type_id(Type::new(Head::Tuple, [self.type_of(&iterator)]));
            let drive =
                drive.map_or_else(|| Kind::Unknown("kernels have no `Iterator`".into()), |it| Kind::Function(it, args));
            (iterator, self.node(drive, Type::unit()))
        };
        let repeat = |this: &mut Self| {
            let body = this.capturing(false, Type::unit(), |this| {
                (vec![this.pattern(&expr.pat, &item)], this.iteration(expr.label.as_ref(), &expr.body))
            });
            // If what it runs over is not understood, that is the first thing to fail.
            this.node(
                Kind::For(drive, vec![iterator, body], hints::parse(&expr.attrs).unwrap_or_default()),
                Type::unit(),
            )
        };
        self.target(Role::Loop, expr.label.as_ref(), &Type::unit(), repeat).0
    }

    /// A closure of that type, with the parameters and the body that `work` gives.
    fn capturing(&mut self, moves: bool, ty: Type, work: impl FnOnce(&mut Self) -> (Vec<Pattern>, Node)) -> Node {
        let (outer, mentioned, first) =
            (self.innermost, self.outline.mentions.len(), LocalId(self.locals.len() as u32));
        let (params, body) = work(self);
        self.innermost = outer;
        let mentions = || self.outline.mentions[mentioned..].iter().filter(|mention| mention.local < first);
        let (mut captured, pure) =
            (mentions().map(|it| it.local).collect::<Vec<_>>(), !mentions().any(|it| it.kind == Use::Change));
        captured.sort();
        captured.dedup();
        for &local in captured.iter().filter(|_| moves) {
            self.outline.mentions.push(Mention { local, kind: Use::Take(self.locals[local.0 as usize].ty) });
        }
        self.node(Kind::Closure(Rc::new(Closure { params, body, moves, captured, pure })), ty)
    }

    pub(super) fn closure(&mut self, closure: &syn::ExprClosure, want: Option<&Type>) -> Node {
        let parts: Vec<_> = (0..=closure.inputs.len()).map(|_| self.infer.fresh()).collect();
        let ty = Type::new(Head::Callable, parts.clone());
        self.infer.solve();
        if let Some(want) = want {
            self.infer.unify(&self.infer.peeled(want), &ty);
        }
        if let syn::ReturnType::Type(_, declared) = &closure.output {
            let declared = self.lower(declared);
            self.infer.unify(&parts[0], &declared);
        }
        let node = self.capturing(closure.capture.is_some(), ty, |this| {
            let first = LocalId(this.locals.len() as u32);
            let params = closure.inputs.iter().zip(&parts[1..]).map(|(input, ty)| this.pattern(input, ty)).collect();
            (params, this.returning(first, &parts[0], |this| this.expr_as(&closure.body, &parts[0])))
        });
        if closure.asyncness.is_some() { self.unknown("a kernel cannot run `async` code", &[node]) } else { node }
    }
}

/// The body, if its value is a variable from `first` on, with that marked as the last use.
fn with_last_use(body: &Node, first: LocalId) -> Option<Node> {
    let kind = match &body.kind {
        Kind::Local(local) if *local >= first => Kind::Last(*local),
        Kind::Block(block) if block.has_value => {
            let (Statement::Expr(last), before) = block.statements.split_last()? else { return None };
            let statements = before.iter().cloned().chain([Statement::Expr(with_last_use(last, first)?)]).collect();
            Kind::Block(Rc::new(Block { statements, has_value: true }))
        }
        _ => return None,
    };
    Some(Rc::new(Expr { kind, ..**body }))
}

fn has_let(cond: &syn::Expr) -> bool {
    match cond {
        syn::Expr::Binary(both) => {
            matches!(both.op, syn::BinOp::And(_)) && (has_let(&both.left) || has_let(&both.right))
        }
        other => matches!(other, syn::Expr::Let(_)),
    }
}
