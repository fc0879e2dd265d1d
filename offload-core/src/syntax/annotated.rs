//! The item under the attribute, until it is known to be a function that can be read.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::ItemFn;

use crate::syntax::diagnostics::Diagnostic;
use crate::syntax::diagnostics::Diagnostics;
use crate::syntax::limits;

pub struct Annotated {
    /// All that comes before the body.
    head: TokenStream,
    body: Group,
}

impl Annotated {
    /// Anything but a function with a body is given back, with an error.
    pub fn split(item: TokenStream) -> Result<Annotated, TokenStream> {
        let tokens = flatten(item.clone());
        if let [head @ .., TokenTree::Group(body)] = &tokens[..]
            && body.delimiter() == Delimiter::Brace
            && syn::parse2::<ItemFn>(quote!(#(#head)* {})).is_ok()
        {
            return Ok(Annotated { head: quote!(#(#head)*), body: body.clone() });
        }
        let has = |keyword| tokens.iter().any(|token| matches!(token, TokenTree::Ident(name) if name == keyword));
        let message = if has("fn") {
            "`#[offload]` needs a body: put it on each implementation of this function"
        } else if has("impl") {
            "`#[offload]` goes on each method that has loops to offload, not on the `impl`"
        } else {
            "`#[offload]` goes on a function or a method"
        };
        let error = syn::Error::new(Span::call_site(), message).into_compile_error();
        Err(quote!(#error #item))
    }

    pub fn parse(&self, diagnostics: &mut Diagnostics) -> Option<ItemFn> {
        let Annotated { head, body } = self;
        limits::check(body.stream()).inspect_err(|excess| diagnostics.refuse(excess)).ok()?;
        // Usually a syntax error, which rustc reports. Otherwise the syntax is newer than the parser.
        let unreadable = |error: &syn::Error| Diagnostic::new(error.span(), "offload cannot read this syntax");
        syn::parse2(quote!(#head #body)).inspect_err(|error| diagnostics.defer_warning(&unreadable(error))).ok()
    }

    /// The function as it came, with these items in it.
    pub fn unchanged(self, items: TokenStream) -> TokenStream {
        let (head, statements) = (self.head, self.body.stream());
        quote_spanned!(self.body.span()=> #head { #items #statements })
    }
}

/// An item or a body that was a `macro_rules!` fragment comes in invisible brackets.
fn flatten(item: TokenStream) -> Vec<TokenTree> {
    let mut tokens = Vec::from_iter(item);
    while let Some(TokenTree::Group(last)) = tokens.last().cloned()
        && last.delimiter() == Delimiter::None
    {
        tokens.pop();
        tokens.extend(last.stream());
    }
    tokens
}
