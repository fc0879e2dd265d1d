//! How the user's crate reaches the runtime. The expansion is written with `::offload_rt`, which is then replaced.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use crate::config::compilation::Compilation;
use crate::syntax::diagnostics::native;

const NAME: &str = "offload_rt";
/// The module of each region. It does not see the user's imports.
const MODULE: &str = "offload_region";

/// The name of the dependency, or else the attribute's own path. `offload_rt::offload` is also a module, so it comes
/// along with the attribute through any `use`.
fn path() -> Option<TokenStream> {
    let compilation = Compilation::current()?;
    let is_ours =
        |file: &std::path::Path| file.file_name().is_some_and(|it| it.to_string_lossy().starts_with("liboffload_rt"));
    if compilation.externs().any(|it| it.0 == NAME) || compilation.externs().next().is_none() {
        return None;
    } else if let Some((name, _)) = compilation.externs().find(|it| is_ours(it.1)) {
        let name = Ident::new(name, Span::mixed_site());
        return Some(quote!(::#name));
    }
    let text = native(Span::call_site()).and_then(|it| it.source_text()).unwrap_or_default();
    let written = text.trim_start_matches(['#', '[']).split(['(', ']']).next().unwrap_or_default();
    Some(syn::parse_str::<syn::Path>(written).map_or(quote!(offload), ToTokens::into_token_stream))
}

pub fn with_its_path(expansion: TokenStream) -> TokenStream {
    match path() {
        Some(path) => replaced(expansion, &path, false),
        None => expansion,
    }
}

fn replaced(tokens: TokenStream, path: &TokenStream, is_in_module: bool) -> TokenStream {
    let mut all: Vec<TokenTree> = Vec::new();
    for token in tokens {
        match (&token, &all[..]) {
            (TokenTree::Ident(name), [.., TokenTree::Punct(a), TokenTree::Punct(b)])
                if name == NAME && [a.as_char(), b.as_char()] == [':'; 2] =>
            {
                all.truncate(all.len() - 2);
                // A panic has the place of these tokens.
                let own = if is_in_module { quote!(outer) } else { path.clone() };
                all.extend(own.into_iter().map(|mut it| {
                    it.set_span(it.span().located_at(name.span()));
                    it
                }));
            }
            (TokenTree::Group(group), _) => {
                let is_module = group.delimiter() == Delimiter::Brace
                    && matches!(all.last(), Some(TokenTree::Ident(it)) if it == MODULE);
                let outer = is_module
                    .then(|| crate::syntax::tokens::code!(mod outer { use super::super::*; pub(super) use #path::expansion; }));
                let inner = replaced(group.stream(), path, is_in_module || is_module);
                let mut new = Group::new(group.delimiter(), quote!(#outer #inner));
                new.set_span(group.span());
                all.push(new.into());
            }
            _ => all.push(token),
        }
    }
    all.into_iter().collect()
}
