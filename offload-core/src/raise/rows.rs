//! `Vec`s that the iterations of a loop make and keep in another, as in a new `Vec<Vec<T>>`. They are the rows of one
//! array. If the outer `Vec` leaves the region, the host gives each row memory of its own.

use super::form::{Abstraction, Alternative};
use super::leaves::{self, LeafKind, Owner};
use super::object::{Home, ObjectId};
use super::term::Term;
use super::{Raiser, Result};

/// A `Vec` or a `Box` in each element of a sequence. Its pointer is still a number: see `references`.
pub struct Held {
    /// The offsets in the element.
    pub pointer: u64,
    pub len: Option<u64>,
    pub capacity: Option<u64>,
    /// Of its own elements.
    pub size: u64,
    pub align: u64,
    /// For each choice, the object and whether its capacity means nothing. `None` is an empty one.
    pub sources: Vec<Option<(ObjectId, bool)>>,
}

impl Raiser<'_> {
    /// The object whose life those of its rows share.
    pub(super) fn outermost_holder(&self, id: ObjectId) -> ObjectId {
        self.objects[id].holder.map_or(id, |holder| self.outermost_holder(holder))
    }

    pub(super) fn make_rows(&mut self, id: ObjectId, holder: ObjectId) {
        if self.objects[id].holder.is_none() && self.outermost_holder(holder) != id {
            (self.objects[id].holder, self.run.is_outdated) = (Some(holder), true);
        }
    }

    /// Numbers the row that is made here, by the iterations of the loops that have started since its holder was made.
    pub(super) fn start_row(&mut self, id: ObjectId) -> Result<()> {
        if self.objects[id].holder.is_none() {
            return Ok(());
        }
        let (mut number, mut count) = (Term::ZERO, self.terms.size(1));
        if self.run.is_trying {
            number = self.terms.atom(crate::ir::Ty::U64, u128::MAX);
        } else {
            let depth = self.run.rooms.get(&self.outermost_holder(id)).map(|room| room.depth);
            let loops = depth.and_then(|depth| self.run.open.get(depth..));
            let loops =
                loops.and_then(|loops| loops.iter().map(|it| it.number.zip(it.most)).collect::<Option<Vec<_>>>());
            for (own, most) in
                loops.ok_or_else(|| self.not_yet("it is not known beforehand how many rows this makes"))?
            {
                let before = self.terms.mul(number, most);
                (number, count) = (self.terms.add(before, own), self.product(count, most));
            }
        }
        self.objects[id].rows = Some(count);
        self.run.rows.insert(id, number);
        Ok(())
    }

    /// What the host must do for an object's elements to own their rows. `None` if it holds other addresses.
    pub(super) fn held_by(&self, id: ObjectId) -> Option<Vec<Held>> {
        let held = |(&pointer, form): (&u64, &Abstraction)| {
            let Abstraction::Choices { choices, stride: 0, rest: 0, .. } = form else { return None };
            let leaves = leaves::within(self.program, self.objects[id].ty?, pointer..pointer + 8);
            let [leaves::Leaf { kind: LeafKind::Pointer(link), is_uncertain: false, .. }] = &leaves[..] else {
                return None;
            };
            let capacity = match link.owner {
                Owner::Vec(capacity) => Some(capacity),
                Owner::Box => None,
                _ => return None,
            };
            link.count.is_none().then_some(())?;
            let source = |choice: &Alternative| match *choice {
                Alternative::Object(row) => {
                    let is_plain =
                        matches!(self.objects[row].home, Home::Heap) && self.objects[row].addresses.is_empty();
                    is_plain.then_some(Some((row, self.objects[row].has_grown && !self.objects[row].is_reserved)))
                }
                _ => Some(None),
            };
            let (sources, target) = (choices.iter().map(source).collect::<Option<_>>()?, self.program.ty(link.target));
            Some(Held { pointer, len: link.len, capacity, size: target.size, align: target.align, sources })
        };
        self.objects[id].addresses.iter().map(held).collect()
    }
}
