//! Runs a function on terms in place of numbers, block by block, and writes structured code as it goes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::facts::Conditions;
use super::flow::Flow;
use super::object::ObjectId;
use super::term::{Sign, Term};
use super::tree::{Element, Mark, Node, Nodes};
use super::{Raiser, Result};
use crate::bitcode::{self, Function, Location, Opcode, SsaOperand, Symbol, Terminator, ValueType};
use crate::ir::Ty;

/// A `match` with more arms than this is divided in halves.
const MAX_CHAIN: usize = 6;
/// How deeply branches may nest.
const MAX_NESTING: usize = 200;

#[derive(Clone, Default)]
pub struct State {
    /// The values in objects, by offset. Bytes that are not here are as they were when the region started.
    pub cells: BTreeMap<(ObjectId, u64), Term>,
    /// The conditions of the branches that lead here.
    pub path: Vec<Term>,
    pub facts: Conditions,
    /// The elements that have been loaded and not changed since.
    pub loads: Vec<(Element, Term)>,
    /// Grows with each store and each loop.
    pub effects: u32,
}

/// A jump to a joined block, or back to a loop's header.
#[derive(Clone)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub is_back: bool,
    pub label: u32,
    pub moves: usize,
    pub state: State,
    /// The parts of all the target's phis.
    pub values: Vec<Term>,
    /// It leaves a counted loop before the end.
    pub is_early: bool,
}

/// One call of a function.
pub struct Activation {
    pub function: Rc<Function>,
    pub flow: Rc<Flow>,
    /// Tells it from other calls of the function.
    pub context: u32,
    /// The scalars of each value.
    pub values: Vec<Vec<Term>>,
    /// The edges whose targets have not been reached yet.
    pub edges: Vec<Edge>,
    pub labels: HashMap<(usize, bool), u32>,
    /// The edges that are known not to be taken.
    pub dead: HashSet<(usize, usize)>,
    /// What the edge that ends a loop at its bottom would have passed on.
    pub leaving: Option<((usize, usize), Vec<Term>)>,
    /// It is one of the float functions, whose products must be rounded as they are written.
    pub is_math: bool,
}

/// The block to go on with.
type Next = Option<(usize, State)>;

/// The type that holds an integer of that many bits, with the others clear.
pub fn container(bits: u32) -> Ty {
    if bits == 1 { Ty::Bool } else { Ty::int(bits.max(8).next_power_of_two(), false) }
}

/// The scalars of a value, each with its offset in memory.
pub fn scalars(shape: &ValueType) -> Vec<(u64, &ValueType)> {
    let ValueType::Many(parts) = shape else { return vec![(0, shape)] };
    parts
        .iter()
        .flat_map(|(start, part)| scalars(part).into_iter().map(move |(offset, it)| (start + offset, it)))
        .collect()
}

