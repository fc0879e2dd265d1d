//! Macros that are not expanded, and what they could be hiding.
//!
//! Such a macro cannot replace an item or import that is written in its own module, for that would be a duplicate.
//! It can shadow a glob or an outer scope. It is taken not to redefine a primitive type, a crate or a name of the std
//! prelude unless its input spells that out.

use super::attrs::{Attr, simple_path};
use super::known::{self, Effect};
use super::text::{Snippet, lists};
use super::{Crate, Def, ExternalPath, ItemId, ItemKind, Primitive, Result, Unknown};

#[derive(Clone)]
pub(super) struct Doubt {
    /// The macro call, or the item with the attribute or derive.
    pub item: ItemId,
    pub reason: Unknown,
    /// Whether it defines only what its input declares.
    pub only_declared: bool,
}

impl ExternalPath {
    /// Whether the macro of this path is known to declare nothing, and to leave the code around it alone.
    pub fn is_inert_macro(&self) -> bool {
        known::macro_effect(self) == Some(Effect::None)
    }
}

impl Crate {
    /// What a failed expansion leaves open.
    pub(super) fn call_doubt(&self, call: ItemId, reason: Unknown) -> Doubt {
        let effect =
            self.outside_macro(call, &self.node(call).outline.path).and_then(|path| known::macro_effect(&path));
        Doubt { item: call, reason, only_declared: effect == Some(Effect::Declares) }
    }

    /// Whether an attribute or derive on this item could add to its module.
    pub(super) fn attr_doubt(&self, item: ItemId) -> Option<Doubt> {
        let node = self.node(item);
        let mut attrs = node.attrs.iter().flatten();
        let name = attrs.find_map(|attr| {
            if attr.is("derive") {
                let is_known =
                    |path: &_| self.outside_macro(item, path).and_then(|it| known::macro_effect(&it)).is_some();
                derive_paths(attr).find(|path| !is_known(path)).map(|path| format!("#[derive({})]", path.join("::")))
            } else {
                self.attr_effect(item, attr).is_none().then(|| format!("#[{}]", attr.path.join("::")))
            }
        })?;
        Some(Doubt { item, reason: Unknown(format!("`{name}` is not expanded")), only_declared: false })
    }

    /// Fails unless the item surely exists, and means what its text says.
    pub(super) fn check_attrs(&self, item: ItemId) -> Result<()> {
        for holder in self.ancestors(item) {
            for attr in self.node(holder).attrs.as_ref().map_err(Clone::clone)? {
                match self.attr_effect(holder, attr) {
                    Some(Effect::None) => {}
                    Some(Effect::Rewrites) if holder != item => {}
                    _ => {
                        let (attr, name) = (attr.path.join("::"), self.name(item));
                        let subject = if name.is_empty() { "an impl".into() } else { format!("`{name}`") };
                        return Err(Unknown(format!("`#[{attr}]` could change {subject}")));
                    }
                }
            }
        }
        Ok(())
    }

    fn attr_effect(&self, item: ItemId, attr: &Attr) -> Option<Effect> {
        let node = self.node(item);
        let is_built_in = match &attr.path[..] {
            [name] => lists(known::BUILT_IN_ATTRS, name),
            path => path.first().is_some_and(|tool| lists(known::TOOLS, tool)),
        };
        // On stable Rust, no attribute macro can stand on these.
        if is_built_in || matches!(node.outline.kind, ItemKind::Field | ItemKind::Variant | ItemKind::Block) {
            return Some(Effect::None);
        }
        match self.outside_macro(item, &attr.path) {
            // The dependency may have been renamed.
            Some(path) if path.name() == "offload" => Some(Effect::None),
            Some(path) => known::macro_effect(&path),
            // What follows a derive and names no macro is the derive's helper, as `#[serde(...)]` is.
            None => {
                let mut before = node.attrs.iter().flatten().take_while(|other| !std::ptr::eq(*other, attr));
                before.any(|other| other.is("derive")).then_some(Effect::None)
            }
        }
    }

    pub(super) fn outside_macro(&self, at: ItemId, path: &[String]) -> Option<ExternalPath> {
        // An attribute on a module is resolved outside it.
        let node = self.node(at);
        let at = node.parent.filter(|_| node.outline.kind == ItemKind::Module).unwrap_or(at);
        match self.resolve_macro(at.scope(), path) {
            Ok(Def::External(path)) => Some(path),
            _ => None,
        }
    }

    /// Fails if the macro could define this name.
    pub(super) fn rule_out_name(&self, doubt: &Doubt, name: &str) -> Result<()> {
        let outline = &self.node(doubt.item).outline;
        let input = outline.body.as_ref().filter(|_| outline.kind == ItemKind::MacroCall);
        let is_primitive = Primitive::named(name).is_some();
        let could = if doubt.only_declared || is_primitive || self.is_crate_name(name) {
            input.is_some_and(|input| declares(input, name))
        } else if known::is_in_prelude(name) {
            input
                .is_some_and(|input| declares(input, name) || input.split_commas().iter().any(|it| it.as_str() == name))
        } else {
            true
        };
        if could { Err(Unknown(format!("`{name}` could come from a macro: {}", doubt.reason))) } else { Ok(()) }
    }
}

/// Whether the name follows a keyword that defines it.
pub(super) fn declares(text: &Snippet, name: &str) -> bool {
    text.mentions(name).any(|(before, _)| {
        let mut words = before.rsplit(|c: char| !c.is_alphanumeric() && !"_'*".contains(c)).filter(|it| !it.is_empty());
        let keyword = words.next().filter(|word| before.trim_end().ends_with(word));
        keyword.is_some_and(|word| lists("const enum fn mod ref static struct trait type union", word))
    })
}

pub(super) fn derive_paths(attr: &Attr) -> impl Iterator<Item = Vec<String>> {
    attr.args.split_commas().into_iter().map(|path| simple_path(&path, &path.tokens()).0)
}
