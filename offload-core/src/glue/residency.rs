//! Keeps arrays on the GPU from one region of a call to the next, and brings them back before plain code needs them.
//!
//! An array may stay only if its variable owns it or is a parameter. Every other way to the array is then borrowed from
//! that variable, which takes a mention of it, and such a borrow cannot be in use across a region that writes. The
//! [`Borrows`] may stay too, since their owners are known.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Ident, Item, ItemFn, Stmt};

use super::bindings::{self, Binding, Declarations, idents_in};
use super::borrows::{self, Borrows};
use super::mentions::{FieldPath, mentions};
use super::swaps::{self, Swaps};
use crate::raise::Raised;
use crate::raise::boundary::{Input, ObjectId, Owner, PlaceKind, Value};
use crate::select::{Selection, Version};
use crate::syntax::tokens::{bare, code, generated, numbered, rt};

#[derive(Default)]
pub struct Residency {
    /// The variables whose arrays may stay, by name.
    variables: BTreeMap<String, Resident>,
    /// The exchanges after which the arrays are still where they may stay.
    swaps: Swaps,
    borrows: Borrows,
    parameters: Vec<Ident>,
}

struct Resident {
    root: RootNumber,
    /// None if it is a shared reference, which nothing changes.
    paths: Vec<FieldPath>,
    guard: Guard,
    /// The number of the flag that says whether the variable is a sequence and no reference, if its array stays only then.
    flag: Option<usize>,
}

/// What keeps a variable's arrays from being freed while the GPU has them.
#[derive(Clone, Copy, PartialEq)]
enum Guard {
    /// They outlive the call.
    None,
    /// If the variable is the sequence itself, nothing can see it afterwards.
    Discard,
    Fetch,
}

#[derive(Clone, Copy, PartialEq)]
struct RootNumber(u32);

impl ToTokens for RootNumber {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (rt, number) = (rt(), self.0);
        tokens.extend(code!(#rt::Root(#number)));
    }
}

/// The variable through which a place is reached.
fn variable(raised: &Raised, place: ObjectId) -> &str {
    raised.places[&place].name.split(['.', '[']).next().unwrap_or_default()
}

/// The pointers that lead from the closure to a place.
fn owners(raised: &Raised, mut place: ObjectId) -> Vec<Owner> {
    let mut owners = Vec::new();
    while let PlaceKind::Behind(parent, link) = &raised.places[&place].kind {
        owners.insert(0, link.owner);
        place = *parent;
    }
    owners
}

/// The variables with an array that a region's host code reads, copies, resizes or moves.
fn handled_by_host(version: &Version) -> BTreeSet<&str> {
    let (raised, gives_up) = (&*version.raised, !version.gives_up().is_empty());
    let is_handled = |(id, place): &(&ObjectId, &crate::raise::boundary::Place)| {
        let is_holder = place.is_sequence
            && raised.places.values().any(|it| matches!(&it.kind, PlaceKind::Behind(parent, _) if parent == *id));
        place.rows.is_some()
            || place.room.is_some()
            || place.final_size.is_some()
            || is_holder
            || gives_up && place.is_written
    };
    let read =
        raised.inputs.iter().filter_map(|it| if let Input::Element(place, _) = it.1 { Some(place) } else { None });
    let moved = raised
        .updates
        .iter()
        .flat_map(|update| if let Value::Address { choices, .. } = &update.value { &choices[..] } else { &[] });
    let moved = moved.filter_map(|choice| {
        if let crate::raise::boundary::Alternative::Object(place) = choice { Some(*place) } else { None }
    });
    raised
        .places
        .iter()
        .filter(is_handled)
        .map(|it| *it.0)
        .chain(read)
        .chain(moved)
        .map(|place| variable(raised, place))
        .collect()
}

/// The buffers that are sequences of the user's, which the host leaves alone.
fn direct(version: &Version) -> impl Iterator<Item = ObjectId> {
    let (raised, handled) = (&*version.raised, handled_by_host(version));
    let is_direct = move |id: &ObjectId| {
        let place = &raised.places[id];
        let is_users =
            matches!(&place.kind, PlaceKind::Behind(_, link) if !matches!(link.owner, Owner::Buffer(_) | Owner::Raw));
        // Through a `Cell`, a shared reference can change it too.
        is_users
            && place.is_sequence
            && !place.is_optional
            && (place.is_unique || !place.is_written && !place.is_shared_mutable)
            && !handled.contains(variable(raised, *id))
    };
    raised.buffers.iter().copied().filter(is_direct)
}

impl Residency {
    pub fn new(function: &ItemFn, plan: &Selection) -> Residency {
        let declarations = bindings::of(&function.sig, &function.block);
        let mut swaps = swaps::of(&function.block, &|name| !declarations.all(name).is_empty());
        let borrows = borrows::find(&function.block, &declarations, &swaps);
        let mut arrays: BTreeMap<String, Vec<(&str, Vec<Owner>)>> = BTreeMap::new();
        for version in plan.regions.values().flatten() {
            for id in direct(version) {
                let raised = &*version.raised;
                arrays
                    .entry(variable(raised, id).to_owned())
                    .or_default()
                    .push((&raised.places[&id].name, owners(raised, id)));
            }
        }
        let resident = |((name, arrays), number): ((String, Vec<_>), usize)| {
            Some((name.clone(), resident(&name, &arrays, number, &declarations, &borrows)?))
        };
        let mut variables = BTreeMap::from_iter(arrays.into_iter().zip(0..u64::BITS as usize).filter_map(resident));
        swaps.retain(|swap| {
            let [a, b] = swap.1.each_ref().map(|it| FieldPath::below(&variables.get(&it.variable)?.paths, &it.fields));
            a == b && a.is_some_and(|paths| !paths.is_empty())
        });
        for swap in &swaps {
            unite(&mut variables, swap.1.each_ref().map(|it| &it.variable));
        }
        let parameters = function
            .sig
            .inputs
            .iter()
            .filter_map(|it| if let syn::FnArg::Typed(it) = it { Some(idents_in(&it.pat)) } else { None });
        Residency { variables, swaps, borrows, parameters: parameters.flatten().collect() }
    }

