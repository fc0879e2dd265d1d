//! The generic parameters in force, and types as they are written.

use std::rc::Rc;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{GenericArgument, GenericParam, PathArguments, TypeParamBound};

use super::infer::Inference;
use super::traits::{Goal, Obligation};
use crate::front::program::{Declaration, Field, Outcome};
use crate::front::types::{Head, Mutability, Prim, Type};
use crate::source::{Def, ItemId, ItemKind, Namespace, Resolved, Scope, Syntax};

const MAX_DEPTH: usize = 48;

#[derive(Clone)]
pub struct Env {
    pub scope: Scope,
    /// With `Self`.
    pub params: Vec<(String, Type)>,
    /// The impl or trait around the item.
    pub owner: Option<ItemId>,
    /// Where the bounds are: the owner, then the item.
    pub declarations: Vec<Rc<Declaration>>,
}

impl Env {
    pub fn new(scope: Scope) -> Env {
        Env { scope, params: Vec::new(), owner: None, declarations: Vec::new() }
    }

    pub fn param(&self, name: &str) -> Option<&Type> {
        self.params.iter().rev().find(|param| param.0 == name).map(|param| &param.1)
    }
}

pub fn name(ident: &syn::Ident) -> String {
    ident.unraw().to_string()
}

impl Inference<'_> {
    /// The impl or trait of a member, then the item.
    fn lineage(&self, item: ItemId) -> Vec<ItemId> {
        let owner = self.program.source.owner(item);
        owner.into_iter().chain([item]).collect()
    }

    /// A new variable for each generic argument of an item.
    pub fn fresh_args(&mut self, item: ItemId) -> Outcome<Vec<Type>> {
        let mut count = 0;
        for level in self.lineage(item) {
            count += self.program.declaration(level)?.generics.len()
                + usize::from(self.program.source.kind(level) == ItemKind::Trait);
        }
        Ok((0..count).map(|_| self.fresh()).collect())
    }

    pub fn env_of(&mut self, item: ItemId, args: &[Type]) -> Outcome<Env> {
        let (mut env, mut args) = (Env::new(item.scope()), args.iter().cloned());
        for level in self.lineage(item) {
            self.enter(&mut env, Some(level), self.program.declaration(level)?, &mut |_| args.next());
        }
        Ok(env)
    }

    /// Adds an item's parameters. `argument` gives that of each, in order.
    pub fn enter(
        &mut self,
        env: &mut Env,
        item: Option<ItemId>,
        declaration: Rc<Declaration>,
        argument: &mut dyn FnMut(&syn::Ident) -> Option<Type>,
    ) {
        let implicit = matches!(declaration.syntax, Syntax::Trait(_)).then(|| quote::format_ident!("Self"));
        let first = env.params.len();
        for param in implicit.iter().chain(declaration.parameter_names()) {
            env.params.push((name(param), argument(param).unwrap_or_else(|| Head::Unknown.into())));
        }
        env.declarations.push(declaration.clone());
        let this = match (&declaration.syntax, item) {
            (Syntax::Impl(header), _) => Some(self.lower(env, &header.self_ty)),
            (Syntax::Struct(_) | Syntax::Enum(_), Some(adt)) => {
                Some(Type::new(Head::Adt(adt), env.params[first..].iter().map(|param| param.1.clone())))
            }
            _ => None,
        };
        env.params.extend(this.map(|ty| ("Self".to_owned(), ty)));
        if matches!(declaration.syntax, Syntax::Impl(_) | Syntax::Trait(_)) {
            env.owner = item;
        }
    }

    pub fn field_types(&mut self, ty: &Type, variant: Option<usize>) -> Vec<Field> {
        let ty = self.shallow(ty);
        let Some(adt) = ty.adt() else {
            let elements = ty.args().iter().filter(|_| ty.head() == Some(Head::Tuple)).enumerate();
            return elements.map(|(k, ty)| Field { name: k.to_string(), ty: ty.clone() }).collect();
        };
        let (Ok(declaration), Ok(env)) = (self.program.declaration(adt), self.env_of(adt, ty.args())) else {
            return Vec::new();
        };
        let field = |(k, field): (usize, &syn::Field)| Field {
            name: field.ident.as_ref().map_or_else(|| k.to_string(), name),
            ty: self.lower(&env, &field.ty),
        };
        declaration.fields(variant).into_iter().flatten().enumerate().map(field).collect()
    }

    /// Does work that types which refer to themselves could repeat without end.
    pub fn descend<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = if self.depth > MAX_DEPTH { None } else { work(self) };
        self.depth -= 1;
        result
    }

    pub fn lower(&mut self, env: &Env, ty: &syn::Type) -> Type {
        self.descend(|this| this.lower_known(env, ty)).unwrap_or_else(|| {
            let path = if let syn::Type::Path(syn::TypePath { qself: None, path }) = ty { Some(path) } else { None };
            let doubt = path
                .filter(|path| env.param(&name(&path.segments[0].ident)).is_none())
                .and_then(|path| self.program.source.resolve(env.scope, path, Namespace::Type).err());
            self.program.foreign(spelled(ty), doubt.map(|why| why.to_string()))
        })
    }

    fn lower_known(&mut self, env: &Env, ty: &syn::Type) -> Option<Type> {
        Some(match ty {
            syn::Type::Paren(syn::TypeParen { elem, .. }) | syn::Type::Group(syn::TypeGroup { elem, .. }) => {
                self.lower(env, elem)
            }
            syn::Type::Infer(_) => self.fresh(),
            syn::Type::Never(_) => Head::Never.into(),
            syn::Type::Tuple(tuple) => Type::new(Head::Tuple, tuple.elems.iter().map(|it| self.lower(env, it))),
            syn::Type::Slice(slice) => Type::new(Head::Slice, [self.lower(env, &slice.elem)]),
            syn::Type::Array(array) => {
                Type::new(Head::Array, [self.lower(env, &array.elem), self.const_argument(env, &array.len)])
            }
            syn::Type::Reference(it) => Type::reference(Mutability::of(&it.mutability), self.lower(env, &it.elem)),
            syn::Type::BareFn(it) => self.callable(env, it.inputs.iter().map(|input| &input.ty), &it.output),
            syn::Type::TraitObject(it) => self.callable_in(env, &it.bounds)?,
            syn::Type::ImplTrait(it) => self.callable_in(env, &it.bounds).unwrap_or_else(|| {
                let hidden = self.fresh();
                for bound in &it.bounds {
                    if let TypeParamBound::Trait(bound) = bound {
                        self.require_bound(env, &hidden, &bound.path);
                    }
                }
                hidden
            }),
            syn::Type::Macro(call) => {
                let expansion = self.program.source.expand_type(env.scope, &call.mac).ok()?;
                self.lower(&Env { scope: expansion.scope, ..env.clone() }, &expansion.syntax)
            }
            syn::Type::Path(path) => self.lower_path(env, path.qself.as_ref(), &path.path, path.path.segments.len())?,
            _ => return None,
        })
    }

    pub fn result_type(&mut self, env: &Env, output: &syn::ReturnType) -> Type {
        if let syn::ReturnType::Type(_, ty) = output { self.lower(env, ty) } else { Type::unit() }
    }

    pub fn callable<'t>(
        &mut self,
        env: &Env,
        inputs: impl Iterator<Item = &'t syn::Type>,
        output: &syn::ReturnType,
    ) -> Type {
        let result = self.result_type(env, output);
        Type::new(Head::Callable, [result].into_iter().chain(inputs.map(|input| self.lower(env, input))))
    }

    /// The type that a bound such as `Fn(A) -> B` describes.
    pub fn callable_bound(&mut self, env: &Env, bound: &syn::Path) -> Option<Type> {
        let PathArguments::Parenthesized(signature) = &bound.segments.last()?.arguments else { return None };
        Some(self.callable(env, signature.inputs.iter(), &signature.output))
    }

    fn callable_in<'t>(&mut self, env: &Env, bounds: impl IntoIterator<Item = &'t TypeParamBound>) -> Option<Type> {
        bounds
            .into_iter()
            .find_map(|it| if let TypeParamBound::Trait(it) = it { self.callable_bound(env, &it.path) } else { None })
    }

    /// What the first `len` segments of a path mean, with the library in the place of std.
    pub fn resolve(&self, env: &Env, path: &syn::Path, len: usize, namespace: Namespace) -> Outcome<Resolved> {
        let names = path.segments.iter().take(len).map(|segment| name(&segment.ident));
        let names: Vec<_> = path.leading_colon.map(|_| String::new()).into_iter().chain(names).collect();
        let found =
            self.program.source.resolve_names(env.scope, &names, namespace).map_err(|reason| reason.to_string())?;
        let Def::External(path) = &found.def else { return Ok(found) };
        self.program.resolve_external(path, namespace).ok_or_else(|| match path.krate() {
            "std" => format!("kernels do not have `{path}`"),
            other => format!("`{path}` belongs to the crate `{other}`, and kernels can only use this crate's own code"),
        })
    }

    /// The type that the first `len` segments of a path name.
    pub fn lower_path(&mut self, env: &Env, qself: Option<&syn::QSelf>, path: &syn::Path, len: usize) -> Option<Type> {
        let Some(last) = len.checked_sub(1).and_then(|last| path.segments.get(last)) else {
            return qself.map(|qself| self.lower(env, &qself.ty));
        };
        if let Some(qself) = qself.filter(|qself| qself.position + 1 == len && qself.position > 0) {
            let this = self.lower(env, &qself.ty);
            let goal = self.goal(env, &this, path, qself.position)?;
            return Some(self.projection(goal, &name(&last.ident)));
        }
        let first = name(&path.segments[0].ident);
        if qself.is_some() || path.leading_colon.is_none() && env.param(&first).is_some() {
            if len == 1 && qself.is_none() {
                return env.param(&first).cloned();
            }
            let this = self.lower_path(env, qself, path, len - 1)?;
            return self.associated_type(env, &this, &name(&last.ident));
        }
        match self.resolve(env, path, len, Namespace::Type) {
            Ok(Resolved { def, rest: 0 }) => self.named_type(env, &def, &last.arguments),
            // A constant as a generic argument looks like a type.
            _ if self.resolve(env, path, len, Namespace::Value).is_ok() => Some(self.const_argument(
                env,
                &syn::Expr::Path(syn::ExprPath { attrs: Vec::new(), qself: None, path: path.clone() }),
            )),
            _ => None,
        }
    }

    pub fn named_type(&mut self, env: &Env, def: &Def, written: &PathArguments) -> Option<Type> {
        let item = match def {
            Def::Item(item) => *item,
            Def::Primitive(primitive) => {
                return Some(Prim::named(primitive.name()).map_or(Head::Str.into(), Type::from));
            }
            Def::External(_) => return None,
        };
        if !matches!(self.program.source.kind(item), ItemKind::Struct | ItemKind::Enum | ItemKind::Alias) {
            return None;
        }
        let declaration = self.program.declaration(item).ok()?;
        let args = self.arguments(env, item, Vec::new(), written)?;
        match &declaration.syntax {
            Syntax::Alias { ty, .. } => {
                self.env_of(item, &args).ok().and_then(|env| Some(self.lower(&env, ty.as_ref()?)))
            }
            _ => Some(Type::new(Head::Adt(item), args)),
        }
    }

    /// Adds an item's own generic arguments to `args`: those that are written, then defaults or new variables.
    pub fn arguments(
        &mut self,
        env: &Env,
        item: ItemId,
        mut args: Vec<Type>,
        written: &PathArguments,
    ) -> Option<Vec<Type>> {
        let declaration = self.program.declaration(item).ok()?;
        let list = if let PathArguments::AngleBracketed(list) = written { Some(&list.args) } else { None };
        let mut written =
            list.into_iter().flatten().filter(|it| matches!(it, GenericArgument::Type(_) | GenericArgument::Const(_)));
        for param in &declaration.generics {
            let argument = match (written.next(), param) {
                (Some(GenericArgument::Type(ty)), _) => self.lower(env, ty),
                (Some(GenericArgument::Const(value)), _) => self.const_argument(env, value),
                (_, GenericParam::Type(syn::TypeParam { default: Some(default), .. }))
                    if list.is_some() || self.depth > 0 || matches!(declaration.syntax, Syntax::Trait(_)) =>
                {
                    self.env_of(item, &args).map(|env| self.lower(&env, default)).ok()?
                }
                (_, GenericParam::Const(syn::ConstParam { default: Some(default), .. }))
                    if list.is_some() || self.depth > 0 =>
                {
                    self.const_argument(&Env::new(item.scope()), default)
                }
                _ => self.fresh(),
            };
            args.push(argument);
        }
        written.next().is_none().then_some(args)
    }

    /// `T::Name`
    fn associated_type(&mut self, env: &Env, this: &Type, name: &str) -> Option<Type> {
        let mut goals = self.bounds_on(env, this);
        goals.retain(|goal| self.program.source.member(goal.item, name).is_ok_and(|found| found.is_some()));
        Some(self.projection(goals.into_iter().next()?, name))
    }

    pub fn projection(&mut self, goal: Goal, name: &str) -> Type {
        let ty = self.fresh();
        self.obligations.push(Obligation::Implements(goal, vec![(name.to_owned(), ty.clone())]));
        ty
    }

    pub fn const_argument(&mut self, env: &Env, value: &syn::Expr) -> Type {
        let param = if let syn::Expr::Path(path) = value {
            path.path.get_ident().and_then(|it| env.param(&name(it)))
        } else {
            None
        };
        let bits = match value {
            _ if param.is_some() => return param.cloned().unwrap_or_else(Type::unit),
            syn::Expr::Infer(_) => return self.fresh(),
            syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(int), .. }) => int.base10_parse().ok(),
            syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(it), .. }) => Some(it.value.into()),
            _ => {
                let params = env.params.iter().map(|(name, ty)| (name.clone(), self.resolved(ty))).collect();
                super::constant(self.program, Env { params, ..env.clone() }, value, None)
                    .ok()
                    .map(|value| value as u128)
            }
        };
        bits.map_or(Head::Unknown, Head::Value).into()
    }
}

/// Tokens as the user would write them, roughly.
pub fn spelled(tokens: &impl ToTokens) -> String {
    let text = tokens.to_token_stream().to_string();
    [" ::", ":: ", " <", "< ", " >", " ,", "& "].iter().fold(text, |text, gap| text.replace(gap, gap.trim()))
}
