//! Hands a region its arrays.

use proc_macro2::TokenStream;

use super::glue::Glue;
use super::residency::Residency;
use super::route::{Reached, Visit};
use super::shape::Columns;
use super::tokens::{code, numbered, prim_type, rt};
use crate::front::Prim;
use crate::front::boundary::{Buffer, BufferKind};
use crate::ir::{BufferId, Stmt, Storage};

/// The most elements by which a `Vec` is lengthened for pushes of which few may happen.
const MAX_SPARSE_ROOM: usize = 1 << 26;

/// The code for a region's buffers, in the order in which it runs.
#[derive(Default)]
pub struct Buffers {
    /// The number of scalars that are copied, for each array that has to be prepared.
    pub copied: Vec<TokenStream>,
    /// Each finds memory or leaves `'prepare`.
    pub allocations: Vec<TokenStream>,
    /// The variables that these declare.
    pub columns: Vec<syn::Ident>,
    /// These cannot fail.
    pub fillings: Vec<TokenStream>,
    /// An `Arg` for each buffer.
    pub args: Vec<TokenStream>,
    /// Given `outcome`, these set the length of each `Vec` that has grown.
    pub trimmings: Vec<TokenStream>,
}

impl Glue<'_> {
    pub fn buffers(&self, residency: &Residency) -> Buffers {
        let (rt, mut out) = (rt(), Buffers::default());
        let no_memory = super::attempt::decline("there is no memory for the kernels' arrays");
        for (position, Buffer { kind, written }) in self.lowered.buffers.iter().enumerate() {
            let (visit, borrow) =
                if *written { (Visit::Write, code!(offload_write)) } else { (Visit::Read, code!(offload_read)) };
            let lend = |route, stay: Option<TokenStream>| {
                let lend = |Reached { place, .. }: &Reached| code!(unsafe { #place.#borrow().detach() #stay });
                self.last(route, visit, code!(#rt::Arg::ABSENT), &lend)
            };
            let arg = match kind {
                BufferKind::Direct { route, .. } => {
                    lend(route, residency.root_of(self.version, position).map(|root| code!(.resident(#root))))
                }
                BufferKind::Grown { route, room, filler, len } => {
                    let nowhere = Reached::new(code!(), "");
                    let (room, filler) = (self.length(room), self.build(filler, &nowhere, Columns::Own));
                    let (before, after) =
                        (numbered("len", position), self.source(Prim::Usize, len, &nowhere, Columns::Own));
                    let call = |otherwise, method: TokenStream| {
                        self.last(route, Visit::Write, otherwise, &|Reached { place, .. }| code!(#place.#method))
                    };
                    let reserve = call(code!(true), code!(offload_reserve(#room)));
                    let grow = call(code!(0), code!(offload_grow(#room, || #filler)));
                    let trim = call(
                        code!(()),
                        code!(truncate(if let #rt::Outcome::Ran = outcome { #after } else { #before })),
                    );
                    let is_sparse = self.stores_sparsely(&self.lowered.region.body, position, (0, false));
                    let too_large = super::attempt::decline("the room for all that might be pushed is too large");
                    out.copied.push(if is_sparse { room.clone() } else { code!(0) });
                    out.allocations.extend(is_sparse.then(|| code!(if #room > #MAX_SPARSE_ROOM #too_large)));
                    out.allocations.push(code!(if !#reserve #no_memory));
                    out.fillings.push(code!(let #before = #grow;));
                    out.trimmings.push(code!(#trim;));
                    lend(route, None)
                }
                BufferKind::Column { prim, lens, from } => {
                    let (column, ty) = (numbered("column", position), prim_type(*prim));
                    let lens = lens.iter().map(|len| self.evaluate(len));
                    let count = code!(#rt::element_count([#(#lens),*]));
                    out.allocations.push(code! {
                        let ::core::option::Option::Some(#column) = #rt::column::<#ty>(#count) else #no_memory;
                    });
                    out.copied.push(if from.is_some() { count } else { code!(0) });
                    out.fillings.extend(from.iter().map(|(route, reading)| {
                        let copy = self.walk(route, Visit::Read, &|reached| {
                            let (position, value) = (self.position(reached), self.reading(reading, &reached.place));
                            code!(#column[#position] = #value)
                        });
                        code!(#copy;)
                    }));
                    out.columns.push(column.clone());
                    code!(#column.#borrow())
                }
            };
            out.args.push(arg);
        }
        out
    }

    /// Whether the buffer is stored to on a condition in nested loops, as the close pairs among all pairs are. Most of
    /// its room is then likely to be filled in vain.
    fn stores_sparsely(&self, block: &[Stmt], buffer: usize, (loops, is_conditional): (u32, bool)) -> bool {
        let storage = Storage::Buffer(BufferId(buffer as u32));
        block.iter().any(|stmt| {
            let within = match stmt {
                Stmt::Store(access, _) => {
                    return loops > 1 && is_conditional && self.lowered.region.array(access.array).storage == storage;
                }
                Stmt::For(counted) => (loops + u32::from(counted.trips().is_none()), is_conditional),
                Stmt::Loop(..) => (loops + 1, is_conditional),
                _ => (loops, loops > 1),
            };
            stmt.blocks().into_iter().any(|inner| self.stores_sparsely(inner, buffer, within))
        })
    }
}
