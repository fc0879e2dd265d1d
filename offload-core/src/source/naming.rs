//! From an item back to a path that names it.

use super::lookup::{Phase, Search};
use super::text::lists;
use super::{Crate, Def, ItemId, ItemKind, Namespace, Scope};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try \
    type typeof unsafe unsized use virtual where while yield";

/// A name as it has to be written.
pub fn escaped(name: &str) -> String {
    if lists(KEYWORDS, name) { format!("r#{name}") } else { name.into() }
}

impl Crate {
    /// A path that code in this scope can write for a type or a module.
    pub fn path_to(&self, item: ItemId, from: Scope) -> Option<String> {
        if item == self.root_of(from.0) {
            return Some("crate".into());
        }
        let (name, wanted) = (self.name(item), Def::Item(item));
        let namespace = if self.kind(item) == ItemKind::Static { Namespace::Value } else { Namespace::Type };
        // Its own module may be private, with one further out that exports it.
        let through = |module| {
            let (entry, def) = Search::new(self, Phase::Expanded).explicit(module, &name, namespace).ok()??;
            (def == wanted && self.is_visible(entry, from)).then(|| self.path_to(module, from))?
        };
        let mut modules = self.ancestors(item).skip(1).filter(|&above| self.kind(above) == ItemKind::Module);
        modules.find_map(through).map(|module| format!("{module}::{}", escaped(&name))).or_else(|| {
            let found = self.resolve_names(from, &[&name], namespace).ok()?;
            (found.def == wanted).then(|| escaped(&name))
        })
    }
}
