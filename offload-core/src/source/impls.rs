//! What method and operator lookup needs: the crate's impls and traits, and which traits a scope sees.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::doubt::{Doubt, declares, derive_paths};
use super::lexer::is_word_byte;
use super::lookup::{Phase, Search};
use super::text::Snippet;
use super::{Crate, Def, ExternalPath, ItemId, ItemKind, Namespace, Result, Scope, Syntax, Unknown, known};

/// The traits whose methods a scope can call, beside those of the std prelude.
#[derive(Clone, Debug, Default)]
pub struct TraitsInScope {
    pub own: BTreeSet<ItemId>,
    /// What is imported from other crates under a name that could be a trait's, std and `rayon::prelude` included.
    pub outside: Vec<ExternalPath>,
    /// Set if a glob or a macro could bring in more.
    pub hidden: Option<Unknown>,
}

#[derive(Default)]
pub(super) struct Cache {
    index: OnceCell<RefCell<Index>>,
    /// Blocks from [`Crate::block_scope`] that the index has yet to take in.
    pending: RefCell<Vec<ItemId>>,
    traits_of: RefCell<HashMap<ItemId, Result<Def>>>,
    in_scope: RefCell<HashMap<ItemId, Rc<TraitsInScope>>>,
}

#[derive(Default)]
struct Index {
    seen: HashSet<ItemId>,
    impls: Vec<ItemId>,
    members: HashMap<String, Vec<ItemId>>,
    doubts: Vec<Doubt>,
    /// Functions and constants that have not been searched.
    bodies: Vec<ItemId>,
    macros: Vec<ItemId>,
}

impl Crate {
    /// Every function, constant and type of this name in any impl or trait of the crate. [`Crate::owner`] gives the
    /// impl or trait. Whether one really exists and means what it says, [`Crate::syntax`] checks.
    pub fn members_named(&self, name: &str) -> Vec<ItemId> {
        self.index().borrow().members.get(name).cloned().unwrap_or_default()
    }

    /// The trait that an impl implements, or `None` for an inherent one.
    pub fn trait_of(&self, imp: ItemId) -> Result<Option<Def>> {
        let path = &self.node(imp).outline.path;
        if path.is_empty() {
            return Ok(None);
        }
        let resolve = || self.resolve_names(imp.scope(), path, Namespace::Type).map(|found| found.def);
        self.index.traits_of.borrow_mut().entry(imp).or_insert_with(resolve).clone().map(Some)
    }

    /// The last segment of the trait that an item implements, as it is written.
    pub fn trait_name(&self, item: ItemId) -> Option<String> {
        let outline = &self.node(item).outline;
        outline.path.last().filter(|_| outline.kind == ItemKind::Impl).cloned()
    }

    /// The impls of a trait, with those of a like-named trait for which [`Crate::trait_of`] fails.
    pub fn impls_of_trait(&self, wanted: &Def) -> Vec<ItemId> {
        let name = self.def_name(wanted);
        let mut impls = self.index().borrow().impls.clone();
        impls.retain(|&imp| match self.trait_of(imp) {
            Ok(found) => found.as_ref() == Some(wanted),
            Err(_) => self.node(imp).outline.path.last() == Some(&name),
        });
        impls
    }

    /// Fails if code that cannot be read could give this type a member of this name: an unknown derive or attribute on
    /// the type or its impls, or a macro call that names either. Ask when an answer rests on there being no such member.
    pub fn hidden_impl(&self, ty: &Def, member: &str) -> Result<()> {
        let name = self.def_name(ty);
        let home = match ty {
            Def::Item(item) => Some(self.module_of(item.scope())),
            _ => None,
        };
        let could = |doubt: &&Doubt| {
            let outline = &self.node(doubt.item).outline;
            let holder = self.owner(doubt.item).map(|owner| self.node(owner));
            let in_impl_of_type = holder.is_some_and(|holder| holder.outline.header().has_word(&name));
            match outline.kind {
                _ if doubt.only_declared => declares(&outline.text, &name),
                ItemKind::MacroCall if outline.path.last().is_some_and(|name| name == "include") => {
                    home == Some(self.module_of(doubt.item.scope()))
                }
                ItemKind::MacroCall => {
                    in_impl_of_type || outline.text.has_word(&name) || declares(&outline.text, member)
                }
                ItemKind::Module => home == Some(doubt.item) || outline.body.is_none() || outline.text.has_word(&name),
                ItemKind::Impl => outline.header().has_word(&name),
                _ => in_impl_of_type || *ty == Def::Item(doubt.item),
            }
        };
        match self.index().borrow().doubts.iter().find(could) {
            Some(doubt) => Err(Unknown(format!("`{name}::{member}` could come from a macro: {}", doubt.reason))),
            None => Ok(()),
        }
    }

