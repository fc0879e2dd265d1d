//! `OFFLOAD_VERIFY`: compares what the plain statements have computed with the kernels' `trial`.

use proc_macro2::TokenStream;

use super::glue::Glue;
use super::route::{Reached, Visit, walk};
use super::shape::Columns;
use super::tokens::{code, number, prim_type, rt, spelled, switch};
use crate::front::boundary::{BufferKind, Condition, Input, Route, Shape, Source, Step};
use crate::front::{LocalId, Prim, Selected};
use crate::ir::{BinOp, Expr, visit};

impl Glue<'_> {
    /// For after the plain statements, when they have reached their end with `result`. What they have moved is gone,
    /// and cannot make a difference.
    pub fn verify(&self, region: &Selected, host: &super::Host, is_moved: &dyn Fn(LocalId) -> bool) -> TokenStream {
        let (rt, function, tolerance) = (rt(), host.name, self.tolerance(host.reassociate));
        let Some((ending, shape)) = self.end else { return TokenStream::new() };
        let taken = self.ending_taken();
        let result = match shape {
            Shape::Tuple(parts) if !region.exported.is_empty() => {
                let variables =
                    parts[1..].iter().zip(&region.exported).zip(1..).map(|((shape, variable), position)| {
                        let position = number(position);
                        self.compare(shape, &Reached::new(code!(result.#position), variable.name.to_string()))
                    });
                variables.collect()
            }
            value => self.compare(value, &Reached::new(code!(result), "the result")),
        };
        let updates = self.lowered.updates.iter().filter(|(route, _)| !is_moved(route.root));
        let updates =
            updates.map(|(route, shape)| self.walk(route, Visit::Read, &|reached| self.compare(shape, reached)));
        let buffers = self.lowered.buffers.iter().enumerate().filter(|(_, buffer)| buffer.written);
        let buffers = buffers.filter_map(|(position, buffer)| match &buffer.kind {
            BufferKind::Direct { route, .. } if !is_moved(route.root) => {
                Some(self.compare_buffer(position, route, None))
            }
            BufferKind::Grown { route, len, .. } if !is_moved(route.root) => {
                Some(self.compare_buffer(position, route, Some(len)))
            }
            _ => None,
        });
        let starts_over = self.starts_over().unwrap_or(code!(false));
        code! { if !#starts_over {
            trial.begin(#function, #rt::Tolerance::#tolerance);
            trial.require(#taken == #ending, "the kernels left the statements early, and the plain code did not");
            #(#buffers;)*
            #(#updates;)*
            #result
        }}
    }

    fn tolerance(&self, reassociate: bool) -> TokenStream {
        let (mut has_floats, mut has_extremes) = (false, false);
        visit::each_expr(&self.lowered.region.body, &mut |expr| {
            has_floats |= expr.any(&|part| part.ty().is_float());
            has_extremes |=
                expr.any(&|part| matches!(part, Expr::Binary(BinOp::Min | BinOp::Max, _)) && part.ty().is_float());
        });
        if self.lowered.approximate || reassociate && has_floats {
            code!(Approximate)
        } else if has_extremes {
            code!(SignOfZero)
        } else {
            code!(Exact)
        }
    }

    /// Each scalar that the region knows of in the user's sequence, with the same bytes of the trial's copy.
    fn compare_buffer(&self, buffer: usize, route: &Route, len: Option<&Source>) -> TokenStream {
        let foreseen = self.lowered.conditions.iter().filter_map(|condition| match condition {
            Condition::Measures(input, _) => Some(input),
            _ => None,
        });
        let inputs = foreseen.chain(self.lowered.inputs.iter().map(|(_, input)| input));
        let leaves = Vec::from_iter(inputs.filter_map(|input| match input {
            Input::Offset(of, steps, prim) if (of.root, &of.steps) == (route.root, &route.steps) => {
                Some((steps, *prim))
            }
            _ => None,
        }));
        self.walk(route, Visit::Read, &|sequence| {
            let (rt, whole) = (rt(), &sequence.place);
            let len = len.map(|len| self.compare_len(len, sequence));
            let leaves = leaves.iter().map(|(steps, prim)| {
                let steps = [&[Step::Each(Expr::index(0))], &steps[..]].concat();
                walk(sequence, &steps, Visit::Read, &|leaf| {
                    let (ty, place) = (prim_type(*prim), &leaf.place);
                    let kernel = code!(unsafe { trial.read::<#ty>(#buffer, #rt::offset_in(&#whole[..], &#place)) });
                    compare_scalar(leaf, kernel, self.specialised(*prim, place))
                })
            });
            code!({ #len #(#leaves)* })
        })
    }

    fn compare_len(&self, len: &Source, sequence: &Reached) -> TokenStream {
        let (place, kernel) = (&sequence.place, self.source(Prim::Usize, len, sequence, Columns::Trial));
        let difference = format!("{} has another length in the kernels", sequence.name);
        code!(trial.require(#kernel == #place.offload_len(), #difference);)
    }

    /// Mirrors [`Glue::build`].
    fn compare(&self, shape: &Shape, value: &Reached) -> TokenStream {
        let place = &value.place;
        let elements = |element: &Shape, room: &Expr| {
            walk(value, &[Step::Each(room.clone())], Visit::Read, &|reached| self.compare(element, reached))
        };
        match shape {
            Shape::Scalar(prim, source) => {
                compare_scalar(value, self.source(*prim, source, value, Columns::Trial), self.specialised(*prim, place))
            }
            Shape::Tuple(parts) | Shape::Array(parts) => {
                let step =
                    |k: usize| if let Shape::Tuple(_) = shape { Step::Field(k.to_string()) } else { Step::Element(k) };
                let part = |(k, part)| walk(value, &[step(k)], Visit::Read, &|reached| self.compare(part, reached));
                parts.iter().enumerate().map(part).collect()
            }
            Shape::Record(path, fields) => {
                let fields = fields.iter().map(|(member, shape)| {
                    walk(value, &[Step::Variant(path.clone(), member.clone())], Visit::Read, &|it| {
                        self.compare(shape, it)
                    })
                });
                let (path, difference) = (spelled(path), format!("{} is another variant in the kernels", value.name));
                code!(trial.require(::core::matches!(#place, #path { .. }), #difference); #(#fields)*)
            }
            Shape::Choice(tag, variants) => {
                let variants = variants.iter().map(|(position, shape)| {
                    let comparison = self.compare(shape, value);
                    (*position, code!({ #comparison }))
                });
                switch(self.source(Prim::Usize, tag, value, Columns::Trial), variants.collect())
            }
            Shape::Sequence { len, room, element } => {
                let (len, elements) = (len.as_ref().map(|len| self.compare_len(len, value)), elements(element, room));
                code!(#len #elements)
            }
            Shape::Collected(_, vec) => self.compare(vec, value),
            Shape::Column(buffer, len) => {
                let element = Shape::Scalar(self.column_type(*buffer), Source::Column(*buffer));
                let (len, elements) = (self.compare_len(len, value), elements(&element, &Expr::index(0)));
                code!(#len #elements)
            }
        }
    }
}

fn compare_scalar(at: &Reached, kernel: TokenStream, plain: TokenStream) -> TokenStream {
    let (name, indices) = (&at.name, at.indices.iter().map(|(index, _)| index));
    code!(trial.compare(#name, &[#(#indices),*], #kernel, #plain);)
}
