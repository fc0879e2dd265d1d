//! The crate as a tree of items, each opened when it is first asked for.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::attrs::Attr;
use super::lookup::Phase;
use super::macros::Sealed;
use super::outline::{self, Outline};
use super::text::{Snippet, check_nesting};
use super::{Crate, Result, Unknown};

/// An item of a [`Crate`]. Members of impls and traits, variants and fields count as items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ItemId(u32);

/// A place from which names are looked up. Locals, generic parameters and `Self` are the caller's to resolve first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(pub(super) ItemId);

impl ItemId {
    /// Where the names in this item's own text are looked up. For a module, that is inside it.
    pub fn scope(self) -> Scope {
        Scope(self)
    }

    pub(super) fn number(self) -> u32 {
        self.0
    }
}

/// Members of impls and traits are `Fn`, `Const` and `Alias`. No path resolves to `Impl` or the kinds after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    Fn,
    Const,
    Static,
    Struct,
    Enum,
    Union,
    Variant,
    Alias,
    Trait,
    Module,
    /// A `macro_rules!` definition.
    Macro,
    Impl,
    Field,
    Import,
    Glob,
    ExternCrate,
    ExternBlock,
    MacroCall,
    Block,
}

pub(super) struct Node {
    pub outline: Outline,
    pub parent: Option<ItemId>,
    /// An error if a `cfg` cannot be decided, so that the item may or may not exist.
    pub attrs: Result<Vec<Attr>>,
    pub contents: OnceCell<Result<Rc<Contents>>>,
    /// Set while the contents are worked out, for a macro call's name may depend on what the call defines.
    opening: Cell<bool>,
    /// On an outermost macro call: how many tokens it and the calls that it made have produced.
    pub produced: Cell<usize>,
    /// On a macro call: the kinds of fragment that it has sealed, and may pass on.
    pub sealed: RefCell<BTreeSet<Sealed>>,
    /// On a macro in a block: the names that patterns bind after its definition.
    pub bound_later: RefCell<Option<BTreeSet<String>>>,
}

#[derive(Default)]
pub(super) struct Contents {
    /// In source order, which is also the order of their ids.
    pub children: Vec<ItemId>,
    pub inner_attrs: Vec<Attr>,
    /// The file of a module or an `include!`.
    pub file: Option<Snippet>,
    folders: Option<Folders>,
}

/// Where the files of a module's `mod` items are.
#[derive(Clone)]
struct Folders {
    by_name: PathBuf,
    by_path: PathBuf,
}

impl Folders {
    fn both(folder: PathBuf) -> Folders {
        Folders { by_name: folder.clone(), by_path: folder }
    }

    fn beside(file: &Path) -> Folders {
        Folders::both(file.parent().unwrap_or(file).into())
    }
}

impl Contents {
    /// Notes that the text is a file of its own, if it is one: the crate's root, or what `include!` reads.
    fn adopt(&mut self, text: &Snippet) {
        if let Some(path) = text.file.path.as_deref().filter(|_| text.end == text.file.text.len()) {
            (self.file, self.folders) = (Some(text.clone()), Some(Folders::beside(path)));
        }
    }
}

impl Node {
    pub fn attr(&self, name: &str) -> Option<&Attr> {
        self.attrs.iter().flatten().find(|attr| attr.is(name))
    }
}

impl Crate {
    /// The crate's root module.
    pub fn root(&self) -> Result<ItemId> {
        let read = || {
            let path = self.compilation.root.as_ref().ok_or(Unknown::new("the crate's source is not in a file"))?;
            Ok(self.add_node(Outline::around(ItemKind::Module, Snippet::read(path)?), None, Ok(Vec::new())))
        };
        self.root.get_or_init(read).clone()
    }

    /// The root of a crate of its own with this text, such as the prelude. It sees std and nothing of the user's.
    pub fn text_scope(&self, text: &str) -> Scope {
        self.made_scope(ItemKind::Module, None, text.into())
    }

    /// For a function whose source was not found: primitive types, the std prelude and paths into other crates
    /// resolve as usual, and any other name is not understood.
    pub fn detached_scope(&self) -> Scope {
        self.text_scope("")
    }

