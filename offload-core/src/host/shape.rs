//! Builds the user's values from a region's outputs.

use proc_macro2::TokenStream;

use super::glue::Glue;
use super::route::Reached;
use super::tokens::{code, from_slot, numbered, prim_type, rt, spelled, switch, to_slot};
use crate::front::Prim;
use crate::front::boundary::{BufferKind, Shape, Source};

/// Where the columns are.
#[derive(Clone, Copy)]
pub enum Columns {
    /// In the variables `column_N`.
    Own,
    /// In `trial`.
    Trial,
    /// Nowhere, since the code is only there for its types.
    Absent,
}

impl Glue<'_> {
    /// `at` gives the indices of the value within the columns.
    pub fn build(&self, shape: &Shape, at: &Reached, columns: Columns) -> TokenStream {
        let rt = rt();
        let build = |shape| self.build(shape, at, columns);
        match shape {
            Shape::Scalar(prim, source) => self.generalised(self.source(*prim, source, at, columns)),
            Shape::Tuple(parts) => {
                let parts = parts.iter().map(build);
                code!((#(#parts,)*))
            }
            Shape::Array(parts) => {
                let parts = parts.iter().map(build);
                code!([#(#parts),*])
            }
            Shape::Record(path, fields) => {
                let (path, members) = (spelled(path), fields.iter().map(|(member, _)| spelled(member)));
                let values = fields.iter().map(|(_, shape)| build(shape));
                code!((#path { #(#members: #values),* }))
            }
            Shape::Choice(tag, variants) => {
                let variants = variants.iter().map(|(position, shape)| (*position, build(shape))).collect();
                switch(self.source(Prim::Usize, tag, at, columns), variants)
            }
            Shape::Sequence { len, room, element } => {
                let (index, inner) = at.element(room);
                let element = self.build(element, &inner, columns);
                match len.as_ref().map(|len| self.source(Prim::Usize, len, at, columns)) {
                    Some(len) => code!(#rt::vec_from_fn(#len, |#index| #element)),
                    None => code!(::core::array::from_fn(|#index| #element)),
                }
            }
            Shape::Collected(path, vec) => {
                let (path, vec) = (spelled(path), self.build(vec, at, columns));
                code!(#path::from(#vec))
            }
            Shape::Column(buffer, len) => {
                let (column, len) = (numbered("column", *buffer), self.source(Prim::Usize, len, at, columns));
                let ty = prim_type(self.column_type(*buffer));
                let vec = match columns {
                    Columns::Own => code!(#rt::take_column(&mut #column, #len)),
                    Columns::Trial | Columns::Absent => code!(#rt::column::<#ty>(0).unwrap()),
                };
                if self.concrete { vec } else { code!(#rt::generalise::<_, #rt::Vec<_>>(#vec)) }
            }
        }
    }

    /// Some value of the shape's type.
    pub fn example(&self, shape: &Shape) -> TokenStream {
        self.build(shape, &Reached::new(code!(), ""), Columns::Absent)
    }

    /// The source's value as that type, which is its own or, for a tag or a length, `usize`.
    pub fn source(&self, prim: Prim, source: &Source, at: &Reached, columns: Columns) -> TokenStream {
        let (own, value) = match (source, columns) {
            (_, Columns::Absent) => return from_slot(prim, code!(0)),
            (Source::Output(output), _) => {
                let own = Prim::Plain(self.lowered.region.outputs[*output].ty);
                (own, from_slot(own, self.output_slot(*output)))
            }
            (Source::Known(expr), _) => (Prim::Plain(expr.ty()), self.evaluate(expr)),
            (Source::Column(buffer), Columns::Own) => {
                let (column, position) = (numbered("column", *buffer), self.position(at));
                (self.column_type(*buffer), code!(#column[#position]))
            }
            (Source::Column(buffer), Columns::Trial) => {
                let (ty, position) = (prim_type(self.column_type(*buffer)), self.position(at));
                let value = code!((unsafe { trial.read::<#ty>(#buffer, #position * ::core::mem::size_of::<#ty>()) }));
                (self.column_type(*buffer), value)
            }
        };
        if own == prim { value } else { from_slot(prim, to_slot(own, value)) }
    }

    pub fn column_type(&self, buffer: usize) -> Prim {
        match self.lowered.buffers[buffer].kind {
            BufferKind::Column { prim, .. } => prim,
            _ => unreachable!("a shape reads only columns"),
        }
    }
}
