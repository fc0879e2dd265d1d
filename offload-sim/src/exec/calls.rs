//! Calls and returns. Each routine has registers of its own, so only recursion has any to save.

use std::ops::Range;

use super::warp::{Path, Warp};
use super::{Machine, Outcome};
use crate::error::FaultKind;
use crate::memory::Region;
use crate::program::{Call, Control, Lanes, Op, Pc};

const FRAME_ALIGNMENT: usize = 16;
const MAX_DEPTH: usize = 1024;

/// A call in progress.
pub struct Frame {
    call: Pc,
    routine: usize,
    caller_stack_size: usize,
    /// The routine's registers in an outer call of it, if there is one.
    saved: Vec<u64>,
}

impl Machine<'_> {
    pub(super) fn call(&self, warp: &mut Warp, Path { pc, lanes }: Path, call: &Call) -> Outcome {
        let callee = &self.program.routines[call.routine];
        for lane in lanes.iter() {
            let (thread, registers) = (&mut warp.threads[lane], &mut warp.registers);
            if thread.calls.len() == MAX_DEPTH {
                return Err(warp.trouble(FaultKind::StackOverflow, pc, lane, format!("{MAX_DEPTH} calls deep")));
            }
            let is_recursive = thread.calls.iter().rev().any(|frame| frame.routine == call.routine);
            let to_save = if is_recursive { &callee.registers[..] } else { &[] };
            let saved = to_save.iter().map(|&reg| registers[reg][lane]).collect();
            let caller_stack_size = thread.stack.len();
            thread.calls.push(Frame { call: pc, routine: call.routine, caller_stack_size, saved });

            let frame = caller_stack_size.next_multiple_of(FRAME_ALIGNMENT);
            thread.stack.resize(frame + callee.frame_size);
            let caller_frame = registers[call.caller_frame][lane] as usize;
            pass(&mut thread.stack, (caller_frame, &call.arguments), (frame, &callee.parameters));
            registers[callee.frame][lane] = frame as u64;
        }
        warp.runnable.join(callee.entry, lanes);
        Ok(())
    }

    pub(super) fn return_from_call(&self, warp: &mut Warp, lane: usize) {
        let (thread, registers) = (&mut warp.threads[lane], &mut warp.registers);
        let frame = thread.calls.pop().expect("a function is entered only by a call");
        let Op::Control(Control::Call(call)) = &self.program.code[frame.call].op else {
            unreachable!("a frame points at its call");
        };
        let callee = &self.program.routines[frame.routine];
        let callee_frame = registers[callee.frame][lane] as usize;
        callee.registers.iter().zip(frame.saved).for_each(|(&reg, value)| registers[reg][lane] = value);
        let caller_frame = registers[call.caller_frame][lane] as usize;
        pass(&mut thread.stack, (callee_frame, &callee.results), (caller_frame, &call.results));
        thread.stack.resize(frame.caller_stack_size);
        warp.runnable.join(frame.call + 1, Lanes::only(lane));
    }
}

/// Copies the slots of one frame to those of another. Each side is a frame's address and its slots.
fn pass(stack: &mut Region, from: (usize, &[Range<usize>]), to: (usize, &[Range<usize>])) {
    for (source, destination) in from.1.iter().zip(to.1) {
        let value = stack.extract(from.0 + source.start..from.0 + source.end);
        stack.insert(to.0 + destination.start, &value);
    }
}
