//! The code that finds the user's memory from the closure, and reads the inputs there.

use proc_macro2::{Literal, TokenStream};
use syn::Ident;

use crate::ir::{Ty, Var};
use crate::raise::Raised;
use crate::raise::boundary::{Input, Link, ObjectId, Owner, Place, PlaceKind};
use crate::syntax::tokens::{code, ir_type, number, numbered, rt};

/// The address of a place's first byte, which is null if it is not there. For rows it is their `Rows`.
pub fn start(place: ObjectId) -> Ident {
    numbered("start", place.0 as usize)
}

/// The number of its elements.
pub fn len(place: ObjectId) -> Ident {
    numbered("len", place.0 as usize)
}

/// The number of elements that it has room for.
pub fn room(place: ObjectId) -> Ident {
    numbered("room", place.0 as usize)
}

/// The `Window` around a raw pointer.
pub fn window(place: ObjectId) -> Ident {
    numbered("window", place.0 as usize)
}

/// The bits of an input, as a `u128`.
pub fn input(var: Var) -> TokenStream {
    let name = numbered("input", var.id as usize);
    code!(#name)
}

pub fn size(bytes: u64) -> Literal {
    Literal::usize_suffixed(bytes as usize)
}

/// The address so many bytes into a place. A dev build calls nothing for this.
pub fn address(base: &Ident, offset: u64) -> TokenStream {
    let offset = size(offset);
    code!((&raw mut (*(#base as *mut ::offload_rt::expansion::At<#offset>)).there as *mut u8))
}

/// A scalar in memory that need not be aligned, as a place.
pub fn scalar(base: &Ident, offset: u64, ty: TokenStream) -> TokenStream {
    let offset = size(offset);
    code!((*(#base as *mut ::offload_rt::expansion::At<#offset, #ty>)).there)
}

pub fn unsigned(ty: Ty) -> TokenStream {
    ir_type(Ty::int(ty.bits().max(8), false))
}

/// The bits at an offset. They may be padding, or part of another variant, of which any number will do.
fn bits(base: &Ident, offset: u64, ty: Ty, is_certain: bool) -> TokenStream {
    let (rt, from, ty) = (rt(), address(base, offset), unsigned(ty));
    let value = if is_certain { scalar(base, offset, ty) } else { code!(#rt::any_bits::<#ty>(#from)) };
    code!((#value as u128))
}

/// The start and the length of what a pointer in `holder` leads to.
fn follow(holder: &Ident, link: &Link, may_be_null: bool) -> TokenStream {
    let pointer = Ident::new("pointer", proc_macro2::Span::mixed_site());
    let (read, first) = (scalar(holder, link.offset, code!(*mut u8)), address(&pointer, link.skip));
    let len = link.len.map_or(quote::ToTokens::into_token_stream(size(link.count.unwrap_or(1))), |offset| {
        scalar(holder, offset, code!(usize))
    });
    let found = if link.skip == 0 { code!((#read, #len)) } else { code!({ let pointer = #read; (#first, #len) }) };
    let tests = link.variants.iter().map(|variant| {
        let (tag, values) = (
            bits(holder, variant.offset, variant.ty, false),
            variant.values.iter().map(|&it| Literal::u128_suffixed(it)),
        );
        let is_among = variant.is_among;
        code!(((false #(|| #tag == #values)*) == #is_among))
    });
    let tests = Vec::from_iter(may_be_null.then(|| code!(#holder as usize != 0)).into_iter().chain(tests));
    if tests.is_empty() { found } else { code!(if #(#tests)&&* { #found } else { (0 as *mut u8, 0) }) }
}

/// Declares the start and the length of each of the user's places that `wanted` accepts.
pub fn find(raised: &Raised, wanted: &dyn Fn(ObjectId) -> bool) -> TokenStream {
    let (rt, mut all) = (rt(), TokenStream::new());
    for (&id, place) in raised.places.iter().filter(|it| wanted(*it.0)) {
        let (own, count, element) = (start(id), len(id), size(place.size));
        all.extend(match &place.kind {
            PlaceKind::Closure => code!(let (#own, #count) = (closure, 1usize);),
            PlaceKind::Result => code!(let (#own, #count) = (result, 1usize);),
            PlaceKind::Heap => continue,
            PlaceKind::Constant(bytes) => {
                let (len, bytes, align) = (bytes.len(), Literal::byte_string(bytes), number(place.align as usize));
                code!(let (#own, #count) = {
                    #[repr(C, align(#align))]
                    struct Constant([u8; #len]);
                    static CONSTANT: Constant = Constant(*#bytes);
                    (&raw const CONSTANT as *mut u8, 1usize)
                };)
            }
            PlaceKind::Behind(parent, link) if place.rows.is_some() => {
                let (outer, outer_len, outer_size) = (start(*parent), len(*parent), size(raised.places[parent].size));
                let holders = if raised.places[parent].rows.is_some() {
                    code!(#outer.elements())
                } else {
                    code!(#rt::elements(#outer, #outer_len, #outer_size))
                };
                let found = follow(&Ident::new("holder", proc_macro2::Span::mixed_site()), link, false);
                let must_be_equal = place.rows == Some(true);
                code!(let mut #own = #rt::Rows::new(#holders, #element, #must_be_equal, |holder| #found); let #count = #own.width;)
            }
            PlaceKind::Behind(parent, link) => {
                let found = follow(&start(*parent), link, raised.places[parent].is_optional);
                code!(let (#own, #count) = #found;)
            }
        });
    }
    all
}

/// Declares the inputs that are in those places.
pub fn read_inputs(raised: &Raised, wanted: &dyn Fn(ObjectId) -> bool) -> TokenStream {
    let read = |&(var, from): &(Var, Input)| {
        let (place, name) = (from.place(), input(var));
        let (own, count) = (start(place), len(place));
        let value = match from {
            Input::Read(_, offset, ty) => {
                let value = bits(&own, offset, ty, !raised.places[&place].has_uncertain_bytes);
                if raised.places[&place].is_optional {
                    code!(if #own as usize != 0 { #value } else { 0 })
                } else {
                    value
                }
            }
            Input::Element(_, position) => {
                let (value, position) =
                    (bits(&own, position.saturating_mul(8).min(1 << 40), Ty::U64, true), size(position));
                code!(if #position < #count { #value } else { 0 })
            }
            Input::Feature(name) => code!(::offload_rt::expansion::has_feature!(#name) as u128),
            Input::Len(_) if !raised.places[&place].is_window() => code!(#count as u128),
            Input::Len(_) | Input::Skip(_) | Input::Room(_) | Input::Capacity(_) => return None,
        };
        Some(code!(let #name: u128 = #value;))
    };
    raised.inputs.iter().filter(|it| wanted(it.1.place())).filter_map(read).collect()
}

/// How many elements the memory of one of the user's `Vec`s or `Box`es has.
pub fn capacity(raised: &Raised, id: ObjectId) -> TokenStream {
    let own = start(id);
    match &raised.places[&id].kind {
        PlaceKind::Behind(parent, link) => match link.owner {
            Owner::Vec(offset) => {
                let capacity = scalar(&start(*parent), offset, code!(usize));
                code!((if #own as usize != 0 { #capacity } else { 0 }))
            }
            _ => quote::ToTokens::to_token_stream(&len(id)),
        },
        _ => code!(0usize),
    }
}

/// Whether a place that may be reached in several ways, as through a `Cell` or a raw pointer, shares a byte with another.
pub fn overlaps(raised: &Raised) -> Vec<TokenStream> {
    // Rows are apart if what owns them is.
    let owner = |mut id: ObjectId| {
        while let (PlaceKind::Behind(parent, _), Some(_)) = (&raised.places[&id].kind, raised.places[&id].rows) {
            id = *parent;
        }
        id
    };
    let range = |id: ObjectId| {
        let (own, count, element) = (start(id), len(id), size(raised.places[&id].size));
        code!((#own, #count * #element))
    };
    let is_users = |place: &Place| matches!(place.kind, PlaceKind::Behind(..)) && !place.is_window();
    let others =
        Vec::from_iter(raised.places.iter().filter(|it| is_users(it.1) && it.1.rows.is_none() && !it.1.is_unique));
    let written = raised
        .places
        .iter()
        .filter(|it| it.1.is_written && !it.1.is_unique && !it.1.is_window())
        .map(|it| owner(*it.0));
    let pairs = written.flat_map(|a| others.iter().filter(move |b| *b.0 != a).map(move |b| (range(a), range(*b.0))));
    let mut tests = Vec::from_iter(pairs.map(|(a, b)| code!(::offload_rt::expansion::overlap(#a, #b))));

    // A raw pointer may lead into anything.
    let windows = Vec::from_iter(raised.buffers.iter().copied().filter(|it| raised.places[it].is_window()));
    for &id in &windows {
        let own = window(id);
        for (&other, place) in raised.places.iter().filter(|it| it.1.is_written || raised.places[&id].is_written) {
            let (theirs, rows) = (window(other), start(other));
            tests.extend(match (is_users(place), place.rows) {
                (true, Some(_)) => Some(code!(#rows.overlap(#own.touched()))),
                (true, None) => {
                    Some(range(other)).map(|it| code!(::offload_rt::expansion::overlap(#own.touched(), #it)))
                }
                _ => (other < id && windows.contains(&other))
                    .then(|| code!(::offload_rt::expansion::overlap(#own.touched(), #theirs.touched()))),
            });
        }
    }
    tests
}