    pub fn kind(&self, item: ItemId) -> ItemKind {
        self.node(item).outline.kind
    }

    /// Without `r#`. A tuple's field is named by its index, and an impl has the empty name.
    pub fn name(&self, item: ItemId) -> String {
        self.node(item).outline.name.clone()
    }

    /// The impl or trait of a member, the enum of a variant, or the struct or variant of a field.
    pub fn owner(&self, item: ItemId) -> Option<ItemId> {
        use ItemKind::*;
        let owner = self.ancestors(item).skip(1).find(|&above| self.kind(above) != MacroCall)?;
        matches!(self.kind(owner), Impl | Trait | Enum | Struct | Union | Variant).then_some(owner)
    }

    /// The members of an impl or trait, the variants of an enum, or the fields of a struct or variant, in order.
    pub fn members(&self, item: ItemId) -> Result<Vec<ItemId>> {
        self.check_attrs(item)?;
        let mut members = Vec::new();
        for &child in &self.contents(item)?.children {
            self.node(child).attrs.as_ref().map_err(Clone::clone)?;
            match self.kind(child) {
                ItemKind::MacroCall => members.extend(self.members(child)?),
                ItemKind::Block => {}
                _ => members.push(child),
            }
        }
        Ok(members)
    }

    /// One of [`Crate::members`]. A member that is written out is found even beside a macro that cannot be expanded.
    pub fn member(&self, item: ItemId, name: &str) -> Result<Option<ItemId>> {
        let find = |members: &[ItemId]| members.iter().copied().find(|&member| self.node(member).outline.name == name);
        match find(&self.contents(item)?.children) {
            Some(member) => self.check_attrs(member).map(|()| Some(member)),
            None => Ok(find(&self.members(item)?)),
        }
    }

    /// The module that a scope is in.
    pub fn module_of(&self, scope: Scope) -> ItemId {
        self.ancestors(scope.0).find(|&item| self.kind(item) == ItemKind::Module).unwrap_or(scope.0)
    }

    pub fn is_within(&self, inner: Scope, outer: Scope) -> bool {
        self.ancestors(inner.0).any(|above| above == outer.0)
    }

    pub(super) fn node(&self, item: ItemId) -> Rc<Node> {
        self.nodes.borrow()[item.0 as usize].clone()
    }

    /// The item itself, then outwards to its root.
    pub(super) fn ancestors(&self, item: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(Some(item), |&item| self.node(item).parent)
    }

    /// The modules outside functions, the root first.
    pub(super) fn modules(&self, phase: Phase) -> Vec<ItemId> {
        let (mut modules, mut next) = (Vec::from_iter(self.root()), 0);
        while let Some(&module) = modules.get(next) {
            modules.extend(self.table(module, phase).iter().flat_map(|table| &table.modules));
            next += 1;
        }
        modules
    }

    pub(super) fn root_of(&self, item: ItemId) -> ItemId {
        self.ancestors(item).last().unwrap_or(item)
    }

    pub(super) fn made_scope(&self, kind: ItemKind, parent: Option<Scope>, text: String) -> Scope {
        let mut made = self.made.borrow_mut();
        Scope(*made.entry((parent, text)).or_insert_with_key(|(_, text)| {
            let outline = Outline::around(kind, Snippet::new(text.clone()));
            self.add_node(outline, parent.map(|parent| parent.0), Ok(Vec::new()))
        }))
    }

    pub(super) fn add_node(&self, outline: Outline, parent: Option<ItemId>, attrs: Result<Vec<Attr>>) -> ItemId {
        let (contents, opening, produced, sealed, bound_later) = Default::default();
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(Rc::new(Node { outline, parent, attrs, contents, opening, produced, sealed, bound_later }));
        ItemId(nodes.len() as u32 - 1)
    }

    /// Empty for what cannot be opened.
    pub(super) fn children(&self, item: ItemId) -> Vec<ItemId> {
        self.contents(item).map(|contents| contents.children.clone()).unwrap_or_default()
    }

