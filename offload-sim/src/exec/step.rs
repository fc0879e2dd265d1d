//! The interpreter's main loop.

use super::warp::{Path, Warp};
use super::{Machine, Outcome};
use crate::error::FaultKind;
use crate::program::{Control, Lanes, Op};

/// After this many atomic or volatile reads a path may be spinning, so it lets others run.
const POLLS_PER_TURN: u32 = 1024;

impl Machine<'_> {
    /// Gives a warp one turn. Afterwards each lane has exited, waits at a barrier, or has yielded.
    pub(super) fn run_warp(&mut self, warp: &mut Warp) -> Outcome {
        let mut yielded = Vec::new();
        warp.polls = 0;
        while let Some(path) = warp.runnable.take_first(self.program) {
            yielded.extend(self.run_path(warp, path)?);
        }
        if let (Some(&path), true) = (warp.gathering.0.first(), yielded.is_empty()) {
            return Err(self.stranded(warp, path));
        }
        for path in yielded {
            warp.runnable.join(path.pc, path.lanes);
        }
        Ok(())
    }

    /// Runs until the lanes split, wait, or catch up with another path. Returns the path if it yields.
    fn run_path(&mut self, warp: &mut Warp, Path { mut pc, lanes }: Path) -> Outcome<Option<Path>> {
        let program = self.program;
        let next_rank = warp.runnable.lowest_rank(program);
        loop {
            let instruction = &program.code[pc];
            if instruction.rank >= next_rank {
                warp.runnable.join(pc, lanes);
                return Ok(None);
            }
            if warp.polls > POLLS_PER_TURN {
                warp.polls = 0;
                return Ok(Some(Path { pc, lanes }));
            }
            if self.fuel == 0 {
                return Err(warp.trouble(FaultKind::Timeout, pc, lanes.first(), "the watchdog's limit is reached"));
            }
            self.fuel -= 1;
            if let Some(effort) = self.effort() {
                effort.issue(warp.index, &instruction.expansion, instruction.kind);
            }
            let active = instruction.guard.map_or(lanes, |guard| warp.registers.test(guard, lanes));
            if active.is_empty() {
                pc += 1;
                continue;
            }
            if let Some(counts) = &mut self.counts {
                counts.by_kind[instruction.kind as usize] += u64::from(active.len());
            }
            let here = Path { pc, lanes: active };
            match &instruction.op {
                Op::Compute(compute) => compute(&mut warp.registers, active),
                Op::Load(access, data) => {
                    warp.polls += u32::from(access.strong);
                    self.load(warp, here, access, data)?;
                }
                Op::Store(access, data) => self.store(warp, here, access, data)?,
                Op::Atomic(access, atomic) => {
                    warp.polls += 1;
                    self.atomic(warp, here, access, atomic)?;
                }
                Op::AsyncCopy(copy) => self.start_copy(warp, here, copy)?,
                Op::CommitCopies => active.iter().for_each(|lane| warp.threads[lane].copies.commit()),
                Op::WaitForCopies { pending } => self.finish_copies(warp, here, *pending)?,
                Op::ActiveMask(result) => warp.registers.fill(*result, active, active.0.into()),
                Op::Hint => {}
                Op::Control(Control::Branch(target)) if active == lanes => {
                    pc = *target;
                    continue;
                }
                Op::Control(control) => {
                    warp.runnable.join(pc + 1, lanes - active);
                    return self.transfer(warp, here, control).map(|()| None);
                }
            }
            pc += 1;
        }
    }

    fn transfer(&mut self, warp: &mut Warp, path: Path, control: &Control) -> Outcome {
        let Path { pc, lanes } = path;
        match control {
            Control::Branch(target) => _ = warp.runnable.join(*target, lanes),
            Control::Switch { index, targets } => {
                for lane in lanes.iter() {
                    let index = warp.registers[*index][lane] as u32;
                    let missing =
                        || warp.trouble(FaultKind::OutOfBounds, pc, lane, format!("no branch target {index}"));
                    let target = *targets.get(index as usize).ok_or_else(missing)?;
                    warp.runnable.join(target, Lanes::only(lane));
                }
            }
            Control::Call(call) => self.call(warp, path, call)?,
            Control::Return if self.program.routines.get(1).is_some_and(|callee| pc >= callee.entry) => {
                lanes.iter().for_each(|lane| self.return_from_call(warp, lane));
            }
            Control::Return | Control::Exit => warp.exited = warp.exited | lanes,
            Control::Trap => return Err(warp.trouble(FaultKind::Trap, pc, lanes.first(), "the kernel gave up")),
            Control::Barrier(_) => _ = warp.at_barrier.join(pc, lanes),
            Control::Collective { members, op } => self.gather(warp, path, *members, op)?,
        }
        Ok(())
    }
}
