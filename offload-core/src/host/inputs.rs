//! Reads a region's inputs from the user's variables, and tests what it was compiled for.

use proc_macro2::TokenStream;

use super::glue::Glue;
use super::route::{Reached, Visit, is_straight, last};
use super::shape::Columns;
use super::tokens::{code, ir_type, number, prim_type, rt, spelled, to_slot};
use crate::front::Prim;
use crate::front::boundary::{BufferKind, Condition, Input, Reading, Route, Shape};

impl Glue<'_> {
    /// Tells rustc the types of variables such as `Vec::new()` and `None`, which it would learn only from the user's
    /// statements, and those come later.
    pub fn type_hints(&self) -> TokenStream {
        let rt = rt();
        let updates = self
            .lowered
            .updates
            .iter()
            .filter(|(route, shape)| is_straight(&route.steps) && matches!(shape, Shape::Choice(..)));
        let updates = updates.map(|(route, shape)| {
            let (place, value) = (self.walk(route, Visit::Read, &|it| it.place.clone()), self.example(shape));
            code!(#rt::infer(&#place, || #value);)
        });
        updates.collect()
    }

    /// The statements that fill the input slots.
    pub fn read_inputs(&self) -> TokenStream {
        let assignment = |(var, input): &(_, Input)| {
            let slot = self.input_slot(*var);
            let bits = match input {
                Input::Read(route, reading) => self.read(route, reading),
                Input::ConstParam(name) => {
                    let ty = ir_type(var.ty);
                    to_slot(Prim::Plain(var.ty), code!(#name as #ty))
                }
                Input::Offset(..) | Input::Size(..) => {
                    let measured = self.measure(input);
                    code!(#measured.unwrap_or(0) as ::core::primitive::u128)
                }
            };
            code!(#slot = #bits;)
        };
        self.lowered.inputs.iter().map(assignment).collect()
    }

    /// The bits of the greatest reading that the route leads to.
    fn read(&self, route: &Route, reading: &Reading) -> TokenStream {
        let prim = if let Reading::Value(prim) = reading { *prim } else { Prim::Usize };
        self.last(route, Visit::Read, code!(0), &|reached| {
            let bits = to_slot(prim, self.reading(reading, &reached.place));
            if reached.indices.is_empty() { bits } else { code!(::core::cmp::max(found, #bits)) }
        })
    }

    /// A tag is an integer of whichever type is expected.
    pub fn reading(&self, reading: &Reading, place: &TokenStream) -> TokenStream {
        match reading {
            Reading::Value(prim) => self.specialised(*prim, place),
            Reading::Len => code!(#place.offload_len()),
            Reading::Tag(paths) => {
                let (paths, positions) = (paths.iter().map(|path| spelled(path)), (0..).map(number));
                code!(match #place { #(#paths { .. } => #positions,)* })
            }
        }
    }

    /// An `Option<usize>`, which is `None` when there is no element to measure.
    fn measure(&self, input: &Input) -> TokenStream {
        let (rt, none) = (rt(), code!(::core::option::Option::None::<::core::primitive::usize>));
        let (route, steps) = match input {
            Input::Offset(route, steps, _) | Input::Size(route, steps) => (route, steps),
            Input::Read(route, reading) => {
                return self.last(route, Visit::Read, none, &|reached| {
                    let value = self.reading(reading, &reached.place);
                    code!(::core::option::Option::Some(#value))
                });
            }
            Input::ConstParam(name) => return code!(::core::option::Option::Some(#name)),
        };
        let within = last(&Reached::new(code!((*whole)), ""), steps, Visit::Sample, none.clone(), &|reached| {
            let place = &reached.place;
            let bytes = if let Input::Offset(.., prim) = input {
                let (ty, part) = (prim_type(*prim), self.specialised(*prim, place));
                code!(#rt::offset_in::<_, #ty>(whole, &#part))
            } else {
                code!(::core::mem::size_of_val(&#place))
            };
            code!(::core::option::Option::Some(#bytes))
        });
        let filler = self.filler(route);
        self.last(route, Visit::Sample, none.clone(), &|Reached { place, .. }| match &filler {
            Some(filler) => code!(({ let whole = &#place.offload_element(#filler); #within })),
            None => {
                code!((match #place.offload_sample() { ::core::option::Option::Some(whole) => #within, _ => #none }))
            }
        })
    }

    /// An element for a `Vec` that is pushed to, and so may have none yet.
    fn filler(&self, of: &Route) -> Option<TokenStream> {
        self.lowered.buffers.iter().find_map(|buffer| match &buffer.kind {
            BufferKind::Grown { route, filler, .. } if (route.root, &route.steps) == (of.root, &of.steps) => {
                Some(self.build(filler, &Reached::new(code!(), ""), Columns::Own))
            }
            _ => None,
        })
    }

    /// An expression that tells whether the rows are as a version for equal rows needs them.
    pub fn has_equal_rows(&self) -> TokenStream {
        let tests = self.lowered.conditions.iter().filter_map(|condition| {
            let Condition::Rectangular(route, _) = condition else { return None };
            let is_like_first = |Reached { place, .. }: &Reached| {
                code!(equal &= *first.get_or_insert(#place.offload_len()) == #place.offload_len())
            };
            let rows = self.walk(route, Visit::Read, &is_like_first);
            Some(code!(let mut first = ::core::option::Option::None; #rows;))
        });
        code!(({ let mut equal = true; #(#tests)* equal }))
    }

    /// An expression that tells whether the condition holds, and the words for the log if it does not.
    pub fn test(&self, condition: &Condition) -> (TokenStream, &'static str) {
        match condition {
            Condition::Is(route, prim) => {
                let (rt, ty) = (rt(), prim_type(*prim));
                let some = |Reached { place, .. }: &Reached| code!(::core::option::Option::Some(&#place));
                let sample = self.last(route, Visit::Sample, code!(::core::option::Option::None), &some);
                (code!(#rt::holds::<#ty, _>(#sample)), "a variable has another type than the kernels were compiled for")
            }
            Condition::Rectangular(route, len) => {
                let len = self.length(len);
                let rows = self.walk(
                    route,
                    Visit::Read,
                    &|Reached { place, .. }| code!(equal &= #place.offload_len() == #len),
                );
                (code!(({ let mut equal = true; #rows; equal })), "the rows differ in length")
            }
            Condition::Measures(input, expected) => {
                let (measured, expected) = (self.measure(input), self.length(expected));
                let test = code!((match #measured { ::core::option::Option::Some(it) => it == #expected, _ => true }));
                (test, "a type has another layout than the kernels were compiled for")
            }
        }
    }
}
