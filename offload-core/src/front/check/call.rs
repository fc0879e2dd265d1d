//! Calls, and the coercion of a value to the type that is wanted.

use syn::PathArguments;

use super::Checker;
use super::infer::Class;
use super::traits::{Goal, Obligation};
use crate::front::program::Outcome;
use crate::front::tree::{Kind, Node};
use crate::front::types::{Head, Instance, Mutability, Type};
use crate::source::{ItemId, ItemKind, Syntax};

impl Checker<'_> {
    pub(super) fn coerce_for(&mut self, node: Node, want: Option<&Type>) -> Node {
        if let Some(want) = want { self.coerce(node, want) } else { node }
    }

    pub(super) fn coerce(&mut self, node: Node, want: &Type) -> Node {
        if self.diverges(&node) {
            return node;
        }
        let (ty, wanted) = (self.type_of(&node), self.infer.shallow(want));
        // A reference that is wanted as one is borrowed again.
        match wanted.head() {
            Some(Head::Ref(Mutability::Shared)) => {}
            Some(Head::Ref(Mutability::Unique)) if want.is_ref() => self.note_change(&node),
            _ => self.note_move(&node),
        }
        let (inner, wanted_inner) = (self.infer.peeled(&ty), self.infer.peeled(want));
        // What is not understood may be coerced too, so only a number says anything about it.
        if self.infer.is_guess(&inner)
            && self.infer.head(&wanted_inner).is_some()
            && !self.infer.is_primitive(&wanted_inner)
        {
            self.infer.taint(want);
            return node;
        }
        if wanted.head() == Some(Head::Callable) && self.infer.unify(&inner, want) {
            return node;
        }
        let coerced = match wanted.head() {
            Some(Head::Ref(mutability)) if self.settled(&ty).is_ref() => {
                self.reborrow(&node, mutability, &wanted.arg(0))
            }
            _ => self.infer.unify(&ty, want).then(|| node.clone()),
        };
        coerced.unwrap_or_else(|| {
            let [from, to] = [&ty, want].map(|ty| self.program.describe(&self.infer.resolved(ty)));
            let are_numbers = self.infer.is_primitive(&inner) && self.infer.is_primitive(&wanted_inner);
            self.program.looks_invalid.update(|seen| seen || are_numbers);
            self.infer.taint(want);
            self.unknown(format!("a kernel cannot use `{from}` as `{to}`"), &[node])
        })
    }

    /// A reference to the first thing behind this one that has the wanted type.
    fn reborrow(&mut self, reference: &Node, mutability: Mutability, target: &Type) -> Option<Node> {
        let ty = self.infer.shallow(&self.type_of(reference));
        if ty.head() == Some(Head::Ref(mutability)) && self.infer.unify(&ty.arg(0), target) {
            return Some(reference.clone());
        }
        let place = self.dereference(reference)?;
        let fits = |this: &mut Self, place: &Node, _: &Type| {
            this.infer.unify(&this.type_of(place), target).then(|| place.clone())
        };
        self.search(&place, fits).map(|place| self.borrow(mutability, place))
    }

    /// Learns the type of a result ahead of the arguments, where no coercion could come between.
    pub(super) fn expect(&mut self, ty: &Type, want: Option<&Type>) {
        let is_final = |want: &&Type| matches!(self.infer.head(want), Some(Head::Adt(_) | Head::Tuple | Head::Array));
        if let Some(want) = want.filter(is_final) {
            self.infer.unify(ty, want);
        }
    }

    /// A function, constant or static, given the generic arguments of its impl or trait and those written for it.
    pub(super) fn instantiate(&mut self, item: ItemId, inherited: Vec<Type>, written: &PathArguments) -> Outcome<Node> {
        let (declaration, source) = (self.program.declaration(item)?, self.program.source);
        // The impl decides the arguments of a trait.
        if let Some(owner) = source.owner(item).filter(|&it| inherited.len() > 1 && source.kind(it) == ItemKind::Trait)
        {
            self.infer
                .obligations
                .push(Obligation::Implements(Goal { item: owner, args: inherited.clone() }, Vec::new()));
        }
        let args = self
            .infer
            .arguments(&self.env, item, inherited, written)
            .ok_or("these generic arguments are not understood")?;
        let (env, tuple) = (self.infer.env_of(item, &args)?, self.type_id(Type::new(Head::Tuple, args.clone())));
        self.infer.require_bounds(&env);
        let (kind, ty) = match &declaration.syntax {
            Syntax::Fn { sig, .. } if sig.asyncness.is_none() => {
                let inputs = sig.inputs.iter().map(|input| match input {
                    syn::FnArg::Receiver(receiver) => &*receiver.ty,
                    syn::FnArg::Typed(typed) => &*typed.ty,
                });
                let ty = self.infer.callable(&env, inputs, &sig.output);
                if !self.program.is_library(item.scope()) && declaration.hides_result() {
                    self.infer.obligations.push(Obligation::Reveal(Instance { item, args }, ty.arg(0)));
                }
                (Kind::Function(item, tuple), ty)
            }
            Syntax::Const { ty, .. } => (Kind::Constant(item, tuple), self.infer.lower(&env, ty)),
            Syntax::Static(it) => (Kind::Constant(item, tuple), self.infer.lower(&env, &it.ty)),
            _ => return Err(format!("a kernel cannot use `{}`", self.program.source.name(item))),
        };
        Ok(self.node(kind, ty))
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall, want: Option<&Type>) -> Node {
        let callee = self.expr(&call.func);
        // Only an `FnMut` needs to be in a variable that can change.
        if let Kind::Local(local) = callee.kind
            && self.locals[local.0 as usize].mutable
        {
            self.note_change(&callee);
        }
        self.note_move(&callee);
        self.apply(callee, Vec::new(), call.args.iter().collect(), want)
    }

    /// Calls something with arguments that have been checked, and then ones that have not.
    pub(super) fn apply(
        &mut self,
        callee: Node,
        checked: Vec<Node>,
        rest: Vec<&syn::Expr>,
        want: Option<&Type>,
    ) -> Node {
        let ty = self.type_of(&callee);
        let ty = if self.is_opaque(&ty) { Type::unit() } else { self.infer.shallow(&self.infer.peeled(&ty)) };
        if ty.head() != Some(Head::Callable) || ty.args().len() != 1 + checked.len() + rest.len() {
            let operands = [vec![callee], checked, self.unknown_arguments(rest)].concat();
            return self.unknown("the code of this function is not known at build time", &operands);
        }
        let (result, params) = (ty.arg(0), &ty.args()[1..]);
        let (first, later) = params.split_at(checked.len());
        let mut args: Vec<_> = checked.into_iter().zip(first).map(|(arg, param)| self.coerce(arg, param)).collect();
        self.expect(&result, want);
        // Closures come last, when the most is known about their parameters.
        let is_closure = |arg: &syn::Expr| matches!(arg, syn::Expr::Closure(_));
        let early: Vec<_> =
            rest.iter().zip(later).map(|(arg, param)| (!is_closure(arg)).then(|| self.argument(arg, param))).collect();
        for ((early, arg), param) in early.into_iter().zip(rest).zip(later) {
            args.push(early.unwrap_or_else(|| self.argument(arg, param)));
        }
        self.node(Kind::Call(callee, args), result)
    }

    fn argument(&mut self, arg: &syn::Expr, param: &Type) -> Node {
        if self.infer.class(param) == Some(Class::Any) {
            self.infer.solve();
        }
        self.expr_as(arg, param)
    }

    /// The arguments of a call that is not understood.
    pub(super) fn unknown_arguments(&mut self, args: Vec<&syn::Expr>) -> Vec<Node> {
        let argument = |arg: &syn::Expr| match arg {
            syn::Expr::Closure(_) => self.expr_as(arg, &Head::Unknown.into()),
            _ => self.expr(arg),
        };
        args.into_iter().map(argument).collect()
    }

    fn call_item(&mut self, item: Option<ItemId>, inherited: Vec<Type>, args: Vec<Node>) -> Node {
        let callee =
            item.ok_or_else(String::new).and_then(|item| self.instantiate(item, inherited, &PathArguments::None));
        match callee {
            Ok(callee) => self.apply(callee, args, Vec::new(), None),
            Err(reason) => self.unknown(reason, &args),
        }
    }

    pub(super) fn call_library(&mut self, name: &str, args: Vec<Node>) -> Node {
        self.call_item(self.program.library.item(name), Vec::new(), args)
    }

    /// Calls a method of a trait of the library's that takes its receiver by value, and has no generic parameters.
    pub(super) fn call_trait(&mut self, owner: &str, name: &str, receiver: Node) -> Node {
        self.call_item(self.program.library_member(owner, name), vec![self.type_of(&receiver)], vec![receiver])
    }
}
