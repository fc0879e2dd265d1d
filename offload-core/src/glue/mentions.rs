//! Whether plain code can reach a variable's arrays, judged from its tokens, since it may be anything.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};

use crate::syntax::tokens::bare;

/// The fields that lead from a variable towards an array.
pub struct FieldPath {
    fields: Vec<String>,
    /// Whether they lead all the way.
    complete: bool,
}

impl FieldPath {
    /// Every mention of the variable touches it.
    pub const ANY: FieldPath = FieldPath { fields: Vec::new(), complete: false };

    /// From the name of an array, such as `self.cells`.
    pub fn named(name: &str) -> FieldPath {
        let (path, complete) = name.split_once('[').map_or((name, true), |(path, _)| (path, false));
        FieldPath { fields: path.split('.').skip(1).map(str::to_owned).collect(), complete }
    }

    /// What is left of each path below these fields. `None` if one cannot be told to be below them or not.
    pub fn below<'a>(paths: &'a [FieldPath], fields: &[String]) -> Option<BTreeSet<&'a [String]>> {
        let rests = paths.iter().filter_map(|path| path.fields.strip_prefix(fields));
        paths.iter().all(|path| path.complete).then(|| rests.collect())
    }

    /// Whether the tokens that follow the variable's name may touch the array's elements.
    fn is_touched_by(&self, mut rest: &[TokenTree]) -> bool {
        for field in &self.fields {
            match member(rest) {
                // A `Deref` impl can lead past a field, and straight to a later one.
                Some((name, false)) if name != *field => return !self.complete || self.fields.contains(&name),
                Some((_, false)) => rest = &rest[2..],
                _ => return true,
            }
        }
        !(self.complete && member(rest).is_some_and(|(name, call)| call && matches!(&*name, "len" | "is_empty")))
    }
}

/// The name after a leading dot, and whether it is a method's.
fn member(tokens: &[TokenTree]) -> Option<(String, bool)> {
    let [TokenTree::Punct(dot), name @ (TokenTree::Ident(_) | TokenTree::Literal(_)), rest @ ..] = tokens else {
        return None;
    };
    let is_method = match rest.first() {
        Some(TokenTree::Group(group)) => group.delimiter() == proc_macro2::Delimiter::Parenthesis,
        Some(TokenTree::Punct(punct)) => punct.as_char() == ':',
        _ => false,
    };
    // `pair.0.1` has one literal for both fields.
    Some((bare(name), is_method)).filter(|(name, _)| dot.as_char() == '.' && !name.contains('.'))
}

/// Errs towards yes. A format string can name a variable, and `unsafe` code can hold a pointer to any.
pub fn mentions(tokens: TokenStream, variable: &str, paths: &[FieldPath]) -> bool {
    let tokens = Vec::from_iter(tokens);
    tokens.iter().enumerate().any(|(position, token)| match token {
        TokenTree::Group(group) => mentions(group.stream(), variable, paths),
        TokenTree::Ident(name) if bare(name) == variable => {
            paths.iter().any(|path| path.is_touched_by(&tokens[position + 1..]))
        }
        TokenTree::Ident(name) => name == "unsafe",
        TokenTree::Literal(text) => text.to_string().contains(&format!("{{{variable}")),
        TokenTree::Punct(_) => false,
    })
}
