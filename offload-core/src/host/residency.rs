//! Keeps arrays on the GPU from one region of a call to the next, and brings them back before plain code needs them.
//!
//! An array may stay only if its variable owns it or is a parameter. Every other way to the array is then borrowed from
//! that variable, which takes a mention of it, and such a borrow cannot be in use across a region that writes.

use std::collections::{BTreeMap, HashMap, HashSet};

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, FnArg, Item, Pat, Signature, Stmt, Type};

use super::mentions::{FieldPath, bare, mentions};
use super::tokens::{code, rt};
use crate::front::boundary::{BufferKind, Route, Shape, Step};
use crate::front::{LocalId, Selected, Version};

/// The variables whose arrays may stay, by name.
#[derive(Default)]
pub struct Residency(BTreeMap<String, Resident>);

struct Resident {
    /// Its `Root`.
    root: TokenStream,
    /// None if it is a shared reference, which nothing changes.
    paths: Vec<FieldPath>,
    /// The method of `Call` that guards its arrays from being freed, unless they outlive the call.
    guard: Option<TokenStream>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    /// An immutable parameter of a type `&T`.
    SharedParameter,
    /// An immutable parameter of a type `&mut T`, other than `self`.
    UniqueParameter,
    Parameter,
    Let,
    /// Declared in another way or twice, or named by a macro's definition.
    Other,
}