    /// What an item holds. For a macro call, that is its expansion.
    pub(super) fn contents(&self, item: ItemId) -> Result<Rc<Contents>> {
        let node = self.node(item);
        if let Some(contents) = node.contents.get() {
            return contents.clone();
        }
        if node.opening.replace(true) {
            return Err(Unknown::new("a macro's name depends on its own expansion"));
        }
        let contents = self.open(item, &node).map(Rc::new);
        node.contents.get_or_init(|| contents).clone()
    }

    fn open(&self, item: ItemId, node: &Node) -> Result<Contents> {
        // A macro call has a limit of its own, and a better message for it.
        check_nesting(self.ancestors(item).filter(|&above| self.kind(above) != ItemKind::MacroCall).count())?;
        let mut contents = Contents::default();
        let body = match node.outline.kind {
            ItemKind::Module => Some(self.open_module(item, node, &mut contents)?),
            ItemKind::MacroCall => self.expand_items(item)?.inspect(|text| contents.adopt(text)),
            _ => node.outline.body.clone(),
        };
        let Some(body) = body else { return Ok(contents) };
        let (inner, outlines) = match node.outline.kind {
            ItemKind::Macro | ItemKind::Alias | ItemKind::ExternCrate => Default::default(),
            ItemKind::Fn | ItemKind::Const | ItemKind::Static => (vec![], vec![Outline::around(ItemKind::Block, body)]),
            ItemKind::Enum => (vec![], outline::entries(&body, ItemKind::Variant, true)),
            ItemKind::Struct | ItemKind::Union | ItemKind::Variant => {
                (vec![], outline::entries(&body, ItemKind::Field, node.outline.has_braces()))
            }
            _ => outline::items(&body),
        };
        let Some(inner_attrs) = self.compilation.active_attrs(&inner)? else { return Ok(contents) };
        contents.inner_attrs = inner_attrs;
        for mut outline in outlines {
            let Some(attrs) = self.compilation.active_attrs(&outline.attrs).transpose() else { continue };
            let is_test = |attr: &Attr| attr.is("test") || attr.is("bench");
            if attrs.iter().flatten().any(is_test) && !self.compilation.cfgs.contains(&("test".into(), None)) {
                continue;
            }
            if outline.kind == ItemKind::Field && outline.name.is_empty() {
                outline.name = contents.children.len().to_string();
            }
            contents.children.push(self.add_node(outline, Some(item), attrs));
        }
        Ok(contents)
    }

    /// Finds a module's text, by the rules of the Reference's "Modules" chapter.
    fn open_module(&self, item: ItemId, node: &Node, contents: &mut Contents) -> Result<Snippet> {
        node.attrs.as_ref().map_err(Clone::clone)?;
        let name = &node.outline.name;
        let path = node.attr("path").and_then(Attr::string);
        let outer = self.ancestors(item).skip(1).find_map(|above| self.contents(above).ok()?.folders.clone());
        if let Some(body) = &node.outline.body {
            if node.parent.is_none() {
                contents.adopt(body);
            } else if let Some(outer) = outer {
                let folder = path.map_or(outer.by_name.join(name), |path| outer.by_path.join(path));
                contents.folders = Some(Folders::both(folder));
            }
            return Ok(body.clone());
        }
        let outer = outer.ok_or_else(|| Unknown(format!("the file of module `{name}` was not found")))?;
        let flat = outer.by_name.join(format!("{name}.rs"));
        let (folders, file) = if path.is_none() && flat.exists() {
            (Folders { by_name: outer.by_name.join(name), by_path: outer.by_name }, flat)
        } else {
            let file = path.map_or(outer.by_name.join(name).join("mod.rs"), |path| outer.by_path.join(path));
            (Folders::beside(&file), file)
        };
        contents.folders = Some(folders);
        Ok(contents.file.insert(self.read_below(item, &file)?).clone())
    }

    /// Reads the file that an item stands for, unless the item is inside that very file.
    pub(super) fn read_below(&self, item: ItemId, file: &Path) -> Result<Snippet> {
        let own = canonical(file);
        let is_in_file =
            |above| self.node(above).outline.text.file.path.as_deref().is_some_and(|it| canonical(it) == own);
        if self.ancestors(item).any(is_in_file) {
            return Err(Unknown(format!("`{}` contains itself", file.display())));
        }
        Snippet::read(file)
    }
}

pub(super) fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
