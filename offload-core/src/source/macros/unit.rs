//! Tokens as `macro_rules!` counts them, and the `$` syntax that patterns and templates share.

use proc_macro2::{Delimiter, Punct, Spacing, TokenStream, TokenTree};

use crate::source::text::{check_nesting, lists};
use crate::source::{Result, Unknown};

const OPERATORS: &str = ":: -> => <- == != <= >= && || += -= *= /= %= ^= &= |= << >> <<= >>= .. ... ..=";

/// What `$x:tt` matches. An operator such as `=>` and a lifetime are one unit each, though they are two trees.
pub struct Unit {
    pub kind: Kind,
    /// Empty for a group.
    pub text: String,
    pub trees: Vec<TokenTree>,
    pub inside: Vec<Unit>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Ident,
    Lifetime,
    Literal,
    Punct,
    /// With `Delimiter::None`, a fragment that another macro has parsed and passed on.
    Group(Delimiter),
}

impl Unit {
    pub fn list(stream: TokenStream, depth: usize) -> Result<Vec<Unit>> {
        check_nesting(depth)?;
        let mut units: Vec<Unit> = Vec::new();
        let mut is_joined = false;
        for mut tree in stream {
            let follows_joint = std::mem::take(&mut is_joined);
            let (kind, text, inside) = match &tree {
                TokenTree::Group(group) => {
                    (Kind::Group(group.delimiter()), String::new(), Unit::list(group.stream(), depth + 1)?)
                }
                TokenTree::Ident(name) => (Kind::Ident, name.to_string(), Vec::new()),
                TokenTree::Literal(literal) => (Kind::Literal, literal.to_string(), Vec::new()),
                TokenTree::Punct(punct) => {
                    is_joined = punct.spacing() == Spacing::Joint;
                    (Kind::Punct, punct.as_char().to_string(), Vec::new())
                }
            };
            // Neighbours from different places must not run together into one operator.
            if text != "'" {
                set_spacing(&mut tree, Spacing::Alone);
            }
            match units.last_mut().filter(|_| follows_joint) {
                Some(last)
                    if last.text == "'" || lists(OPERATORS, &format!("{}{text}", last.text)) && kind == Kind::Punct =>
                {
                    last.trees.iter_mut().for_each(|tree| set_spacing(tree, Spacing::Joint));
                    last.kind = if kind == Kind::Ident { Kind::Lifetime } else { kind };
                    last.text += &text;
                    last.trees.push(tree);
                }
                _ => units.push(Unit { kind, text, trees: vec![tree], inside }),
            }
        }
        Ok(units)
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text
    }

    pub fn is_fragment(&self) -> bool {
        self.kind == Kind::Group(Delimiter::None)
    }
}

pub fn stream(units: &[Unit]) -> TokenStream {
    units.iter().flat_map(|unit| unit.trees.iter().cloned()).collect()
}

fn set_spacing(tree: &mut TokenTree, spacing: Spacing) {
    if let TokenTree::Punct(punct) = tree {
        let span = punct.span();
        *punct = Punct::new(punct.as_char(), spacing);
        punct.set_span(span);
    }
}

/// A part of a pattern or a template.
pub enum Piece<'a> {
    Token(&'a Unit),
    Group(Delimiter, Vec<Piece<'a>>),
    /// `$name`, which in a pattern has a specifier.
    Variable(&'a Unit, Option<&'a str>),
    Repetition(Repetition<'a>),
}

pub struct Repetition<'a> {
    pub body: Vec<Piece<'a>>,
    pub separator: Option<&'a Unit>,
    pub at_least_once: bool,
    pub at_most_once: bool,
}

impl<'a> Piece<'a> {
    pub fn list(mut units: &'a [Unit], is_pattern: bool) -> Result<Vec<Piece<'a>>> {
        let mut pieces = Vec::new();
        let is_operator = |unit: &Unit| lists("* + ?", &unit.text);
        loop {
            let (piece, length) = match units {
                [] => return Ok(pieces),
                [dollar, name, colon, specifier, ..]
                    if is_pattern && dollar.is("$") && name.kind == Kind::Ident && colon.is(":") =>
                {
                    (Piece::Variable(name, Some(&specifier.text)), 4)
                }
                [dollar, name, ..] if dollar.is("$") && name.kind == Kind::Ident => (Piece::Variable(name, None), 2),
                [dollar, group, rest @ ..] if dollar.is("$") && group.kind == Kind::Group(Delimiter::Parenthesis) => {
                    let (separator, operator) = match rest {
                        [operator, ..] if is_operator(operator) => (None, operator),
                        [separator, operator, ..] if is_operator(operator) => (Some(separator), operator),
                        _ => return Err(Unknown::new("a repetition has no `*`, `+` or `?`")),
                    };
                    let body = Piece::list(&group.inside, is_pattern)?;
                    let (at_least_once, at_most_once) = (operator.is("+"), operator.is("?"));
                    let repetition = Repetition { body, separator, at_least_once, at_most_once };
                    (Piece::Repetition(repetition), 3 + usize::from(separator.is_some()))
                }
                [Unit { kind: Kind::Group(delimiter), inside, .. }, ..] => {
                    (Piece::Group(*delimiter, Piece::list(inside, is_pattern)?), 1)
                }
                [token, ..] => (Piece::Token(token), 1),
            };
            pieces.push(piece);
            units = &units[length..];
        }
    }

    /// The variables in these pieces, at any depth.
    pub fn variables(pieces: &[Piece<'a>]) -> Vec<&'a str> {
        let of = |piece: &Piece<'a>| match piece {
            Piece::Token(_) => Vec::new(),
            Piece::Variable(name, _) => vec![name.text.as_str()],
            Piece::Group(_, body) | Piece::Repetition(Repetition { body, .. }) => Piece::variables(body),
        };
        pieces.iter().flat_map(of).collect()
    }
}