impl Residency {
    pub fn new(bindings: &HashMap<String, Binding>, regions: &[Selected]) -> Residency {
        let mut routes: BTreeMap<String, Vec<&Route>> = BTreeMap::new();
        for version in regions.iter().flat_map(|region| &region.versions) {
            for buffer in &version.lowered.buffers {
                if let BufferKind::Direct { route, may_stay: true } = &buffer.kind {
                    routes.entry(bare(&version.locals[&route.root])).or_default().push(route);
                }
            }
        }
        let rt = rt();
        let resident = |((name, routes), number): ((String, Vec<&Route>), u32)| {
            let binding = *bindings.get(&name).filter(|binding| **binding != Binding::Other)?;
            let guard = match binding {
                _ if routes.iter().all(|route| route.steps.is_empty()) => Some(code!(local)),
                Binding::Let if routes.iter().any(|route| route.steps.contains(&Step::Deref)) => return None,
                // A struct's `Drop` may read its arrays.
                Binding::Let => Some(code!(sync_at_exit)),
                _ => None,
            };
            let paths = routes.into_iter().filter(|_| binding != Binding::SharedParameter).map(FieldPath::of).collect();
            Some((name, Resident { root: code!(#rt::Root(#number)), paths, guard }))
        };
        Residency(routes.into_iter().zip(0..).filter_map(resident).collect())
    }

    /// The `Root` under which the buffer at this position may stay.
    pub fn root_of(&self, version: &Version, buffer: usize) -> Option<&TokenStream> {
        let BufferKind::Direct { route, may_stay: true } = &version.lowered.buffers[buffer].kind else { return None };
        let resident = self.0.get(&bare(&version.locals[&route.root]))?;
        (!handled_by_host(version).contains(&route.root)).then_some(&resident.root)
    }

    /// Brings back the arrays that the host code of a region reads or replaces.
    pub fn sync_inputs(&self, version: &Version) -> TokenStream {
        let names: HashSet<_> = handled_by_host(version).iter().map(|local| bare(&version.locals[local])).collect();
        let roots = self.0.iter().filter(|(name, _)| names.contains(*name)).map(|(_, resident)| &resident.root);
        code!(#(call.sync(#roots);)*)
    }

    fn mentioned(&self, plain: TokenStream) -> impl Iterator<Item = &TokenStream> {
        let changing = self.0.iter().filter(|(_, it)| !it.paths.is_empty());
        changing.filter(move |(name, it)| mentions(plain.clone(), name, &it.paths)).map(|(_, it)| &it.root)
    }

    /// What must come before this plain code.
    pub fn sync_for(&self, plain: TokenStream) -> TokenStream {
        let roots = self.mentioned(plain);
        code!(#(call.sync(#roots);)*)
    }

    /// What must follow the declaration of these variables.
    pub fn guards(&self, names: impl IntoIterator<Item = String>) -> TokenStream {
        let guard = |name| {
            let Resident { root, guard: Some(method), .. } = self.0.get(&name)? else { return None };
            Some(code!(let _guard = call.#method(#root);))
        };
        names.into_iter().filter_map(guard).collect()
    }

    /// Adds what the plain statements of a block need. Its regions have been replaced by [`generated`] statements.
    pub fn protect(&self, block: &mut Block) {
        if self.0.is_empty() {
            return;
        }
        for mut stmt in std::mem::take(&mut block.stmts) {
            if matches!(stmt, Stmt::Item(_)) {
                block.stmts.push(stmt);
                continue;
            }
            let mut around = stmt.clone();
            AroundRegions(&mut |inner| inner.stmts.clear()).visit_stmt_mut(&mut around);
            let before = self.sync_for(around.to_token_stream());

            // The rest of the statement may run after a block inside it, as the condition of a `while` does.
            drop_head(&mut around, &stmt);
            AroundRegions(&mut |inner| {
                self.protect(inner);
                let roots = self.mentioned(around.to_token_stream());
                inner.stmts.insert(0, generated(code!(#(let _guard = call.sync_at_exit(#roots);)*)));
            })
            .visit_stmt_mut(&mut stmt);

            let after = if let Stmt::Local(local) = &stmt { Some(self.guards(names_in(&local.pat))) } else { None };
            block.stmts.extend([generated(before), stmt].into_iter().chain(after.map(generated)));
        }
    }
}

/// The variables that a region's host code copies arrays from or assigns arrays to.
fn handled_by_host(version: &Version) -> HashSet<LocalId> {
    let copied = version.lowered.buffers.iter().filter(|buffer| !matches!(buffer.kind, BufferKind::Direct { .. }));
    let replaced = version.lowered.updates.iter().filter(|(_, shape)| !matches!(shape, Shape::Scalar(..)));
    copied.filter_map(|buffer| buffer.route()).chain(replaced.map(|(route, _)| route)).map(|route| route.root).collect()
}

/// Statements of the expansion's own, which no visitor looks into.
pub fn generated(tokens: TokenStream) -> Stmt {
    Stmt::Item(Item::Verbatim(tokens))
}

#[derive(Default)]
struct HasRegion(bool);

impl Visit<'_> for HasRegion {
    fn visit_item(&mut self, item: &Item) {
        self.0 |= matches!(item, Item::Verbatim(_));
    }
}

fn has_region(visit: impl FnOnce(&mut HasRegion)) -> bool {
    let mut found = HasRegion::default();
    visit(&mut found);
    found.0
}

/// Finds the outermost blocks that have a region somewhere inside.
struct AroundRegions<'a>(&'a mut dyn FnMut(&mut Block));

impl VisitMut for AroundRegions<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        if has_region(|found| found.visit_block(block)) {
            (self.0)(block);
        }
    }
}

/// Removes the part of a copy of a statement that runs once, before any region in it.
fn drop_head(copy: &mut Stmt, original: &Stmt) {
    let (Stmt::Expr(copy, _), Stmt::Expr(original, _)) = (copy, original) else { return };
    let (copy, original) = match (copy, original) {
        (Expr::ForLoop(copy), Expr::ForLoop(original)) => (&mut copy.expr, &original.expr),
        (Expr::If(copy), Expr::If(original)) => (&mut copy.cond, &original.cond),
        (Expr::Match(copy), Expr::Match(original)) => (&mut copy.expr, &original.expr),
        _ => return,
    };
    if !has_region(|found| found.visit_expr(original)) {
        **copy = Expr::PLACEHOLDER;
    }
}

fn names_in(pattern: &Pat) -> Vec<String> {
    let mut found = Bindings { kind: Binding::Other, found: HashMap::new() };
    found.visit_pat(pattern);
    let mut names = Vec::from_iter(found.found.into_keys());
    names.sort();
    names
}

/// How each variable of a function is declared.
pub fn bindings(sig: &Signature, body: &Block) -> HashMap<String, Binding> {
    let mut bindings = Bindings { kind: Binding::Other, found: HashMap::new() };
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
    bindings.found
}

struct Bindings {
    /// That of the pattern being visited.
    kind: Binding,
    found: HashMap<String, Binding>,
}

impl Bindings {
    fn add(&mut self, name: String, kind: Binding) {
        self.found.entry(name).and_modify(|known| *known = Binding::Other).or_insert(kind);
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
        for (name, kind) in &mut self.found {
            if mentions(definition.mac.tokens.clone(), name, &[FieldPath::ANY]) {
                *kind = Binding::Other;
            }
        }
    }
}
