//! Allocation. The host sets aside room for each `Vec` before the region runs, so growing one changes no address.
//!
//! The room follows from the inputs where the loops' bounds do. Otherwise it is a guess: the kernels test it, and the
//! host starts over with more.

use super::leaves::{self, Owner};
use super::object::{Allocation, Home, Object, ObjectId};
use super::outside::Input;
use super::term::{self, Sign::Unsigned, Term};
use super::tree::{Node, Nodes};
use super::walk::State;
use super::{Conditions, ObjectKey, Raiser, Result};
use crate::bitcode::TypeId;
use crate::ir::{BinOp, Ty, UnOp};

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
    len: Term,
    /// How many loops were open when it was made.
    pub depth: usize,
}

pub struct Bound {
    pub term: Term,
    /// If not, it holds unless a difference wraps.
    pub is_sure: bool,
}

/// The offsets of a `Vec`'s pointer, capacity and length. The same rustc has built this crate.
fn vector_fields() -> [u64; 3] {
    let mut sample = Vec::<u8>::with_capacity(5);
    sample.push(0);
    // SAFETY: a `Vec` is three words with no padding.
    let words: [usize; 3] = unsafe { std::mem::transmute_copy(&sample) };
    [sample.as_ptr().addr(), sample.capacity(), sample.len()]
        .map(|word| words.iter().position(|it| *it == word).unwrap_or(0) as u64 * 8)
}

