//! The code that compares a trial of the kernels with what the plain statements have done, for `OFFLOAD_VERIFY`.

use proc_macro2::TokenStream;

use super::arithmetic::evaluate;
use super::attempt::Attempt;
use super::places::{self, start};
use crate::ir::{BinOp, Expr, visit};
use crate::raise::boundary::{Alternative, Input, ObjectId, PlaceKind, Value, WriteBack};
use crate::syntax::tokens::{code, ir_type, rt};

impl Attempt<'_> {
    /// Whether a place is still where it was when the plain statements have run.
    fn survives(&self, id: ObjectId) -> bool {
        let place = &self.raised.places[&id];
        match &place.kind {
            PlaceKind::Closure | PlaceKind::Result => true,
            PlaceKind::Behind(parent, link) => {
                let is_moved = self.raised.updates.iter().any(|it| (it.place, it.offset) == (*parent, link.offset));
                let is_taken = matches!(self.raised.places[parent].kind, PlaceKind::Closure) && link.owns();
                !is_moved
                    && !is_taken
                    && place.final_size.is_none()
                    && link.variants.is_empty()
                    && self.survives(*parent)
            }
            _ => false,
        }
    }

    fn tolerance(&self, reassociate: bool) -> TokenStream {
        let (mut has_floats, mut has_extremes) = (false, false);
        visit::each_expr(&self.raised.region.body, &mut |expr| {
            has_floats |= expr.ty().is_float();
            has_extremes |= expr.ty().is_float() && matches!(expr, Expr::Binary(BinOp::Min | BinOp::Max, _));
        });
        match () {
            () if self.raised.is_approximate || reassociate && has_floats => code!(Approximate),
            () if has_extremes => code!(SignOfZero),
            () => code!(Exact),
        }
    }

    /// The body of an `unsafe fn(trial, closure, result)`.
    pub fn verification(&self, function: &str, reassociate: bool) -> TokenStream {
        let (raised, rt, tolerance) = (self.raised, rt(), self.tolerance(reassociate));
        let find = places::find(raised, &|id| self.survives(id));
        let updates = Vec::from_iter(raised.updates.iter().filter(|it| self.survives(it.place)));
        let scalars = updates.iter().filter_map(|update| {
            let (Value::Scalar(output), Some((name, ty)), None) = (&update.value, &update.leaf, update.len) else {
                return None;
            };
            let (ty, kernel) = (ir_type(*ty), self.output(*output));
            let plain = places::scalar(&start(update.place), update.offset, ty.clone());
            Some(code!(trial.compare::<#ty>(#name, &[], #rt::Scalar::from_slot(#kernel), #plain);))
        });
        let arrays = raised.buffers.iter().enumerate().map(|(buffer, &id)| {
            let (own, place) = (start(id), &raised.places[&id]);
            let arrays = |name: &str, len| self.arrays(buffer, name, len);
            if !self.survives(id) || matches!(place.kind, PlaceKind::Closure) {
                return updates.iter().filter_map(|update| self.handed_over(update, id, &arrays)).collect();
            }
            let arrays = arrays(&place.name, None);
            if place.rows.is_some() {
                code!(if #own.gather() { let plain = #own.start(); #arrays })
            } else if place.is_window() {
                let skip = raised.inputs.iter().find(|it| it.1 == Input::Skip(id));
                let skip = skip.and_then(|skip| raised.region.inputs.iter().position(|it| *it == skip.0)).into_iter();
                let element = places::size(place.size);
                code!({ let plain = #own #(.wrapping_sub(slots[#skip] as usize * #element))*; #arrays })
            } else {
                code!({ let plain = #own; #arrays })
            }
        });
        code!({
            trial.begin(#function, #rt::Tolerance::#tolerance);
            let slots = trial.slots.clone();
            #find
            #(#scalars)*
            #(#arrays)*
        })
    }

    /// For a sequence that an update stores the address of.
    fn handed_over(
        &self,
        update: &WriteBack,
        id: ObjectId,
        arrays: &dyn Fn(&str, Option<TokenStream>) -> TokenStream,
    ) -> Option<TokenStream> {
        let (Value::Address { output, choices, stride: 0, rest: 0 }, Some((name, _))) = (&update.value, &update.leaf)
        else {
            return None;
        };
        let (number, which, holder) =
            (choices.iter().position(|it| *it == Alternative::Object(id))?, self.output(*output), start(update.place));
        let (plain, len) = (
            places::scalar(&holder, update.offset, code!(*mut u8)),
            places::scalar(&holder, update.len?, code!(usize)),
        );
        let arrays = arrays(name, Some(len));
        Some(code!(if #which as u32 as usize == #number { let plain = #plain; #arrays }))
    }

    /// Compares the arrays of a buffer with those at `plain`, which has `len` elements if that is given.
    fn arrays(&self, buffer: usize, name: &str, len: Option<TokenStream>) -> TokenStream {
        let (region, place) = (&self.raised.region, &self.raised.places[&self.raised.buffers[buffer]]);
        let input = |var| {
            let position = region.inputs.iter().position(|it| *it == var);
            code!(slots[#position])
        };
        let compare = |&id: &crate::ir::ArrayId| {
            let array = region.array(id);
            let dims = array.dims.iter().enumerate().map(|(position, dim)| {
                let [count, stride] = [&dim.len, &dim.stride].map(|it| evaluate(it, &input));
                let (element, stride) = (places::size(place.size), code!(#stride as usize));
                len.as_ref()
                    .filter(|_| position == 0)
                    .map_or(code!([#count as usize, #stride]), |len| code!([#len * #element / (#stride), #stride]))
            });
            let own = format!("{name}{}", array.name.strip_prefix(&place.name).unwrap_or_default());
            let own = own.clone() + &"[..]".repeat(array.dims.len().saturating_sub(own.matches("[..]").count()));
            let (ty, offset) = (ir_type(array.ty), evaluate(&array.offset, &input));
            code!(trial.compare_array::<#ty>(#own, #buffer, plain, #offset as usize, &[#(#dims),*]);)
        };
        place.comparable.iter().map(compare).collect()
    }
}