impl Raiser<'_> {
    pub(super) fn type_of(&self, shape: &ValueType) -> Result<Ty> {
        match shape {
            ValueType::Int(bits) => Ok(container(*bits)),
            // Only its bits are kept.
            ValueType::Float(16) => Ok(Ty::U16),
            ValueType::Float(32) => Ok(Ty::F32),
            ValueType::Float(_) => Ok(Ty::F64),
            ValueType::Pointer => Ok(Ty::U64),
            _ => Err(self.unsupported("kernels do not have a type that this uses")),
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { age: self.terms.now(), terms: self.terms.count() }
    }

    pub(super) fn new_label(&mut self) -> u32 {
        self.run.labels += 1;
        self.run.labels
    }

    /// Runs a function to its end. `None` if it does not return.
    pub(super) fn call(
        &mut self,
        symbol: Symbol,
        context: u32,
        arguments: Vec<Vec<Term>>,
        is_math: bool,
        state: State,
        out: &mut Nodes,
    ) -> Result<Option<(State, Vec<Term>)>> {
        let function = self.learnt.stacked.get(&symbol).cloned().map_or_else(|| self.program.function(symbol), Ok);
        let function = function.map_err(|problem| self.unsupported(&problem))?;
        if !self.flows.contains_key(&symbol) {
            let flow = Flow::of(&function).ok_or_else(|| self.unsupported("its control flow is too tangled"))?;
            self.flows.insert(symbol, Rc::new(flow));
        }
        let mut values = arguments;
        values.resize(function.shapes.len() + 1, Vec::new());
        let (flow, edges, labels, dead) = (self.flows[&symbol].clone(), Vec::new(), HashMap::new(), HashSet::new());
        let mut call = Activation { function, flow, context, values, edges, labels, dead, leaving: None, is_math };
        let (start, end) = (out.len(), call.flow.end());
        self.walk(&mut call, 0, state, false, out)?;
        let Some((_, state)) = self.arrive(&mut call, end, out, start)? else { return Ok(None) };
        Ok(Some((state, call.values.pop().unwrap_or_default())))
    }

    /// Appends a block and all that it dominates. If `is_inside`, it is a loop's header and the loop is not wanted.
    pub(super) fn walk(
        &mut self,
        call: &mut Activation,
        block: usize,
        state: State,
        mut is_inside: bool,
        out: &mut Nodes,
    ) -> Result<()> {
        let (flow, function) = (call.flow.clone(), call.function.clone());
        let (mut next, mut pending, mut way_out) = (Some((block, state)), Vec::new(), None);
        loop {
            let Some((block, mut state)) = next.take() else {
                let Some((target, start)) = pending.pop() else { return Ok(()) };
                let is_early = call.edges.iter().all(|edge| edge.to != target || edge.is_early);
                way_out = is_early.then_some((call.context, target));
                next = self.arrive(call, target, out, start)?;
                continue;
            };
            let place = &flow.blocks[block];
            if !place.body.is_empty() && !std::mem::take(&mut is_inside) {
                pending.extend(place.after.iter().rev().map(|&target| (target, out.len())));
                self.repeat(call, block, state, out)?;
                continue;
            }
            pending.extend(place.within.iter().rev().map(|&target| (target, out.len())));
            let around =
                self.run.open.last().filter(|open| open.key.0 == call.context && state.path.len() > open.depth);
            let header = around.map(|open| open.key.1);
            let mut run = || {
                for instruction in &function.blocks[block].instructions {
                    if !self.execute(call, instruction, &mut state, out)? {
                        return Ok(None);
                    }
                }
                self.leave(call, block, std::mem::take(&mut state), out)
            };
            next = run().map_err(|why| {
                let is_rare = header.is_some_and(|header| call.may_leave_early(header, block));
                let rare = way_out.or(is_rare.then_some((call.context, block)));
                self.learnt.blame(why, rare, &mut self.run.is_outdated)
            })?;
        }
    }

    /// Joins the edges that lead to a block from before it.
    fn arrive(&mut self, call: &mut Activation, block: usize, out: &mut Nodes, start: usize) -> Result<Next> {
        let Some((state, values)) = self.gather(call, block, false, out, start)? else { return Ok(None) };
        call.set_phis(block, &values);
        Ok(Some((block, state)))
    }

    pub(super) fn gather(
        &mut self,
        call: &mut Activation,
        block: usize,
        is_back: bool,
        out: &mut Nodes,
        start: usize,
    ) -> Result<Option<(State, Vec<Term>)>> {
        let edges = Vec::from_iter(call.edges.extract_if(.., |edge| (edge.to, edge.is_back) == (block, is_back)));
        call.labels.remove(&(block, is_back));
        if edges.is_empty() { Ok(None) } else { self.join(edges, &call.phi_names(block), out, start).map(Some) }
    }

    pub(super) fn operand(&mut self, call: &Activation, operand: &SsaOperand) -> Result<Vec<Term>> {
        Ok(match operand {
            SsaOperand::Value(id) => call.values[*id].clone(),
            SsaOperand::Bits(shape, bits) => vec![self.terms.bits(self.type_of(shape)?, *bits)],
            SsaOperand::Undefined(shape) => vec![self.terms.undefined(self.type_of(shape)?)],
            SsaOperand::Symbol(symbol, offset) => vec![self.address_of(*symbol, *offset)],
            SsaOperand::Many(_, parts) => {
                parts.iter().map(|part| self.operand(call, part)).collect::<Result<Vec<_>>>()?.concat()
            }
            SsaOperand::Unknown => {
                return Err(self.unsupported(super::processor::NO_ASSEMBLY));
            }
        })
    }

    fn leave(&mut self, call: &mut Activation, block: usize, state: State, out: &mut Nodes) -> Result<Next> {
        self.run.at = call.function.blocks[block].at.or(self.run.at);
        match &call.flow.clone().exits[block] {
            Terminator::Jump(to) => self.go(call, block, *to, state, out),
            Terminator::Switch(value, cases, other) => {
                let value = self.operand(call, value)?[0];
                let is_open = |to: &usize| call.is_possible(block, *to);
                let mut cases = Vec::from_iter(cases.iter().copied().filter(|case| case.1 != *other));
                cases.sort_unstable();
                let (open, closed): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| is_open(&case.1));
                let (mut state, mut cases, mut other) = (state, open, Some(*other).filter(is_open));
                for (bits, to) in closed {
                    self.note_leaving(call, block, to)?;
                    let is_this = self.terms.is(value, bits as i128);
                    let is_another = self.terms.not(is_this);
                    self.assume(&mut state, is_another);
                }
                if other.is_none() {
                    call.flow.clone().exits[block]
                        .targets()
                        .into_iter()
                        .try_for_each(|to| self.note_leaving(call, block, to))?;
                    if let [(bits, _)] = cases[..] {
                        let is_this = self.terms.is(value, bits as i128);
                        self.assume(&mut state, is_this);
                    }
                    other = cases.pop().map(|case| case.1);
                }
                match other {
                    Some(other) => self.switch(call, block, (value, &cases, other), state, out),
                    None => Ok(None),
                }
            }
            Terminator::Unreachable | Terminator::Return(_) => Ok(None),
            Terminator::Other => Err(self.unsupported("kernels cannot run assembly, nor catch a panic")),
        }
    }

    pub(super) fn assume(&mut self, state: &mut State, cond: Term) {
        let cond = state.facts.refine(&mut self.terms, cond);
        if self.terms.constant(cond).is_none() {
            state.facts.assume(&mut self.terms, cond);
        }
    }

    fn note_leaving(&mut self, call: &mut Activation, from: usize, to: usize) -> Result<()> {
        if call.leaving.as_ref().is_some_and(|leaving| leaving.0 == (from, to)) {
            call.leaving = Some(((from, to), self.passed(call, from, to)?));
        }
        Ok(())
    }

    fn switch(
        &mut self,
        call: &mut Activation,
        from: usize,
        (value, cases, other): Cases,
        mut state: State,
        out: &mut Nodes,
    ) -> Result<Next> {
        let Some(&(_, to)) = cases.first() else { return self.go(call, from, other, state, out) };
        let (cond, yes, no) = if cases.len() > MAX_CHAIN && self.terms.constant(value).is_none() {
            let (low, high) = cases.split_at(cases.len() / 2);
            let middle = self.terms.bits(self.terms[value].ty, high[0].0);
            (self.terms.lt(Sign::Unsigned, value, middle), (value, low, other), (value, high, other))
        } else {
            let same = cases.iter().take_while(|case| case.1 == to).count();
            let tests = Vec::from_iter(cases[..same].iter().map(|case| self.terms.is(value, case.0 as i128)));
            let cond = tests.into_iter().fold(Term::FALSE, |any, test| self.terms.or(any, test));
            (cond, (value, &[][..], to), (value, &cases[same..], other))
        };
        let ends = [(yes.2, no.2), (no.2, yes.2)];
        let growth = ends.into_iter().find(|&(to, next)| {
            no.1.is_empty() && yes.1.is_empty() && self.tests_capacity() && call.only_grows_a_vector(to, next)
        });
        // LLVM may have concluded from a lack of room that there is something to add, so that the two ways do not meet.
        let cond = if self.tests_capacity() && growth.is_none() { self.as_if_full(cond) } else { cond };
        let cond = state.facts.refine(&mut self.terms, cond);
        let sides = [(cond, yes), (self.terms.not(cond), no)];
        if let Some(&(_, taken)) = sides.iter().find(|side| side.0 == Term::TRUE) {
            return self.switch(call, from, taken, state, out);
        }
        if let Some((to, _)) = growth {
            // A `Vec` may always grow, and then nothing depends on its capacity.
            return self.go(call, from, to, state, out);
        }
        for [(cond, (_, rest, to)), (opposite, stays)] in [sides, [sides[1], sides[0]]] {
            if rest.is_empty()
                && (call.flow.blocks[to].is_doomed || self.learnt.abandoned.contains(&(call.context, to)))
            {
                self.fail_if(call, (from, to), cond, &state, out)?;
                state.facts.assume(&mut self.terms, opposite);
                return self.switch(call, from, stays, state, out);
            }
        }
        self.run.nesting += 1;
        if self.run.nesting > MAX_NESTING {
            return Err(self.beyond_limit(&format!("its branches are nested more than {MAX_NESTING} deep")));
        }
        let (mark, at, mut blocks) = (self.mark(), self.run.at, [Vec::new(), Vec::new()]);
        for ((cond, side), block) in sides.into_iter().zip(&mut blocks) {
            let mut state = state.clone();
            state.path.push(cond);
            state.facts.assume(&mut self.terms, cond);
            self.run.at = at;
            if let Some((to, state)) = self.switch(call, from, side, state, block)? {
                self.walk(call, to, state, false, block)?;
            }
        }
        self.run.nesting -= 1;
        let [yes, no] = blocks;
        out.push(Node::If(cond, yes, no, mark));
        Ok(None)
    }

    /// The parts of the phis of `to`, coming from `from`.
    pub(super) fn passed(&mut self, call: &Activation, from: usize, to: usize) -> Result<Vec<Term>> {
        let mut values = Vec::new();
        for phi in &call.flow.phis[to] {
            let (_, value) = phi.incoming.iter().find(|it| it.0 == from).expect("a phi has a value for each jump");
            values.extend(self.operand(call, value)?);
        }
        Ok(values)
    }

    pub(super) fn go(
        &mut self,
        call: &mut Activation,
        from: usize,
        to: usize,
        state: State,
        out: &mut Nodes,
    ) -> Result<Next> {
        if call.dead.contains(&(from, to)) {
            return Ok(None);
        }
        let (mut jump, mut state) = (((from, to), self.passed(call, from, to)?), state);
        if call.flow.blocks[to].is_joined
            && let Some(exit) = self.shortcut(call, &jump, &mut state, out)?
        {
            jump = exit;
        }
        self.jump(call, jump.0, jump.1, state, out)
    }

    pub(super) fn jump(
        &mut self,
        call: &mut Activation,
        (from, to): (usize, usize),
        values: Vec<Term>,
        state: State,
        out: &mut Nodes,
    ) -> Result<Next> {
        let is_back = call.flow.blocks[to].body.contains(&from);
        if self.learnt.abandoned.contains(&(call.context, to)) {
            self.bail_unless(Term::FALSE, None, out);
            return Ok(None);
        } else if !is_back && !call.flow.blocks[to].is_joined {
            call.set_phis(to, &values);
            return Ok(Some((to, state)));
        }
        let (label, moves) = (self.new_label(), self.run.moves.len());
        let label = *call.labels.entry((to, is_back)).or_insert(label);
        self.run.moves.push(Vec::new());
        out.push(Node::Jump { label, moves, origin: self.origin(false) });
        call.edges.push(Edge { from, to, is_back, label, moves, state, values, is_early: false });
        Ok(None)
    }
}