    /// The derives of a struct or enum that resolve, such as `std::clone::Clone` and `offload_rt::Offload`.
    pub fn derives(&self, item: ItemId) -> Vec<ExternalPath> {
        let node = self.node(item);
        let paths = node.attrs.iter().flatten().filter(|attr| attr.is("derive")).flat_map(derive_paths);
        paths.filter_map(|path| self.outside_macro(item, &path)).collect()
    }

    /// The entries of its `#[repr]`s without spaces, such as `C`, `u8` and `align(16)`.
    pub fn repr(&self, item: ItemId) -> Vec<String> {
        let node = self.node(item);
        let entries = node.attrs.iter().flatten().filter(|attr| attr.is("repr")).flat_map(|it| it.args.split_commas());
        entries.map(|entry| entry.unwrapped().as_str().split_whitespace().collect()).collect()
    }

    /// Whether the struct or enum itself implements `Drop`.
    pub fn has_drop(&self, item: ItemId) -> Result<bool> {
        if self.derives(item).iter().any(|derive| derive.is("std::marker::Copy")) {
            return Ok(false);
        }
        let drop = Def::External(ExternalPath::of_crate("std").join("ops").join("Drop"));
        for imp in self.impls_of_trait(&drop) {
            match self.syntax(imp).and_then(|syntax| self.named_type(imp, syntax)) {
                Ok(found) if found == item => return Ok(true),
                Err(reason) if self.node(imp).outline.header().has_word(&self.name(item)) => return Err(reason),
                _ => {}
            }
        }
        self.hidden_impl(&Def::Item(item), "drop").map(|()| false)
    }

    /// The crate's type that an impl is for, through aliases.
    fn named_type(&self, mut item: ItemId, mut syntax: Syntax) -> Result<ItemId> {
        let mut seen = HashSet::new();
        while seen.insert(item) {
            let mut ty = match syntax {
                Syntax::Impl(header) => *header.self_ty,
                Syntax::Alias { ty: Some(ty), .. } => ty,
                _ => return Ok(item),
            };
            while let syn::Type::Group(syn::TypeGroup { elem, .. }) | syn::Type::Paren(syn::TypeParen { elem, .. }) = ty
            {
                ty = *elem;
            }
            let syn::Type::Path(ty) = ty else { break };
            let Def::Item(found) = self.resolve(item.scope(), &ty.path, Namespace::Type)?.def else { break };
            (item, syntax) = (found, self.syntax(found)?);
        }
        Err(Unknown::new("the type of a `Drop` impl is not understood"))
    }

    pub fn traits_in_scope(&self, scope: Scope) -> TraitsInScope {
        let mut all = TraitsInScope::default();
        for level in self.levels(scope) {
            let found = self.index.in_scope.borrow_mut().entry(level).or_insert_with(|| self.traits_at(level)).clone();
            all.own.extend(&found.own);
            all.outside.extend(found.outside.iter().cloned());
            all.hidden = all.hidden.or_else(|| found.hidden.clone());
        }
        // A trait is in scope in its own impls, but not in the items that are nested in their functions.
        let innermost =
            self.ancestors(scope.0).find(|&it| !matches!(self.kind(it), ItemKind::Block | ItemKind::MacroCall));
        if let Some(imp) = innermost.and_then(|it| self.owner(it)).filter(|&it| self.kind(it) == ItemKind::Impl) {
            all.add(self, self.trait_of(imp));
        }
        all
    }

    fn traits_at(&self, level: ItemId) -> Rc<TraitsInScope> {
        let mut traits = TraitsInScope::default();
        let search = Search::new(self, Phase::Expanded);
        let (mut names, mut seen, mut holders) = (BTreeSet::new(), HashSet::new(), vec![(level, level)]);
        while let Some((holder, viewer)) = holders.pop() {
            let table = match self.table(holder, Phase::Expanded) {
                Ok(table) if seen.insert((holder, viewer)) => table,
                other => {
                    traits.add(self, other.map(|_| None));
                    continue;
                }
            };
            let could_be_trait = |&item: &ItemId| matches!(self.kind(item), ItemKind::Trait | ItemKind::Import);
            names.extend(
                table.named.iter().filter(|(_, items)| items.iter().any(could_be_trait)).map(|it| it.0.clone()),
            );
            traits.add(
                self,
                table.doubts.iter().find(|it| !it.only_declared).map_or(Ok(None), |it| Err(it.reason.clone())),
            );
            for &glob in table.globs.iter().filter(|&&glob| self.is_visible(glob, viewer.scope())) {
                match search.import(glob, Namespace::Type) {
                    Ok(Some(Def::Item(source))) => holders.push((source, search.common_module(viewer, holder))),
                    Ok(Some(Def::External(module))) => match known::glob_names(&module) {
                        Some(known) => traits.outside.extend(known.split(' ').map(|name| module.clone().join(name))),
                        None if module.krate() == "offload_rt" => {}
                        None => traits.hidden = Some(Unknown(format!("`use {module}::*` could import any trait"))),
                    },
                    other => traits.add(self, other),
                }
            }
        }
        for name in names {
            traits.add(self, Search::new(self, Phase::Expanded).name_in(level, &name, Namespace::Type));
        }
        traits.outside.retain(|path| path.name().starts_with(char::is_uppercase));
        Rc::new(traits)
    }

