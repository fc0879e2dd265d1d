//! `#[derive(Offload)]`: methods through which the expansion in another module reaches a struct's private fields.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Data, DeriveInput, Error, Ident};

use super::tokens::code;

pub fn accessor(member: &str, mutable: bool) -> Ident {
    let access = if mutable { "write" } else { "read" };
    Ident::new(&format!("__offload_{access}_{}", member.trim_start_matches("r#")), Span::call_site())
}

pub fn derive(item: TokenStream) -> syn::Result<TokenStream> {
    let item: DeriveInput = syn::parse2(item)?;
    let fields = match &item.data {
        Data::Struct(data) => &data.fields,
        // The fields of an enum are as visible as the enum.
        Data::Enum(_) => return Ok(TokenStream::new()),
        Data::Union(data) => return Err(Error::new_spanned(data.union_token, "a union cannot be used in a kernel")),
    };
    let methods = fields.members().zip(fields).map(|(member, field)| {
        let (name, ty) = (member.to_token_stream().to_string(), &field.ty);
        let (read, write) = (accessor(&name, false), accessor(&name, true));
        code! {
            #[inline(always)]
            pub(crate) fn #read(&self) -> &#ty {
                &self.#member
            }

            #[inline(always)]
            pub(crate) fn #write(&mut self) -> &mut #ty {
                &mut self.#member
            }
        }
    });
    let (name, (parameters, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    Ok(code! {
        #[doc(hidden)]
        #[allow(dead_code, private_interfaces)]
        impl #parameters #name #arguments #bounds {
            #(#methods)*
        }
    })
}
