//! Small pieces of the expansion.

use proc_macro2::{Literal, Span, TokenStream};
use syn::{Block, Ident, Item, Signature, Stmt};

use super::diagnostics::native;
use crate::ir::Ty;

/// Like `quote!`, but the variables and labels that it names cannot meet the user's.
macro_rules! code {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}
pub(crate) use code;

/// A variable of the expansion's own.
pub fn numbered(stem: &str, number: usize) -> Ident {
    Ident::new(&format!("{stem}_{number}"), Span::mixed_site())
}

/// A number without a suffix.
pub fn number(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

/// A name of our own choosing.
pub fn spelled(text: &str) -> TokenStream {
    text.parse().expect("it is a valid name")
}

/// What the runtime offers the expansion.
pub fn rt() -> TokenStream {
    code!(::offload_rt::expansion)
}

pub fn ir_type(ty: Ty) -> TokenStream {
    let name = Ident::new(ty.name(), Span::mixed_site());
    code!(::core::primitive::#name)
}

/// A name without its `r#`.
pub fn bare(name: &impl ToString) -> String {
    name.to_string().trim_start_matches("r#").to_owned()
}

/// Statements of the expansion's own, which no visitor looks into.
pub fn generated(tokens: TokenStream) -> Stmt {
    Stmt::Item(Item::Verbatim(tokens))
}

/// Puts statements at the start of a body.
pub fn prepend(body: &mut Block, statements: TokenStream) {
    body.stmts.insert(0, generated(statements));
}

pub fn new_call(function: &Ident) -> TokenStream {
    let place = native(function.span()).map(|span| format!(" ({}:{})", span.file(), span.line()));
    let (rt, name) = (rt(), bare(function) + &place.unwrap_or_default());
    code!(let call = #rt::Call::new(#name);)
}

/// The start of a function that has no regions, and logs its calls all the same. A `Call` cannot be kept across an `await`.
pub fn declined(sig: &Signature, reason: &str) -> TokenStream {
    let call = new_call(&sig.ident);
    let start = code!(#call call.decline(#reason););
    if sig.asyncness.is_some() { code!({ #start };) } else { start }
}

pub fn keep_plain(sig: &Signature, mut body: Block, reason: &str) -> Block {
    prepend(&mut body, declined(sig, reason));
    body
}
