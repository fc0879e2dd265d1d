//! Type inference: from the syntax of one instance of a function to its typed tree.
//!
//! The code is taken to compile, so nothing is rejected. What is not understood becomes [`Kind::Unknown`], which only
//! matters if a region reaches it, and casts doubt on each type that it could have a say in.

mod block;
mod call;
mod control;
mod env;
mod expr;
mod infer;
mod macros;
mod member;
mod outline;
mod path;
mod pattern;
mod traits;

use std::rc::Rc;

use proc_macro2::{TokenStream, TokenTree};

pub use env::{Env, spelled};
pub use infer::Inference;
pub use outline::{Mention, Outline, Use, Written};

use super::eval::{self, Value};
use super::extent::Extent;
use super::program::{Declaration, Outcome, Program};
use super::tree::{Body, Expr, Kind, Local, LocalId, Node, Pattern, TypeId};
use super::types::{Head, Instance, Prim, Type};
use crate::source::{ItemId, Scope, Syntax};

/// A function, a constant or a static.
pub fn item(program: &Program, instance: &Instance) -> Outcome<Body> {
    let (declaration, mut infer) = (program.declaration(instance.item)?, Inference::new(program));
    let args: Vec<_> = instance.args.iter().map(|arg| infer.generic(arg.clone())).collect();
    let env = infer.env_of(instance.item, &args)?;
    let mut checker = Checker::new(infer, env);
    let (params, value) = match &declaration.syntax {
        Syntax::Fn { sig, body: Some(body), .. } if sig.asyncness.is_none() => checker.function(sig, body),
        Syntax::Const { ty, value: Some(value) } => (Vec::new(), checker.initialiser(ty, value)),
        Syntax::Static(it) if matches!(it.mutability, syn::StaticMutability::None) => {
            (Vec::new(), checker.initialiser(&it.ty, &it.expr))
        }
        Syntax::Static(it) => return Err(format!("`{}` is a `static mut`", it.ident)),
        _ => return Err(format!("`{}` has no body that a kernel can run", program.source.name(instance.item))),
    };
    let follows_profile = !checker.is_library || declaration.has_attribute("rustc_inherit_overflow_checks");
    let overflow_checks = follows_profile && program.source.compilation().overflow_checks;
    Ok(Body { overflow_checks, exact_products: program.is_math(instance.item), ..checker.finish(params, value).0 })
}

/// The annotated function, which is `item` if its source was found, with the types that `types(..)` gives.
pub fn annotated(
    program: &Program,
    (item, scope): (Option<ItemId>, Scope),
    (sig, body): (&syn::Signature, &syn::Block),
    types: &[(syn::Ident, syn::Type)],
) -> (Body, Outline) {
    let (mut infer, mut env) = (Inference::new(program), Env::new(scope));
    let own = Rc::new(Declaration::new(Syntax::Fn { attrs: Vec::new(), sig: sig.clone(), body: None }));
    let owner = item.and_then(|item| program.source.owner(item));
    let around = owner.and_then(|owner| Some((Some(owner), program.declaration(owner).ok()?)));
    for (level, declaration) in around.into_iter().chain([(None, own.clone())]) {
        let is_trait = matches!(declaration.syntax, Syntax::Trait(_));
        let mut argument = |name: &syn::Ident| {
            let given = types.iter().find(|(param, _)| param == name).map(|(_, ty)| infer.lower(&Env::new(scope), ty));
            infer.generic(given.unwrap_or_else(|| program.open_parameter(name)))
        };
        let this = is_trait.then(|| argument(&quote::format_ident!("Self")));
        let args: Vec<_> = this.into_iter().chain(declaration.parameter_names().map(argument)).collect();
        let mut args = args.into_iter();
        infer.enter(&mut env, level, declaration, &mut |_| args.next());
    }
    let mut checker = Checker { is_annotated: true, ..Checker::new(infer, env) };
    let (params, value) = checker.function(own.signature().unwrap_or(sig), body);
    checker.finish(params, value)
}

/// The value of an integer expression in a type or a discriminant. Without a type it is a `usize`.
pub fn constant(program: &Program, env: Env, value: &syn::Expr, ty: Option<Type>) -> Outcome<i128> {
    program.nested(|| {
        let mut checker = Checker::new(Inference::new(program), env);
        let value = checker.expr_as(value, &ty.unwrap_or(Prim::Usize.into()));
        match eval::constant(program, &Rc::new(checker.finish(Vec::new(), value).0))? {
            Value::Scalar(scalar) => scalar.as_int(),
            _ => None,
        }
        .ok_or_else(|| "this is not an integer constant".into())
    })
}

struct Checker<'p> {
    program: &'p Program<'p>,
    infer: Inference<'p>,
    env: Env,
    is_library: bool,
    is_annotated: bool,
    /// By `TypeId`.
    types: Vec<Type>,
    locals: Vec<Local>,
    /// The latest of the variables that are in scope.
    innermost: Option<LocalId>,
    /// The position of the innermost statement's first mention.
    statement_start: usize,
    targets: Vec<control::Target>,
    outline: Outline,
    at: Option<Extent>,
}

