//! Splits Rust text into tokens, one level of brackets at a time.
//!
//! Users compile this unoptimised and it sees every byte of their crate, hence the plain loops over bytes.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An identifier, a keyword or a number.
    Word,
    Lifetime,
    /// A string or a character.
    Quoted,
    Punct(u8),
    /// Everything from this opening bracket to its closing one.
    Group(u8),
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

/// The outermost tokens of `text[start..end]`. Comments are dropped, and what is unterminated runs to the end.
pub fn tokens(text: &str, start: usize, end: usize) -> Vec<Token> {
    let bytes = &text.as_bytes()[..end];
    let mut tokens = Vec::new();
    let mut at = start;
    while at < end {
        let start = at;
        let kind = match bytes[at] {
            b' ' | b'\t'..=b'\r' => {
                at += 1;
                continue;
            }
            b'/' if matches!(byte(bytes, at + 1), b'/' | b'*') => {
                at = comment_end(bytes, at);
                continue;
            }
            open @ (b'(' | b'[' | b'{') => {
                at = group_end(bytes, at);
                Kind::Group(open)
            }
            b'"' => {
                at = string_end(bytes, at);
                Kind::Quoted
            }
            b'\'' => {
                let end = char_end(bytes, at);
                at = end.unwrap_or_else(|| word_end(bytes, at + 1));
                if end.is_some() { Kind::Quoted } else { Kind::Lifetime }
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80.. => {
                at = word_end(bytes, at);
                let mut quote = at;
                while quote < end && bytes[quote] == b'#' {
                    quote += 1;
                }
                if quote < end && bytes[quote] == b'"' && is_raw_prefix(bytes, at) {
                    at = string_end(bytes, quote);
                    Kind::Quoted
                } else {
                    if quote == at + 1 && &bytes[start..at] == b"r" {
                        at = word_end(bytes, quote);
                    }
                    Kind::Word
                }
            }
            other => {
                at += 1;
                Kind::Punct(other)
            }
        };
        tokens.push(Token { kind, start, end: at });
    }
    tokens
}

fn byte(bytes: &[u8], at: usize) -> u8 {
    if at < bytes.len() { bytes[at] } else { 0 }
}

pub fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
}

fn word_end(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() && is_word_byte(bytes[at]) {
        at += 1;
    }
    at
}

fn group_end(bytes: &[u8], mut at: usize) -> usize {
    let (mut depth, end) = (0usize, bytes.len());
    while at < end {
        match bytes[at] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth == 1 => return at + 1,
            b')' | b']' | b'}' => depth -= 1,
            b'"' => at = string_end(bytes, at) - 1,
            b'\'' => at = char_end(bytes, at).map_or(at, |end| end - 1),
            b'/' if matches!(byte(bytes, at + 1), b'/' | b'*') => at = comment_end(bytes, at) - 1,
            _ => {}
        }
        at += 1;
    }
    end
}

fn comment_end(bytes: &[u8], mut at: usize) -> usize {
    let end = bytes.len();
    if bytes[at + 1] == b'/' {
        while at < end && bytes[at] != b'\n' {
            at += 1;
        }
        return at;
    }
    let mut depth = 0usize;
    while at + 1 < end {
        match (bytes[at], bytes[at + 1]) {
            (b'*', b'/') if depth == 1 => return at + 2,
            (b'*', b'/') => (depth, at) = (depth - 1, at + 2),
            (b'/', b'*') => (depth, at) = (depth + 1, at + 2),
            _ => at += 1,
        }
    }
    end
}

/// Whether the word that ends at `end` is `r`, `br` or `cr`.
fn is_raw_prefix(bytes: &[u8], end: usize) -> bool {
    let length = bytes[..end].iter().rev().take(3).take_while(|&&byte| is_word_byte(byte)).count();
    matches!(&bytes[end - length..end], b"r" | b"br" | b"cr")
}

/// The end of the string, raw or not, whose opening quote is at `quote`.
fn string_end(bytes: &[u8], quote: usize) -> usize {
    let mut hashes = 0;
    while hashes < quote && bytes[quote - hashes - 1] == b'#' {
        hashes += 1;
    }
    let raw = is_raw_prefix(bytes, quote - hashes);
    let closer = if raw { &bytes[quote - hashes..quote] } else { &[] };
    let mut at = quote + 1;
    while at < bytes.len() {
        match bytes[at] {
            b'"' if bytes[at + 1..].starts_with(closer) => return at + 1 + closer.len(),
            b'\\' if !raw => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}

/// The end of the character literal at `quote`, or `None` for a lifetime.
fn char_end(bytes: &[u8], quote: usize) -> Option<usize> {
    let mut at = quote + 2;
    if byte(bytes, quote + 1) == b'\\' {
        at += 1;
        while at < bytes.len() && bytes[at] != b'\'' {
            at += 1;
        }
    }
    while byte(bytes, at) & 0xC0 == 0x80 {
        at += 1;
    }
    (byte(bytes, at) == b'\'').then_some(at + 1)
}
