//! An item's attributes, after `cfg` and `cfg_attr`.

use super::lexer::{Kind, Token};
use super::text::{Snippet, check_nesting, string_value};
use super::{Compilation, Result};

/// A path without generic arguments. A leading `::` is an empty first segment.
pub type SimplePath = Vec<String>;

/// The path that `tokens` start with, and how many of them it takes.
pub fn simple_path(text: &Snippet, tokens: &[Token]) -> (SimplePath, usize) {
    if let Some(fragment) = text.leading_fragment(tokens) {
        return (simple_path(&fragment, &fragment.tokens()).0, 2);
    }
    let is = |at: usize, kind| tokens.get(at).is_some_and(|token| token.kind == kind);
    let is_separator = |at| is(at, Kind::Punct(b':')) && is(at + 1, Kind::Punct(b':'));
    let (mut path, mut at) = if is_separator(0) { (vec![String::new()], 2) } else { (Vec::new(), 0) };
    while is(at, Kind::Word) {
        path.push(text.name(tokens[at]).to_owned());
        at += 1;
        if !is_separator(at) {
            break;
        }
        at += 2;
    }
    (path, at)
}

#[derive(Clone, Debug)]
pub struct Attr {
    pub path: SimplePath,
    /// What is inside the brackets after the path, or follows the `=`.
    pub args: Snippet,
}

impl Attr {
    pub fn is(&self, name: &str) -> bool {
        self.path == [name]
    }

    pub fn string(&self) -> Option<String> {
        string_value(self.args.unwrapped().as_str().trim())
    }

    fn parse(text: &Snippet) -> Attr {
        let tokens = text.tokens();
        let (path, length) = simple_path(text, &tokens);
        let args = match tokens.get(length) {
            Some(&group @ Token { kind: Kind::Group(_), .. }) => text.inside(group),
            Some(equals) => text.slice(equals.end, text.end),
            None => text.slice(text.end, text.end),
        };
        Attr { path, args }
    }
}

impl Compilation {
    /// The attributes that take effect, or `None` if a `cfg` removes what they are on.
    pub(super) fn active_attrs(&self, written: &[Snippet]) -> Result<Option<Vec<Attr>>> {
        let mut active = Vec::new();
        Ok(self.activate(written, 0, &mut active)?.then_some(active))
    }

    fn activate(&self, written: &[Snippet], depth: usize, active: &mut Vec<Attr>) -> Result<bool> {
        check_nesting(depth)?;
        let mut outcome = Ok(true);
        for attr in written.iter().map(Attr::parse) {
            let kept = if attr.is("cfg") {
                self.holds(&attr.args, 0)
            } else if attr.is("cfg_attr") {
                let parts = attr.args.split_commas();
                let Some((predicate, attrs)) = parts.split_first() else { continue };
                match self.holds(predicate, 0) {
                    Ok(true) => self.activate(attrs, depth + 1, active),
                    other => other.map(|_| true),
                }
            } else if attr.is("unsafe") {
                self.activate(&[attr.args], depth + 1, active)
            } else {
                active.push(attr);
                continue;
            };
            match kept {
                Ok(false) => return kept,
                Ok(true) => {}
                Err(_) => outcome = kept,
            }
        }
        outcome
    }
}
