//! Between items and positions in files.

use std::path::{Path, PathBuf};

use super::lookup::Phase;
use super::text::{Snippet, ident_name};
use super::tree::canonical;
use super::{Crate, ItemId, ItemKind, Result, Syntax, Unknown};

/// A position in a file. As in rustc's messages, both numbers start at 1 and the column counts characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
}

impl Crate {
    /// The annotated function, after `cfg`. [`Crate::owner`] gives its impl or trait.
    ///
    /// It is not found in a doctest, nor if another crate's macro made it; [`Crate::detached_scope`] serves then.
    pub fn locate_function(&self, sig: &syn::Signature, body: &syn::Block) -> Result<ItemId> {
        let name = &sig.ident;
        let span = proc_macro::is_available().then(|| name.span().unwrap());
        let at =
            span.and_then(|span| Some(Location { file: span.local_file()?, line: span.line(), column: span.column() }));
        let at = at.ok_or(Unknown::new("the function's source is not in a file"))?;
        self.locate(&at, &ident_name(name)).or_else(|reason| self.locate_by_text(&at, sig, body).ok_or(reason))
    }

    /// For a function whose name is written in one of the crate's macros: the only one with this text.
    fn locate_by_text(&self, at: &Location, sig: &syn::Signature, body: &syn::Block) -> Option<ItemId> {
        self.holders_of(&at.file).ok()?.pop()?;
        // Whether an expression that was passed to a macro prints in parentheses depends on who expanded it.
        let text = |sig: &syn::Signature, body: &syn::Block| {
            quote::quote!(#sig #body).to_string().replace(|c: char| c.is_whitespace() || "()".contains(c), "")
        };
        let (wanted, mut found) = (text(sig, body), self.functions_named(self.root().ok()?, &ident_name(&sig.ident)));
        found.retain(|&function| {
            self.ancestors(function).any(|above| self.kind(above) == ItemKind::MacroCall)
                && match self.syntax(function) {
                    Ok(Syntax::Fn { sig, body: Some(body), .. }) => text(&sig, &body) == wanted,
                    _ => false,
                }
        });
        found.pop().filter(|_| found.is_empty())
    }

    /// The function with this name, if the name stands at this position in a file of the crate.
    pub fn locate(&self, at: &Location, name: &str) -> Result<ItemId> {
        let mut found = Vec::new();
        for (module, text) in self.holders_of(&at.file)? {
            found.extend(offset(&text, at).and_then(|offset| self.function_at(module, &text, offset, name)));
        }
        match found[..] {
            [function] => Ok(function),
            [] => Err(Unknown(format!("`{name}` was not found in the crate's source files"))),
            _ => Err(Unknown(format!("the file of `{name}` is more than one module"))),
        }
    }

    /// Where an item's name is. For an item that a macro made, that is the macro call.
    pub fn location(&self, item: ItemId) -> Option<Location> {
        self.ancestors(item).find_map(|item| {
            let outline = &self.node(item).outline;
            let before = &outline.text.file.text[..outline.name_at];
            let file = outline.text.file.path.clone()?;
            let (line, column) = (before.split('\n').count(), before.rsplit('\n').next()?.chars().count() + 1);
            Some(Location { file, line, column })
        })
    }

    /// The modules and `include!`s that stand for this file, with its text. `#[path]` can put any file anywhere, so
    /// every module is opened.
    fn holders_of(&self, file: &Path) -> Result<Vec<(ItemId, Snippet)>> {
        self.root()?;
        let wanted = canonical(file);
        let is_wanted = |text: &Snippet| text.file.path.as_deref().is_some_and(|path| canonical(path) == wanted);
        let with_file = |holder: ItemId| Some((holder, self.contents(holder).ok()?.file.clone().filter(is_wanted)?));
        let written: Vec<_> = self.modules(Phase::Written).into_iter().filter_map(with_file).collect();
        if !written.is_empty() {
            return Ok(written);
        }
        let tables = self.modules(Phase::Expanded).into_iter().flat_map(|module| self.table(module, Phase::Expanded));
        Ok(tables.flat_map(|table| table.textual.clone()).filter_map(with_file).collect())
    }

    fn function_at(&self, within: ItemId, file: &Snippet, offset: usize, name: &str) -> Option<ItemId> {
        self.contents(within).ok()?.children.iter().find_map(|&child| {
            let outline = &self.node(child).outline;
            let text = &outline.text;
            if !std::rc::Rc::ptr_eq(&text.file, &file.file) || !(text.start..text.end).contains(&offset) {
                None
            } else if outline.kind == ItemKind::Fn && outline.name_at == offset && outline.name == name {
                Some(child)
            } else if outline.kind == ItemKind::MacroCall && text.file.text[offset..].starts_with(name) {
                // The name is an argument of the call.
                let mut made = self.functions_named(child, name);
                made.pop().filter(|_| made.is_empty())
            } else {
                self.function_at(child, file, offset, name)
            }
        })
    }

    fn functions_named(&self, within: ItemId, name: &str) -> Vec<ItemId> {
        let is_it = self.kind(within) == ItemKind::Fn && self.name(within) == name;
        let below = self.children(within).into_iter().flat_map(|child| self.functions_named(child, name));
        below.chain(is_it.then_some(within)).collect()
    }
}

fn offset(text: &Snippet, at: &Location) -> Option<usize> {
    let text = &text.file.text;
    let line: usize = text.split_inclusive('\n').take(at.line.checked_sub(1)?).map(str::len).sum();
    Some(line + text[line..].char_indices().nth(at.column.checked_sub(1)?)?.0)
}
