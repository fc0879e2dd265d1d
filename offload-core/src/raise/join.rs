//! Where ways through the code meet again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::form::Abstraction;
use super::object::ObjectId;
use super::term::{self, Term};
use super::tree::{self, Mark, Node, Nodes, Variable, VariableInfo};
use super::walk::{Edge, State};
use super::{Raiser, Result};
use crate::ir::{BinOp, Ty, UnOp};

/// The most operations that are done on all ways so that a branch can be a choice between values.
const MAX_SPECULATED: usize = 24;

/// A phi's part or a cell, with its value on each way.
struct Merged {
    values: Vec<Term>,
    name: String,
}

impl Raiser<'_> {
    /// Ends the scope that these edges leave, which starts somewhere in `out[start..]`. Gives the state after it, and the
    /// values of the phis, whose parts have those names.
    pub(super) fn join(
        &mut self,
        mut edges: Vec<Edge>,
        names: &[String],
        out: &mut Nodes,
        start: usize,
    ) -> Result<(State, Vec<Term>)> {
        let label = edges[0].label;
        let Some((start, mark)) = tree::fork(out, start, label) else {
            let only = edges.swap_remove(0);
            return Ok((only.state, only.values));
        };
        let phi = |(at, name): (usize, &String)| Merged {
            values: edges.iter().map(|edge| edge.values[at]).collect(),
            name: name.clone(),
        };
        let mut slots = Vec::from_iter(names.iter().enumerate().map(phi));
        let cells = self.unsettled_cells(&edges, mark);
        for &(object, offset, ty) in &cells {
            let values =
                edges.iter().map(|edge| self.read_cell(&edge.state, object, offset, ty)).collect::<Result<_>>()?;
            slots.push(Merged { values, name: self.cell_name(object, offset) });
        }

        let body = out.split_off(start);
        let is_pure = !tree::any(&body, &|node| {
            matches!(node, Node::Store(..) | Node::Load(..) | Node::Loop(_) | Node::Check { .. })
        });
        let mut body = body;
        let mut values = match self.unguarded(&edges, &slots, &mut body) {
            Some(taken) => {
                out.append(&mut body);
                slots.iter().map(|slot| slot.values[taken]).collect()
            }
            None => self.merge(&edges, slots, mark, is_pure, (label, body), out)?,
        };

        let shared = (0..edges[0].state.path.len())
            .take_while(|&at| edges.iter().all(|it| it.state.path.get(at) == edges[0].state.path.get(at)))
            .count();
        let reached = self.reached(&Vec::from_iter(edges.iter().map(|edge| &edge.state.path[shared..])));
        let mut state = edges.swap_remove(0).state;
        state.path.truncate(shared);
        state.path.extend((reached != Term::TRUE).then_some(reached));
        for other in &edges {
            state.facts.keep_common(&other.state.facts);
            state.loads.retain(|load| other.state.loads.contains(load));
            state.effects = state.effects.max(other.state.effects);
        }
        state.loads.retain(|load| self.terms[load.1].age <= mark.age);
        for (&(object, offset, _), value) in cells.iter().zip(values.split_off(names.len())) {
            self.write_cell(&mut state, object, offset, value);
        }
        Ok((state, values))
    }

    /// Takes away a test that only skips a loop which would do nothing, as `fold` has for an empty slice. Gives the edge
    /// that remains.
    fn unguarded(&mut self, edges: &[Edge], slots: &[Merged], body: &mut Nodes) -> Option<usize> {
        let ([Node::If(cond, yes, no, mark)], 2) = (&mut body[..], edges.len()) else { return None };
        let is_idle = |node: &Node| matches!(node, Node::Value(_) | Node::Read(..) | Node::Declare(_, _, true));
        let (skips, way) = if yes.len() < no.len() { (*cond, [yes, no]) } else { (self.terms.not(*cond), [no, yes]) };
        let [[skipped @ .., Node::Jump { moves, .. }], [taken @ .., Node::Jump { .. }]] = [&way[0][..], &way[1][..]]
        else {
            return None;
        };
        let [Node::Loop(repeated)] = Vec::from_iter(skipped.iter().chain(taken).filter(|it| !is_idle(it)))[..] else {
            return None;
        };
        let (range, empty) = (
            repeated.range.as_ref().filter(|range| !range.inclusive)?,
            edges.iter().position(|edge| edge.moves == *moves)?,
        );
        (!tree::any(skipped, &|it| !is_idle(it))
            && !tree::any(&repeated.body, &|it| matches!(it, Node::Jump { label, .. } if *label == edges[0].label)))
        .then_some(())?;
        let runs = self.terms.lt(range.sign, range.start, range.end);
        (self.terms.not(runs) == skips).then_some(())?;
        let mut firsts = HashMap::new();
        for node in taken {
            if let Node::Read(atom, variable) = node {
                firsts.insert(*atom, self.run.variables[variable.0 as usize].sources[0]);
            }
        }
        let facts = &edges[empty].state.facts;
        for slot in slots.iter().filter(|slot| !self.terms.is_undefined(slot.values[empty])).collect::<Vec<_>>() {
            let unchanged = self.terms.substitute(slot.values[1 - empty], mark.age, &mut firsts);
            let [a, b] = [unchanged, slot.values[empty]].map(|it| facts.refine(&mut self.terms, it));
            let same = self.terms.select(skips, b, a) == a;
            same.then_some(())?;
        }
        let mut taken = std::mem::take(way[1]);
        taken.pop();
        *body = taken;
        Some(1 - empty)
    }

    /// The bytes that differ between the edges or that the scope has computed, in pieces that no edge divides.
    fn unsettled_cells(&self, edges: &[Edge], mark: Mark) -> Vec<(ObjectId, u64, Ty)> {
        let mut pieces: BTreeMap<ObjectId, BTreeSet<(u64, Ty)>> = BTreeMap::new();
        for (key, &value) in edges.iter().flat_map(|edge| &edge.state.cells) {
            if self.terms[value].age > mark.age || edges.iter().any(|edge| edge.state.cells.get(key) != Some(&value)) {
                pieces.entry(key.0).or_default().insert((key.1, self.terms[value].ty));
            }
        }
        let mut cells = Vec::new();
        for (object, pieces) in pieces {
            let cuts = Vec::from_iter(BTreeSet::from_iter(pieces.iter().flat_map(|(at, ty)| [*at, at + ty.bytes()])));
            for (&from, &to) in cuts.iter().zip(&cuts[1..]) {
                match pieces.iter().rfind(|(at, ty)| *at == from && at + ty.bytes() == to) {
                    Some(&(_, ty)) => cells.push((object, from, ty)),
                    None if pieces.iter().any(|(at, ty)| *at <= from && to <= at + ty.bytes()) => {
                        cells.extend(super::memory::integers(from, to).map(|(at, ty)| (object, at, ty)));
                    }
                    None => {}
                }
            }
        }
        cells
    }

    /// Appends the scope, and gives the value of each slot after it.
    fn merge(
        &mut self,
        edges: &[Edge],
        mut slots: Vec<Merged>,
        mark: Mark,
        is_pure: bool,
        scope: (u32, Nodes),
        out: &mut Nodes,
    ) -> Result<Vec<Term>> {
        let paths = Vec::from_iter(edges.iter().map(|edge| &edge.state.path[..]));
        let mut choices = Vec::new();
        for slot in &mut slots {
            if slot.values.iter().any(|value| *value != slot.values[0]) {
                slot.values
                    .iter_mut()
                    .zip(edges)
                    .for_each(|(value, edge)| *value = edge.state.facts.refine(&mut self.terms, *value));
            }
            let ways = Vec::from_iter(
                paths.iter().copied().zip(slot.values.iter().copied()).filter(|way| !self.terms.is_undefined(way.1)),
            );
            let choice = if ways.is_empty() { slot.values[0] } else { self.choose(&ways) };
            choices.push(choice);
        }
        let is_at_hand = |terms: &term::Terms, it: Term| terms[it].age <= mark.age;
        let new = self.terms.parts(choices.iter().copied(), |it| it.0 >= mark.terms);
        let is_costly = |&it: &Term| match self.terms[it].node {
            term::TermNode::Binary(BinOp::Div | BinOp::Rem, _, _, by) => self.terms.constant(by).is_none(),
            node => matches!(node, term::TermNode::Unary(UnOp::Sqrt, _)),
        };
        let is_cheap = new.iter().filter(|&&it| self.terms[it].node.operands().next().is_some()).count()
            <= MAX_SPECULATED + 2 * slots.len();
        let all_chosen =
            is_pure && is_cheap && !new.iter().any(is_costly) && choices.iter().all(|&it| is_at_hand(&self.terms, it));

        let (group, mut reads, mut values) = (self.new_label(), Vec::new(), Vec::new());
        for (slot, choice) in slots.into_iter().zip(choices) {
            let is_one_of_them = slot.values.contains(&choice)
                && slot.values.iter().all(|&it| it == choice || self.terms.is_undefined(it));
            let is_of_objects =
                self.terms[choice].has_base && matches!(self.terms[choice].node, term::TermNode::Select(..));
            if is_at_hand(&self.terms, choice)
                && (all_chosen
                    || is_one_of_them
                    || is_of_objects
                    || self.terms.is_among_constants(choice) && self.terms[choice].ty == Ty::U8
                    || self.terms[choice].age == 0 && !self.terms[choice].ty.is_float())
            {
                values.push(choice);
                continue;
            }
            let anchor = self.anchor(&slot.values, mark);
            let form = self
                .terms
                .widen(&Abstraction::Same, anchor, &slot.values)
                .ok_or_else(|| self.not_yet(super::ADDRESS))?;
            let encode = |it: &Term| self.terms.encode(&form, anchor, *it).expect("the form was made for these values");
            let encoded = Vec::from_iter(slot.values.iter().map(encode));
            let mut parts = Vec::new();
            for (at, ty) in form.variables(self.terms[anchor].ty).into_iter().enumerate() {
                let sources = Vec::from_iter(encoded.iter().map(|parts| parts[at]));
                let ways = Vec::from_iter(
                    paths.iter().copied().zip(sources.iter().copied()).filter(|way| !self.terms.is_undefined(way.1)),
                );
                let old = ways
                    .iter()
                    .map(|way| way.1)
                    .filter(|&it| is_at_hand(&self.terms, it))
                    .min_by_key(|it| (self.terms.constant(*it).is_some(), it.0));
                let most = ways.iter().map(|way| self.terms[way.1].most).max().unwrap_or(0);
                let variable = self.new_variable(ty, &slot.name, sources.clone(), group);
                out.push(Node::Declare(variable, old.unwrap_or_else(|| self.terms.undefined(ty)), false));
                edges
                    .iter()
                    .zip(sources)
                    .for_each(|(edge, source)| self.run.moves[edge.moves].push((variable, source)));
                let atom = self.snapshot(variable, most);
                if let Some(meaning) = (!ways.is_empty() && !ty.is_float())
                    .then(|| self.choose(&ways))
                    .filter(|&it| is_at_hand(&self.terms, it))
                {
                    self.terms.set_meaning(atom, meaning);
                }
                reads.push(Node::Read(atom, variable));
                parts.push(atom);
            }
            values.push(self.terms.decode(&form, anchor, &parts));
        }
        out.push(Node::Scope(scope.0, scope.1, mark));
        out.extend(reads);
        Ok(values)
    }

    /// What the values share and what is in scope after them all, if they are addresses.
    pub(super) fn anchor(&mut self, values: &[Term], mark: Mark) -> Term {
        let mut sums = Vec::from_iter(values.iter().filter(|&&it| self.terms[it].has_base).copied())
            .into_iter()
            .map(|it| self.terms.sum(it))
            .collect::<Vec<_>>();
        let Some(first) = sums.pop() else { return self.terms.undefined(self.terms[values[0]].ty) };
        let shared =
            sums.iter().fold(first.only(|it, _| self.terms[it].age <= mark.age), |all, sum| all.shared_with(sum));
        if !shared.addends.keys().any(|&it| self.terms[it].has_base) {
            return self.terms.undefined(self.terms[values[0]].ty);
        }
        let step = sums.iter().fold(first.variable().minus(&shared).divisor(), |all, sum| {
            super::sum::gcd(all, sum.minus(&first).divisor())
        });
        self.terms.total(&shared.plus_constant(first.constant.rem_euclid(step.max(1))), Ty::U64)
    }

    /// The value of the way that was taken, given the conditions along each.
    fn choose(&mut self, ways: &[(&[Term], Term)]) -> Term {
        let (path, value) = ways[0];
        if ways.iter().all(|way| way.1 == value) {
            return value;
        }
        let shared = (0..path.len()).take_while(|&at| ways.iter().all(|way| way.0.get(at) == Some(&path[at]))).count();
        let ways = Vec::from_iter(ways.iter().map(|(path, value)| (&path[shared..], *value)));
        let Some(&cond) = path.get(shared) else { return self.terms.atom(self.terms[value].ty, u128::MAX) };
        let opposite = self.terms.not(cond);
        let (yes, no): (Vec<(&[Term], Term)>, Vec<_>) = ways.iter().partition(|way| way.0.first() == Some(&cond));
        let (cond, yes, no) = match no.iter().all(|way| way.0.first() == Some(&opposite)) {
            true => (cond, self.choose(&yes), self.choose(&no)),
            false => (self.terms.all(ways[0].0.iter().copied()), value, self.choose(&ways[1..])),
        };
        self.terms.select(cond, yes, no)
    }

    /// That one of the ways was taken.
    fn reached(&mut self, paths: &[&[Term]]) -> Term {
        let Some(first) = paths.first() else { return Term::FALSE };
        if paths.iter().any(|path| path.is_empty()) {
            return Term::TRUE;
        }
        let (same, others): (Vec<&[Term]>, Vec<_>) = paths.iter().partition(|path| path[0] == first[0]);
        let (rest, others) = (self.reached(&Vec::from_iter(same.iter().map(|path| &path[1..]))), self.reached(&others));
        let own = self.terms.and(first[0], rest);
        self.terms.or(own, others)
    }

    pub(super) fn new_variable(&mut self, ty: Ty, name: &str, sources: Vec<Term>, group: u32) -> Variable {
        self.run.variables.push(VariableInfo { ty, name: name.to_owned(), alias: None, sources, group });
        Variable(self.run.variables.len() as u32 - 1)
    }

    /// An atom for a `Read` of the variable.
    pub(super) fn snapshot(&mut self, variable: Variable, most: u128) -> Term {
        let atom = self.terms.atom(self.run.variables[variable.0 as usize].ty, most);
        self.run.snapshots.insert(atom, variable);
        atom
    }
}
