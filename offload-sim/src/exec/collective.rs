//! Instructions that wait for the lanes in a member mask and then act on all of them.

use super::warp::{Path, Warp};
use super::{Machine, Outcome, Trouble};
use crate::error::FaultKind;
use crate::program::{Collective, Control, Lanes, Op, Reg, Shuffle, ShuffleMode, WARP_SIZE};

/// The lanes that `lane` waits for. A mask may name lanes beyond the end of the block.
fn members_of(warp: &Warp, members: Reg, lane: usize) -> Lanes {
    Lanes(warp.registers[members][lane] as u32) & warp.present
}

impl Machine<'_> {
    pub(super) fn gather(
        &mut self,
        warp: &mut Warp,
        Path { pc, lanes }: Path,
        members: Reg,
        op: &Collective,
    ) -> Outcome {
        let arrived = warp.gathering.join(pc, lanes);
        warp.gathering.0.retain(|path| path.pc != pc);
        let mut undecided = arrived;
        while !undecided.is_empty() {
            let leader = undecided.first();
            let group = members_of(warp, members, leader);
            let here = group & arrived;
            if !group.contains(leader) || here.iter().any(|lane| members_of(warp, members, lane) != group) {
                let detail = format!("its member mask {:#010x} leaves it out, or differs from a member's", group.0);
                return Err(warp.trouble(FaultKind::DivergentWarp, pc, leader, detail));
            }
            if here == group {
                self.act(warp, Path { pc, lanes: group }, op)?;
                warp.runnable.join(pc + 1, group);
            } else {
                warp.gathering.join(pc, here);
            }
            undecided = undecided - group;
        }
        Ok(())
    }

    /// The fault of lanes that wait for others which can no longer come.
    pub(super) fn stranded(&self, warp: &Warp, Path { pc, lanes }: Path) -> Trouble {
        let Op::Control(Control::Collective { members, .. }) = self.program.code[pc].op else {
            unreachable!("lanes gather only at collective instructions");
        };
        let absent = members_of(warp, members, lanes.first()) - lanes;
        let fate = if warp.exited.contains(absent.first()) { "has exited" } else { "waits elsewhere" };
        let detail = format!("lane {} is in the member mask but {fate}", absent.first());
        warp.trouble(FaultKind::DivergentWarp, pc, lanes.first(), detail)
    }

    fn act(&mut self, warp: &mut Warp, path: Path, op: &Collective) -> Outcome {
        let (registers, lanes) = (&mut warp.registers, path.lanes);
        match *op {
            Collective::Sync => self.clock.pass_warp_barrier(warp.index, lanes),
            Collective::Shuffle(ref shuffle) => return exchange(warp, path, shuffle),
            Collective::Vote(tally) => {
                let yes = registers.test(tally.of, lanes).len();
                registers.fill(tally.result, lanes, tally.rule.apply(yes, lanes.len()));
            }
            Collective::Ballot { result, of } => registers.fill(result, lanes, registers.test(of, lanes).0.into()),
            Collective::Reduce { result, value, ref combine } => {
                let total = lanes.iter().map(|lane| registers[value][lane]).reduce(|a, b| combine(a, [b; 2], false));
                registers.fill(result, lanes, total.unwrap_or_default());
            }
        }
        Ok(())
    }
}

fn exchange(warp: &mut Warp, Path { pc, lanes }: Path, shuffle: &Shuffle) -> Outcome {
    const LANE_BITS: isize = WARP_SIZE as isize - 1;
    let values = warp.registers[shuffle.value];
    for lane in lanes.iter() {
        let [operand, bounds] = [shuffle.lane, shuffle.bounds].map(|reg| warp.registers[reg][lane] as isize);
        let (me, operand, segment) = (lane as isize, operand & LANE_BITS, bounds >> 8 & LANE_BITS);
        let limit = me & segment | bounds & LANE_BITS & !segment;
        let wanted = match shuffle.mode {
            ShuffleMode::Up => me - operand,
            ShuffleMode::Down => me + operand,
            ShuffleMode::Butterfly => me ^ operand,
            ShuffleMode::Index => me & segment | operand & !segment,
        };
        let in_range = if matches!(shuffle.mode, ShuffleMode::Up) { wanted >= limit } else { wanted <= limit };
        let source = if in_range { wanted as usize } else { lane };
        if !lanes.contains(source) {
            let detail = format!("it shuffles from lane {source}, which does not take part");
            return Err(warp.trouble(FaultKind::DivergentWarp, pc, lane, detail));
        }
        warp.registers[shuffle.result][lane] = values[source];
        warp.registers[shuffle.in_range][lane] = in_range.into();
    }
    Ok(())
}
