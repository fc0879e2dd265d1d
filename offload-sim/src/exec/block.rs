//! Schedules the warps of each block, and lets them through its barriers.

use std::array;

use super::warp::{Path, Warp};
use super::{Machine, Outcome, coordinates, volume};
use crate::effort::Effort;
use crate::error::FaultKind;
use crate::program::{Barrier, Control, Lanes, Op, Special, WARP_SIZE};

type Warps = Vec<Box<Warp>>;

impl<'a> Machine<'a> {
    pub(super) fn run_blocks(&mut self, blocks: impl Iterator<Item = u64>) -> Outcome {
        let mut order: Vec<usize> = (0..self.thread_indices.len()).collect();
        // A warp that has finished lends its registers to the next, so a kernel with no barrier needs one set.
        let (mut live, mut spare) = (Warps::new(), Warps::new());
        for block in blocks {
            if Some(self.fuel) < self.reserve {
                break;
            }
            self.effort().into_iter().for_each(|effort| effort.start_block(order.len()));
            self.block = coordinates(block, self.launch.shape.grid);
            self.clock.start_block();
            self.shared.iter_mut().for_each(|region| region.forget(0..region.len()));
            self.rng.shuffle(&mut order);
            for &index in &order {
                let mut warp = spare.pop().unwrap_or_else(|| Warp::new(self.program));
                self.start(&mut warp, index);
                self.run_warp(&mut warp)?;
                if warp.exited == warp.present { &mut spare } else { &mut live }.push(warp);
            }
            while !live.is_empty() {
                if live.iter().all(|warp| warp.runnable.0.is_empty()) {
                    self.release_barrier(&mut live)?;
                }
                self.rng.shuffle(&mut live);
                live.iter_mut().try_for_each(|warp| self.run_warp(warp))?;
                spare.extend(live.extract_if(.., |warp| warp.exited == warp.present));
            }
            self.effort().into_iter().for_each(Effort::end_block);
        }
        Ok(())
    }

    fn start(&self, warp: &mut Warp, index: usize) {
        let shape = &self.launch.shape;
        let lanes = (volume(shape.block) as usize - index * WARP_SIZE).min(WARP_SIZE);
        (warp.index, warp.present, warp.exited) = (index, Lanes(u32::MAX >> (WARP_SIZE - lanes)), Lanes::NONE);
        for &(reg, special) in &self.program.specials {
            let uniform = |value: u32| [value.into(); WARP_SIZE];
            warp.registers[reg] = match special {
                Special::Thread(axis) => self.thread_indices[index][axis],
                Special::BlockSize(axis) => uniform(shape.block[axis]),
                Special::Block(axis) => uniform(self.block[axis]),
                Special::GridSize(axis) => uniform(shape.grid[axis]),
                Special::Warp => uniform(index as u32),
                Special::DynamicSharedSize => uniform(shape.dynamic_shared_bytes),
                Special::Lane(of) => array::from_fn(of),
            };
        }
        let kernel = &self.program.routines[0];
        if kernel.frame_size > 0 || self.program.routines.len() > 1 || std::mem::take(&mut warp.has_copied) {
            for thread in &mut warp.threads {
                thread.stack.resize(0);
                thread.stack.resize(kernel.frame_size);
                thread.calls.clear();
                thread.copies = Default::default();
            }
        }
        warp.runnable.join(kernel.entry, warp.present);
    }

    fn barrier_at(&self, path: Path) -> &'a Barrier {
        match &self.program.code[path.pc].op {
            Op::Control(Control::Barrier(barrier)) => barrier,
            _ => unreachable!("lanes wait only at barriers"),
        }
    }

    /// Every lane of `warps` has exited or waits at a barrier, and at least one waits.
    fn release_barrier(&mut self, warps: &mut Warps) -> Outcome {
        let waiting = || warps.iter().flat_map(|warp| warp.at_barrier.0.iter().map(move |&path| (warp, path)));
        let id = |warp: &Warp, path: Path| warp.registers[self.barrier_at(path).id][path.lanes.first()] as u32;
        let (first_warp, first) = (&warps[0], warps[0].at_barrier.0[0]);
        let divergent = |detail| first_warp.trouble(FaultKind::DivergentBarrier, first.pc, first.lanes.first(), detail);

        let (mut arrived, mut yes) = (0, 0);
        for (warp, path) in waiting() {
            let barrier = self.barrier_at(path);
            let may_differ = !barrier.aligned && !self.barrier_at(first).aligned;
            if id(warp, path) != id(first_warp, first) || (path.pc != first.pc && !may_differ) {
                let line = self.program.code[path.pc].line;
                return Err(divergent(format!("other threads wait at a different barrier, on line {line}")));
            }
            arrived += path.lanes.len();
            yes += barrier.tally.map_or(0, |tally| warp.registers.test(tally.of, path.lanes).len());
        }
        let missing = volume(self.launch.shape.block) - u64::from(arrived);
        if missing > 0 {
            return Err(divergent(format!("{missing} threads of the block exited without reaching it")));
        }

        for warp in warps {
            while let Some(path) = warp.at_barrier.0.pop() {
                if let Some(tally) = self.barrier_at(path).tally {
                    warp.registers.fill(tally.result, path.lanes, tally.rule.apply(yes, arrived));
                }
                warp.runnable.join(path.pc + 1, path.lanes);
            }
        }
        self.clock.pass_barrier();
        self.effort().into_iter().for_each(Effort::pass_barrier);
        Ok(())
    }
}
