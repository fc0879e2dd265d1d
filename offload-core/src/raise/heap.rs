//! Allocation. The host sets aside room for each `Vec` before the region runs, so growing one changes no address.
//!
//! The room follows from the inputs where the loops' bounds do. Otherwise it is a guess: the kernels test it, and the
//! host starts over with more.

use super::leaves::{self, Owner};
use super::object::{Allocation, Home, Object, ObjectId};
use super::outside::Input;
use super::term::{Sign::Unsigned, Term};
use super::tree::{Node, Nodes};
use super::walk::State;
use super::{ObjectKey, Raiser, Result};
use crate::bitcode::TypeId;
use crate::ir::{BinOp, Ty};

/// The offset of a cell that holds the bytes which the code takes an object to have, or 0 if it is not allocated.
pub const ALLOCATED: u64 = 1 << 62;
/// What that cell holds for the user's memory until the region changes its size.
pub const UNTOUCHED: u64 = u64::MAX;

/// Deeper recursion is left to the plain code, which will hardly survive it.
const MAX_CALL_DEPTH: u64 = 1 << 18;

/// The elements that an object needs room for, as terms of inputs.
#[derive(Clone, Copy)]
pub struct Room {
    pub most: Term,
    /// What its length cannot exceed, as far as the walk has come.
    pub len: Term,
    /// How many loops were open when it was made.
    pub depth: usize,
}

