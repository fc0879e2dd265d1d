//! The largest function that is looked at. Every stage recurses, on rustc's stack.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::front::Diagnostic;

const MAX_TOKENS: usize = 20_000;
const MAX_NESTING: usize = 48;
/// Each operator or method call of a chain nests the syntax tree one level deeper.
const MAX_CHAIN: usize = 600;

pub fn check(sig: &syn::Signature, function: TokenStream) -> Result<(), Diagnostic> {
    if let Some(keyword) = sig.constness {
        return Err(Diagnostic::new(keyword.span, "a `const fn` cannot launch kernels; remove `const`"));
    }
    measure(function, 0, 0, &mut 0)
}

fn measure(tokens: TokenStream, nesting: usize, outer_chain: usize, total: &mut usize) -> Result<(), Diagnostic> {
    let mut chain = outer_chain;
    for token in tokens {
        *total += 1;
        chain = match &token {
            TokenTree::Punct(punct) if matches!(punct.as_char(), ';' | ',') => outer_chain,
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => outer_chain,
            _ => chain + 1,
        };
        let excess = if *total > MAX_TOKENS {
            format!("this function is longer than {MAX_TOKENS} tokens; split it")
        } else if nesting > MAX_NESTING {
            format!("brackets are nested more than {MAX_NESTING} deep here; move the inner part to a `let`")
        } else if chain > MAX_CHAIN {
            format!("this expression is longer than {MAX_CHAIN} tokens; split it with `let`")
        } else {
            if let TokenTree::Group(group) = &token {
                measure(group.stream(), nesting + 1, chain, total)?;
            }
            continue;
        };
        return Err(Diagnostic::new(token.span(), format!("beyond the limits of `#[offload]`: {excess}")));
    }
    Ok(())
}
