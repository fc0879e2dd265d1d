//! The macros of other crates that make items, and whose meaning is simple enough to be built in.

use crate::source::lexer::Kind;
use crate::source::text::{Snippet, string_value};
use crate::source::{Crate, ItemId, Result, Unknown};

impl Crate {
    /// `include!` with a literal path, which is relative to the file of the call.
    pub(super) fn included(&self, call: ItemId, input: &Snippet) -> Result<Snippet> {
        let path = input.split_commas().first().and_then(|literal| string_value(literal.as_str()));
        let folder = input.file.path.as_deref().and_then(|file| file.parent());
        let (folder, path) = folder.zip(path).ok_or(Unknown::new("`include!` of a computed path is not expanded"))?;
        self.read_below(call, &folder.join(path))
    }

    /// The branch that `cfg_if!` chooses.
    pub(super) fn chosen_branch(&self, input: &Snippet) -> Result<Option<Snippet>> {
        let mut conditions = Vec::new();
        for token in input.tokens() {
            match token.kind {
                Kind::Group(b'[') => conditions.push(input.inside(token)),
                Kind::Group(_) if self.compilation.active_attrs(&std::mem::take(&mut conditions))?.is_some() => {
                    return Ok(Some(input.inside(token)));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
