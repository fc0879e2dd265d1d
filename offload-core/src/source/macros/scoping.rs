//! Which macro a lone name means.

use crate::source::lookup::Phase;
use crate::source::{Crate, Def, ExternalPath, ItemId, ItemKind, Result, Scope, Unknown, known};

/// A definition that is in textual scope, or might be.
struct Candidate {
    item: ItemId,
    /// False where it is not known whether the definition comes before the use.
    is_before: bool,
}

impl Crate {
    /// Textual scope goes first, then `by_path`, then what expansions define, then `#[macro_use] extern crate`.
    pub(in crate::source) fn macro_named(
        &self,
        scope: Scope,
        name: &str,
        by_path: impl Fn() -> Result<Option<Def>>,
    ) -> Result<Option<Def>> {
        let mut candidates = self.textual(scope, name, Phase::Written);
        if candidates.is_empty() {
            if let Some(found) = by_path()? {
                return Ok(Some(found));
            }
            candidates = self.textual(scope, name, Phase::Expanded);
        }
        let Some(first) = candidates.first() else { return Ok(self.macro_use_prelude(scope, name)) };
        self.node(first.item).attrs.as_ref().map_err(Clone::clone)?;
        let def = Def::Item(first.item);
        if !first.is_before && (candidates.len() > 1 || by_path()?.is_some_and(|other| other != def)) {
            return Err(Unknown(format!("`{name}!` is defined more than once")));
        }
        Ok(Some(def))
    }

    /// The definitions of a name that precede the scope, latest first.
    fn textual(&self, scope: Scope, name: &str, phase: Phase) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        let mut inner = None;
        for holder in self.ancestors(scope.0) {
            let holds_items = match self.kind(holder) {
                ItemKind::Module | ItemKind::Block => true,
                ItemKind::MacroCall => inner.is_some(),
                _ => false,
            };
            if let Some(Ok(contents)) = holds_items.then(|| self.contents(holder)) {
                let position = inner.filter(|inner| contents.children.binary_search(inner).is_ok());
                let mut found = Vec::new();
                self.definitions(holder, position, name, phase, &mut found);
                candidates
                    .extend(found.into_iter().rev().map(|item| Candidate { item, is_before: position.is_some() }));
                if candidates.first().is_some_and(|first| first.is_before) {
                    break;
                }
            }
            inner = Some(holder);
        }
        candidates
    }

    /// Goes forwards, so that each call finds those before it already expanded and the recursion stays shallow.
    fn definitions(&self, holder: ItemId, before: Option<ItemId>, name: &str, phase: Phase, found: &mut Vec<ItemId>) {
        let Ok(table) = self.table(holder, Phase::Written) else { return };
        let is_before = |&&item: &&ItemId| before.is_none_or(|before| item < before);
        for &item in table.textual.iter().take_while(is_before) {
            let node = self.node(item);
            let is_open = match node.outline.kind {
                ItemKind::Macro => {
                    found.extend((node.outline.name == name).then_some(item));
                    false
                }
                ItemKind::MacroCall => phase == Phase::Expanded,
                _ => {
                    node.attr("macro_use").is_some()
                        || self.contents(item).is_ok_and(|it| it.inner_attrs.iter().any(|attr| attr.is("macro_use")))
                }
            };
            if is_open {
                self.definitions(item, None, name, phase, found);
            }
        }
    }

    /// `#[macro_export]` puts a macro in the root, whichever module defines it.
    pub(in crate::source) fn exported_macro(&self, root: ItemId, name: &str) -> Option<ItemId> {
        let exported = self.exported.get_or_init(|| {
            let tables = self.modules(Phase::Written).into_iter().flat_map(|it| self.table(it, Phase::Written));
            let mut items: Vec<_> = tables.flat_map(|table| table.textual.clone()).collect();
            items.retain(|&item| self.node(item).attr("macro_export").is_some());
            items.into_iter().map(|item| (self.name(item), item)).collect()
        });
        exported.get(name).copied().filter(|&item| self.root_of(item) == root)
    }

    fn macro_use_prelude(&self, scope: Scope, name: &str) -> Option<Def> {
        let table = self.table(self.root_of(scope.0), Phase::Written).ok()?;
        table.items.iter().find_map(|&item| {
            let node = self.node(item);
            let krate = node.outline.path.first().filter(|_| node.outline.kind == ItemKind::ExternCrate)?;
            let has_it = node.attr("macro_use").is_some() && known::has_macro(krate, name);
            has_it.then(|| Def::External(ExternalPath::of_crate(krate).join(name)))
        })
    }
}