    fn def_name(&self, def: &Def) -> String {
        match def {
            Def::Item(item) => self.name(*item),
            Def::Primitive(primitive) => primitive.name().into(),
            Def::External(path) => path.name().into(),
        }
    }

    pub(super) fn index_block(&self, block: ItemId) {
        self.index.pending.borrow_mut().push(block);
    }

    fn index(&self) -> &RefCell<Index> {
        let index = self.index.index.get_or_init(|| {
            let mut index = Index::default();
            self.root().into_iter().for_each(|root| index.add(self, root));
            index.add_bodies(self);
            RefCell::new(index)
        });
        for block in self.index.pending.take() {
            index.borrow_mut().add(self, block);
        }
        index
    }
}

impl TraitsInScope {
    fn add(&mut self, krate: &Crate, found: Result<Option<Def>>) {
        match found {
            Ok(Some(Def::Item(item))) if krate.kind(item) == ItemKind::Trait => _ = self.own.insert(item),
            Ok(Some(Def::External(path))) => self.outside.push(path),
            Ok(_) => {}
            Err(reason) => self.hidden = Some(reason),
        }
    }
}

impl Index {
    fn add(&mut self, krate: &Crate, holder: ItemId) {
        if !self.seen.insert(holder) {
            return;
        }
        let table = match krate.table(holder, Phase::Expanded) {
            Ok(table) => table,
            Err(reason) => return self.doubts.push(Doubt { item: holder, reason, only_declared: false }),
        };
        self.doubts.extend(table.doubts.iter().cloned());
        let has_members = matches!(krate.kind(holder), ItemKind::Impl | ItemKind::Trait);
        for &item in &table.items {
            let outline = &krate.node(item).outline;
            match outline.kind {
                ItemKind::Impl => self.impls.push(item),
                ItemKind::Fn | ItemKind::Const | ItemKind::Static | ItemKind::Block => self.bodies.push(item),
                ItemKind::Macro => self.macros.push(item),
                _ => {}
            }
            if matches!(outline.kind, ItemKind::Module | ItemKind::Impl | ItemKind::Trait) {
                self.add(krate, item);
            } else if has_members && !outline.name.is_empty() {
                self.members.entry(outline.name.clone()).or_default().push(item);
            }
        }
    }

    /// An impl in a function counts everywhere, but only the few bodies that could hold one are opened.
    fn add_bodies(&mut self, krate: &Crate) {
        let mut makers = HashSet::new();
        let holds_impl =
            |item, makers: &_| krate.node(item).outline.body.as_ref().is_some_and(|it| holds_impl(it, makers));
        while let Some(at) = self.macros.iter().position(|&item| holds_impl(item, &makers)) {
            makers.insert(krate.name(self.macros.swap_remove(at)).into_bytes());
        }
        while let Some(body) = self.bodies.pop() {
            if holds_impl(body, &makers) {
                self.add(krate, body);
            }
        }
    }
}

/// Whether the text has the word `impl`, or calls one of these macros.
fn holds_impl(text: &Snippet, makers: &HashSet<Vec<u8>>) -> bool {
    let (bytes, mut at) = (text.as_str().as_bytes(), 0);
    let end = bytes.len();
    while at < end {
        match bytes[at] {
            b'p' if at >= 2 && bytes[at - 1] == b'm' && bytes[at - 2..].starts_with(b"impl") => {
                return text.has_word("impl")
                    || makers.iter().any(|name| text.has_word(&String::from_utf8_lossy(name)));
            }
            b'!' => {
                let name = bytes[..at].trim_ascii_end().rsplit(|&byte| !is_word_byte(byte)).next();
                if name.is_some_and(|name| makers.contains(name)) {
                    return true;
                }
            }
            _ => {}
        }
        at += 1;
    }
    false
}
