//! Small pieces of the expansion.

use proc_macro2::{Literal, Span, TokenStream};
use syn::{Block, Ident, Item, Signature, Stmt};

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

pub fn new_call(name: &str) -> TokenStream {
    let rt = rt();
    code!(let call = #rt::Call::new(#name);)
}

/// Has a function without regions log its calls all the same.
pub fn keep_plain(sig: &Signature, mut body: Block, reason: &str) -> Block {
    let call = new_call(&bare(&sig.ident));
    prepend(&mut body, code!({ #call call.decline(#reason); };));
    body
}
