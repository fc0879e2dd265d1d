//! Paths in expressions and patterns.

use syn::{PathArguments, QSelf};

use super::env::{name, spelled};
use super::{Checker, Mention, Use};
use crate::front::program::Outcome;
use crate::front::tree::{Kind, Node};
use crate::front::types::{Head, Type};
use crate::source::{Def, ItemId, ItemKind, NOT_FOUND, Namespace};

pub enum Named {
    /// A struct, or that variant of an enum.
    Record(Type, Option<usize>),
    Value(Node),
}

impl Checker<'_> {
    pub(super) fn path(&mut self, qself: Option<&QSelf>, path: &syn::Path) -> Node {
        let lone = path.get_ident().filter(|_| qself.is_none());
        if let Some(local) = lone.and_then(|lone| self.outline.lookup(self.innermost, &name(lone))) {
            self.outline.mentions.push(Mention { local, kind: Use::Name });
            return self.node(Kind::Local(local), self.type_of_local(local));
        }
        match self.named(qself, path, Namespace::Value) {
            Ok(Named::Value(node)) => node,
            Ok(Named::Record(ty, variant)) if self.is_unit_like(&ty, variant) => self.compound(ty, variant, Vec::new()),
            Ok(Named::Record(ty, variant)) => {
                let fields = self.infer.field_types(&ty, variant).into_iter().map(|field| field.ty);
                self.node(Kind::Constructor(variant), Type::new(Head::Callable, [ty].into_iter().chain(fields)))
            }
            Err(reason) => {
                self.program.looks_invalid.update(|seen| seen || lone.is_some() && reason.ends_with(NOT_FOUND));
                self.unknown(reason, &[])
            }
        }
    }

    fn is_unit_like(&self, ty: &Type, variant: Option<usize>) -> bool {
        let declaration = self.infer.shallow(ty).adt().and_then(|adt| self.program.declaration(adt).ok());
        declaration.is_some_and(|it| matches!(it.fields(variant), Some(syn::Fields::Unit)))
    }

    /// The path of a struct expression or pattern.
    pub(super) fn record_path(&mut self, qself: Option<&QSelf>, path: &syn::Path) -> Outcome<(Type, Option<usize>)> {
        match self.named(qself, path, Namespace::Type)? {
            Named::Record(ty, variant) => Ok((ty, variant)),
            Named::Value(_) => Err(not_understood(path)),
        }
    }

    pub(super) fn named(&mut self, qself: Option<&QSelf>, path: &syn::Path, namespace: Namespace) -> Outcome<Named> {
        let (len, segments) = (path.segments.len(), &path.segments);
        let last = segments.last().ok_or_else(|| not_understood(path))?;
        if let Some(qself) = qself.filter(|qself| qself.position > 0 && qself.position + 1 == len) {
            let this = self.lower(&qself.ty);
            return self.trait_member(&this, path);
        }
        let param = self.env.param(&name(&segments[0].ident)).filter(|_| path.leading_colon.is_none()).cloned();
        match param {
            Some(param) if len == 1 && qself.is_none() => return self.parameter(param, path),
            None if qself.is_none() => {}
            _ => {
                let this =
                    self.infer.lower_path(&self.env, qself, path, len - 1).ok_or_else(|| not_understood(path))?;
                return self.relative(this, last);
            }
        }
        let found = self.infer.resolve(&self.env, path, len, namespace)?;
        let kind = if let Def::Item(item) = found.def { Some((item, self.program.source.kind(item))) } else { None };
        let before = len.checked_sub(2).map_or(&PathArguments::None, |before| &segments[before].arguments);
        let ty = |this: &mut Self, def: &Def, written| {
            this.infer.named_type(&this.env, def, written).ok_or_else(|| not_understood(path))
        };
        match (found.rest, kind) {
            (0, Some((item, ItemKind::Fn | ItemKind::Const | ItemKind::Static))) => {
                self.instantiate(item, Vec::new(), &last.arguments).map(Named::Value)
            }
            (0, Some((item, ItemKind::Variant))) => {
                let owner = self.program.source.owner(item).ok_or_else(|| not_understood(path))?;
                let ty = ty(self, &Def::Item(owner), if last.arguments.is_none() { before } else { &last.arguments })?;
                let variant =
                    self.variant(owner, &self.program.source.name(item)).ok_or_else(|| not_understood(path))?;
                Ok(Named::Record(ty, Some(variant)))
            }
            (0, _) => ty(self, &found.def, &last.arguments).and_then(|ty| self.record(ty, path)),
            (1, Some((_, ItemKind::Trait))) => {
                let this = self.infer.fresh();
                self.trait_member(&this, path)
            }
            (1, _) => ty(self, &found.def, before).and_then(|ty| self.relative(ty, last)),
            _ => Err(not_understood(path)),
        }
    }

    fn record(&mut self, ty: Type, path: &syn::Path) -> Outcome<Named> {
        let adt = self.infer.shallow(&ty).adt().ok_or_else(|| not_understood(path))?;
        self.program.declaration(adt).map(|_| Named::Record(ty, None))
    }

    /// `Self`, or the name of a const parameter.
    fn parameter(&mut self, argument: Type, path: &syn::Path) -> Outcome<Named> {
        let declarations = self.env.declarations.clone();
        let declared = declarations.iter().flat_map(|it| &it.generics).find_map(|param| match param {
            syn::GenericParam::Const(param) if path.is_ident(&param.ident) => Some(&param.ty),
            _ => None,
        });
        let Some(declared) = declared else { return self.record(argument, path) };
        let (argument, ty) = (self.type_id(argument), self.lower(declared));
        Ok(Named::Value(self.node(Kind::ConstParam(argument), ty)))
    }

    fn variant(&self, adt: ItemId, wanted: &str) -> Option<usize> {
        self.program.declaration(adt).ok()?.variants().position(|variant| name(&variant.ident) == wanted)
    }

    /// `Type::last`
    fn relative(&mut self, this: Type, last: &syn::PathSegment) -> Outcome<Named> {
        let wanted = name(&last.ident);
        if let Some(variant) = self.settled(&this).adt().and_then(|adt| self.variant(adt, &wanted)) {
            return Ok(Named::Record(this, Some(variant)));
        }
        let (item, inherited) = self.associated(&this, &wanted)?;
        self.instantiate(item, inherited, &last.arguments).map(Named::Value)
    }

    /// `<this as Trait>::member`
    fn trait_member(&mut self, this: &Type, path: &syn::Path) -> Outcome<Named> {
        let (len, last) = (path.segments.len(), &path.segments[path.segments.len() - 1]);
        let mut goal = self.infer.goal(&self.env, this, path, len - 1).ok_or_else(|| not_understood(path))?;
        // In an expression, a trait's arguments are inferred and not defaulted.
        if path.segments[len - 2].arguments.is_none() {
            goal.args[1..].fill_with(|| self.infer.fresh());
        }
        let member = self.program.source.member(goal.item, &name(&last.ident)).map_err(|why| why.to_string())?;
        self.instantiate(member.ok_or_else(|| not_understood(path))?, goal.args, &last.arguments).map(Named::Value)
    }
}

fn not_understood(path: &syn::Path) -> String {
    format!("kernels do not have `{}`", spelled(path))
}
