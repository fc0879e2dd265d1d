//! Writes a loop once it is known what it carries and how it counts.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::count::Count;
use super::form::Abstraction;
use super::loops::{Iteration, Marker, Open, Slot};
use super::term::{Sign, Term, TermNode};
use super::tree::{Loop, Mark, Moves, Node, Nodes, Range, Variable};
use super::walk::{Activation, State};
use super::{Raiser, Result};
use crate::ir::{BinOp, Origin, Ty};

/// A loop that is being written.
struct Writing<'a> {
    header: usize,
    slots: &'a [Slot],
    count: Option<Count>,
    mark: Mark,
    group: u32,
    /// For each part of the slots that is not solved, its variable.
    variables: Vec<Option<Variable>>,
    /// How each value that the bottom of the loop passes on is found afterwards.
    passed: Option<Vec<(Abstraction, Term, Vec<Variable>)>>,
    marker: Option<Marker>,
}

impl Raiser<'_> {
    pub(super) fn run_for_good<'s>(
        &mut self,
        call: &mut Activation,
        header: usize,
        (slots, firsts): (&'s [Slot], &[Term]),
        count: Option<Count>,
        mut state: State,
        out: &mut Nodes,
    ) -> Result<()> {
        let (group, edges, mark) =
            (self.new_label(), call.edges.len(), count.as_ref().map_or(self.mark(), |count| count.mark));
        // Only an iterator moves an address that the user has no name for.

        let name = |slot: &'s Slot| {
            if slot.name.is_empty() && matches!(slot.form, Abstraction::Offset(_)) {
                super::ITERATOR
            } else {
                &slot.name
            }
        };
        let names = slots.iter().flat_map(|slot| slot.form.variables(Ty::U64).into_iter().map(move |_| name(slot)));
        let declare = |(position, (&first, name)): (usize, (&Term, &str))| {
            count.as_ref().is_none_or(|count| count.during[position].and(count.after[position]).is_none()).then(|| {
                let variable = self.new_variable(self.terms[first].ty, name, vec![first], group);
                out.push(Node::Declare(variable, first, true));
                variable
            })
        };
        let variables = firsts.iter().zip(names).enumerate().map(declare).collect();
        let mut writing = Writing { header, slots, count, mark, group, variables, passed: None, marker: None };
        if writing.count.as_ref().is_some_and(|count| !count.rotation.is_empty()) {
            self.write_rounds(call, &mut writing, &state, out)?;
        } else {
            let mut body = self.write_iteration(call, &mut writing, None, &state, out)?;
            for range in writing.count.iter().flat_map(|count| count.inner.iter().rev()) {
                let origin = self.origin_of_loop(call, &writing);
                let (range, hints) = (Some(range.clone()), Default::default());
                body = vec![Node::Loop(Box::new(Loop { range, body, hints, origin, mark, is_incidental: false }))];
            }
            let range = writing.count.as_ref().map(|count| count.range.clone());
            out.push(self.loop_node(call, &writing, range, body));
        }
        state.effects += 1;
        for edge in &mut call.edges[edges..] {
            (edge.is_early, edge.state.effects) = (writing.count.is_some(), edge.state.effects + 1);
        }
        if let Some(within) = call.edges[edges..].first().map(|edge| edge.state.path[state.path.len()]) {
            state.path.push(self.terms.not(within));
        }
        self.leave_counted(call, writing, state, out)
    }

    fn loop_node(&mut self, call: &Activation, writing: &Writing, mut range: Option<Range>, body: Nodes) -> Node {
        let marker = writing.marker.as_ref();
        if let Some(range) = range.as_mut().filter(|range| !range.name.is_empty()) {
            range.name = marker.map(|marker| marker.name.clone()).unwrap_or_default();
        }
        let is_copy = super::reason::is_copy(&self.program.frames(call.location(writing.header)));
        let is_few = range
            .as_ref()
            .and_then(|it| self.terms.constant(it.end))
            .is_some_and(|it| it <= super::short::MAX_WRITTEN_OUT as u128);
        let is_incidental = is_copy
            || is_few && marker.is_none() && self.run.open.is_empty()
            || call.is_math
            || writing.count.as_ref().is_some_and(|count| !count.rotation.is_empty());
        let (hints, origin) =
            (marker.map(|marker| marker.hints).unwrap_or_default(), self.origin_of_loop(call, writing));
        Node::Loop(Box::new(Loop { range, body, hints, origin, mark: writing.mark, is_incidental }))
    }

    /// The body once. `step` has its place in a round and its number among all iterations.
    fn write_iteration(
        &mut self,
        call: &mut Activation,
        writing: &mut Writing,
        step: Option<(usize, Term)>,
        state: &State,
        out: &mut Nodes,
    ) -> Result<Nodes> {
        let (mut block, mut inside, count) = (Vec::new(), state.clone(), writing.count.as_ref());
        let (mut solved, mut facts) =
            count.map_or((vec![None; writing.variables.len()], Vec::new()), |it| (it.during.clone(), it.facts.clone()));
        if let Some((count, (step, number))) = count.zip(step) {
            let number = self.terms.cast(Sign::Unsigned, number, self.terms[count.range.counter].ty);
            let values = &mut HashMap::from([(count.range.counter, self.terms.add(count.range.start, number))]);
            solved
                .iter_mut()
                .flatten()
                .chain(&mut facts)
                .for_each(|it| *it = self.terms.substitute(*it, count.mark.age, values));
            count.rotation[step].iter().for_each(|&(position, value)| solved[position] = Some(value));
        }
        facts.into_iter().for_each(|fact| self.assume(&mut inside, fact));
        let parts = Vec::from_iter(
            solved
                .iter()
                .zip(&writing.variables)
                .filter_map(|(solved, variable)| solved.or(variable.map(|it| self.read(it, &mut block)))),
        );

        let (dead, bottom) = count.map_or((Vec::new(), None), |count| {
            (count.exits.clone(), count.exits.first().copied().filter(|_| count.is_at_bottom))
        });
        let most = count
            .and_then(|count| self.upper_bound(count.trips, &state.facts))
            .filter(|bound| bound.is_sure)
            .map(|bound| bound.term);
        let number = count.map(|count| step.map_or(count.number, |step| step.1));
        let (outer, open) = (
            std::mem::replace(&mut call.leaving, bottom.map(|edge| (edge, Vec::new()))),
            Open {
                most,
                number,
                can_end_early: count.is_some_and(|it| it.can_end_early),
                is_peeled: step.is_none() && count.is_some_and(|it| it.is_peeled),
                rotates: step.is_some(),
                late_digits: count.and_then(|it| Some((it.late_digits?, it.mark.age))),
                ..Open::default()
            },
        );
        let run = self
            .without(call, dead, |this, call| this.iterate(call, writing.header, writing.slots, &parts, inside, open));
        let (Iteration { body, next, open, has_widened }, leaving) =
            (run?, std::mem::replace(&mut call.leaving, outer));
        if has_widened {
            self.run.is_outdated = true;
            return Err(self.unsupported("what this loop carries could not be followed"));
        }
        writing.marker = writing.marker.take().or(open.marker);
        block.extend(body);
        // What a loop of the user's carries and has no name is the state of its iterator.
        for variable in writing.variables.iter().flatten().filter(|_| writing.marker.is_some()) {
            let name = &mut self.run.variables[variable.0 as usize].name;
            *name = if name.is_empty() { super::ITERATOR.to_owned() } else { std::mem::take(name) };
        }
        let Some((_, nexts)) = next else { return Ok(block) };
        let is_lowered = |(&part, &next): (&Term, &Term)| self.terms.constant(next) == Some(0) && part != next;
        if writing.count.as_ref().is_none_or(|count| count.exits.is_empty())
            && writing.marker.is_none()
            && (parts.iter().zip(&nexts).any(is_lowered) || self.is_in_library())
            && let Entry::Vacant(vacant) = self.learnt.runs_once.entry((call.context, writing.header, self.run.sides))
        {
            vacant.insert(true);
            self.run.is_outdated = true;
        }

        let mut moves = Moves::new();
        for (position, variable) in
            writing.variables.iter().enumerate().filter_map(|(position, it)| Some((position, (*it)?)))
        {
            self.run.variables[variable.0 as usize].sources.push(nexts[position]);
            if solved[position].is_none() {
                self.coalesce(variable, parts[position], nexts[position], &mut HashSet::from([writing.group]));
            }
            moves.push((variable, nexts[position]));
            if let Some(&at @ Some(_)) = self.run.computed.get(&nexts[position]).filter(|_| self.run.callers.is_empty())
            {
                let frames = self.program.frames(at);
                if frames
                    .iter()
                    .rev()
                    .take_while(|it| it.is_std())
                    .any(|it| it.function.starts_with("next") || it.function.starts_with("nth"))
                {
                    super::ITERATOR.clone_into(&mut self.run.variables[variable.0 as usize].name);
                }
                self.run.at = at;
                let origin = self.origin(true);
                self.run.carried.insert(nexts[position], origin);
            }
        }
        // What a loop passes on from its last iteration is carried too, unless it follows from the count.
        if let Some((count, (_, values))) = count.zip(leaving) {
            let pass = |value| match count.in_last_iteration(&mut self.terms, value) {
                Some(known) => Ok((Abstraction::Same, known, Vec::new())),
                None => self.carry_out(value, writing.slots, &mut moves, writing.group, (writing.mark, out)),
            };
            writing.passed = Some(values.into_iter().map(pass).collect::<Result<_>>()?);
        }
        block.push(Node::Assign(moves, self.origin_of_loop(call, writing)));
        Ok(block)
    }

    /// A loop over whole rounds, in each step of which every address is in a known object, and the steps that are left.
    fn write_rounds(
        &mut self,
        call: &mut Activation,
        writing: &mut Writing,
        state: &State,
        out: &mut Nodes,
    ) -> Result<()> {
        let Some((period, trips)) = writing.count.as_ref().map(|count| (count.rotation.len(), count.trips)) else {
            return Ok(());
        };
        let (steps, counter) = (self.terms.size(period as u64), self.terms.atom(Ty::U64, u128::MAX));
        let [end, rest] = [BinOp::Div, BinOp::Rem].map(|op| self.terms.binary(op, Sign::Unsigned, trips, steps));
        let mut write = |this: &mut Self, round: Term, step: usize, out: &mut Nodes| {
            let first = this.terms.mul(round, steps);
            let number = this.terms.plus(first, step as i128);
            this.write_iteration(call, writing, Some((step, number)), state, out)
        };
        let (mut body, mut left_over) = (Vec::new(), Vec::new());
        for step in 0..period {
            body.extend(write(self, counter, step, out)?);
        }
        for step in 0..period - 1 {
            let position = self.terms.size(step as u64);
            let runs = self.terms.lt(Sign::Unsigned, position, rest);
            left_over.push((runs, write(self, end, step, out)?));
        }
        let range =
            Range { counter, sign: Sign::Unsigned, start: Term::ZERO, end, inclusive: false, name: String::new() };
        out.push(self.loop_node(call, writing, Some(range), body));
        out.extend(left_over.into_iter().map(|(runs, block)| Node::If(runs, block, Vec::new(), writing.mark)));
        Ok(())
    }

    fn read(&mut self, variable: Variable, out: &mut Nodes) -> Term {
        let atom = self.snapshot(variable, u128::MAX);
        out.push(Node::Read(atom, variable));
        atom
    }

    /// Takes the way out that the count stands for.
    fn leave_counted(
        &mut self,
        call: &mut Activation,
        writing: Writing,
        mut state: State,
        out: &mut Nodes,
    ) -> Result<()> {
        let Writing { header, slots, count: Some(count), variables, passed, .. } = writing else { return Ok(()) };
        let Some(&edge) = count.exits.first() else {
            self.bail_unless(Term::FALSE, None, out);
            return Ok(());
        };
        let finals = Vec::from_iter(
            count
                .after
                .iter()
                .zip(&variables)
                .filter_map(|(solved, variable)| solved.or(variable.map(|it| self.read(it, out)))),
        );
        self.enter(call, header, slots, &finals, &mut state);
        if !count.is_at_bottom {
            let rest = call.edges_past(header, &count.exits);
            return self.without(call, rest, |this, call| this.walk(call, header, state, true, out));
        }
        let mut values = Vec::new();
        for (form, anchor, holders) in passed.iter().flatten() {
            let known = |holder: &Variable| {
                variables.iter().position(|it| *it == Some(*holder)).map(|position| finals[position])
            };
            let parts = Vec::from_iter(holders.iter().map(|it| known(it).unwrap_or_else(|| self.read(*it, out))));
            values.push(self.terms.decode(form, *anchor, &parts));
        }
        if passed.is_some() {
            self.jump(call, edge, values, state, out)?;
        }
        Ok(())
    }

    /// The variables that hold a value of the last iteration afterwards.
    fn carry_out(
        &mut self,
        value: Term,
        slots: &[Slot],
        moves: &mut Vec<(Variable, Term)>,
        group: u32,
        (mark, out): (Mark, &mut Nodes),
    ) -> Result<(Abstraction, Term, Vec<Variable>)> {
        for slot in slots.iter().filter(|slot| self.terms[slot.first].ty == self.terms[value].ty).collect::<Vec<_>>() {
            let parts = self.terms.encode(&slot.form, slot.first, value).unwrap_or_default();
            let holders: Option<Vec<_>> =
                parts.iter().map(|part| moves.iter().find(|it| it.1 == *part).map(|it| it.0)).collect();
            if let Some(holders) = holders.filter(|holders| !holders.is_empty()) {
                return Ok((slot.form.clone(), slot.first, holders));
            }
        }
        let anchor = self.anchor(&[value], mark);
        let form =
            self.terms.widen(&Abstraction::Same, anchor, &[value]).ok_or_else(|| self.not_yet(super::ADDRESS))?;
        let mut holders = Vec::new();
        for part in self.terms.encode(&form, anchor, value).expect("the form was made for this value") {
            let (variable, nothing) = (
                self.new_variable(self.terms[part].ty, "", vec![part], group),
                self.terms.undefined(self.terms[part].ty),
            );
            out.push(Node::Declare(variable, nothing, true));
            moves.push((variable, part));
            holders.push(variable);
        }
        Ok((form, anchor, holders))
    }

    /// Merges with a loop's variable those of the branches and inner loops that its value passes through on the way from
    /// `first` to `value`, so that a sum has one accumulator. Says whether there is such a way.
    fn coalesce(&mut self, variable: Variable, first: Term, value: Term, groups: &mut HashSet<u32>) -> bool {
        let operands = match self.terms[value].node {
            TermNode::Binary(BinOp::Add, _, a, b)
                if self.terms[value].ty == Ty::U64 && self.terms[a].age > self.terms[first].age =>
            {
                Vec::from_iter([a, b].into_iter().filter(|it| self.run.snapshots.contains_key(it) || *it == a))
            }
            _ => Vec::new(),
        };
        let inner = self.run.snapshots.get(&value).copied().filter(|_| self.terms[value].age > self.terms[first].age);
        let Some(inner) = inner.map(|it| self.representative(it)) else {
            let mut through = |it: Term| self.coalesce(variable, first, it, groups);
            return value == first || operands.into_iter().any(&mut through);
        };
        if inner == variable || !groups.insert(self.run.variables[inner.0 as usize].group) {
            return inner == variable;
        }
        let members = Vec::from_iter(
            (inner.0..self.run.variables.len() as u32).map(Variable).filter(|&it| self.representative(it) == inner),
        );
        let sources = Vec::from_iter(members.iter().flat_map(|it| self.run.variables[it.0 as usize].sources.clone()));
        let is_on_the_way =
            sources.into_iter().filter(|&source| self.coalesce(variable, first, source, groups)).count() > 0;
        let info = &mut self.run.variables[inner.0 as usize];
        if is_on_the_way {
            info.alias = Some(variable);
        } else {
            groups.remove(&info.group);
        }
        is_on_the_way
    }

    pub(super) fn representative(&self, variable: Variable) -> Variable {
        self.run.variables[variable.0 as usize].alias.map_or(variable, |outer| self.representative(outer))
    }

    fn origin_of_loop(&mut self, call: &Activation, writing: &Writing) -> Origin {
        if let Some(marker) = &writing.marker {
            return marker.origin;
        }
        self.run.at =
            call.flow.blocks[writing.header].body.iter().find_map(|&block| call.location(block)).or(self.run.at);
        self.origin(false)
    }
}
