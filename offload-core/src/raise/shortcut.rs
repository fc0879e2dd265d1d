//! A way that is sure to leave the loop a few blocks on is written out apart, before it meets the ways that stay.
//!
//! That is how `?` and `try_fold` leave: they set a flag, and test it after a join. Merged, what they set would seem to be
//! carried from one iteration to the next.

use std::collections::{BTreeSet, HashMap};

use super::term::Term;
use super::tree::Nodes;
use super::walk::{Activation, State};
use super::{Raiser, Result};
use crate::bitcode::{Instruction, Opcode, SsaOperand, Terminator};

const MAX_BLOCKS: usize = 16;

/// A jump, with the values of its target's phis.
type Arrival = ((usize, usize), Vec<Term>);

fn is_harmless(instruction: &Instruction) -> bool {
    match (instruction.opcode, instruction.operands.last()) {
        (Opcode::LLVMCall, Some(SsaOperand::Symbol(symbol, _))) => symbol.name().starts_with("llvm."),
        (opcode, _) => opcode != Opcode::LLVMCall,
    }
}

impl Raiser<'_> {
    /// Follows a jump to a joined block out of the loop, and gives the jump that leaves it.
    pub(super) fn shortcut(
        &mut self,
        call: &mut Activation,
        jump: &Arrival,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Option<Arrival>> {
        let flow = call.flow.clone();
        let Some(open) = self.run.open.last().filter(|open| open.key.0 == call.context) else { return Ok(None) };
        let (body, depth) = (&flow.blocks[open.key.1].body, open.depth);
        if !body.contains(&jump.0.1) || !jump.1.iter().any(|&it| self.terms.constant(it).is_some()) {
            return Ok(None);
        }
        // A way that only the counters choose is for `count`.
        let (start, known) = (self.terms[state.path[depth - 1]].age, &mut HashMap::new());
        let conds = Vec::from_iter(state.path[depth..].iter().map(|&cond| self.terms.substitute(cond, start, known)));
        if conds.iter().all(|&cond| self.terms[cond].age <= start) {
            return Ok(None);
        }
        let was_trying = std::mem::replace(&mut self.run.is_trying, true);
        let leaves = self.follow(call, body, jump.clone(), &mut state.clone(), &mut Vec::new());
        self.run.is_trying = was_trying;
        if !matches!(leaves, Ok(Some(_))) {
            return Ok(None);
        }
        self.run.open.last_mut().into_iter().for_each(|open| open.has_shortcuts = true);
        let exit = self.follow(call, body, jump.clone(), state, out)?;
        exit.map(Some).ok_or_else(|| self.not_yet("a way out of this loop could not be followed"))
    }

    fn follow(
        &mut self,
        call: &mut Activation,
        body: &BTreeSet<usize>,
        mut jump: Arrival,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Option<Arrival>> {
        let (flow, function) = (call.flow.clone(), call.function.clone());
        for _ in 0..MAX_BLOCKS {
            let block = jump.0.1;
            if !body.contains(&block) {
                return Ok(Some(jump).filter(|_| flow.blocks[block].is_joined));
            } else if !flow.blocks[block].body.is_empty() {
                break;
            }
            call.set_phis(block, &jump.1);
            for instruction in &function.blocks[block].instructions {
                if !is_harmless(instruction) || !self.execute(call, instruction, state, out)? {
                    return Ok(None);
                }
            }
            let to = match &flow.exits[block] {
                Terminator::Jump(to) => *to,
                Terminator::Switch(value, cases, other) => {
                    let value = self.operand(call, value)?[0];
                    match (self.terms.constant(value), &cases[..]) {
                        (Some(bits), _) => cases.iter().find(|case| case.0 == bits).map_or(*other, |case| case.1),
                        (None, &[(bits, to)]) if flow.blocks[to].is_doomed != flow.blocks[*other].is_doomed => {
                            let is_this = self.terms.is(value, bits as i128);
                            let mut sides = [(is_this, to), (self.terms.not(is_this), *other)];
                            sides.sort_by_key(|side| flow.blocks[side.1].is_doomed);
                            self.fail_if(call, (block, sides[1].1), sides[1].0, state, out)?;
                            self.assume(state, sides[0].0);
                            sides[0].1
                        }
                        _ => break,
                    }
                }
                _ => break,
            };
            jump = ((block, to), self.passed(call, block, to)?);
        }
        Ok(None)
    }
}
