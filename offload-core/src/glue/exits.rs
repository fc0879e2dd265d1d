//! The tests by which a call that cannot gain leaves for its plain statements, before anything is prepared.

use proc_macro2::TokenStream;
use quote::ToTokens;

use super::arithmetic::evaluate;
use super::attempt::Attempt;
use super::places::{input, len};
use crate::ir::{self, Stmt, visit::Effects};
use crate::raise::Raised;
use crate::raise::boundary::{Input, Owner, Place, PlaceKind};
use crate::syntax::tokens::{code, rt};

/// A longer forecast is left to the native code.
const MOST_STATEMENTS: usize = 64;

/// They come after the inputs have been read that are not in rows.
pub fn early(attempt: &Attempt) -> TokenStream {
    // A `Buffer` may be on a GPU, and a transcendental has the kernels' bits at any size.
    if has_buffers(attempt.raised) || attempt.raised.is_approximate {
        return code!();
    }
    let (tiny, recalled) = (tiny(attempt), recalled(attempt));
    code!(#tiny #recalled)
}

pub fn has_buffers(raised: &Raised) -> bool {
    raised
        .places
        .values()
        .any(|it| matches!(&it.kind, PlaceKind::Behind(_, link) if matches!(link.owner, Owner::Buffer(_))))
}

fn tiny(attempt: &Attempt) -> Option<TokenStream> {
    let (raised, rt, work) = (attempt.raised, rt(), ir::parse(&attempt.version.compiled.work).ok()?);
    let is_read = |&(_, from): &(_, Input)| {
        let place = &raised.places[&from.place()];
        place.rows.is_none() && !place.is_window() && !matches!(from, Input::Room(_) | Input::Capacity(_))
    };
    let is_known = Effects::of(&work.body).free().all(|var| raised.inputs.iter().any(|it| it.0 == var && is_read(it)));
    let declare = |stmt: &Stmt| match stmt {
        Stmt::Let(var, value) if !value.loads() => {
            let (name, value) = (input(*var), evaluate(value, &input));
            Some(code!(let #name: u128 = #rt::Scalar::to_slot(#value);))
        }
        _ => None,
    };
    (is_known && work.body.len() <= MOST_STATEMENTS).then_some(())?;
    let (steps, result) = (work.body.iter().map(declare).collect::<Option<TokenStream>>()?, input(work.outputs[0]));
    let is_slow = attempt.version.compiled.has_chains;
    Some(code!(if call.is_tiny(#is_slow, || { #steps #result }) { return false; }))
}

fn recalled(attempt: &Attempt) -> Option<TokenStream> {
    let (raised, region) = (attempt.raised, &attempt.region);
    let is_flat =
        |place: &Place| place.rows.is_none() && place.is_sequence && matches!(place.kind, PlaceKind::Behind(..));
    let lens = raised.places.iter().filter(|it| is_flat(it.1)).map(|it| len(*it.0).into_token_stream());
    let is_size =
        |input| matches!(input, Input::Read(place, _, ty) if ty.is_int() && raised.places[&place].rows.is_none());
    let sizes = lens.chain(raised.inputs.iter().filter(|it| is_size(it.1)).map(|it| input(it.0)));
    (attempt.version.compiled.is_guess || raised.places.values().any(|it| it.rows.is_some()))
        .then(|| code!(if call.recalls(&#region, [#(#sizes as u64),*]) { return false; }))
}
