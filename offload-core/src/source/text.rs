//! Source text, and the way between it and the compiler's tokens.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};

use super::lexer::{self, Kind, Token};
use super::{Result, Unknown};

/// Text cannot hold the invisible brackets around a macro's fragment, so there they are written `FRAGMENT(...)`.
const FRAGMENT: &str = "__offload_fragment";

/// `syn` recurses on brackets, with large frames when it is unoptimised.
const MAX_NESTING: usize = 64;

#[derive(Debug)]
pub struct File {
    /// `None` for text that a macro made.
    pub path: Option<PathBuf>,
    pub text: String,
}

/// A stretch of a file, which starts and ends between tokens.
#[derive(Clone, Debug)]
pub struct Snippet {
    pub file: Rc<File>,
    pub start: usize,
    pub end: usize,
}

impl Snippet {
    pub fn new(text: String) -> Snippet {
        Snippet { start: 0, end: text.len(), file: Rc::new(File { path: None, text }) }
    }

    /// A whole file as rustc sees it, after any byte order mark and shebang line.
    pub fn read(path: &Path) -> Result<Snippet> {
        let unreadable =
            |why: &dyn ToString| Unknown(format!("`{}` cannot be read: {}", path.display(), why.to_string()));
        // Reading a pipe would block, or take the text from rustc.
        if path.exists() && !path.is_file() {
            return Err(unreadable(&"it is not a regular file"));
        }
        let mut text = std::fs::read_to_string(path).map_err(|error| unreadable(&error))?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if text.as_bytes().contains(&b'\r') {
            text = text.replace("\r\n", "\n");
        }
        let is_attribute = || lexer::tokens(&text, 2, text.len()).first().is_some_and(|t| t.kind == Kind::Group(b'['));
        let start = if text.starts_with("#!") && !is_attribute() { text.find('\n').unwrap_or(text.len()) } else { 0 };
        Ok(Snippet { start, end: text.len(), file: Rc::new(File { path: Some(path.into()), text }) })
    }

    pub fn from_stream(stream: TokenStream) -> Snippet {
        let mut text = String::new();
        write_stream(stream, &mut text);
        Snippet::new(text)
    }

    pub fn as_str(&self) -> &str {
        &self.file.text[self.start..self.end]
    }

    pub fn tokens(&self) -> Vec<Token> {
        lexer::tokens(&self.file.text, self.start, self.end)
    }

    /// Another stretch of the same file.
    pub fn slice(&self, start: usize, end: usize) -> Snippet {
        Snippet { file: self.file.clone(), start, end }
    }

    /// What is between the brackets of a group.
    pub fn inside(&self, group: Token) -> Snippet {
        let closed = matches!(self.file.text.as_bytes()[group.end - 1], b')' | b']' | b'}');
        self.slice(group.start + 1, group.end - usize::from(closed))
    }

    /// What the invisible brackets hold, if this is just one fragment of a macro.
    pub fn unwrapped(&self) -> Snippet {
        self.leading_fragment(&self.tokens()).unwrap_or_else(|| self.clone())
    }

    /// What the invisible brackets hold that these tokens start with.
    pub fn leading_fragment(&self, tokens: &[Token]) -> Option<Snippet> {
        let [marker, group @ Token { kind: Kind::Group(_), .. }, ..] = *tokens else { return None };
        (self.spelling(marker) == FRAGMENT).then(|| self.inside(group))
    }

    /// A token as it is written.
    pub fn spelling(&self, token: Token) -> &str {
        &self.file.text[token.start..token.end]
    }

    /// An identifier without its `r#`.
    pub fn name(&self, token: Token) -> &str {
        let spelling = self.spelling(token);
        spelling.strip_prefix("r#").unwrap_or(spelling)
    }

    /// The pieces between the outermost commas, empty ones left out.
    pub fn split_commas(&self) -> Vec<Snippet> {
        let tokens = self.tokens();
        let pieces = tokens.split(|token| token.kind == Kind::Punct(b','));
        pieces.filter_map(|piece| Some(self.slice(piece.first()?.start, piece.last()?.end))).collect()
    }

    /// The text before and after each place where `word` stands as a whole word, be it in a comment or a string.
    pub fn mentions<'a>(&'a self, word: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let text = self.as_str();
        let is_edge = |byte: Option<u8>| !byte.is_some_and(lexer::is_word_byte);
        text.match_indices(word)
            .map(move |(at, _)| (&text[..at], &text[at + word.len()..]))
            .filter(move |(before, after)| is_edge(before.bytes().next_back()) && is_edge(after.bytes().next()))
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.mentions(word).next().is_some()
    }

    pub fn stream(&self) -> Result<TokenStream> {
        stream(self.as_str())
    }
}

pub fn stream(text: &str) -> Result<TokenStream> {
    let stream = text.parse().map_err(|_| Unknown::new("its source is not valid Rust"))?;
    restore_fragments(stream, 0)
}

fn restore_fragments(stream: TokenStream, depth: usize) -> Result<TokenStream> {
    check_nesting(depth)?;
    let mut trees = Vec::new();
    for tree in stream {
        let TokenTree::Group(group) = tree else {
            trees.push(tree);
            continue;
        };
        let marker = trees.pop_if(|last| matches!(last, TokenTree::Ident(name) if name == FRAGMENT));
        let delimiter = if marker.is_some() { Delimiter::None } else { group.delimiter() };
        trees.push(Group::new(delimiter, restore_fragments(group.stream(), depth + 1)?).into());
    }
    Ok(trees.into_iter().collect())
}

pub fn check_nesting(depth: usize) -> Result<()> {
    if depth > MAX_NESTING { Err(Unknown(format!("it is nested more than {MAX_NESTING} levels deep"))) } else { Ok(()) }
}

fn write_stream(stream: TokenStream, text: &mut String) {
    for tree in stream {
        match tree {
            TokenTree::Group(group) => {
                let (open, close) = match group.delimiter() {
                    Delimiter::Parenthesis | Delimiter::None => ('(', ')'),
                    Delimiter::Bracket => ('[', ']'),
                    Delimiter::Brace => ('{', '}'),
                };
                if group.delimiter() == Delimiter::None {
                    _ = write!(text, " {FRAGMENT}");
                }
                text.push(open);
                write_stream(group.stream(), text);
                _ = write!(text, "{close} ");
            }
            TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint => text.push(punct.as_char()),
            TokenTree::Ident(name) if name == "$crate" => text.push_str("crate "),
            other => _ = write!(text, "{other} "),
        }
    }
}

/// The value of a string literal.
pub fn string_value(literal: &str) -> Option<String> {
    match literal.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => Some(plain.to_owned()),
        _ => syn::parse2::<syn::LitStr>(stream(literal).ok()?).ok().map(|literal| literal.value()),
    }
}

/// An identifier without its `r#`.
pub fn ident_name(ident: &syn::Ident) -> String {
    match ident.to_string().trim_start_matches("r#") {
        "$crate" => "crate".into(),
        name => name.into(),
    }
}

/// Whether a list of words that are separated by spaces has this one.
pub fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
