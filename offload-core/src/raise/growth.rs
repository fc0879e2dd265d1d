//! A `Vec` that grows: std's own tests of its capacity are replaced by the room that `heap` sets aside.

use super::heap::ALLOCATED;
use super::object::{Home, Object, ObjectId};
use super::outside::Input;
use super::term::{self, Sign::Unsigned, Term};
use super::tree::{Node, Nodes};
use super::walk::State;
use super::{ObjectKey, Raiser, Result};
use crate::ir::{BinOp, Ty, UnOp};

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
    /// Whether the user has called a method of std's whose name starts so.
    pub(super) fn is_in(&self, method: &str) -> bool {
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

    pub(super) fn mentions_address(&self, term: Term) -> bool {
        self.terms.parts([term], |_| true).iter().any(|&it| self.terms[it].has_base)
    }

    pub(super) fn mentions_room(&self, term: Term) -> bool {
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
}
