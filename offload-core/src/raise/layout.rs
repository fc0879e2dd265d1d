//! Divides an object's bytes into the IR's arrays, as finely as its accesses allow.
//!
//! An element of a sequence, or the one value of another object, has *parts* that share no byte. A part repeats with a
//! period if it is indexed. Its *fields* lie between the places where an access starts or ends, and each is an array.

use std::collections::{BTreeMap, BTreeSet};

use super::sum::gcd;
use crate::ir::Ty;

#[derive(Clone, PartialEq)]
pub struct Layout {
    /// The bytes of an element. It is less than that of the type if subscripts run across elements.
    pub element: u64,
    parts: Vec<Part>,
}

#[derive(Clone, PartialEq)]
struct Part {
    start: u64,
    end: u64,
    /// Zero if it does not repeat.
    period: u64,
    /// Where accesses start and end, within the first period.
    cuts: BTreeSet<u64>,
    /// What is known of the scalar at an offset and of a size. `None` if that is not always the same.
    types: BTreeMap<(u64, u64), Option<Ty>>,
}

/// An array: one scalar of each period.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Field {
    pub offset: u64,
    pub ty: Ty,
    pub period: u64,
    /// How often it is in an element.
    pub count: u64,
}

/// Scalars that are accessed together, somewhere within `start..end` in steps of `period`.
pub struct Use<'a> {
    pub start: u64,
    pub end: u64,
    pub period: u64,
    /// Each with its offset from `start`.
    pub scalars: &'a [(u64, Ty)],
}

/// What an access has done to the parts.
#[derive(PartialEq)]
pub enum Change {
    None,
    Added,
    Altered,
}

impl Part {
    /// The offset within the first period that stands for this one.
    fn first(&self, offset: u64) -> u64 {
        if self.period == 0 { offset } else { self.start + (offset - self.start) % self.period }
    }

    fn join(self, other: Part) -> Part {
        let period = gcd(self.period.into(), other.period.into()) as u64;
        let (start, end) = (self.start.min(other.start), self.end.max(other.end));
        let mut all = Part { start, end, period, cuts: BTreeSet::new(), types: BTreeMap::new() };
        for part in [self, other] {
            all.cuts
                .extend(Vec::from_iter(part.cuts.iter().chain([&part.start, &part.end]).map(|&cut| all.first(cut))));
            for ((offset, size), ty) in part.types {
                let known = all.types.entry((all.first(offset), size)).or_insert(ty);
                *known = known.filter(|_| *known == ty);
            }
        }
        all
    }
}

impl Layout {
    pub fn new(element: u64) -> Layout {
        Layout { element, parts: Vec::new() }
    }

    pub fn overlaps(&self, start: u64, end: u64) -> bool {
        self.parts.iter().any(|part| part.start < end && start < part.end)
    }

    /// The first offset from this one on that is in a part.
    pub fn next_part(&self, from: u64) -> Option<(u64, u64)> {
        self.parts.iter().filter(|part| part.end > from).map(|part| (part.start.max(from), part.end)).min()
    }

    pub fn add(&mut self, access: &Use) -> Change {
        let Use { start, end, period, scalars } = *access;
        let cuts = scalars.iter().flat_map(|(offset, ty)| [start + offset, start + offset + ty.bytes()]).collect();
        let types = scalars.iter().map(|&(offset, ty)| ((start + offset, ty.bytes()), Some(ty))).collect();
        let new = Part { start, end, period, cuts, types };
        let touched = Vec::from_iter(self.parts.extract_if(.., |part| part.start < end && start < part.end));
        let joined = touched.iter().cloned().fold(new.clone().join(new), Part::join);
        let change = match &touched[..] {
            [] => Change::Added,
            [only] if *only == joined => Change::None,
            _ => Change::Altered,
        };
        self.parts.push(joined);
        change
    }

    /// The fields that hold `size` bytes from `offset` on, each with the offset of its scalar and its subscript there.
    /// `align` is that of an element.
    pub fn fields(&self, offset: u64, size: u64, align: u64) -> Vec<(Field, u64, u64)> {
        let mut found = Vec::new();
        for part in self.parts.iter().filter(|part| part.start < offset + size && offset < part.end) {
            let period = if part.period == 0 { part.end - part.start } else { part.period };
            let mut at = offset.max(part.start);
            // Go back to the start of the field that the first byte is in.
            at -= part.first(at) - part.cuts.range(..=part.first(at)).next_back().copied().unwrap_or(part.start);
            while at < (offset + size).min(part.end) {
                let first = part.first(at);
                let room =
                    part.cuts.range(first + 1..).next().copied().unwrap_or(u64::MAX).min(part.start + period) - first;
                let size = 1 << (first | part.period | align | 16).trailing_zeros().min(room.ilog2());
                // A `bool` cannot hold the bytes of anything else.
                let ty = part
                    .types
                    .get(&(first, size))
                    .copied()
                    .flatten()
                    .filter(|&ty| ty != Ty::Bool || part.types.len() == 1);
                let ty = ty.unwrap_or(Ty::int(size as u32 * 8, false));
                let count = (part.end - first - size) / period + 1;
                if at + size > offset {
                    found.push((Field { offset: first, ty, period, count }, at, (at - first) / period));
                }
                at += size;
            }
        }
        found.sort_by_key(|field| field.1);
        found
    }
}
