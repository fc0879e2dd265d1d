//! Finds one name in one module or block: among its items and imports, then through its globs.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::doubt::Doubt;
use super::outline::Visibility;
use super::text::lists;
use super::{Crate, Def, ExternalPath, ItemId, ItemKind, Namespace, Primitive, Result, Scope, Unknown, known};

/// The lookups that one question may take. It bounds the time that a tangle of imports can cost.
const FUEL: usize = 50_000;

/// How many imports may lead to one another.
const MAX_IMPORT_CHAIN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    /// Ignores what macros define. That is sound for a macro's own path, where rustc calls it an ambiguity if an
    /// expansion or a glob shadows anything, and it lets macros be resolved before any is expanded.
    Written,
    Expanded,
}

/// What a module, block, enum, impl or trait holds, with its macro calls flattened.
#[derive(Default)]
pub(super) struct Table {
    /// An import named `_` is under a key that no path can spell.
    pub named: HashMap<String, Vec<ItemId>>,
    pub items: Vec<ItemId>,
    pub globs: Vec<ItemId>,
    pub modules: Vec<ItemId>,
    /// What bears on the textual scope of macros: their definitions, calls, and `#[macro_use]` modules.
    pub textual: Vec<ItemId>,
    pub doubts: Vec<Doubt>,
}

#[derive(Default)]
pub(super) struct Cache {
    tables: RefCell<HashMap<(ItemId, Phase), Rc<Table>>>,
    imports: RefCell<HashMap<(ItemId, Namespace, Phase), Def>>,
}

/// The state of one question.
pub(super) struct Search<'a> {
    pub krate: &'a Crate,
    pub phase: Phase,
    /// The imports that are being resolved. None of them can be part of its own path.
    active: RefCell<Vec<ItemId>>,
    /// Without this, imports that all fail would be tried in every order. A success may cure any of them.
    failed: RefCell<HashMap<(ItemId, Namespace), Unknown>>,
    fuel: Cell<usize>,
}

impl Crate {
    pub(super) fn table(&self, holder: ItemId, phase: Phase) -> Result<Rc<Table>> {
        if let Some(table) = self.lookups.tables.borrow().get(&(holder, phase)) {
            return Ok(table.clone());
        }
        let mut table = Table::default();
        self.fill(&mut table, holder, phase)?;
        let table = Rc::new(table);
        self.lookups.tables.borrow_mut().insert((holder, phase), table.clone());
        Ok(table)
    }

    fn fill(&self, table: &mut Table, holder: ItemId, phase: Phase) -> Result<()> {
        for &item in &self.contents(holder)?.children {
            let node = self.node(item);
            let name = &node.outline.name;
            match node.outline.kind {
                ItemKind::MacroCall => {
                    table.textual.push(item);
                    if phase == Phase::Expanded {
                        let outcome = self.fill(table, item, phase);
                        table.doubts.extend(outcome.err().map(|reason| self.call_doubt(item, reason)));
                    }
                }
                ItemKind::ExternBlock => self.fill(table, item, phase)?,
                ItemKind::Macro => table.textual.push(item),
                ItemKind::Glob => table.globs.push(item),
                ItemKind::Impl | ItemKind::Block => {}
                kind => {
                    let key = if name == "_" { format!("{item:?}") } else { name.clone() };
                    table.named.entry(key).or_default().push(item);
                    if kind == ItemKind::Module {
                        table.modules.push(item);
                        table.textual.push(item);
                    }
                }
            }
            table.items.push(item);
            if phase == Phase::Expanded {
                table.doubts.extend(self.attr_doubt(item));
            }
        }
        Ok(())
    }

    /// Whether code in this scope may name the item, field or member. A variant, its fields and what belongs to a
    /// trait or a trait's impl count as public.
    pub fn is_visible(&self, item: ItemId, from: Scope) -> bool {
        let follows_owner = |owner| match self.kind(owner) {
            ItemKind::Enum | ItemKind::Variant | ItemKind::Trait => true,
            kind => kind == ItemKind::Impl && !self.node(owner).outline.path.is_empty(),
        };
        let node = self.node(item);
        let Some(parent) = node.parent.filter(|_| !self.owner(item).is_some_and(follows_owner)) else { return true };
        let home = self.module_of(parent.scope());
        let within = match &node.outline.visibility {
            Visibility::Public => return true,
            Visibility::Private => Some(home),
            // The path can only name a module around the item.
            Visibility::Within(path) => path.iter().try_fold(home, |module, segment| match segment.as_str() {
                "crate" | "" => Some(self.root_of(module)),
                "self" => Some(module),
                "super" => self.parent_module(module),
                name => {
                    self.ancestors(home).find(|&it| self.parent_module(it) == Some(module) && self.name(it) == name)
                }
            }),
        };
        self.ancestors(from.0).any(|above| above == within.unwrap_or(home))
    }

