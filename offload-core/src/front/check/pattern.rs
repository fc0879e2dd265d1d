//! Patterns, with the references that they see through spelled out.

use quote::ToTokens;
use syn::Pat;
use syn::punctuated::Punctuated;
use syn::visit::Visit;

use super::expr::member_name;
use super::path::Named;
use super::{Checker, env};
use crate::front::program::Outcome;
use crate::front::tree::{LocalId, Node, Operator, Pattern};
use crate::front::types::{Head, Mutability, Prim, Type};
use crate::ir::Ty;
use crate::source::Namespace;

/// How a plain name binds: by value, or by the kind of reference that the pattern has seen through.
type Mode = Option<Mutability>;
type List = Punctuated<Pat, syn::Token![,]>;

impl Checker<'_> {
    /// Declares the variables of a pattern for a value of this type.
    pub(super) fn pattern(&mut self, pattern: &Pat, ty: &Type) -> Pattern {
        let first = LocalId(self.locals.len() as u32);
        self.subpattern(pattern, ty, None, first)
    }

    /// Variables from `first` on belong to the same pattern, whose alternatives share them.
    fn subpattern(&mut self, pattern: &Pat, ty: &Type, mode: Mode, first: LocalId) -> Pattern {
        self.known_pattern(pattern, ty, mode, first).unwrap_or_else(|reason| {
            self.infer.taint(ty);
            let mut names = Names(Vec::new());
            names.visit_pat(pattern);
            let parts = names.0.into_iter().map(|name| {
                let ty = self.infer.unknown();
                (0, Pattern::variable(self.declare(&name.ident, ty, name.mutability.is_some())))
            });
            Pattern::Compound(None, [(0, Pattern::Unknown(reason))].into_iter().chain(parts).collect())
        })
    }

    fn known_pattern(&mut self, pattern: &Pat, ty: &Type, mode: Mode, first: LocalId) -> Outcome<Pattern> {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => return Ok(Pattern::Any),
            Pat::Paren(it) => return Ok(self.subpattern(&it.pat, ty, mode, first)),
            Pat::Or(it) => {
                return Ok(Pattern::Or(it.cases.iter().map(|case| self.subpattern(case, ty, mode, first)).collect()));
            }
            Pat::Type(it) => {
                let declared = self.lower(&it.ty);
                self.infer.unify(ty, &declared);
                return Ok(self.subpattern(&it.pat, &declared, mode, first));
            }
            Pat::Ident(it) if self.binds(it)? => return Ok(self.binding(it, ty, mode, first)),
            _ => {}
        }
        let shallow = self.settled(ty);
        if shallow.is_unknown() || self.infer.is_guess(ty) || self.is_opaque(ty) && self.infer.is_tainted(ty) {
            return Err("the type of what this pattern matches could not be worked out".into());
        }
        if let Pat::Reference(it) = pattern {
            let (mutability, target) = (Mutability::of(&it.mutability), self.infer.fresh());
            self.agree(ty, &Type::reference(mutability, target.clone()))?;
            return Ok(Pattern::Deref(Box::new(self.subpattern(&it.pat, &target, None, first))));
        }
        let is_text = matches!(pattern, Pat::Lit(syn::PatLit { lit: syn::Lit::Str(_), .. }));
        if let Some(Head::Ref(mutability)) =
            shallow.head().filter(|_| !is_text || self.settled(&shallow.arg(0)).is_ref())
        {
            let mode = Some(mode.map_or(mutability, |outer| outer.min(mutability)));
            return Ok(Pattern::Deref(Box::new(self.subpattern(pattern, &shallow.arg(0), mode, first))));
        }
        match pattern {
            Pat::Lit(syn::PatLit { lit: syn::Lit::ByteStr(text), .. }) => {
                let byte =
                    |value: u8| Pattern::Compare(vec![(Operator::Eq, self.bits(value.into(), Prim::Plain(Ty::U8)))]);
                Ok(Pattern::Slice(text.value().into_iter().map(byte).collect(), None, Vec::new()))
            }
            Pat::Lit(it) => {
                let literal = self.literal(&it.lit, false);
                self.limits(ty, vec![(Operator::Eq, literal)])
            }
            Pat::Range(it) => {
                let upper = if matches!(it.limits, syn::RangeLimits::Closed(_)) { Operator::Le } else { Operator::Lt };
                let ends = [(Operator::Ge, &it.start), (upper, &it.end)].into_iter();
                let limits = ends.filter_map(|(operator, end)| Some((operator, self.expr(end.as_ref()?)))).collect();
                self.limits(ty, limits)
            }
            Pat::Ident(it) => self.constant_pattern(None, &it.ident.clone().into(), ty),
            Pat::Path(it) => self.constant_pattern(it.qself.as_ref(), &it.path, ty),
            Pat::Tuple(it) => {
                if shallow.head().is_none() && !it.elems.iter().any(is_rest) {
                    let parts: Vec<_> = it.elems.iter().map(|_| self.infer.fresh()).collect();
                    self.agree(ty, &Type::new(Head::Tuple, parts))?;
                }
                self.positional(&it.elems, ty, None, mode, first)
            }
            Pat::TupleStruct(it) => match self.named(it.qself.as_ref(), &it.path, Namespace::Value)? {
                Named::Record(own, variant) => {
                    self.agree(ty, &own).and_then(|()| self.positional(&it.elems, ty, variant, mode, first))
                }
                Named::Value(_) => Err(unsupported(pattern)),
            },
            Pat::Struct(it) => {
                let (own, variant) = self.record_path(it.qself.as_ref(), &it.path)?;
                self.agree(ty, &own)?;
                let declared = self.infer.field_types(ty, variant);
                let field = |field: &syn::FieldPat| {
                    let name = member_name(&field.member);
                    let position =
                        declared.iter().position(|it| it.name == name).ok_or_else(|| unsupported(pattern))?;
                    Ok((position, self.subpattern(&field.pat, &declared[position].ty, mode, first)))
                };
                Ok(Pattern::Compound(variant, it.fields.iter().map(field).collect::<Outcome<_>>()?))
            }
            Pat::Slice(it) if matches!(shallow.head(), Some(Head::Array | Head::Slice)) => {
                Ok(self.slice(&it.elems, &shallow, mode, first))
            }
            _ => Err(unsupported(pattern)),
        }
    }

    fn agree(&mut self, ty: &Type, own: &Type) -> Outcome<()> {
        self.infer.unify(ty, own).then_some(()).ok_or_else(|| "the type of this pattern is not understood".into())
    }

    /// Whether a lone name is a new variable, and not a constant or a variant.
    fn binds(&self, pattern: &syn::PatIdent) -> Outcome<bool> {
        if self.is_library {
            return Ok(!env::name(&pattern.ident).starts_with(char::is_uppercase));
        }
        let found = self.program.source.resolve_pattern(self.env.scope, &pattern.ident);
        found.map(|found| found.is_none()).map_err(|why| why.to_string())
    }

    fn binding(&mut self, pattern: &syn::PatIdent, ty: &Type, mode: Mode, first: LocalId) -> Pattern {
        let by_reference = match (pattern.by_ref, pattern.mutability) {
            (Some(_), _) => Some(Mutability::of(&pattern.mutability)),
            (None, Some(_)) => None,
            (None, None) => mode,
        };
        let own = by_reference.map_or(ty.clone(), |mutability| Type::reference(mutability, ty.clone()));
        let local =
            match self.outline.lookup(self.innermost, &env::name(&pattern.ident)).filter(|&local| local >= first) {
                Some(local) => {
                    self.infer.unify(&self.type_of_local(local), &own);
                    local
                }
                None => self.declare(&pattern.ident, own, pattern.by_ref.is_none() && pattern.mutability.is_some()),
            };
        let inner = pattern.subpat.as_ref().map_or(Pattern::Any, |(_, inner)| self.subpattern(inner, ty, mode, first));
        Pattern::Bind(local, by_reference, Box::new(inner))
    }

    fn limits(&mut self, ty: &Type, limits: Vec<(Operator, Node)>) -> Outcome<Pattern> {
        limits.iter().try_for_each(|(_, limit)| self.agree(ty, &self.type_of(limit)))?;
        Ok(Pattern::Compare(limits))
    }

    fn constant_pattern(&mut self, qself: Option<&syn::QSelf>, path: &syn::Path, ty: &Type) -> Outcome<Pattern> {
        match self.named(qself, path, Namespace::Value)? {
            Named::Record(own, variant) => self.agree(ty, &own).map(|()| Pattern::Compound(variant, Vec::new())),
            Named::Value(constant) => self.limits(ty, vec![(Operator::Eq, constant)]),
        }
    }

    fn positional(
        &mut self,
        parts: &List,
        ty: &Type,
        variant: Option<usize>,
        mode: Mode,
        first: LocalId,
    ) -> Outcome<Pattern> {
        let (declared, rest) = (self.infer.field_types(ty, variant), parts.iter().position(is_rest));
        if if rest.is_some() { parts.len() > declared.len() + 1 } else { parts.len() != declared.len() } {
            return Err("the type of this pattern is not understood".into());
        }
        let part = |(k, part): (usize, &Pat)| {
            let position = if rest.is_some_and(|rest| k > rest) { k + declared.len() - parts.len() } else { k };
            (position, self.subpattern(part, &declared[position].ty, mode, first))
        };
        Ok(Pattern::Compound(variant, parts.iter().enumerate().filter(|&(k, _)| Some(k) != rest).map(part).collect()))
    }

    fn slice(&mut self, parts: &List, ty: &Type, mode: Mode, first: LocalId) -> Pattern {
        let (mut before, mut rest, mut after) = (Vec::new(), None, Vec::new());
        let middle = match (ty.head(), self.infer.head(&ty.arg(1))) {
            (Some(Head::Slice), _) => ty.clone(),
            (_, Some(Head::Value(len))) => {
                Type::new(Head::Array, [ty.arg(0), Head::Value((len + 1).saturating_sub(parts.len() as u128)).into()])
            }
            _ => Head::Unknown.into(),
        };
        if ty.head() == Some(Head::Array) && !parts.iter().any(is_rest) {
            self.infer.unify(&ty.arg(1), &Head::Value(parts.len() as u128).into());
        }
        for part in parts {
            if is_rest(part) {
                rest = Some(Box::new(self.subpattern(part, &middle, mode, first)));
            } else {
                (if rest.is_some() { &mut after } else { &mut before }).push(self.subpattern(
                    part,
                    &ty.arg(0),
                    mode,
                    first,
                ));
            }
        }
        Pattern::Slice(before, rest, after)
    }
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(it) => it.subpat.as_ref().is_some_and(|(_, inner)| is_rest(inner)),
        other => matches!(other, Pat::Rest(_)),
    }
}

fn unsupported(pattern: &Pat) -> String {
    format!("a kernel cannot match the pattern `{}`", pattern.to_token_stream())
}

/// The names in a pattern that look like variables.
struct Names<'a>(Vec<&'a syn::PatIdent>);

impl<'a> Visit<'a> for Names<'a> {
    fn visit_pat_ident(&mut self, pattern: &'a syn::PatIdent) {
        self.0.extend((!env::name(&pattern.ident).starts_with(char::is_uppercase)).then_some(pattern));
        syn::visit::visit_pat_ident(self, pattern);
    }
}