impl Raiser<'_> {
    pub(super) fn give_birth(&mut self, object: ObjectId, out: &mut Nodes) {
        out.push(Node::Birth(object));
        self.run.open.last_mut().into_iter().for_each(|open| open.born.push(object));
    }

    /// The element of the `Vec` or the slice whose code is running.
    pub(super) fn element_type(&self) -> Option<TypeId> {
        let frames = self.program.frames(self.run.at);
        let of_std = frames.iter().rev().take_while(|frame| frame.is_std());
        let mut of_vector = of_std.filter(|frame| {
            ["alloc::raw_vec", "alloc::vec", "alloc::slice"].iter().any(|it| frame.path.starts_with(it))
        });
        of_vector.find_map(|frame| self.program.frame_argument(frame, "T"))
    }

    pub(super) fn heap_object(&mut self, key: ObjectKey, element: Option<TypeId>, align: u64) -> ObjectId {
        let name = "a temporary".to_owned();
        self.object(key, |this, id| {
            let object = match element {
                Some(ty) => this.typed_object(Home::Heap, name, ty),
                None => Object::new(Home::Heap, name, None, align, align),
            };
            let heap = this.allocation(id, object.size);
            Object { len: Some(heap.room), heap: Some(heap), ..object }
        })
    }

    fn allocation(&mut self, id: ObjectId, size: u64) -> Allocation {
        let most = u128::from(i64::MAX as u64 / size.max(1));
        let [room, capacity] = [Input::Room(id), Input::Capacity(id)].map(|input| self.input(input, Ty::U64, most));
        Allocation { room, capacity, is_guessed: false }
    }

    pub(super) fn start(&mut self, id: ObjectId, bytes: Term, state: &mut State, out: &mut Nodes) {
        state.cells.insert((id, ALLOCATED), bytes);
        self.give_birth(id, out);
        let (most, depth) = (self.run.rooms.get(&id).map_or(Term::ZERO, |room| room.most), self.run.open.len());
        self.run.rooms.insert(id, Room { most, len: Term::ZERO, depth });
    }

    /// `__rust_alloc`
    pub(super) fn allocate(
        &mut self,
        key: ObjectKey,
        [bytes, align]: [Term; 2],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Term> {
        let align =
            self.terms.constant(align).ok_or_else(|| self.unsupported("this allocates with an unknown alignment"))?
                as u64;
        let (divisor, program) = (self.terms.sum(bytes).divisor(), self.program);
        let fits =
            |ty: &TypeId| program.ty(*ty).align == align && divisor.checked_rem(program.ty(*ty).size.into()) == Some(0);
        let id = self.heap_object(key, self.element_type().filter(fits), align);
        self.start(id, bytes, state, out);
        self.start_row(id)?;
        self.resize(id, bytes, state, out)?;
        self.objects[id].is_reserved |= self.is_in("with_capacity");
        self.clear_gaps(id, Term::ZERO, bytes, state, out)?;
        Ok(self.base(id))
    }

    /// An array with an element for each open call of a function. The `first` one has the room that they all share.
    pub(super) fn stack(
        &mut self,
        key: ObjectKey,
        [size, align]: [u64; 2],
        first: Option<Term>,
        state: &mut State,
        out: &mut Nodes,
    ) -> Term {
        let id = match first.and_then(|it| self.objects_of(it).pop()) {
            Some(first) => self.object(key, |this, _| Object {
                len: this.objects[first].len,
                ..Object::new(Home::Heap, "a stack".to_owned(), None, size, align)
            }),
            None => self.heap_object(key, None, align),
        };
        if first.is_some() {
            self.give_birth(id, out)
        } else {
            self.start(id, Term::ZERO, state, out)
        }
        self.base(id)
    }

    /// Makes sure that a stack has an element at that depth.
    pub(super) fn deepen(&mut self, stack: Term, depth: Term, out: &mut Nodes) {
        if let (Some(id), false) = (self.objects_of(stack).pop(), self.run.is_trying) {
            let (len, most) = (self.terms.plus(depth, 1), self.terms.size(MAX_CALL_DEPTH));
            let is_sane = self.terms.lt(Unsigned, depth, most);
            self.bail_unless(is_sane, None, out);
            self.test_room(id, len, out);
        }
    }

    /// Makes room for so many bytes.
    fn resize(&mut self, id: ObjectId, bytes: Term, state: &mut State, out: &mut Nodes) -> Result<()> {
        state.cells.insert((id, ALLOCATED), bytes);
        let size = self.objects[id].size;
        let bytes =
            if self.terms.sum(bytes).divisor() % i128::from(size) == 0 { bytes } else { self.rounded_up(bytes, size) };
        let len = self.terms.exact_quotient(bytes, size.into(), Unsigned);
        self.need(id, len, state, out);
        Ok(())
    }

    fn rounded_up(&mut self, bytes: Term, size: u64) -> Term {
        let (more, unit) = (self.terms.plus(bytes, i128::from(size) - 1), self.terms.size(size));
        let whole = self.terms.binary(BinOp::Div, Unsigned, more, unit);
        self.terms.mul(whole, unit)
    }

    /// Makes room for so many elements.
    fn need(&mut self, id: ObjectId, len: Term, state: &State, out: &mut Nodes) {
        if self.run.is_trying {
            return;
        }
        let bound = self.upper_bound(len, &state.facts);
        if let (Some(bound), Some(room)) = (&bound, self.run.rooms.get_mut(&id)) {
            room.most = self.terms.binary(BinOp::Max, Unsigned, room.most, bound.term);
        }
        if !bound.is_some_and(|bound| bound.is_sure) {
            self.test_room(id, len, out);
        }
    }

    pub(super) fn test_room(&mut self, id: ObjectId, len: Term, out: &mut Nodes) {
        let heap = self.objects[id].heap.as_mut().expect("what needs room is allocated");
        self.run.is_outdated |= !std::mem::replace(&mut heap.is_guessed, true);
        let room = heap.room;
        let fits = self.terms.le(Unsigned, len, room);
        self.bail_unless(fits, Some(id), out);
    }

    /// The one object that an address is the start of, with its `Allocation`.
    pub(super) fn owned(&mut self, address: Term, state: &State) -> Result<Option<ObjectId>> {
        let address = state.facts.refine(&mut self.terms, address);
        match &self.terms.targets(address).ok_or_else(|| self.not_yet(super::ADDRESS))?[..] {
            [] => Ok(None),
            [only] if self.run.rows.get(&only.object).is_some_and(|row| *row != only.row) => {
                Err(self.not_yet("this resizes a row that another iteration has made"))
            }
            [only] => self.adopt(only.object).map(Some),
            _ => Err(self.not_yet("which `Vec` this resizes depends on run-time control flow")),
        }
    }

    fn adopt(&mut self, id: ObjectId) -> Result<ObjectId> {
        let object = &self.objects[id];
        let is_owned =
            object.link().is_some_and(|link| matches!(link.owner, Owner::Vec(_) | Owner::Box)) && object.rows.is_none();
        if !is_owned && !matches!(object.home, Home::Heap) {
            return Err(self.not_yet(&format!("this resizes or frees `{}`", object.name)));
        }
        Ok(id)
    }

    /// Lets the region change the size of the user's own `Vec`.
    pub(super) fn make_resizable(&mut self, id: ObjectId) -> Result<()> {
        if self.objects[id].link().is_some_and(|link| link.owner == Owner::Box) {
            return Err(self.not_yet(&format!("this lengthens what was the `Box` `{}`", self.objects[id].name)));
        }
        if self.objects[id].heap.is_none() {
            self.objects[id].heap = Some(self.allocation(id, self.objects[id].size));
        }
        let len = self.objects[id].len.unwrap_or(Term::ZERO);
        self.run.rooms.entry(id).or_insert(Room { most: len, len, depth: 0 });
        Ok(())
    }

    /// `__rust_realloc`
    pub(super) fn reallocate(
        &mut self,
        address: Term,
        [old, new]: [Term; 2],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<()> {
        let Some(id) = self.owned(address, state)? else { return Ok(()) };
        let is_shrinking =
            self.program.frames(self.run.at).iter().any(|frame| frame.is_std() && frame.function.starts_with("shrink"));
        if is_shrinking || old == new {
            state.cells.insert((id, ALLOCATED), new);
            return Ok(());
        }
        self.make_resizable(id)?;
        self.resize(id, new, state, out)?;
        let more = self.terms.binary(BinOp::SaturatingSub, Unsigned, new, old);
        self.clear_gaps(id, old, more, state, out)
    }

    /// Zeroes new room for enums that the region reads again. Rust copies their unused parts, which nothing writes.
    pub(super) fn clear_gaps(
        &mut self,
        id: ObjectId,
        from: Term,
        bytes: Term,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<()> {
        let has_gaps =
            |ty| leaves::within(self.program, ty, 0..self.objects[id].size).iter().any(|leaf| leaf.is_uncertain);
        if !self.objects[id].is_loaded || !self.objects[id].ty.is_some_and(has_gaps) {
            return Ok(());
        }
        let (base, zero) = (self.base(id), self.terms.int(Ty::U8, 0));
        let start = self.terms.add(base, from);
        self.fill([start, zero, bytes], state, out)
    }

    /// `__rust_dealloc`
    pub(super) fn free(&mut self, address: Term, state: &mut State) -> Result<()> {
        let address = state.facts.refine(&mut self.terms, address);
        let mut is_open = Term::TRUE;
        for target in self.terms.targets(address).ok_or_else(|| self.not_yet(super::ADDRESS))? {
            let (id, is_this) = (self.adopt(target.object)?, self.terms.and(is_open, target.when));
            let (before, is_another) = (self.read_cell(state, id, ALLOCATED, Ty::U64)?, self.terms.not(target.when));
            state.cells.insert((id, ALLOCATED), self.terms.select(is_this, Term::ZERO, before));
            is_open = self.terms.and(is_open, is_another);
        }
        Ok(())
    }
}
