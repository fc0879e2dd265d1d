//! Sizes and offsets, where they can be foreseen. rustc has the last word, so the host code confirms each.

use super::{Program, Structure};
use crate::front::boundary::Step;
use crate::front::types::{Head, Type};

/// How deep types may nest, which ends the descent into one that contains itself.
pub const MAX_TYPE_DEPTH: usize = 12;

impl Program<'_> {
    /// The number of scalars in a value of this type, if it is the same for all.
    pub fn scalar_count(&self, ty: &Type) -> Option<usize> {
        self.count_within(ty, MAX_TYPE_DEPTH)
    }

    fn count_within(&self, ty: &Type, depth: usize) -> Option<usize> {
        let count = |ty: &Type| self.count_within(ty, depth.checked_sub(1)?);
        let fields =
            |variant| self.fields(ty, variant).iter().try_fold(0, |sum: usize, it| sum.checked_add(count(&it.ty)?));
        match self.structure(ty) {
            Structure::Record => fields(None),
            Structure::Enum(variants) => (0..variants).try_fold(1, |sum: usize, it| sum.checked_add(fields(Some(it))?)),
            Structure::Array => length(ty)?.checked_mul(count(&ty.arg(0))?),
            _ => Some(1),
        }
    }

    /// Whether it is made of scalars that each have an offset which the annotated function can ask for.
    pub fn is_plain_data(&self, ty: &Type) -> bool {
        self.is_plain_within(ty, MAX_TYPE_DEPTH)
    }

    fn is_plain_within(&self, ty: &Type, depth: usize) -> bool {
        match self.structure(ty) {
            Structure::Scalar(_) => true,
            _ if depth == 0 || self.check_constructible(ty).is_err() => false,
            Structure::Array => self.is_plain_within(&ty.arg(0), depth - 1),
            Structure::Record => self.fields(ty, None).iter().all(|field| {
                matches!(self.field_step(ty, None, field), Ok(Step::Field(_)))
                    && self.is_plain_within(&field.ty, depth - 1)
            }),
            _ => false,
        }
    }

    /// The size of plain data.
    pub fn size_of(&self, ty: &Type) -> Option<usize> {
        self.measure(ty).map(|measure| measure.size)
    }

    /// The type of a field of plain data, and its offset.
    pub fn foresee_field(&self, ty: &Type, member: &str) -> (Type, Option<usize>) {
        let fields = self.fields(ty, None);
        let Some(position) = fields.iter().position(|field| field.member() == member) else {
            return (Head::Unknown.into(), None);
        };
        // rustc has no reason to reorder fields that are all alike.
        let in_order = self.has_repr(ty, "C") || fields.iter().all(|field| field.ty == fields[0].ty);
        let offset = self.measure(ty).filter(|_| in_order).map(|measure| measure.offsets[position]);
        (fields[position].ty.clone(), offset)
    }

    fn reprs(&self, ty: &Type) -> Vec<String> {
        ty.adt().map_or_else(Vec::new, |adt| self.source.repr(adt))
    }

    fn has_repr(&self, ty: &Type, name: &str) -> bool {
        self.reprs(ty).iter().any(|repr| repr == name)
    }

    fn measure(&self, ty: &Type) -> Option<Measure> {
        match self.structure(ty) {
            Structure::Scalar(prim) => {
                let size = prim.ty().bytes() as usize;
                Some(Measure { size, align: size, offsets: Vec::new() })
            }
            Structure::Array => {
                let element = self.measure(&ty.arg(0))?;
                Some(Measure { size: element.size.checked_mul(length(ty)?)?, ..element })
            }
            Structure::Record => {
                let demanded = |repr: &String| repr.strip_prefix("align(")?.strip_suffix(')')?.parse().ok();
                let align = self.reprs(ty).iter().filter_map(demanded).fold(1, usize::max);
                let (mut whole, pads) = (Measure { size: 0, align, offsets: Vec::new() }, self.has_repr(ty, "C"));
                for field in self.fields(ty, None) {
                    let field = self.measure(&field.ty)?;
                    let offset = whole.size.checked_next_multiple_of(if pads { field.align } else { 1 })?;
                    whole.offsets.push(offset);
                    (whole.size, whole.align) = (offset.checked_add(field.size)?, whole.align.max(field.align));
                }
                Some(Measure { size: whole.size.checked_next_multiple_of(whole.align)?, ..whole })
            }
            _ => None,
        }
    }
}

struct Measure {
    size: usize,
    align: usize,
    /// Those of a record's fields, if they stay in order.
    offsets: Vec<usize>,
}

fn length(array: &Type) -> Option<usize> {
    if let Some(Head::Value(len)) = array.arg(1).head() { len.try_into().ok() } else { None }
}