/// A value, the block for each of some constants, and that for all others.
type Cases<'a> = (Term, &'a [(u128, usize)], usize);

impl Activation {
    pub fn set_phis(&mut self, block: usize, mut values: &[Term]) {
        for phi in &self.flow.phis[block] {
            let own;
            (own, values) = values.split_at(scalars(&phi.shape).len());
            self.values[phi.id] = own.to_vec();
        }
    }

    pub fn phi_values(&self, block: usize) -> Vec<Term> {
        self.flow.phis[block].iter().flat_map(|phi| self.values[phi.id].iter().copied()).collect()
    }

    /// LLVM names a phi after the user's variable, as `sum.sroa.0.1`.
    pub fn phi_names(&self, block: usize) -> Vec<String> {
        let parts = self.flow.phis[block].iter().flat_map(|phi| scalars(&phi.shape).into_iter().map(move |_| phi));
        parts.map(|phi| super::variable_name(&phi.name)).collect()
    }

    fn is_possible(&self, from: usize, to: usize) -> bool {
        let block = self.function.blocks.get(to);
        !self.dead.contains(&(from, to))
            && !block.is_some_and(|it| it.instructions.is_empty() && matches!(it.exit, Terminator::Unreachable))
    }

    /// Whether the code that only this jump leads to makes room in a `Vec`, stores nothing, and goes on at `next`.
    fn only_grows_a_vector(&self, block: usize, next: usize) -> bool {
        let (place, mut pending, mut own, mut grows) = (&self.flow.blocks[block], vec![block], HashSet::new(), false);
        while let Some(block) = pending.pop().filter(|_| !place.is_joined && !place.is_doomed) {
            if block == next || self.flow.blocks[block].is_doomed || !own.insert(block) {
                continue;
            }
            let Some(code) = self.function.blocks.get(block).filter(|_| self.flow.blocks[block].body.is_empty()) else {
                return false;
            };
            for instruction in &code.instructions {
                match (instruction.opcode, instruction.operands.last()) {
                    (Opcode::LLVMStore, _) => return false,
                    (Opcode::LLVMCall, Some(SsaOperand::Symbol(it, _))) => grows |= bitcode::grows_a_vector(&it.name()),
                    _ => {}
                }
            }
            pending.extend(self.flow.exits[block].targets());
        }
        grows
    }

    pub fn location(&self, block: usize) -> Option<Location> {
        self.function.blocks[block].at
    }
}
