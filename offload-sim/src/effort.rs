//! What a sample of a launch's blocks would ask of a multiprocessor, for a model of its time.
//!
//! A block's cycles are those that it would take with the multiprocessor to itself. Within straight code an instruction starts
//! once its operands are there, since NVIDIA's assembler reorders it. The latencies are assumptions.

use std::collections::HashSet;

use crate::program::Reg;
use crate::stats::{InstructionKind, SECTOR_BYTES};

/// Cycles, for data that is in the second-level cache and for data that is not.
type Cycles = [u64; 2];

const MISS: Cycles = [270, 600];
/// The cycles for which a branch or a barrier holds a warp up.
const BRANCH: u64 = 6;
const BARRIER: u64 = 24;
/// The sectors that a block may leave in the first-level cache for the next.
const KEPT: usize = 4096;

fn later(a: Cycles, b: Cycles) -> Cycles {
    [a[0].max(b[0]), a[1].max(b[1])]
}

/// About what NVIDIA's assembler makes of one PTX instruction.
#[derive(Clone, Default)]
pub struct Expansion {
    /// Machine instructions, and those of them that are `f64`.
    all: u8,
    doubles: u8,
    latency: u8,
    /// Whether it is a load that stays behind the stores before it, or a wait for copies.
    follows_stores: bool,
    follows_copies: bool,
    pub(crate) reads: Vec<Reg>,
    pub(crate) writes: Vec<Reg>,
}

impl Expansion {
    pub(crate) fn of(opcode: &str, kind: InstructionKind) -> Expansion {
        use InstructionKind::*;
        let has = |modifier| opcode.split('.').any(|part| part == modifier);
        let is_long = ["div", "rem", "sqrt", "rcp"].into_iter().any(has) && !has("approx") && !has("full");
        let is_wide = has("s64") || has("u64") || has("b64");
        let is_double = matches!(kind, Float | Fma | Compare) && has("f64") && !has("selp");
        let (all, latency) = match kind {
            Move => (0, 0),
            Float if is_long => (10, if is_double { 110 } else { 55 }),
            Float if has("approx") => (2, 22),
            Integer if is_long => (24, 120),
            Integer if is_wide && !has("wide") => (2 + u8::from(has("mul") || has("mad")), 8),
            GlobalLoad | SharedLoad | Local | OtherMemory | Atomic | Warp => (1, 30),
            _ => (1, if is_double { 8 } else { 4 }),
        };
        Expansion {
            all,
            doubles: if is_double { all } else { 0 },
            latency,
            follows_stores: matches!(kind, GlobalLoad | SharedLoad) && !has("nc"),
            follows_copies: kind == Barrier && has("cp"),
            ..Expansion::default()
        }
    }
}

/// Where a warp is in time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Timeline {
    /// When its straight code began, the cycles that its instructions have taken to issue, and the latest start of any.
    began: Cycles,
    issued: u64,
    latest: Cycles,
    /// When the current instruction starts, and when the last store to global and to shared memory did.
    start: Cycles,
    stored: [Cycles; 2],
    copied: Cycles,
    /// By register.
    ready: Vec<Cycles>,
}

impl Timeline {
    fn now(&self) -> Cycles {
        later(self.began.map(|began| began + self.issued), self.latest)
    }

    fn deliver(&mut self, results: &[Reg], at: Cycles) {
        for reg in results {
            self.ready.resize(self.ready.len().max(reg.0 as usize + 1), [0; 2]);
            self.ready[reg.0 as usize] = at;
        }
    }
}

/// Each figure but `blocks` and `longest` is a sum over those blocks. Instructions are counted for warps, not threads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Effort {
    pub blocks: u64,
    pub issued: u64,
    pub doubles: u64,
    pub cycles: Cycles,
    pub longest: Cycles,
    /// The sectors that a block loads, and those that it stores, each once.
    pub sectors: [u64; 2],
    /// The loaded sectors that the block before had loaded too.
    pub reloaded: u64,
    touched: [HashSet<u64>; 2],
    kept: HashSet<u64>,
    warps: Vec<Timeline>,
}

impl Effort {
    pub(crate) fn start_block(&mut self, warps: usize) {
        self.blocks += 1;
        let [loaded, _] = std::mem::take(&mut self.touched);
        self.kept = if loaded.len() <= KEPT { loaded } else { HashSet::new() };
        self.warps = vec![Timeline::default(); warps];
    }

    fn now(&self) -> Cycles {
        self.warps.iter().map(Timeline::now).fold([0; 2], later)
    }

    pub(crate) fn pass_barrier(&mut self) {
        let began = self.now().map(|now| now + BARRIER);
        self.warps.iter_mut().for_each(|warp| (warp.began, warp.issued) = (began, 0));
    }

    pub(crate) fn end_block(&mut self) {
        let now = self.now();
        (self.cycles, self.longest) = ([0, 1].map(|at| self.cycles[at] + now[at]), later(self.longest, now));
    }

    pub(crate) fn issue(&mut self, warp: usize, expansion: &Expansion, kind: InstructionKind) {
        use InstructionKind::*;
        self.issued += u64::from(expansion.all);
        self.doubles += u64::from(expansion.doubles);
        let (warp, space) = (&mut self.warps[warp], usize::from(matches!(kind, SharedLoad | SharedStore)));
        let operands = expansion.reads.iter().filter_map(|reg| warp.ready.get(reg.0 as usize).copied());
        let earlier =
            [expansion.follows_stores.then_some(warp.stored[space]), expansion.follows_copies.then_some(warp.copied)];
        warp.start = operands.chain(earlier.into_iter().flatten()).fold(warp.began, later);
        warp.deliver(&expansion.writes, warp.start.map(|start| start + u64::from(expansion.latency)));
        warp.issued += u64::from(expansion.all + expansion.doubles);
        if kind != Move {
            warp.latest = later(warp.latest, warp.start);
        }
        match kind {
            GlobalStore | SharedStore => warp.stored[space] = later(warp.stored[space], warp.start),
            Branch => (warp.began, warp.issued) = (warp.now().map(|now| now + BRANCH), 0),
            _ => {}
        }
    }

    /// The current instruction's accesses to global memory.
    pub(crate) fn touch(
        &mut self,
        warp: usize,
        expansion: &Expansion,
        addresses: impl Iterator<Item = u64>,
        writes: bool,
    ) {
        let (warp, mut misses) = (&mut self.warps[warp], false);
        for sector in addresses.map(|address| address / SECTOR_BYTES) {
            if self.touched[usize::from(writes)].insert(sector) {
                self.sectors[usize::from(writes)] += 1;
                self.reloaded += u64::from(!writes && self.kept.contains(&sector));
                misses = !writes;
            }
        }
        if misses {
            let arrival = [0, 1].map(|at| warp.start[at] + MISS[at]);
            warp.deliver(&expansion.writes, arrival);
            if expansion.writes.is_empty() {
                warp.copied = later(warp.copied, arrival);
            }
        }
    }

    pub(crate) fn json(&self) -> String {
        let Effort { blocks, issued, doubles, cycles, longest, sectors: [loaded, stored], reloaded, .. } = self;
        format!(
            concat!(
                r#"{{"blocks":{},"issued":{},"doubles":{},"cycles":{:?},"longest":{:?},"#,
                r#""loaded":{},"reloaded":{},"stored":{}}}"#
            ),
            blocks, issued, doubles, cycles, longest, loaded, reloaded, stored
        )
    }
}
