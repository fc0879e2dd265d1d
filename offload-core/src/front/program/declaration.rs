//! An item's syntax, with its generic parameters and their bounds in one form.

use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, PathArguments, TraitBound, TypeParamBound, WherePredicate};

use crate::source::Syntax;

pub struct Declaration {
    pub syntax: Syntax,
    /// Types and constants, then one for each `impl Trait` among a function's parameters.
    pub generics: Vec<GenericParam>,
    /// From the parameters, the `where` clause, and a trait's supertraits.
    pub bounds: Vec<(syn::Type, TraitBound)>,
}

impl Declaration {
    pub fn new(mut syntax: Syntax) -> Declaration {
        let mut all = Gather::default();
        match &mut syntax {
            Syntax::Fn { sig, .. } => {
                all.generics(&sig.generics);
                sig.inputs.iter_mut().for_each(|input| all.visit_fn_arg_mut(input));
            }
            Syntax::Struct(syn::ItemStruct { generics, .. })
            | Syntax::Enum(syn::ItemEnum { generics, .. })
            | Syntax::Impl(syn::ItemImpl { generics, .. })
            | Syntax::Alias { generics, .. } => all.generics(generics),
            Syntax::Trait(header) => {
                all.generics(&header.generics);
                all.bound(named(&quote::format_ident!("Self")), &header.supertraits);
            }
            Syntax::Const { .. } | Syntax::Static(_) => {}
        }
        Declaration { syntax, generics: all.params, bounds: all.bounds }
    }

    pub fn parameter_names(&self) -> impl Iterator<Item = &syn::Ident> {
        self.generics.iter().map(|param| match param {
            GenericParam::Type(param) => &param.ident,
            GenericParam::Const(param) => &param.ident,
            GenericParam::Lifetime(param) => &param.lifetime.ident,
        })
    }

    /// Those of a struct, or of that variant.
    pub fn fields(&self, variant: Option<usize>) -> Option<&syn::Fields> {
        match (&self.syntax, variant) {
            (Syntax::Struct(item), None) => Some(&item.fields),
            (Syntax::Enum(item), Some(variant)) => item.variants.get(variant).map(|variant| &variant.fields),
            _ => None,
        }
    }

    pub fn variants(&self) -> impl Iterator<Item = &syn::Variant> {
        (if let Syntax::Enum(item) = &self.syntax { Some(&item.variants) } else { None }).into_iter().flatten()
    }

    pub fn signature(&self) -> Option<&syn::Signature> {
        if let Syntax::Fn { sig, .. } = &self.syntax { Some(sig) } else { None }
    }

    /// Whether a function has an attribute of this name.
    pub fn has_attribute(&self, name: &str) -> bool {
        matches!(&self.syntax, Syntax::Fn { attrs, .. } if attrs.iter().any(|attr| attr.path().is_ident(name)))
    }

    /// Whether a member of one of the library's traits is not one of std's.
    pub fn is_hidden(&self) -> bool {
        let is_hidden = |attr: &syn::Attribute| attr.path().is_ident("doc") && matches!(attr.meta, syn::Meta::List(_));
        matches!(&self.syntax, Syntax::Fn { attrs, .. } if attrs.iter().any(is_hidden))
    }

    /// Whether a function's result is partly hidden behind `impl Trait`.
    pub fn hides_result(&self) -> bool {
        let mut found = Gather::default();
        self.signature().into_iter().for_each(|sig| found.visit_return_type_mut(&mut sig.output.clone()));
        !found.params.is_empty()
    }
}

#[derive(Default)]
struct Gather {
    params: Vec<GenericParam>,
    bounds: Vec<(syn::Type, TraitBound)>,
}

fn named(name: &syn::Ident) -> syn::Type {
    syn::TypePath { qself: None, path: name.clone().into() }.into()
}

impl Gather {
    fn generics(&mut self, generics: &syn::Generics) {
        self.params.extend(generics.params.iter().filter(|it| !matches!(it, GenericParam::Lifetime(_))).cloned());
        generics.type_params().for_each(|param| self.bound(named(&param.ident), &param.bounds));
        for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
            if let WherePredicate::Type(predicate) = predicate {
                self.bound(predicate.bounded_ty.clone(), &predicate.bounds);
            }
        }
    }

    fn bound<'a>(&mut self, ty: syn::Type, bounds: impl IntoIterator<Item = &'a TypeParamBound>) {
        for bound in bounds {
            if let TypeParamBound::Trait(bound) = bound {
                self.bounds.push((ty.clone(), bound.clone()));
            }
        }
    }
}

/// Gives each `impl Trait` a parameter of its own, except `impl Fn(..)`, which is a type to the front end.
impl VisitMut for Gather {
    fn visit_type_mut(&mut self, ty: &mut syn::Type) {
        visit_mut::visit_type_mut(self, ty);
        let is_call = |bound: &TypeParamBound| {
            let TypeParamBound::Trait(bound) = bound else { return false };
            bound.path.segments.iter().any(|it| matches!(it.arguments, PathArguments::Parenthesized(_)))
        };
        if let syn::Type::ImplTrait(hidden) = ty
            && !hidden.bounds.iter().any(is_call)
        {
            let name = quote::format_ident!("impl_{}", self.params.len());
            self.bound(named(&name), &hidden.bounds);
            *ty = named(&name);
            self.params.push(GenericParam::Type(name.into()));
        }
    }
}