    pub(super) fn parent_module(&self, module: ItemId) -> Option<ItemId> {
        Some(self.module_of(self.node(module).parent?.scope()))
    }

    pub(super) fn is_crate_name(&self, name: &str) -> bool {
        name == "std" || name == "core" || self.compilation.externs.contains(name)
    }
}

impl<'a> Search<'a> {
    pub fn new(krate: &'a Crate, phase: Phase) -> Search<'a> {
        Search { krate, phase, active: RefCell::default(), failed: RefCell::default(), fuel: Cell::new(FUEL) }
    }

    pub fn name_in(&self, holder: ItemId, name: &str, namespace: Namespace) -> Result<Option<Def>> {
        self.name_seen_from(holder, holder, name, namespace, &mut HashSet::new())
    }

    /// `viewer` encloses every module that the name would be imported through, so it sees what they all see.
    fn name_seen_from(
        &self,
        holder: ItemId,
        viewer: ItemId,
        name: &str,
        namespace: Namespace,
        visited: &mut HashSet<(ItemId, ItemId)>,
    ) -> Result<Option<Def>> {
        if !visited.insert((holder, viewer)) {
            return Ok(None);
        }
        self.fuel.set(self.fuel.get().checked_sub(1).ok_or(Unknown(format!("`{name}` is behind too many globs")))?);
        let krate = self.krate;
        if let Some((item, def)) = self.explicit(holder, name, namespace)? {
            // A constructor is as private as its most private field.
            let fields = match def {
                Def::Item(ty) if namespace == Namespace::Value && krate.kind(ty) == ItemKind::Struct => {
                    krate.children(ty)
                }
                _ => Vec::new(),
            };
            let is_visible = fields.into_iter().chain([item]).all(|it| krate.is_visible(it, viewer.scope()));
            return Ok(is_visible.then_some(def));
        }
        if namespace == Namespace::Macro
            && krate.node(holder).parent.is_none()
            && let Some(exported) = krate.exported_macro(holder, name)
        {
            return Ok(Some(Def::Item(exported)));
        }
        let table = krate.table(holder, self.phase)?;
        table.doubts.iter().try_for_each(|doubt| krate.rule_out_name(doubt, name))?;

        // Two globs that offer different things under one name are an error, so any one that has it decides.
        let mut outcome = Ok(None);
        for &glob in table.globs.iter().filter(|&&glob| krate.is_visible(glob, viewer.scope())) {
            let found = match self.import(glob, Namespace::Type) {
                Ok(Some(Def::Item(source))) => {
                    self.name_seen_from(source, self.common_module(viewer, holder), name, namespace, visited)
                }
                Ok(Some(Def::External(module))) => self.outside_glob(module, name, namespace),
                Ok(_) => Ok(None),
                Err(_) => {
                    self.unknown_glob(name, true, || format!("`use {}::*`", krate.node(glob).outline.path.join("::")))
                }
            };
            match found {
                Ok(None) => {}
                Ok(Some(Def::Item(_))) => return self.if_present(glob, found),
                Ok(Some(_)) => outcome = self.if_present(glob, found),
                Err(_) if outcome == Ok(None) => outcome = found,
                Err(_) => {}
            }
        }
        outcome
    }

    /// The item or import that is written in `holder` under this name, and what it stands for.
    pub fn explicit(&self, holder: ItemId, name: &str, namespace: Namespace) -> Result<Option<(ItemId, Def)>> {
        let table = self.krate.table(holder, self.phase)?;
        let mut outcome = Ok(None);
        for &item in table.named.get(name).into_iter().flatten() {
            match self.definition(item, namespace) {
                Ok(None) => {}
                Ok(Some(def @ Def::Item(_))) => return Ok(Some((item, def))),
                // The namespaces of another crate's item are not known, so one of this crate's goes first.
                Ok(Some(def)) if outcome == Ok(None) => outcome = Ok(Some((item, def))),
                Ok(Some(def)) if outcome.as_ref().is_ok_and(|first| first.iter().all(|(_, first)| *first == def)) => {}
                Ok(Some(_)) => outcome = Err(Unknown(format!("`{name}` is imported twice"))),
                Err(reason) => outcome = Err(reason),
            }
        }
        outcome
    }

    fn definition(&self, item: ItemId, namespace: Namespace) -> Result<Option<Def>> {
        use ItemKind::*;
        let outline = &self.krate.node(item).outline;
        let found = match (outline.kind, namespace) {
            (Import, _) => self.import(item, namespace),
            (ExternCrate, Namespace::Type) => Ok(Some(match outline.path[0].as_str() {
                "self" => Def::Item(self.krate.root_of(item)),
                name => Def::External(ExternalPath::of_crate(name)),
            })),
            (Struct | Variant, Namespace::Value) if outline.has_braces() => Ok(None),
            (Fn | Const | Static | Struct | Variant, Namespace::Value)
            | (Struct | Enum | Union | Variant | Alias | Trait | Module, Namespace::Type) => Ok(Some(Def::Item(item))),
            _ => Ok(None),
        };
        self.if_present(item, found)
    }

    /// What was found through `item`, unless a `cfg` or an attribute macro could take `item` away.
    fn if_present(&self, item: ItemId, found: Result<Option<Def>>) -> Result<Option<Def>> {
        match (&found, self.phase) {
            (Ok(Some(_)), Phase::Expanded) => self.krate.check_attrs(item).and(found),
            (Ok(Some(_)), Phase::Written) => self.krate.node(item).attrs.clone().and(found),
            _ => found,
        }
    }

    /// What an import names in this namespace, or the module or enum of a glob.
    pub fn import(&self, import: ItemId, namespace: Namespace) -> Result<Option<Def>> {
        let (cache, key) = (&self.krate.lookups.imports, (import, namespace, self.phase));
        if let Some(def) = cache.borrow().get(&key) {
            return Ok(Some(def.clone()));
        }
        if self.active.borrow().contains(&import) {
            return Ok(None);
        }
        if let Some(reason) = self.failed.borrow().get(&(import, namespace)) {
            return Err(reason.clone());
        }
        if self.active.borrow().len() == MAX_IMPORT_CHAIN {
            return Err(Unknown::new("too many imports lead to one another"));
        }
        self.active.borrow_mut().push(import);
        let found = self.import_path(import, namespace);
        self.active.borrow_mut().pop();
        // Anything but success may be due to the imports that were active, so only success outlives the question.
        match &found {
            Ok(Some(def)) => {
                cache.borrow_mut().insert(key, def.clone());
                self.failed.borrow_mut().clear();
            }
            Ok(None) => {}
            Err(reason) => _ = self.failed.borrow_mut().insert((import, namespace), reason.clone()),
        }
        found
    }

    fn outside_glob(&self, module: ExternalPath, name: &str, namespace: Namespace) -> Result<Option<Def>> {
        let names = known::glob_names(&module);
        let has_it = match namespace {
            Namespace::Macro => known::has_macro(module.krate(), name),
            _ => names.is_some_and(|names| lists(names, name)) || known::glob_surely_has(&module, name),
        };
        if has_it {
            Ok(Some(Def::External(module.join(name))))
        } else if names.is_some() {
            Ok(None)
        } else {
            let reason = || format!("`use {module}::*`, in another crate");
            self.unknown_glob(name, known::glob_may_redefine(&module, name), reason)
        }
    }

    fn unknown_glob(&self, name: &str, redefines_prelude: bool, reason: impl Fn() -> String) -> Result<Option<Def>> {
        let is_safe = self.phase == Phase::Written
            || Primitive::named(name).is_some()
            || self.krate.is_crate_name(name)
            || !redefines_prelude && known::is_in_prelude(name);
        if is_safe { Ok(None) } else { Err(Unknown(format!("`{name}` could come from {}", reason()))) }
    }

    pub fn common_module(&self, a: ItemId, b: ItemId) -> ItemId {
        let encloses_b = |&above: &ItemId| self.krate.ancestors(b).any(|other| other == above);
        self.krate.ancestors(a).find(encloses_b).unwrap_or(a)
    }
}
