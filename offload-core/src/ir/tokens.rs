//! The words of the IR's text.

use std::fmt::Debug;
use std::str::FromStr;

pub type Parsed<T> = std::result::Result<T, String>;

/// A token is a word or a number, a quoted name, or any other single character. `//` starts a comment.
pub struct Tokens<'a> {
    text: &'a str,
    /// Starts with the next token, which is `len` bytes long.
    rest: &'a str,
    len: usize,
    /// Where the token before it starts.
    last: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Tokens<'a> {
        let mut tokens = Tokens { text, rest: text, len: 0, last: text };
        tokens.take();
        tokens
    }

    /// Empty at the end.
    pub fn peek(&self) -> &'a str {
        &self.rest[..self.len]
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.peek();
        (self.last, self.rest) = (self.rest, self.rest[self.len..].trim_start());
        while self.rest.starts_with("//") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
        let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-');
        self.len = match self.rest.chars().next() {
            None => 0,
            Some('"') => {
                let mut escaped = false;
                let ends = |c| {
                    let is_end = c == '"' && !escaped;
                    escaped = c == '\\' && !escaped;
                    is_end
                };
                self.rest[1..].find(ends).map_or(1, |end| end + 2)
            }
            Some(c) if is_word(c) => self.rest.find(|c| !is_word(c)).unwrap_or(self.rest.len()),
            Some(c) => c.len_utf8(),
        };
        token
    }

    /// The error that the token just taken is not what was `wanted`.
    pub fn refuse<T>(&self, wanted: &str) -> Parsed<T> {
        let line = 1 + self.text[..self.text.len() - self.last.len()].matches('\n').count();
        match self.last.lines().next() {
            Some(found) => Err(format!("line {line}: expected {wanted} at `{found}`")),
            None => Err(format!("line {line}: expected {wanted} at the end")),
        }
    }

    /// Takes `token` if it is next.
    pub fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.take() == token
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.take() == token { Ok(()) } else { self.refuse(&format!("`{token}`")) }
    }

    /// A number that follows `prefix` in one word.
    pub fn numbered<T: FromStr>(&mut self, prefix: &str) -> Parsed<T> {
        let number = self.take().strip_prefix(prefix).and_then(|digits| digits.parse().ok());
        number.map_or_else(|| self.refuse(&format!("`{prefix}0` or the like")), Ok)
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.numbered("")
    }

    /// Whether the next token is `prefix` and a number.
    pub fn is_numbered(&self, prefix: &str) -> bool {
        self.peek().strip_prefix(prefix).is_some_and(|digits| digits.parse::<u32>().is_ok())
    }

    /// Takes the one of `choices` whose name is next, if any is.
    pub fn variant<T: Debug + Copy>(&mut self, choices: &[T]) -> Option<T> {
        choices.iter().copied().find(|choice| self.eat(&format!("{choice:?}")))
    }

    /// Takes a quoted name if one is next.
    pub fn name(&mut self) -> Option<String> {
        let inside = self.peek().strip_prefix('"')?.strip_suffix('"')?;
        self.take();
        let parts = inside.split("\\\\").map(|part| part.replace("\\\"", "\"").replace("\\n", "\n"));
        Some(Vec::from_iter(parts).join("\\"))
    }
}
