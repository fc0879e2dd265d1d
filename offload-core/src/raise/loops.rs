//! Loops. A body is first tried with unknown values for all that it carries, which shows what those are and how they
//! move. Then it is run for good, with each counter in closed form.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::count::{Count, Survey, Way};
use super::form::Abstraction;
use super::object::{Home, ObjectId};
use super::switching::Counted;
use super::term::{self, Term};
use super::tree::{Loop, Node, Nodes};
use super::walk::{Activation, State};
use super::{Raiser, Result, prover};
use crate::bitcode::Location;
use crate::ir::{Hints, Origin, Ty};

const MAX_TRIALS: usize = 40;
/// So many loops of a region may use up the prover's time.
const MAX_TOO_HARD: usize = 2;

/// The context, the header, and the sides that have been taken on the way: see `switching`.
pub type Key = (u32, usize, u64);

/// What a loop is known to carry.
#[derive(Clone, Default, PartialEq)]
pub struct Carried {
    phis: Vec<Abstraction>,
    cells: BTreeMap<(ObjectId, u64), (Ty, Abstraction)>,
    /// The `Vec`s that it may grow, by the address of each.
    pub grown: BTreeSet<(ObjectId, u64)>,
}

/// A loop that the walk is in.
#[derive(Default)]
pub struct Open {
    pub key: Key,
    /// A term of inputs that its iterations do not exceed.
    pub most: Option<Term>,
    pub born: Vec<ObjectId>,
    /// Its body is written out for each step of a round.
    pub rotates: bool,
    pub can_end_early: bool,
    /// Its counters move differently in the first iteration.
    pub is_peeled: bool,
    /// See `Count`. With the age of all that is older than the loop.
    pub late_digits: Option<([Term; 2], term::Age)>,
    /// A way out has been written apart from the others: see `shortcut`.
    pub has_shortcuts: bool,
    /// How many iterations have come before, if it is counted.
    pub number: Option<Term>,
    /// The length of the path at the start of its body.
    pub depth: usize,
    /// What the mark at the start of its body says.
    pub marker: Option<Marker>,
}

#[derive(Clone)]
pub struct Marker {
    pub hints: Hints,
    pub origin: Origin,
    /// The user's variable, if it counts through a range.
    pub name: String,
}

/// A phi's part or a cell, as the loop starts.
pub struct Slot {
    cell: Option<(ObjectId, u64)>,
    pub form: Abstraction,
    pub first: Term,
    pub name: String,
}

/// How far the walk has come.
pub struct Position {
    edges: usize,
    labels: HashMap<(usize, bool), u32>,
    at: Option<Location>,
    nesting: usize,
    calls: usize,
    loops: usize,
}

/// One run over the body.
pub struct Iteration {
    pub body: Nodes,
    /// The state at the back edge, and what the variables must then hold. `None` if the loop never repeats.
    pub next: Option<(State, Vec<Term>)>,
    pub open: Open,
    pub has_widened: bool,
}

