//! The state of one warp.

use super::async_copy::CopyQueue;
use super::calls::Frame;
use super::{Site, Trouble};
use crate::error::FaultKind;
use crate::memory::Region;
use crate::program::{Lanes, Pc, Program, Registers, WARP_SIZE};

/// Lanes that are at the same instruction.
#[derive(Clone, Copy)]
pub struct Path {
    pub pc: Pc,
    pub lanes: Lanes,
}

/// Paths at distinct instructions.
#[derive(Default)]
pub struct Paths(pub Vec<Path>);

impl Paths {
    /// Returns all the lanes that are now at `pc`.
    pub fn join(&mut self, pc: Pc, lanes: Lanes) -> Lanes {
        if let Some(path) = self.0.iter_mut().find(|path| path.pc == pc) {
            path.lanes = path.lanes | lanes;
            return path.lanes;
        }
        if !lanes.is_empty() {
            self.0.push(Path { pc, lanes });
        }
        lanes
    }

    /// Removes the path of the lowest rank.
    pub fn take_first(&mut self, program: &Program) -> Option<Path> {
        let first = (0..self.0.len()).min_by_key(|&index| program.code[self.0[index].pc].rank)?;
        Some(self.0.swap_remove(first))
    }

    pub fn lowest_rank(&self, program: &Program) -> u32 {
        self.0.iter().map(|path| program.code[path.pc].rank).min().unwrap_or(u32::MAX)
    }
}

/// What one lane owns besides its registers.
#[derive(Default)]
pub struct Thread {
    /// Local memory: the frames of the kernel and of the calls in progress.
    pub stack: Region,
    pub calls: Vec<Frame>,
    pub copies: CopyQueue,
}

pub struct Warp {
    /// Within its block.
    pub index: usize,
    pub registers: Registers,
    pub threads: [Thread; WARP_SIZE],
    /// The lanes that exist. The last warp of a block may have fewer than 32.
    pub present: Lanes,
    pub exited: Lanes,
    pub runnable: Paths,
    /// Waiting at a shuffle, vote or warp barrier for other lanes.
    pub gathering: Paths,
    pub at_barrier: Paths,
    pub has_copied: bool,
    /// Atomic and volatile reads in this turn.
    pub polls: u32,
}

impl Warp {
    pub fn new(program: &Program) -> Box<Self> {
        let mut registers = Registers::new(program.register_count);
        for &(reg, value) in &program.constants {
            registers[reg] = [value; WARP_SIZE];
        }
        registers[program.routines[0].frame] = [0; WARP_SIZE];
        Box::new(Self {
            index: 0,
            registers,
            threads: Default::default(),
            present: Lanes::NONE,
            exited: Lanes::NONE,
            runnable: Paths::default(),
            gathering: Paths::default(),
            at_barrier: Paths::default(),
            has_copied: false,
            polls: 0,
        })
    }

    #[cold]
    pub(super) fn trouble(&self, kind: FaultKind, pc: Pc, lane: usize, detail: impl Into<String>) -> Trouble {
        Trouble(Box::new(Site { kind, pc, thread: self.index * WARP_SIZE + lane, detail: detail.into() }))
    }
}
