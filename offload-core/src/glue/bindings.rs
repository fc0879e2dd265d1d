//! How the variables of a function are declared.

use std::collections::BTreeMap;

use syn::visit::{self, Visit};
use syn::{Block, FnArg, Item, Pat, Signature, Type};

use super::mentions::{FieldPath, mentions};
use crate::syntax::tokens::bare;

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    /// An immutable parameter of a type `&T`.
    SharedParameter,
    /// An immutable parameter of a type `&mut T`, other than `self`.
    UniqueParameter,
    Parameter,
    Let,
    /// Declared in another way, or named by a macro's definition.
    Other,
}

impl Binding {
    pub fn is_parameter(self) -> bool {
        !matches!(self, Binding::Let | Binding::Other)
    }
}

/// The declarations of each name in a function, in order.
pub struct Declarations(BTreeMap<String, Vec<Binding>>);

impl Declarations {
    pub fn all(&self, name: &str) -> &[Binding] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// [`Binding::Other`] unless there is exactly one.
    pub fn of(&self, name: &str) -> Binding {
        if let [only] = self.all(name) { *only } else { Binding::Other }
    }
}

/// The variables that a pattern declares.
pub fn idents_in(pattern: &Pat) -> Vec<syn::Ident> {
    struct Idents(Vec<syn::Ident>);
    impl Visit<'_> for Idents {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            self.0.push(pattern.ident.clone());
            visit::visit_pat_ident(self, pattern);
        }
    }
    let mut found = Idents(Vec::new());
    found.visit_pat(pattern);
    found.0
}

pub fn of(sig: &Signature, body: &Block) -> Declarations {
    let mut bindings = Bindings { kind: Binding::Other, found: BTreeMap::new() };
    for parameter in &sig.inputs {
        let (is_fixed, ty) = match parameter {
            FnArg::Receiver(it) => (it.reference.is_some(), &*it.ty),
            FnArg::Typed(it) => (matches!(&*it.pat, Pat::Ident(name) if name.mutability.is_none()), &*it.ty),
        };
        bindings.kind = match (ty, parameter) {
            (Type::Reference(ty), _) if is_fixed && ty.mutability.is_none() => Binding::SharedParameter,
            (Type::Reference(_), FnArg::Typed(_)) if is_fixed => Binding::UniqueParameter,
            _ => Binding::Parameter,
        };
        match parameter {
            FnArg::Receiver(_) => bindings.add("self".into(), bindings.kind),
            FnArg::Typed(it) => bindings.visit_pat(&it.pat),
        }
    }
    bindings.kind = Binding::Other;
    bindings.visit_block(body);
    Declarations(bindings.found)
}

struct Bindings {
    /// That of the pattern being visited.
    kind: Binding,
    found: BTreeMap<String, Vec<Binding>>,
}

impl Bindings {
    fn add(&mut self, name: String, kind: Binding) {
        self.found.entry(name).or_default().push(kind);
    }
}

impl Visit<'_> for Bindings {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.add(bare(&pattern.ident), self.kind);
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        self.kind = Binding::Let;
        self.visit_pat(&local.pat);
        self.kind = Binding::Other;
        local.init.iter().for_each(|init| self.visit_local_init(init));
    }

    /// Of all items, only a macro can see the function's variables.
    fn visit_item(&mut self, item: &Item) {
        let Item::Macro(definition) = item else { return };
        for (name, bindings) in &mut self.found {
            if mentions(definition.mac.tokens.clone(), name, &[FieldPath::ANY]) {
                bindings.push(Binding::Other);
            }
        }
    }
}