impl Raiser<'_> {
    pub(super) fn repeat(
        &mut self,
        call: &mut Activation,
        header: usize,
        mut state: State,
        out: &mut Nodes,
    ) -> Result<Counted> {
        let (key, entry, edges) = ((call.context, header, self.run.sides), call.phi_values(header), call.edges.len());
        if self.is_short(call, header, &state) {
            call.set_phis(header, &entry);
            return self.write_out(call, header, state, out).map(|_| Counted::Never);
        }
        call.set_phis(header, &entry);
        if !self.run.is_trying && self.learnt.runs_once.get(&key) == Some(&true) {
            return self.write_once(call, key, state, out);
        }
        if let Some(&cond) = self.learnt.hoisted.get(&key)
            && let Some(counted) = self.switch_on(call, (key, &entry), cond, &state, out)?
        {
            return Ok(counted);
        }
        state.loads.clear();
        self.run.has_looped |= !call.is_math;
        for _ in 0..MAX_TRIALS {
            let mut shape = self.learnt.loops.get(&key).cloned().unwrap_or_default();
            shape.grown.iter().try_for_each(|&vector| self.grow_before_loop(&mut state, vector, out))?;
            let slots = self.slots(call, header, &entry, &mut shape, &state)?;
            self.learnt.loops.insert(key, shape);
            let firsts = self.encode_all(&slots, &Vec::from_iter(slots.iter().map(|slot| slot.first)));

            let (mark, was_trying) = (self.mark(), std::mem::replace(&mut self.run.is_trying, true));
            let atoms = Vec::from_iter(firsts.iter().map(|&first| self.terms.atom(self.terms[first].ty, u128::MAX)));
            let (own, around) = (self.terms.now(), self.position(call));
            let trial = self.iterate(call, header, &slots, &atoms, state.clone(), Open::default());
            self.run.is_trying = was_trying;
            let trial = match trial {
                // The variants of an enum share their bytes, so that a number of one is an address of the other.
                Err(why) if [super::ADDRESS, super::WILD].contains(&&*why.reason) => {
                    self.unwind(call, around);
                    let Some(cond) = self.first_choice(&entry, &state) else { return Err(why) };
                    return self.switch_on(call, (key, &entry), cond, &state, out)?.ok_or(why);
                }
                trial => trial?,
            };
            if self.run.is_trying && !trial.has_widened {
                let (range, hints, origin) = Default::default();
                out.push(Node::Loop(Box::new(Loop {
                    range,
                    body: trial.body,
                    hints,
                    origin,
                    mark,
                    is_incidental: true,
                })));
                call.edges[edges..].iter_mut().for_each(|edge| edge.state.effects += 1);
                return Ok(Counted::Simply);
            }
            let exits = call.edges.split_off(edges);
            if trial.has_widened {
                continue;
            }
            let Some((last, nexts)) = trial.next else {
                // It is no loop at all for these values.
                call.set_phis(header, &entry);
                let latches = Vec::from_iter(call.flow.blocks[header].body.iter().map(|&from| (from, header)));
                return self
                    .without(call, latches, |this, call| this.walk(call, header, state, true, out))
                    .map(|()| Counted::Never);
            };
            let depth = state.path.len() + 1;
            let ways = exits.iter().map(|edge| {
                let (path, is_at_bottom) = (&edge.state.path, call.is_only_latch(header, edge.from));
                let cond = self.terms.all(path[if is_at_bottom { path.len() - 1 } else { depth }..].iter().copied());
                Way { edge: (edge.from, edge.to), cond, is_at_top: edge.state.effects == state.effects, is_at_bottom }
            });
            let ways = ways.collect();
            let kinds = slots.iter().flat_map(|slot| {
                (0..slot.form.variables(Ty::U64).len()).map(|part| part == 0 && slot.form.objects() > 1)
            });
            let is_nest = super::tree::any(&trial.body, &|node| matches!(node, Node::Loop(_)))
                && !self.run.open.iter().any(|open| open.rotates);
            let selectors = kinds.enumerate().filter(|kind| kind.1 && is_nest).map(|kind| kind.0).collect();
            let survey = Survey {
                outer: mark.age,
                own,
                atoms,
                firsts,
                nexts,
                ways,
                has_shortcuts: trial.open.has_shortcuts,
                is_reduction: self.run.open.is_empty() && last.effects == state.effects,
                selectors,
                before: &state.facts,
                after: &last.facts,
            };
            let (firsts, steering) = (survey.firsts.clone(), self.steering(&survey));
            let assumptions = self.run.assumptions.len();
            prover::start(self.learnt.too_hard.len() < MAX_TOO_HARD && !self.learnt.too_hard.contains(&(key.0, key.1)));
            let mut count = self.count(survey);
            self.learnt.too_hard.extend((!prover::has_time()).then_some((key.0, key.1)));
            self.limit_to_path(assumptions, &state);
            if let Some(cond) =
                steering.filter(|_| count.as_ref().is_none_or(|it| it.exits.is_empty() || it.can_end_early))
                && let Some(counted) = self.switch_on(call, (key, &entry), cond, &state, out)?
            {
                return Ok(counted);
            }
            let counted = match &count {
                Some(count) if !count.inner.is_empty() => Counted::AsNest,
                Some(count) if !count.exits.is_empty() => Counted::Simply,
                _ => Counted::Not,
            };
            count.iter_mut().for_each(|count| self.keep_cursors(count, &firsts));
            return self.run_for_good(call, header, (&slots, &firsts), count, state, out).map(|()| counted);
        }
        Err(self.not_yet("what this loop carries could not be followed"))
    }

    pub(super) fn position(&self, call: &Activation) -> Position {
        let (calls, loops) = (self.run.callers.len(), self.run.open.len());
        Position {
            edges: call.edges.len(),
            labels: call.labels.clone(),
            at: self.run.at,
            nesting: self.run.nesting,
            calls,
            loops,
        }
    }

    /// Goes back after a trial, which may have been broken off.
    pub(super) fn unwind(&mut self, call: &mut Activation, to: Position) {
        (call.labels, self.run.at, self.run.nesting) = (to.labels, to.at, to.nesting);
        self.run.callers.truncate(to.calls);
        self.run.callees.truncate(to.calls);
        self.run.open.truncate(to.loops);
        call.edges.truncate(to.edges);
    }

    /// Leaves the length of a `Vec` a variable if an enclosing loop pushes a different number of items each time. That loop
    /// then appends, which the analysis knows.
    fn keep_cursors(&mut self, count: &mut Count, firsts: &[Term]) {
        let grows = |open: &Open| self.learnt.loops.get(&open.key).is_some_and(|shape| !shape.grown.is_empty());
        if self.terms[count.trips].age == 0 || !self.run.open.iter().any(grows) {
            return;
        }
        for (position, &first) in firsts.iter().enumerate() {
            let Some(during) = count.during[position].filter(|&it| it != first && it != count.range.counter) else {
                continue;
            };
            if self.terms[during].ty == Ty::U64
                && self.terms.sum(first).addends.keys().any(|it| self.run.snapshots.contains_key(it))
            {
                (count.during[position], count.after[position]) = (None, None);
            }
        }
    }

    fn slots(
        &mut self,
        call: &Activation,
        header: usize,
        entry: &[Term],
        shape: &mut Carried,
        state: &State,
    ) -> Result<Vec<Slot>> {
        // Taking a number to be unchanged would only cost a run.
        let guess = |&first: &Term| {
            let term::Info { ty, most, has_base, .. } = self.terms[first];
            match self.terms.constant(first) {
                // It may be the tag of an enum, whose other variants must not be looked at.
                _ if ty.is_int() && most <= 1 && self.run.sides != 0 => Abstraction::Flag,
                Some(2..=8) if ty.is_int() => Abstraction::Same,
                _ if has_base || ty == Ty::U8 => Abstraction::Same,
                _ => Abstraction::Plain,
            }
        };
        if shape.phis.is_empty() {
            shape.phis = entry.iter().map(guess).collect();
        }
        let mut slots = Vec::new();
        for ((&first, form), name) in entry.iter().zip(&mut shape.phis).zip(call.phi_names(header)) {
            let first = state.facts.refine(&mut self.terms, first);
            *form = self.terms.widen(form, first, &[first]).ok_or_else(|| self.not_yet(super::ADDRESS))?;
            slots.push(Slot { cell: None, form: form.clone(), first, name });
        }
        for (&(object, offset), (ty, form)) in &mut shape.cells {
            let first = self.read_cell(state, object, offset, *ty)?;
            *form = self.terms.widen(form, first, &[first]).ok_or_else(|| self.not_yet(super::ADDRESS))?;
            slots.push(Slot {
                cell: Some((object, offset)),
                form: form.clone(),
                first,
                name: self.cell_name(object, offset),
            });
        }
        Ok(slots)
    }

    fn encode_all(&mut self, slots: &[Slot], values: &[Term]) -> Vec<Term> {
        let encode = |(slot, &value): (&Slot, &Term)| {
            self.terms.encode(&slot.form, slot.first, value).expect("the form has been widened")
        };
        slots.iter().zip(values).flat_map(encode).collect()
    }

    /// Gives the phis and the cells the values that these parts stand for.
    pub(super) fn enter(
        &mut self,
        call: &mut Activation,
        header: usize,
        slots: &[Slot],
        mut parts: &[Term],
        state: &mut State,
    ) {
        let mut phis = Vec::new();
        for slot in slots {
            let own;
            (own, parts) = parts.split_at(slot.form.variables(Ty::U64).len());
            let value = self.terms.decode(&slot.form, slot.first, own);
            match slot.cell {
                Some((object, offset)) => self.write_cell(state, object, offset, value),
                None => phis.push(value),
            }
        }
        call.set_phis(header, &phis);
    }

    pub(super) fn iterate(
        &mut self,
        call: &mut Activation,
        header: usize,
        slots: &[Slot],
        parts: &[Term],
        mut state: State,
        open: Open,
    ) -> Result<Iteration> {
        let (key, edges, mut body) = ((call.context, header, self.run.sides), call.edges.len(), Vec::new());
        let known = self.learnt.loops[&key].clone();
        self.enter(call, header, slots, parts, &mut state);
        // Nothing tells which iteration this is.
        state.path.push(self.terms.atom(Ty::Bool, 1));
        self.run.open.push(Open { key, depth: state.path.len(), ..open });
        let outcome = self
            .walk(call, header, state.clone(), true, &mut body)
            .and_then(|()| self.gather(call, header, true, &mut body, 0));
        let open = self.run.open.pop().unwrap_or_default();
        let next = match outcome? {
            Some((mut last, phis)) => {
                self.end_lives(&open.born, &mut last, &phis)?;
                let values = self.carried(key, slots, &state, &last, phis)?;
                Some((last, values))
            }
            None => None,
        };
        for edge in &mut call.edges[edges..] {
            self.end_lives(&open.born, &mut edge.state, &edge.values)?;
        }
        let has_widened = self.learnt.loops[&key] != known;
        let next = next.filter(|_| !has_widened).map(|(last, values)| (last, self.encode_all(slots, &values)));
        Ok(Iteration { body, next, open, has_widened })
    }

    /// Makes sure that what an iteration has made does not outlast it.
    fn end_lives(&mut self, born: &[ObjectId], state: &mut State, values: &[Term]) -> Result<()> {
        for &id in born {
            let bytes = state.cells.remove(&(id, super::heap::ALLOCATED));
            let is_alive = bytes.is_some_and(|bytes| self.terms.constant(bytes) != Some(0));
            if matches!(self.objects[id].home, Home::Stack) {
                self.run.is_outdated |= is_alive && !std::mem::replace(&mut self.objects[id].outlasts_iteration, true);
                continue;
            }
            let held =
                self.terms.parts(values.iter().chain(state.cells.values()).copied(), |it| self.terms[it].has_base);
            if is_alive
                && self.objects[id].holder.is_none()
                && held.iter().any(|&it| matches!(self.terms[it].node, term::TermNode::Base(object, _) if object == id))
            {
                return Err(self.not_yet(super::OUTLIVES_ITERATION));
            }
        }
        Ok(())
    }

    /// The value of each slot at the back edge. Widens the loop's shape to stand for all that has changed.
    fn carried(&mut self, key: Key, slots: &[Slot], first: &State, last: &State, phis: Vec<Term>) -> Result<Vec<Term>> {
        let (mut shape, mut values) = (self.learnt.loops[&key].clone(), phis);
        for (&(object, offset), &value) in &last.cells {
            let (ty, end) = (self.terms[value].ty, offset + self.terms[value].ty.bytes());
            if first.cells.get(&(object, offset)) == Some(&value) || self.read_cell(first, object, offset, ty)? == value
            {
                continue;
            }
            let is_taken = |at: &u64| {
                shape
                    .cells
                    .range((object, 0)..=(object, *at))
                    .next_back()
                    .is_some_and(|(key, it)| key.1 + it.0.bytes() > *at)
            };
            match Vec::from_iter((offset..end).filter(|at| !is_taken(at))) {
                free if free.len() as u64 == ty.bytes() => {
                    _ = shape.cells.insert((object, offset), (ty, Abstraction::Same))
                }
                free => shape.cells.extend(free.into_iter().map(|at| ((object, at), (Ty::U8, Abstraction::Plain)))),
            }
        }
        for slot in slots {
            if let Some((object, offset)) = slot.cell {
                values.push(self.read_cell(last, object, offset, self.terms[slot.first].ty)?);
            }
        }
        for (position, (slot, value)) in slots.iter().zip(&mut values).enumerate() {
            let refined = last.facts.refine(&mut self.terms, *value);
            let same = last.facts.refine(&mut self.terms, slot.first) == refined && slot.form == Abstraction::Same;
            // What is known of a number at the back edge is for `count` to use. It would hide a reduction.
            *value = if same {
                slot.first
            } else if self.terms[*value].has_base {
                refined
            } else {
                *value
            };
            let form = self
                .terms
                .widen(&slot.form, slot.first, &[slot.first, *value])
                .ok_or_else(|| self.not_yet(super::ADDRESS))?;
            match slot.cell {
                Some(cell) => _ = shape.cells.entry(cell).and_modify(|known| known.1 = form),
                None => shape.phis[position] = form,
            }
        }
        self.learnt.loops.insert(key, shape);
        Ok(values)
    }

    /// Runs `work` while those edges are known not to be taken.
    pub(super) fn without<T>(
        &mut self,
        call: &mut Activation,
        edges: Vec<(usize, usize)>,
        work: impl FnOnce(&mut Self, &mut Activation) -> T,
    ) -> T {
        let added = Vec::from_iter(edges.into_iter().filter(|&edge| call.dead.insert(edge)));
        let result = work(self, call);
        added.iter().for_each(|edge| _ = call.dead.remove(edge));
        result
    }
}