    /// For each buffer that may stay, its `Option<Root>`, given the flags as `owns`.
    pub fn roots(&self, version: &Version) -> Vec<Option<TokenStream>> {
        let direct = Vec::from_iter(direct(version));
        let root = |id: &ObjectId| {
            let Resident { root, flag, .. } =
                self.variables.get(variable(&version.raised, *id)).filter(|_| direct.contains(id))?;
            let some = code!(::core::option::Option::Some(#root));
            Some(flag.map_or(
                some.clone(),
                |flag| code!(if owns >> #flag & 1 == 1 { #some } else { ::core::option::Option::None }),
            ))
        };
        version.raised.buffers.iter().map(root).collect()
    }

    /// The flags of the variables that a version uses, as the bits of a `u64`.
    pub fn ownership(&self, version: &Version) -> TokenStream {
        let flags = direct(version).filter_map(|id| self.variables.get(variable(&version.raised, id))?.flag);
        let bits = flags.map(|flag| (numbered("owns", flag), flag)).map(|(name, flag)| code!((#name as u64) << #flag));
        code!(0 #(| #bits)*)
    }

    /// Brings back the arrays that the host code of a region handles, or that it reaches in another way than as it may stay.
    pub fn sync_inputs(&self, version: &Version, plain: &TokenStream) -> TokenStream {
        let names = handled_by_host(version);
        let handled =
            self.variables.iter().filter(|(name, _)| names.contains(&***name) || self.mentions_owner(plain, name));
        let roots = handled.map(|(_, resident)| &resident.root);
        code!(#(call.sync(#roots);)*)
    }

    fn mentioned(&self, plain: TokenStream) -> impl Iterator<Item = &RootNumber> {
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

    pub fn parameter_guards(&self) -> TokenStream {
        self.guards(&self.parameters)
    }

    /// What must follow the declaration of these variables.
    fn guards(&self, names: &[Ident]) -> TokenStream {
        let guard = |name: &Ident| {
            let (Resident { root, guard, flag, .. }, rt) = (self.variables.get(&bare(name))?, rt());
            let flag = flag.map(|flag| numbered("owns", flag)).map(|flag| code!(let #flag = #rt::owns(&#name);));
            Some(match guard {
                Guard::None => return None,
                Guard::Discard => code!(#flag let _guard = call.local_if(#rt::owns(&#name), #root);),
                Guard::Fetch => code!(#flag let _guard = call.sync_at_exit(#root);),
            })
        };
        names.iter().filter_map(guard).collect()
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
            if let Some(swap) = self.swaps.iter().find(|swap| swap.0 == stmt.to_token_stream().to_string()) {
                block.stmts.push(generated(self.swap(swap, stmt)));
                continue;
            }
            let mut around = stmt.clone();
            AroundRegions(&mut |inner| inner.stmts.clear()).visit_stmt_mut(&mut around);
            if let Stmt::Local(local) = &mut around {
                local.pat = syn::parse_quote!(_);
            }
            let before = self.sync_for(around.to_token_stream());

            // The rest of the statement may run after a block inside it, as the condition of a `while` does.
            drop_head(&mut around, &stmt);
            AroundRegions(&mut |inner| {
                self.protect(inner);
                let roots = self.mentioned(around.to_token_stream());
                inner.stmts.insert(0, generated(code!(#(let _guard = call.sync_at_exit(#roots);)*)));
            })
            .visit_stmt_mut(&mut stmt);

            let after = if let Stmt::Local(local) = &stmt { Some(self.guards(&idents_in(&local.pat))) } else { None };
            block.stmts.extend([generated(before), stmt].into_iter().chain(after.map(generated)));
        }
    }

    /// An exchange moves only the arrays that lie in the values themselves, unless it is the user's own `swap`.
    fn swap(&self, swap: &(String, [swaps::Swapped; 2]), stmt: Stmt) -> TokenStream {
        let (root, place, rt) = (self.variables[&swap.1[0].variable].root, &swap.1[0].place, rt());
        let within = code!(call.sync_within(#root, ::core::mem::size_of_val(&#place)););
        let Stmt::Expr(Expr::Call(syn::ExprCall { func, args, .. }), semicolon) = &stmt else {
            return code!(#within #stmt);
        };
        code!(#within let swap = #func; if !#rt::is_swap(&swap) { call.sync(#root); } swap(#args) #semicolon)
    }
}

/// `arrays` has the name of each and the pointers that lead to it.
fn resident(
    name: &str,
    arrays: &[(&str, Vec<Owner>)],
    number: usize,
    declarations: &Declarations,
    borrows: &Borrows,
) -> Option<Resident> {
    let (binding, is_whole) = (declarations.of(name), arrays.iter().all(|array| array.0 == name));
    // The closure borrows the variable, or what it points at, and that is the sequence.
    let is_sequence = is_whole
        && arrays
            .iter()
            .all(|array| matches!(array.1[..], [Owner::Unique | Owner::Shared, Owner::Vec(_) | Owner::Box]));
    let is_slice = is_whole
        && arrays.iter().all(|array| {
            matches!(
                array.1[..],
                [Owner::Unique | Owner::Shared] | [Owner::Unique | Owner::Shared, Owner::Unique | Owner::Shared]
            )
        });
    let (guard, flag) = match binding {
        _ if is_slice && borrows.names.contains(name) => (Guard::Fetch, None),
        Binding::Let if is_sequence || is_slice => (Guard::Discard, Some(number)),
        Binding::Let | Binding::Other => return None,
        Binding::Parameter if is_sequence => (Guard::Discard, None),
        _ => (Guard::None, None),
    };
    let paths =
        arrays.iter().filter(|_| binding != Binding::SharedParameter).map(|array| FieldPath::named(array.0)).collect();
    Some(Resident { root: RootNumber(number as u32), paths, guard, flag })
}

/// Gives two variables one `Root`, since either may come to hold the other's arrays.
fn unite(variables: &mut BTreeMap<String, Resident>, names: [&String; 2]) {
    let roots = names.map(|name| variables[name].root);
    for resident in variables.values_mut().filter(|it| roots[0] != roots[1] && roots.contains(&it.root)) {
        resident.root = roots[0];
        resident.guard = if resident.guard == Guard::None { Guard::None } else { Guard::Fetch };
    }
}

#[derive(Default)]
struct HasRegion(bool);

impl Visit<'_> for HasRegion {
    fn visit_item(&mut self, item: &Item) {
        self.0 |= matches!(item, Item::Verbatim(tokens) if tokens.clone().into_iter().any(|it| it.to_string() == "offload_region"));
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