impl Raiser<'_> {
    pub(super) fn give_birth(&mut self, object: ObjectId, out: &mut Nodes) {
        out.push(Node::Birth(object));
        self.run.open.last_mut().into_iter().for_each(|open| open.born.push(object));
    }

    /// The element of the `Vec` or the slice whose code is running.
    fn element_type(&self) -> Option<TypeId> {
        let frames = self.program.frames(self.run.at);
        let of_std = frames.iter().rev().take_while(|frame| frame.is_std());
        let mut of_vector = of_std.filter(|frame| {
            ["alloc::raw_vec", "alloc::vec", "alloc::slice"].iter().any(|it| frame.path.starts_with(it))
        });
        of_vector.find_map(|frame| self.program.frame_argument(frame, "T"))
    }

    fn heap_object(&mut self, key: ObjectKey, element: Option<TypeId>, align: u64) -> ObjectId {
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

    fn start(&mut self, id: ObjectId, bytes: Term, state: &mut State, out: &mut Nodes) {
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

    fn test_room(&mut self, id: ObjectId, len: Term, out: &mut Nodes) {
        let heap = self.objects[id].heap.as_mut().expect("what needs room is allocated");
        self.run.is_outdated |= !std::mem::replace(&mut heap.is_guessed, true);
        let room = heap.room;
        let fits = self.terms.le(Unsigned, len, room);
        self.bail_unless(fits, Some(id), out);
    }

    /// The one object that an address is the start of, with its `Allocation`.
    fn owned(&mut self, address: Term, state: &State) -> Result<Option<ObjectId>> {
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
    fn make_resizable(&mut self, id: ObjectId) -> Result<()> {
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
    fn clear_gaps(&mut self, id: ObjectId, from: Term, bytes: Term, state: &mut State, out: &mut Nodes) -> Result<()> {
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

    /// Whether the user has called a method of std's whose name starts so.
    fn is_in(&self, method: &str) -> bool {
        self.program
            .frames(self.run.at)
            .iter()
            .rev()
            .take_while(|it| it.is_std())
            .last()
            .is_some_and(|it| it.function.starts_with(method))
    }

    fn is_growing(&self) -> bool {
        let frames = self.program.frames(self.run.at);
        let mut own = frames
            .iter()
            .rev()
            .take_while(|it| it.path.starts_with("alloc::vec") || it.path.starts_with("alloc::raw_vec"));
        own.any(|it| ["push", "reserve", "insert", "extend_desugared"].iter().any(|name| it.function.starts_with(name)))
    }

    fn mentions_address(&self, term: Term) -> bool {
        self.terms.parts([term], |_| true).iter().any(|&it| self.terms[it].has_base)
    }

    fn mentions_room(&self, term: Term) -> bool {
        let mut rooms = self.inputs.iter().filter(|it| matches!(it.0, Input::Room(_) | Input::Capacity(_))).peekable();
        rooms.peek().is_some() && {
            let parts = self.terms.parts([term], |_| true);
            rooms.any(|it| parts.contains(&it.1))
        }
    }

    /// Whether the branch at hand may be a `Vec`'s own test for room.
    pub(super) fn tests_capacity(&self) -> bool {
        !self.learnt.elements.is_empty() && self.is_growing()
    }

    /// The condition, as it is for a full `Vec` if it is that `Vec`'s test for room. Then nothing depends on the capacity.
    pub(super) fn as_if_full(&mut self, cond: Term) -> Term {
        let is_own = || self.program.frames(self.run.at).last().is_some_and(|it| it.path.starts_with("alloc::raw_vec"));
        match self.terms[cond].node {
            term::TermNode::Unary(UnOp::Not, inner) => {
                let inner = self.as_if_full(inner);
                self.terms.not(inner)
            }
            term::TermNode::Binary(BinOp::Lt, Unsigned, spare, more)
                if self.mentions_room(spare) && !self.mentions_room(more) && is_own() =>
            {
                self.terms.lt(Unsigned, Term::ZERO, more)
            }
            _ => cond,
        }
    }

    /// Gives a `Vec` all its room before it asks whether it has enough.
    pub(super) fn before_load(&mut self, address: Term, state: &mut State, out: &mut Nodes) -> Result<()> {
        if !self.learnt.elements.is_empty()
            && let [only] = &self.terms.targets(address).unwrap_or_default()[..]
            && let Some(start) =
                (only.offset.constant as u64).checked_sub(vector_fields()[1]).filter(|_| only.offset.addends.is_empty())
            && self.learnt.elements.contains_key(&(only.object, start))
            && self.is_growing()
        {
            self.note_growth((only.object, start));
            self.give_room((only.object, start), state, out)?;
        }
        Ok(())
    }

    /// From now on the loops around give that `Vec` its room before they start.
    fn note_growth(&mut self, vector: (ObjectId, u64)) {
        for open in &self.run.open {
            self.run.is_outdated |= self.learnt.loops.entry(open.key).or_default().grown.insert(vector);
        }
    }

    /// What a `Vec` that is cleared has held is not used again, so each iteration that clears it may have its own.
    pub(super) fn after_store(&mut self, address: Term, value: Term, state: &mut State, out: &mut Nodes) -> Result<()> {
        if value == Term::ZERO
            && !self.learnt.elements.is_empty()
            && let [only] = &self.terms.targets(address).unwrap_or_default()[..]
            && let Some(start) =
                (only.offset.constant as u64).checked_sub(vector_fields()[2]).filter(|_| only.offset.addends.is_empty())
            && self.learnt.elements.contains_key(&(only.object, start))
            && self.program.frames(self.run.at).last().is_some_and(|it| it.is_std() && it.function == "clear")
            && self.run.open.last().is_some_and(|open| open.depth == state.path.len())
        {
            let id = self.give_room((only.object, start), state, out)?;
            out.push(Node::Renewal(id));
            self.run.rooms.entry(id).and_modify(|room| (room.len, room.depth) = (Term::ZERO, self.run.open.len()));
        }
        Ok(())
    }

    /// Gives a `Vec` all its room, so that a loop which pushes to it finds its address and capacity unchanged.
    pub(super) fn grow_before_loop(
        &mut self,
        state: &mut State,
        vector: (ObjectId, u64),
        out: &mut Nodes,
    ) -> Result<()> {
        let [pointer, _, len] = vector_fields().map(|field| vector.1 + field);
        let address = self.read_cell(state, vector.0, pointer, Ty::U64)?;
        if self.terms.is_undefined(address) {
            return Ok(());
        }
        let (id, len) = (self.give_room(vector, state, out)?, self.read_cell(state, vector.0, len, Ty::U64)?);
        self.restart_count(id, len, state);
        Ok(())
    }

    /// Outside the loops that push to it, what is known of a `Vec`'s length is better than all pushes so far.
    fn restart_count(&mut self, id: ObjectId, len: Term, state: &State) {
        let bound = self.upper_bound(len, &state.facts).filter(|bound| bound.is_sure);
        if let Some(room) =
            self.run.rooms.get_mut(&id).filter(|room| room.depth >= self.run.open.len() && !self.run.is_trying)
        {
            room.len = bound.map_or(room.most, |bound| bound.term);
        }
    }

    fn give_room(&mut self, vector: (ObjectId, u64), state: &mut State, out: &mut Nodes) -> Result<ObjectId> {
        let [pointer, capacity, _] = vector_fields().map(|field| vector.1 + field);
        let address = self.read_cell(state, vector.0, pointer, Ty::U64)?;
        let id = match self.owned(address, state)? {
            Some(id) => id,
            None => {
                let element = self.learnt.elements[&vector];
                let id = self.heap_object(ObjectKey::Vector(vector, self.run.at), Some(element), 1);
                self.objects[id].name = Some(self.cell_name(vector.0, vector.1))
                    .filter(|name| !name.is_empty())
                    .unwrap_or("a temporary".to_owned());
                self.start(id, Term::ZERO, state, out);
                self.start_row(id)?;
                id
            }
        };
        // Where the pointer may be dangling instead, the object must not be in use by another `Vec`.
        let address = state.facts.refine(&mut self.terms, address);
        if let term::TermNode::Select(cond, a, _) = self.terms[address].node {
            let (mut facts, bytes) = (state.facts.clone(), self.read_cell(state, id, ALLOCATED, Ty::U64)?);
            let is_dangling = if self.terms[a].has_base { self.terms.not(cond) } else { cond };
            facts.assume(&mut self.terms, is_dangling);
            let is_free = self.terms.is(bytes, 0);
            if facts.decide(&mut self.terms, is_free) != Some(true) && !self.run.is_trying {
                self.bail_unless_implied(is_dangling, is_free, out);
            }
        }
        if self.objects[id].size != self.program.ty(self.learnt.elements[&vector]).size {
            let retyped = self.typed_object(Home::Heap, self.objects[id].name.clone(), self.learnt.elements[&vector]);
            let Object { len, rows, holder, .. } = self.objects[id];
            self.objects[id] = Object { len, rows, holder, heap: self.objects[id].heap.take(), ..retyped };
            self.run.is_outdated = true;
        }
        self.make_resizable(id)?;
        let (all, base) = (self.objects[id].heap.as_ref().map_or(Term::ZERO, |heap| heap.capacity), self.base(id));
        let (is_empty, bytes) = (self.terms.is(all, 0), self.terms.times(all, self.objects[id].size.into()));
        let has_room = self.terms.not(is_empty);
        self.assume(state, has_room);
        self.objects[vector.0].is_written = true;
        self.objects[id].has_grown = true;
        self.write_cell(state, vector.0, pointer, base);
        self.write_cell(state, vector.0, capacity, all);
        state.cells.insert((id, ALLOCATED), bytes);
        Ok(id)
    }

    fn bail_unless_implied(&mut self, premise: Term, conclusion: Term, out: &mut Nodes) {
        let otherwise = self.terms.not(premise);
        let holds = self.terms.or(otherwise, conclusion);
        self.bail_unless(holds, None, out);
    }

    /// A call that makes room in the `Vec` at that address for `more` elements.
    pub(super) fn grow(&mut self, address: Term, more: Term, state: &mut State, out: &mut Nodes) -> Result<()> {
        let is_vector = self
            .program
            .frames(self.run.at)
            .iter()
            .rev()
            .find(|it| !it.path.starts_with("alloc::raw_vec"))
            .is_some_and(|it| it.path.starts_with("alloc::vec"));
        let element = self.element_type().filter(|&ty| is_vector && self.program.ty(ty).size > 0);
        let element = element.ok_or_else(|| self.unsupported("kernels have no collection but `Vec`"))?;
        let vector = match &self.terms.targets(address).unwrap_or_default()[..] {
            [only] if only.offset.addends.is_empty() && self.objects[only.object].len.is_none() => {
                (only.object, only.offset.constant as u64)
            }
            _ => return Err(self.not_yet("this lengthens a `Vec` that is an element of another")),
        };
        if self.objects[vector.0].layout.overlaps(vector.1, vector.1 + 24) {
            return Err(self.not_yet("this lengthens a `Vec` that lies among arrays"));
        }
        self.run.is_outdated |= self.learnt.elements.insert(vector, element).is_none();
        // It asks for what the iterator may still have, but takes room for only one item before it asks again.
        let is_one_by_one = self
            .program
            .frames(self.run.at)
            .iter()
            .rev()
            .take_while(|it| it.is_std())
            .take(4)
            .any(|it| it.function == "extend_desugared");
        let more = if is_one_by_one { self.terms.size(1) } else { more };
        self.note_growth(vector);

        let len = self.read_cell(state, vector.0, vector.1 + vector_fields()[2], Ty::U64)?;
        let id = self.give_room(vector, state, out)?;
        if self.run.is_trying {
            return Ok(());
        }
        self.objects[id].is_reserved |= self.is_in("reserve") && !is_one_by_one;
        self.restart_count(id, len, state);
        let mut room = self.run.rooms[&id];
        let (mut added, mut is_sure) =
            self.upper_bound(more, &state.facts).map_or((Term::ZERO, false), |it| (it.term, it.is_sure));
        // A loop that can end early may have a bound that it never nears, and each thread would get that much.
        let most = |open: &super::loops::Open| open.most.filter(|_| room.depth == 0 || !open.can_end_early);
        for most in Vec::from_iter(self.run.open[room.depth.min(self.run.open.len())..].iter().map(most)) {
            (added, is_sure) = (self.product(added, most.unwrap_or(Term::ZERO)), is_sure && most.is_some());
        }
        // Each of many lists would get room for all that it might keep.
        let is_selective = self.run.open.last().is_some_and(|open| open.depth < state.path.len());
        if self.objects[id].holder.is_some() && is_selective && self.terms.constant(added).is_none_or(|most| most > 64)
        {
            (added, is_sure) = (Term::ZERO, false);
        }
        room.len = self.terms.binary(BinOp::SaturatingAdd, Unsigned, room.len, added);
        room.most = self.terms.binary(BinOp::Max, Unsigned, room.most, room.len);
        self.run.rooms.insert(id, room);
        if !is_sure || self.objects[id].heap.as_ref().is_some_and(|heap| heap.is_guessed) {
            let len = self.terms.binary(BinOp::SaturatingAdd, Unsigned, len, more);
            self.test_room(id, len, out);
        }
        let [from, bytes] = [len, more].map(|it| self.terms.times(it, self.objects[id].size.into()));
        self.clear_gaps(id, from, bytes, state, out)
    }

    /// Saturates.
    pub(super) fn product(&mut self, a: Term, b: Term) -> Term {
        let (overflows, product, most) =
            (self.terms.binary(BinOp::MulOverflows, Unsigned, a, b), self.terms.mul(a, b), self.terms.size(u64::MAX));
        self.terms.select(overflows, most, product)
    }

    /// A term of inputs that a `U64` does not exceed.
    pub(super) fn upper_bound(&mut self, term: Term, facts: &Conditions) -> Option<Bound> {
        self.bound_within(term, facts, 12)
    }

    fn bound_within(&mut self, term: Term, facts: &Conditions, depth: u32) -> Option<Bound> {
        let (info, depth) = (self.terms[term], depth.checked_sub(1)?);
        if info.age == 0
            && !self.mentions_address(term)
            && info.ty.is_int()
            && info.ty.bits() <= 64
            && !self.mentions_room(term)
        {
            return Some(Bound { term: self.terms.cast(Unsigned, term, Ty::U64), is_sure: true });
        }
        let small = Some(facts.range(&self.terms, term).1).filter(|&most| most <= 1 << 16);
        let mut bound = |it: Term| self.bound_within(it, facts, depth);
        let found = match info.node {
            term::TermNode::Atom(_) => {
                self.run.counters.get(&term).copied().and_then(|end| self.bound_within(end, facts, depth))
            }
            term::TermNode::Cast(Unsigned, a) => bound(a),
            term::TermNode::Binary(
                op @ (BinOp::Add | BinOp::SaturatingAdd | BinOp::Mul | BinOp::Max),
                Unsigned,
                a,
                b,
            ) => {
                let first = a;
                match (bound(a), bound(b), op == BinOp::Add && self.terms.signed(b).is_some_and(|by| by < 0)) {
                    (Some(a), _, true) => {
                        let zero = self.terms.int(info.ty, 0);
                        let taken = self.terms.sub(zero, b);
                        let wraps = self.terms.lt(Unsigned, first, taken);
                        let stays = facts.range(&self.terms, term).1 < info.ty.mask()
                            || facts.decide(&mut self.terms, wraps) == Some(false);
                        Some(Bound { is_sure: a.is_sure && stays, ..a })
                    }
                    (Some(a), Some(b), _) => {
                        let term = match op {
                            BinOp::Mul => self.product(a.term, b.term),
                            _ => self.terms.binary(
                                if op == BinOp::Max { op } else { BinOp::SaturatingAdd },
                                Unsigned,
                                a.term,
                                b.term,
                            ),
                        };
                        Some(Bound { term, is_sure: a.is_sure && b.is_sure })
                    }
                    _ => None,
                }
            }
            term::TermNode::Select(cond, a, b) => {
                let [a, b] = [(cond, a), (self.terms.not(cond), b)].map(|(cond, arm)| {
                    let mut facts = facts.clone();
                    facts.assume(&mut self.terms, cond);
                    self.bound_within(arm, &facts, depth)
                });
                a.zip(b).map(|(a, b)| Bound {
                    term: self.terms.binary(BinOp::Max, Unsigned, a.term, b.term),
                    is_sure: a.is_sure && b.is_sure,
                })
            }
            term::TermNode::Binary(BinOp::Min | BinOp::And, Unsigned, a, b) => match (bound(a), bound(b)) {
                (Some(a), Some(b)) if a.is_sure && b.is_sure => {
                    Some(Bound { term: self.terms.binary(BinOp::Min, Unsigned, a.term, b.term), is_sure: true })
                }
                (Some(sure @ Bound { is_sure: true, .. }), _) => Some(sure),
                (a, b) => b.or(a),
            },
            term::TermNode::Binary(BinOp::SaturatingSub | BinOp::Div | BinOp::Shr, Unsigned, a, _) => bound(a),
            term::TermNode::Binary(BinOp::Rem, Unsigned, a, b) => bound(b).or_else(|| bound(a)),
            term::TermNode::Binary(BinOp::Sub, _, a, b) => bound(a).map(|bound| {
                let wraps = self.terms.lt(Unsigned, a, b);
                Bound { is_sure: bound.is_sure && facts.decide(&mut self.terms, wraps) == Some(false), ..bound }
            }),
            _ => None,
        };
        match (small.map(|most| (most, self.terms.bits(Ty::U64, most))), found) {
            (Some((257.., small)), Some(Bound { term, is_sure: true })) => {
                Some(Bound { term: self.terms.binary(BinOp::Min, Unsigned, term, small), is_sure: true })
            }
            (Some((_, term)), _) => Some(Bound { term, is_sure: true }),
            (None, found) => found,
        }
    }
}
