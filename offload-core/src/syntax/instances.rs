//! Has the inner run compile the instances that `types(..)` lists, which the crate itself may never use.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Ident, ImplItem, ItemFn, ItemImpl};

use crate::syntax::diagnostics::native;
use crate::syntax::options::Instance;

/// The `impl` that a function is in. A macro is not told, so it is looked up in the file.
fn enclosing_impl(function: &ItemFn) -> Option<ItemImpl> {
    struct Search<'a>(&'a ItemFn, Option<ItemImpl>);
    impl Visit<'_> for Search<'_> {
        fn visit_item_impl(&mut self, it: &ItemImpl) {
            let text = |tokens: TokenStream| tokens.to_string().replace(char::is_whitespace, "");
            let is_this = |item: &ImplItem| {
                matches!(item, ImplItem::Fn(own) if own.sig.ident == self.0.sig.ident
                    && text(own.sig.to_token_stream()) == text(self.0.sig.to_token_stream())
                    && text(own.block.to_token_stream()) == text(self.0.block.to_token_stream()))
            };
            if it.items.iter().any(is_this) {
                self.1 = Some(it.clone());
            }
            visit::visit_item_impl(self, it);
        }
    }
    let text = std::fs::read_to_string(native(function.sig.ident.span())?.local_file()?).ok()?;
    let mut search = Search(function, None);
    search.visit_file(&syn::parse_file(&text.replace("\r\n", "\n")).ok()?);
    search.1
}

/// The type and const parameters of the function, after those of its `impl`.
fn parameters<'a>(function: &'a ItemFn, around: Option<&'a ItemImpl>) -> Vec<(&'a Ident, &'a GenericParam)> {
    let all = around.into_iter().flat_map(|it| &it.generics.params).chain(&function.sig.generics.params);
    let named = all.filter_map(|it| match it {
        GenericParam::Type(own) => Some((&own.ident, it)),
        GenericParam::Const(own) => Some((&own.ident, it)),
        GenericParam::Lifetime(_) => None,
    });
    named.collect()
}

/// An error for each listed name that is no parameter.
pub fn check(function: &ItemFn, listed: &Instance) -> Vec<syn::Error> {
    let own = parameters(function, None);
    let mut unknown = Vec::from_iter(listed.iter().map(|it| &it.0).filter(|name| !own.iter().any(|it| it.0 == *name)));
    let around = (!unknown.is_empty()).then(|| enclosing_impl(function)).flatten();
    unknown.retain(|name| !parameters(function, around.as_ref()).iter().any(|it| it.0 == *name));
    // An `impl` that a macro makes, or a trait, is not to be found.
    let signature = function.sig.to_token_stream().to_string();
    unknown.retain(|name| {
        around.is_some()
            || !signature
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| *name == word || word.eq_ignore_ascii_case("self"))
    });
    let error = |name: &&Ident| {
        syn::Error::new_spanned(name, format!("`{name}` is no parameter of this function or of its `impl`"))
    };
    unknown.iter().map(error).collect()
}

/// Items that mention each instance, and whether they are for a method's body and not to stand beside the function. There
/// are none unless every parameter has a list.
pub fn mentions(function: &ItemFn, instances: &[Instance]) -> (TokenStream, bool) {
    struct Elide;
    impl VisitMut for Elide {
        fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
            lifetime.ident = Ident::new("_", Span::call_site());
        }
    }
    if instances.iter().all(Vec::is_empty) {
        return (TokenStream::new(), false);
    }
    let (name, mut around) = (&function.sig.ident, enclosing_impl(function));
    around.iter_mut().for_each(|it| Elide.visit_item_impl_mut(it));
    let owner = around.as_ref().map(|ItemImpl { self_ty, trait_, .. }| {
        let of_trait = trait_.as_ref().map(|(_, path, _)| quote!(as #path));
        quote!(<#self_ty #of_trait>::)
    });
    let (own, at) = (Vec::from_iter(parameters(function, None).into_iter().map(|it| it.0)), name.span());
    let mention = |instance: &Instance| {
        let bind = |(name, parameter): (&Ident, &GenericParam)| {
            let (_, value) = instance.iter().find(|it| it.0 == *name)?;
            Some(match parameter {
                GenericParam::Const(syn::ConstParam { ty, .. }) => quote_spanned!(at=> const #name: #ty = #value;),
                _ => quote_spanned!(at=> type #name = #value;),
            })
        };
        let bindings: TokenStream =
            parameters(function, around.as_ref()).into_iter().map(bind).collect::<Option<_>>()?;
        Some(quote_spanned! {at=>
            const _: () = {
                #bindings
                fn offload_instance() -> *const () {
                    #owner #name::<#(#own),*> as *const ()
                }
            };
        })
    };
    let relocated = instances.iter().filter_map(mention).flatten();
    (relocated.map(|token| located(token, at)).collect(), around.is_some())
}

/// An error in these tokens must point into the function, to be told from one in the user's own code.
fn located(mut token: proc_macro2::TokenTree, at: Span) -> proc_macro2::TokenTree {
    if let proc_macro2::TokenTree::Group(group) = &token {
        token =
            proc_macro2::Group::new(group.delimiter(), group.stream().into_iter().map(|it| located(it, at)).collect())
                .into();
    }
    token.set_span(at);
    token
}