impl Activation {
    /// Whether a block makes the only jump back to the header, as one of its two ways.
    fn is_only_latch(&self, header: usize, block: usize) -> bool {
        let body = &self.flow.blocks[header].body;
        let mut latches = body.iter().filter(|&&it| self.flow.exits[it].targets().contains(&header));
        latches.next() == Some(&block) && latches.next().is_none() && self.flow.exits[block].targets().len() == 2
    }

    /// Whether a way leads from a block out of the loop, other than at the end of an iteration.
    pub fn may_leave_early(&self, header: usize, block: usize) -> bool {
        let (body, mut seen, mut pending) = (&self.flow.blocks[header].body, BTreeSet::from([header]), vec![block]);
        while let Some(block) = pending.pop() {
            if !body.contains(&block) && !self.flow.blocks[block].is_doomed {
                return true;
            } else if seen.insert(block) && !self.is_only_latch(header, block) {
                pending.extend(self.flow.exits[block].targets());
            }
        }
        false
    }

    /// The edges from which none of these exits is reached within an iteration.
    pub fn edges_past(&self, header: usize, exits: &[(usize, usize)]) -> Vec<(usize, usize)> {
        let (body, mut head) = (&self.flow.blocks[header].body, BTreeSet::from_iter(exits.iter().map(|exit| exit.0)));
        let leads_on = |head: &BTreeSet<usize>, to: &usize| *to != header && head.contains(to);
        while let Some(&more) = body
            .iter()
            .find(|it| !head.contains(it) && self.flow.exits[**it].targets().iter().any(|to| leads_on(&head, to)))
        {
            head.insert(more);
        }
        let edges = head.iter().flat_map(|&from| self.flow.exits[from].targets().into_iter().map(move |to| (from, to)));
        edges
            .filter(|edge| !exits.contains(edge) && !leads_on(&head, &edge.1) && !self.flow.blocks[edge.1].is_doomed)
            .collect()
    }
}
