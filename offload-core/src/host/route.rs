//! Follows a route from one of the user's variables to the things in it.

use proc_macro2::TokenStream;
use syn::Ident;

use super::derive::accessor;
use super::glue::Glue;
use super::mentions::first_mention;
use super::tokens::{code, number, numbered, spelled};
use crate::front::boundary::{Route, Step};
use crate::ir::Expr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    Read,
    Write,
    /// Only the first element of each sequence, and only for its type and address.
    Sample,
}

/// Something that a walk has reached.
#[derive(Clone)]
pub struct Reached {
    pub place: TokenStream,
    /// As the user would write it, with `[..]` for each index.
    pub name: String,
    /// The variable that holds each index, and the room that a column has for that dimension.
    pub indices: Vec<(Ident, Expr)>,
}

impl Reached {
    pub fn new(place: TokenStream, name: impl Into<String>) -> Reached {
        Reached { place, name: name.into(), indices: Vec::new() }
    }

    pub fn part(&self, place: TokenStream, suffix: &str) -> Reached {
        Reached { place, name: format!("{}{suffix}", self.name), indices: self.indices.clone() }
    }

    /// The variable for the next index, and what is reached with it: `*element`.
    pub fn element(&self, room: &Expr) -> (Ident, Reached) {
        let index = numbered("index", self.indices.len());
        let mut element = self.part(code!((*element)), "[..]");
        element.indices.push((index.clone(), room.clone()));
        (index, element)
    }
}

/// Gives the code for the end of a route.
pub type Leaf<'a> = &'a dyn Fn(&Reached) -> TokenStream;

/// Whether the steps lead to exactly one thing.
pub fn is_straight(steps: &[Step]) -> bool {
    !steps.iter().any(|step| matches!(step, Step::Variant(..) | Step::Get(_) | Step::Each(_)))
}

/// The leaf's code for each thing that the steps lead to. It is an expression if they [are straight](is_straight).
pub fn walk(from: &Reached, steps: &[Step], visit: Visit, leaf: Leaf) -> TokenStream {
    let Some((step, rest)) = steps.split_first() else { return leaf(from) };
    let place = &from.place;
    let on = |next, suffix: &str| walk(&from.part(next, suffix), rest, visit, leaf);
    match step {
        Step::Deref => on(code!((*#place)), ""),
        Step::Bytes => on(code!((*#place.as_bytes())), ""),
        Step::Field(name) => {
            let member = spelled(name);
            on(code!(#place.#member), &format!(".{name}"))
        }
        Step::Accessor(name) => {
            let method = accessor(name, visit == Visit::Write);
            on(code!((*#place.#method())), &format!(".{name}"))
        }
        Step::Getter(name, is_reference) => {
            let (method, follow) = (spelled(name), is_reference.then(|| code!(*)));
            on(code!((#follow #place.#method())), &format!(".{name}()"))
        }
        Step::Element(k) => {
            let position = number(*k);
            on(code!(#place[#position]), &format!("[{k}]"))
        }
        Step::Get(k) => {
            let (position, inner) = (number(*k), on(code!((*element)), &format!("[{k}]")));
            code!(if let ::core::option::Option::Some(element) = #place[..].get(#position) { #inner; })
        }
        Step::Variant(path, name) => {
            let (path, member, inner) = (spelled(path), spelled(name), on(code!((*field)), &format!(".{name}")));
            let mutable = (visit == Visit::Write).then(|| code!(mut));
            code!(if let #path { #member: ref #mutable field, .. } = #place { #inner; })
        }
        Step::Each(room) => {
            let (index, element) = from.element(room);
            let inner = walk(&element, rest, visit, leaf);
            match visit {
                Visit::Read => code!(for (#index, element) in #place[..].iter().enumerate() { #inner; }),
                Visit::Write => code!(for (#index, element) in #place[..].iter_mut().enumerate() { #inner; }),
                Visit::Sample => {
                    code!(if let ::core::option::Option::Some(element) = #place.offload_sample() { #inner; })
                }
            }
        }
    }
}

/// The leaf's value for the last thing that the steps lead to, or else `otherwise`. The leaf sees the value so far as `found`.
pub fn last(from: &Reached, steps: &[Step], visit: Visit, otherwise: TokenStream, leaf: Leaf) -> TokenStream {
    if is_straight(steps) {
        return walk(from, steps, visit, leaf);
    }
    let assignments = walk(from, steps, visit, &|reached| {
        let value = leaf(reached);
        code!(found = #value)
    });
    code!(({ let mut found = #otherwise; #assignments found }))
}

impl Glue<'_> {
    pub fn root(&self, route: &Route) -> Reached {
        let mut variable = self.version.locals[&route.root].clone();
        // If the variable has been moved, rustc reports its first use, which is this one.
        if let Some(mention) = first_mention(self.plain.clone(), &variable) {
            variable.set_span(variable.span().located_at(mention));
        }
        Reached::new(code!(#variable), variable.to_string())
    }

    pub fn walk(&self, route: &Route, visit: Visit, leaf: Leaf) -> TokenStream {
        walk(&self.root(route), &route.steps, visit, leaf)
    }

    pub fn last(&self, route: &Route, visit: Visit, otherwise: TokenStream, leaf: Leaf) -> TokenStream {
        last(&self.root(route), &route.steps, visit, otherwise, leaf)
    }

    /// The position in a column of what has been reached.
    pub fn position(&self, reached: &Reached) -> TokenStream {
        let Some(((outermost, _), inner)) = reached.indices.split_first() else { return code!(0) };
        inner.iter().fold(code!(#outermost), |outer, (index, room)| {
            let room = self.length(room);
            code!((#outer * #room + #index))
        })
    }
}
