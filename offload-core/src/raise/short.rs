//! Writes out the loops of helpers that end after a few iterations, as those over the axes of an array do.

use super::loops::Key;
use super::switching::Counted;
use super::term::Term;
use super::tree::Nodes;
use super::walk::{Activation, State};
use super::{Raiser, Result};
use crate::bitcode::SsaOperand;

pub const MAX_WRITTEN_OUT: usize = 4;

impl Raiser<'_> {
    /// Whether an innermost loop that is not the function's own ends after a few iterations, whatever the data.
    pub(super) fn is_short(&mut self, call: &mut Activation, header: usize, state: &State) -> bool {
        let body = &call.flow.blocks[header].body;
        let is_innermost = body.iter().all(|&block| block == header || call.flow.blocks[block].body.is_empty());
        let is_known = |&it: &Term| {
            let in_value =
                |it: &super::sum::Pointee| it.offset.addends.is_empty() && self.objects[it.object].len.is_none();
            self.terms.constant(it).is_some()
                || matches!(&self.terms.targets(it).unwrap_or_default()[..], [only] if in_value(only))
        };
        let has_constant = call.phi_values(header).iter().any(is_known);
        if !is_innermost || !has_constant || call.is_marked(header) {
            return false;
        }
        let around = self.position(call);
        let was_trying = std::mem::replace(&mut self.run.is_trying, true);
        let ends = self.write_out(call, header, state.clone(), &mut Vec::new());
        self.run.is_trying = was_trying;
        self.unwind(call, around);
        ends.is_ok_and(|ends| ends)
    }

    /// Says whether the loop has ended. It has not if constants decide none of its ways out, or if more than the inputs
    /// decide whether an iteration leaves a loop of the user's.
    pub(super) fn write_out(
        &mut self,
        call: &mut Activation,
        header: usize,
        mut state: State,
        out: &mut Nodes,
    ) -> Result<bool> {
        let (ways_out, depth) = (call.ways_out(header), state.path.len());
        for _ in 0..=MAX_WRITTEN_OUT {
            let (start, before) = (out.len(), call.edges.len());
            self.walk(call, header, state, true, out)?;
            let Some((next, phis)) = self.gather(call, header, true, out, start)? else { return Ok(true) };
            let taken = &call.edges[before..];
            let mut conds = taken.iter().flat_map(|edge| edge.state.path.iter().skip(depth));
            if !taken.is_empty() && taken.len() >= ways_out
                || conds.any(|&cond| self.terms[cond].age > 0) && !self.is_in_library()
            {
                break;
            }
            call.set_phis(header, &phis);
            state = next;
        }
        if self.run.is_trying { Ok(false) } else { Err(self.not_yet("a short loop could not be followed")) }
    }

    /// Writes a loop as its first iteration and the test that ends it, as that over the rows of a single row.
    pub(super) fn write_once(
        &mut self,
        call: &mut Activation,
        key: Key,
        mut state: State,
        out: &mut Nodes,
    ) -> Result<Counted> {
        let mut two_passes = || {
            for _ in 0..2 {
                let start = out.len();
                self.walk(call, key.1, std::mem::take(&mut state), true, out)?;
                let Some((next, phis)) = self.gather(call, key.1, true, out, start)? else { return Ok(Counted::Never) };
                call.set_phis(key.1, &phis);
                state = next;
            }
            Err(self.not_yet("a short loop could not be followed"))
        };
        let outcome = two_passes();
        if outcome.is_err() && !self.run.is_outdated {
            self.learnt.runs_once.insert(key, false);
            self.run.is_outdated = true;
        }
        outcome
    }
}

impl Activation {
    /// How many edges leave the loop, other than for a panic.
    fn ways_out(&self, header: usize) -> usize {
        let body = &self.flow.blocks[header].body;
        let targets = body.iter().flat_map(|&block| self.flow.exits[block].targets());
        targets.filter(|to| !body.contains(to) && !self.flow.blocks[*to].is_doomed).count()
    }

    /// Whether the user has written the loop in an annotated function.
    fn is_marked(&self, header: usize) -> bool {
        let code = self.flow.blocks[header].body.iter().flat_map(|&block| &self.function.blocks[block].instructions);
        code.filter_map(|it| it.operands.last())
            .any(|it| matches!(it, SsaOperand::Symbol(symbol, _) if symbol.is_loop_marker()))
    }
}
