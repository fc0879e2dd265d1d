//! The largest function that is looked at. Every stage recurses on rustc's stack, so this comes before parsing.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::syntax::diagnostics::Diagnostic;

const MAX_TOKENS: usize = 20_000;
const MAX_BRACKETS: usize = 48;
const MAX_LOOPS: usize = 16;
/// Each operator, method call or `else` of a chain nests the syntax tree one level deeper.
const MAX_CHAIN: usize = 600;

/// What is around a token.
#[derive(Clone, Copy, Default)]
struct Depth {
    brackets: usize,
    loops: usize,
    chain: usize,
}

pub fn check(body: TokenStream) -> Result<(), Diagnostic> {
    measure(body, Depth::default(), &mut 0)
}

fn measure(tokens: TokenStream, outer: Depth, total: &mut usize) -> Result<(), Diagnostic> {
    let (mut here, mut in_loop_header) = (Depth { brackets: outer.brackets + 1, ..outer }, false);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_block = matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        *total += 1;
        here.chain += 1;
        here.loops = outer.loops + usize::from(is_block && std::mem::take(&mut in_loop_header));
        if let Some(excess) = here.excess(*total) {
            return Err(Diagnostic::new(token.span(), format!("beyond the limits of `#[offload]`: {excess}")));
        }
        match &token {
            TokenTree::Group(group) => measure(group.stream(), here, total)?,
            TokenTree::Ident(word) => in_loop_header |= word == "for" || word == "while" || word == "loop",
            _ => {}
        }
        let goes_on = matches!(tokens.peek(), Some(TokenTree::Ident(word)) if word == "else");
        if is_block && !goes_on || matches!(&token, TokenTree::Punct(punct) if matches!(punct.as_char(), ';' | ',')) {
            here.chain = outer.chain;
        }
    }
    Ok(())
}

impl Depth {
    fn excess(self, total: usize) -> Option<String> {
        Some(if total > MAX_TOKENS {
            format!("this function is longer than {MAX_TOKENS} tokens; split it")
        } else if self.brackets > MAX_BRACKETS {
            format!("brackets are nested more than {MAX_BRACKETS} deep here; move the inner part to a `let`")
        } else if self.loops > MAX_LOOPS {
            format!("loops are nested more than {MAX_LOOPS} deep here")
        } else if self.chain > MAX_CHAIN {
            format!("this expression is longer than {MAX_CHAIN} tokens; split it with `let`, or use a `match`")
        } else {
            return None;
        })
    }
}
