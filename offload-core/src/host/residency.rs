//! Keeps arrays on the GPU from one region of a call to the next, and brings them back before plain code needs them.
//!
//! An array may stay only if its variable owns it or is a parameter. Every other way to the array is then borrowed from
//! that variable, which takes a mention of it, and such a borrow cannot be in use across a region that writes. The
//! [`Borrows`] may stay too, since their owners are known.

use std::collections::{BTreeMap, HashSet};

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Item, Stmt};

use super::bindings::{Binding, Declarations, names_in};
use super::borrows::Borrows;
use super::mentions::{FieldPath, bare, mentions};
use super::swaps::Swaps;
use super::tokens::{code, rt};
use crate::front::boundary::{BufferKind, Input, Route, Shape, Step};
use crate::front::{LocalId, Selected, Version};

#[derive(Default)]
pub struct Residency {
    /// The variables whose arrays may stay, by name.
    variables: BTreeMap<String, Resident>,
    /// The exchanges after which the arrays are still where they may stay.
    swaps: Swaps,
    borrows: Borrows,
}

struct Resident {
    root: Root,
    /// None if it is a shared reference, which nothing changes.
    paths: Vec<FieldPath>,
    /// The method of `Call` that guards its arrays from being freed, unless they outlive the call.
    guard: Option<TokenStream>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Root(u32);

impl ToTokens for Root {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (rt, number) = (rt(), self.0);
        tokens.extend(code!(#rt::Root(#number)));
    }
}

impl Residency {
    pub fn new(declarations: &Declarations, regions: &[Selected], mut swaps: Swaps, borrows: Borrows) -> Residency {
        let mut routes: BTreeMap<String, Vec<&Route>> = BTreeMap::new();
        for version in regions.iter().flat_map(|region| &region.versions) {
            for buffer in &version.lowered.buffers {
                if let BufferKind::Direct { route, may_stay: true } = &buffer.kind {
                    routes.entry(bare(&version.locals[&route.root])).or_default().push(route);
                }
            }
        }
        // The host code reads single elements of some arrays.
        for version in regions.iter().flat_map(|region| &region.versions) {
            for (_, input) in &version.lowered.inputs {
                if let Input::Read(Route { root, steps }, _) = input
                    && let [array @ .., Step::Get(_)] = &steps[..]
                {
                    let name = bare(&version.locals[root]);
                    routes.retain(|other, routes| *other != name || routes.iter().all(|route| route.steps != array));
                }
            }
        }
        let resident = |((name, routes), number): ((String, Vec<&Route>), u32)| {
            let (binding, is_reference) = (declarations.of(&name), routes.iter().all(|it| it.steps == [Step::Deref]));
            let guard = match binding {
                _ if is_reference && borrows.names.contains(&name) => Some(code!(sync_at_exit)),
                Binding::Other => return None,
                _ if routes.iter().all(|route| route.steps.is_empty()) => Some(code!(local)),
                Binding::Let if routes.iter().any(|route| route.steps.contains(&Step::Deref)) => return None,
                // A struct's `Drop` may read its arrays.
                Binding::Let => Some(code!(sync_at_exit)),
                _ => None,
            };
            let paths = routes.into_iter().filter(|_| binding != Binding::SharedParameter).map(FieldPath::of).collect();
            Some((name, Resident { root: Root(number), paths, guard }))
        };
        let mut variables = BTreeMap::from_iter(routes.into_iter().zip(0..).filter_map(resident));
        swaps.retain(|(_, operands)| {
            let [a, b] =
                operands.each_ref().map(|it| FieldPath::below(&variables.get(&it.variable)?.paths, &it.fields));
            a == b && a.is_some_and(|paths| !paths.is_empty())
        });
        for (_, [a, b]) in &swaps {
            unite(&mut variables, [&a.variable, &b.variable]);
        }
        Residency { variables, swaps, borrows }
    }

    /// The `Root` under which the buffer at this position may stay.
    pub fn root_of(&self, version: &Version, buffer: usize) -> Option<&Root> {
        let BufferKind::Direct { route, may_stay: true } = &version.lowered.buffers[buffer].kind else { return None };
        let resident = self.variables.get(&bare(&version.locals[&route.root]))?;
        (!handled_by_host(version).contains(&route.root)).then_some(&resident.root)
    }

    /// Brings back the arrays that the host code of a region reads or replaces, or that it reaches through their owner.
    pub fn sync_inputs(&self, version: &Version, plain: &TokenStream) -> TokenStream {
        let names: HashSet<_> = handled_by_host(version).iter().map(|local| bare(&version.locals[local])).collect();
        let handled =
            self.variables.iter().filter(|(name, _)| names.contains(*name) || self.mentions_owner(plain, name));
        let roots = handled.map(|(_, resident)| &resident.root);
        code!(#(call.sync(#roots);)*)
    }

    fn mentioned(&self, plain: TokenStream) -> impl Iterator<Item = &Root> {
        let changing = self.variables.iter().filter(|(_, it)| !it.paths.is_empty());
        let is_mentioned = move |name, paths| mentions(plain.clone(), name, paths) || self.mentions_owner(&plain, name);
        changing.filter(move |(name, it)| is_mentioned(name.as_str(), &it.paths)).map(|(_, it)| &it.root)
    }

    fn mentions_owner(&self, plain: &TokenStream, variable: &str) -> bool {
        self.borrows.names.contains(variable)
            && self.borrows.owners.iter().any(|owner| mentions(plain.clone(), owner, &[FieldPath::ANY]))
    }

    /// What must come before this plain code.
    pub fn sync_for(&self, plain: TokenStream) -> TokenStream {
        let roots = self.mentioned(plain);
        code!(#(call.sync(#roots);)*)
    }

    /// What must follow the declaration of these variables.
    pub fn guards(&self, names: impl IntoIterator<Item = String>) -> TokenStream {
        let guard = |name| {
            let Resident { root, guard: Some(method), .. } = self.variables.get(&name)? else { return None };
            Some(code!(let _guard = call.#method(#root);))
        };
        names.into_iter().filter_map(guard).collect()
    }

    /// Adds what the plain statements of a block need. Its regions have been replaced by [`generated`] statements.
    pub fn protect(&self, block: &mut Block) {
        if self.variables.is_empty() {
            return;
        }
        for mut stmt in std::mem::take(&mut block.stmts) {
            if matches!(stmt, Stmt::Item(_)) {
                block.stmts.push(stmt);
                continue;
            }
            if let Some((_, operands)) = self.swaps.iter().find(|(text, _)| *text == stmt.to_token_stream().to_string())
            {
                let (root, place) = (self.variables[&operands[0].variable].root, &operands[0].place);
                block
                    .stmts
                    .extend([generated(code!(call.sync_within(#root, ::core::mem::size_of_val(&#place));)), stmt]);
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

/// Gives two variables one `Root`, since either may come to hold the other's arrays.
fn unite(variables: &mut BTreeMap<String, Resident>, names: [&String; 2]) {
    let roots = names.map(|name| variables[name].root);
    for resident in variables.values_mut().filter(|it| roots[0] != roots[1] && roots.contains(&it.root)) {
        resident.root = roots[0];
        resident.guard = resident.guard.as_ref().map(|_| code!(sync_at_exit));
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