impl<'p> Checker<'p> {
    fn new(infer: Inference<'p>, env: Env) -> Checker<'p> {
        let (program, (types, locals, targets, outline)) = (infer.program, Default::default());
        let is_library = program.is_library(env.scope);
        Checker {
            program,
            infer,
            env,
            is_library,
            is_annotated: false,
            types,
            locals,
            innermost: None,
            statement_start: 0,
            targets,
            outline,
            at: None,
        }
    }

    fn function(&mut self, sig: &syn::Signature, body: &syn::Block) -> (Vec<Pattern>, Node) {
        let param = |input: &syn::FnArg| match input {
            syn::FnArg::Receiver(receiver) => {
                let (ty, name) = (self.lower(&receiver.ty), syn::Ident::new("self", receiver.self_token.span));
                Pattern::variable(self.declare(
                    &name,
                    ty,
                    receiver.reference.is_none() && receiver.mutability.is_some(),
                ))
            }
            syn::FnArg::Typed(typed) => {
                let ty = self.lower(&typed.ty);
                self.pattern(&typed.pat, &ty)
            }
        };
        let params = sig.inputs.iter().map(param).collect();
        let result = self.infer.result_type(&self.env, &sig.output);
        (params, self.returning(LocalId(0), &result, |this| this.block(body, Some(&result))))
    }

    fn initialiser(&mut self, ty: &syn::Type, value: &syn::Expr) -> Node {
        let ty = self.lower(ty);
        self.expr_as(value, &ty)
    }

    fn finish(mut self, params: Vec<Pattern>, value: Node) -> (Body, Outline) {
        self.infer.finish(self.is_annotated);
        let (types, guessed) = self.types.iter().map(|ty| self.infer.conclusion(ty)).unzip();
        let overflow_checks = self.program.source.compilation().overflow_checks;
        (
            Body { params, value, locals: self.locals, types, guessed, overflow_checks, exact_products: false },
            self.outline,
        )
    }

    fn lower(&mut self, ty: &syn::Type) -> Type {
        self.infer.lower(&self.env, ty)
    }

    fn type_id(&mut self, ty: Type) -> TypeId {
        self.types.push(ty);
        TypeId(self.types.len() as u32 - 1)
    }

    fn node(&mut self, kind: Kind, ty: Type) -> Node {
        Rc::new(Expr { kind, ty: self.type_id(ty), at: self.at })
    }

    fn unit(&mut self) -> Node {
        self.node(Kind::Compound { variant: None, fields: Vec::new(), base: None }, Type::unit())
    }

    fn type_of(&self, node: &Node) -> Type {
        self.types[node.ty.0 as usize].clone()
    }

    fn diverges(&self, node: &Node) -> bool {
        self.infer.head(&self.type_of(node)) == Some(Head::Never)
    }

    /// The type with its head, as far as the obligations so far can tell.
    fn settled(&mut self, ty: &Type) -> Type {
        if self.infer.class(ty) == Some(infer::Class::Any) {
            self.infer.solve();
        }
        self.infer.shallow(ty)
    }

    /// An expression that is not understood, with these operands.
    fn unknown(&mut self, reason: impl Into<String>, operands: &[Node]) -> Node {
        for operand in operands {
            self.infer.taint(&self.type_of(operand));
            self.note_change(operand);
        }
        // If an operand is the cause, its reason is the better one.
        let (reason, at) = match operands.first().map(|first| (&first.kind, first.at)) {
            Some((Kind::Unknown(cause), at)) => (cause.clone(), at),
            _ => (reason.into(), self.at),
        };
        let ty = self.infer.unknown();
        Rc::new(Expr { kind: Kind::Unknown(reason), ty: self.type_id(ty), at })
    }

    /// Takes any variable that these tokens name to be used by them, in a way that may decide its type.
    fn scan(&mut self, tokens: TokenStream, may_infer: bool) {
        for token in tokens {
            let text = match token {
                TokenTree::Group(group) => {
                    self.scan(group.stream(), may_infer);
                    continue;
                }
                other => other.to_string(),
            };
            for word in text.split(|c: char| !c.is_alphanumeric() && c != '_') {
                let Some(local) = self.outline.lookup(self.innermost, word) else { continue };
                self.outline.mentions.push(Mention { local, kind: if may_infer { Use::Change } else { Use::Name } });
                if may_infer {
                    self.infer.taint(&self.type_of_local(local));
                }
            }
        }
    }

    fn declare(&mut self, name: &syn::Ident, ty: Type, mutable: bool) -> LocalId {
        let (local, ty) = (LocalId(self.locals.len() as u32), self.type_id(ty));
        self.locals.push(Local { name: name.clone(), ty, mutable, deferred: false });
        self.outline.lenders.push(self.statement_start..self.outline.mentions.len());
        self.outline.names.push((env::name(name), self.innermost.replace(local)));
        local
    }

    /// A variable of the checker's own, which no name reaches: its pattern, and an expression for it.
    fn temporary(&mut self, ty: Type) -> (Pattern, Node) {
        let outer = self.innermost;
        let local = self.declare(&quote::format_ident!("value"), ty.clone(), false);
        self.innermost = outer;
        (Pattern::variable(local), self.node(Kind::Local(local), ty))
    }

    fn type_of_local(&self, local: LocalId) -> Type {
        self.types[self.locals[local.0 as usize].ty.0 as usize].clone()
    }

    /// Records that a place, or something that it leads to, may be changed.
    fn note_change(&mut self, place: &Node) {
        match &place.kind {
            Kind::Local(local) => self.outline.mentions.push(Mention { local: *local, kind: Use::Change }),
            Kind::Field(base, _) | Kind::Deref(base) | Kind::Index(base, _) => self.note_change(base),
            _ => {}
        }
    }
}
