//! Small pieces of the expansion.

use proc_macro2::{Literal, Span, TokenStream};
use syn::Ident;

use crate::front::Prim;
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

/// A path or a member that the front end has spelled out.
pub fn spelled(text: &str) -> TokenStream {
    text.parse().expect("the front end spells valid tokens")
}

/// What the runtime offers the expansion.
pub fn rt() -> TokenStream {
    code!(::offload_rt::expansion)
}

pub fn prim_type(prim: Prim) -> TokenStream {
    let name = Ident::new(prim.name(), Span::mixed_site());
    code!(::core::primitive::#name)
}

pub fn ir_type(ty: Ty) -> TokenStream {
    prim_type(Prim::Plain(ty))
}

pub fn from_slot(prim: Prim, bits: TokenStream) -> TokenStream {
    let (rt, ty) = (rt(), prim_type(prim));
    code!(<#ty as #rt::Scalar>::from_slot(#bits))
}

/// It does not compile unless the value has that type.
pub fn to_slot(prim: Prim, value: TokenStream) -> TokenStream {
    let (rt, ty) = (rt(), prim_type(prim));
    code!(<#ty as #rt::Scalar>::to_slot(#value))
}

/// The last arm takes every other number too.
pub fn switch(number: TokenStream, arms: Vec<(usize, TokenStream)>) -> TokenStream {
    match &arms[..] {
        [] => code!(::core::unreachable!()),
        [(_, only)] => only.clone(),
        [others @ .., (_, last)] => {
            let others = others.iter().map(|(case, arm)| {
                let case = self::number(*case);
                code!(#case => #arm,)
            });
            code!(match #number { #(#others)* _ => #last })
        }
    }
}
