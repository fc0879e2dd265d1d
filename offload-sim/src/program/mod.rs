//! The decoded form of a kernel and the functions that it calls.
//!
//! Every operand is a register: constants and special registers get one each, filled before the warp starts. A
//! register is 64 bits wide whatever its declared type. The bits above that type are arbitrary, so an instruction
//! extends what it reads when they matter, and a predicate is the lowest bit.

pub mod address;
mod lanes;
pub mod order;

use std::ops::Range;

pub use lanes::{Compute, Lanes, Reg, Registers, WARP_SIZE, lanewise};

use crate::effort::Expansion;
use crate::ptx::Type;
use crate::stats::InstructionKind;

/// An index into [`Program::code`].
pub type Pc = usize;

#[derive(Default)]
pub struct Program {
    pub name: String,
    pub code: Vec<Instruction>,
    /// The kernel first, then what it calls.
    pub routines: Vec<Routine>,
    pub register_count: usize,
    pub constants: Vec<(Reg, u64)>,
    pub specials: Vec<(Reg, Special)>,
    /// Where each parameter lies in the parameter space.
    pub parameters: Vec<Range<usize>>,
    /// The size of each static shared variable.
    pub shared: Vec<usize>,
    pub max_block: Option<[u32; 3]>,
    pub required_block: Option<[u32; 3]>,
}

impl Program {
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.end)
    }

    pub fn static_shared_bytes(&self) -> usize {
        self.shared.iter().sum()
    }
}

pub struct Routine {
    pub entry: Pc,
    /// The register that holds the local address of the routine's frame.
    pub frame: Reg,
    pub frame_size: usize,
    /// What a recursive call must save.
    pub registers: Vec<Reg>,
    /// Where the parameters and the results lie in the frame.
    pub parameters: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

pub struct Instruction {
    pub op: Op,
    pub guard: Option<Predicate>,
    /// Of a warp's divergent paths, the one at the lowest rank runs first.
    pub rank: u32,
    pub line: u32,
    pub kind: InstructionKind,
    pub expansion: Expansion,
}

#[derive(Clone, Copy)]
pub struct Predicate {
    pub reg: Reg,
    pub negated: bool,
}

pub enum Op {
    Compute(Compute),
    Load(Access, Vec<Reg>),
    Store(Access, Vec<Reg>),
    Atomic(Access, Atomic),
    AsyncCopy(AsyncCopy),
    CommitCopies,
    /// Completes all committed copies but the newest `pending` groups; with no count, uncommitted ones too.
    WaitForCopies {
        pending: Option<u64>,
    },
    ActiveMask(Reg),
    /// Nothing to do where memory is sequentially consistent.
    Hint,
    Control(Control),
}

/// An instruction after which its lanes may be elsewhere, or waiting.
pub enum Control {
    Branch(Pc),
    Switch { index: Reg, targets: Vec<Pc> },
    Call(Call),
    Return,
    Exit,
    Trap,
    Barrier(Barrier),
    Collective { members: Reg, op: Collective },
}

/// The state space that an instruction names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Window {
    Generic,
    Global,
    Const,
    Shared,
    Local,
    KernelParameters,
    /// Parameters and results of calls, which live in the frame. Their padding may be read.
    CallParameters,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub base: Reg,
    pub offset: u64,
    /// Drops the arbitrary bits above a 32-bit base.
    pub mask: u64,
}

impl Address {
    #[inline]
    pub fn in_lanes(&self, registers: &Registers) -> [u64; WARP_SIZE] {
        let bases = &registers[self.base];
        std::array::from_fn(|lane| bases[lane].wrapping_add(self.offset) & self.mask)
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    pub window: Window,
    pub address: Address,
    pub element: Type,
    /// Of all the elements, in bytes: a power of two up to 16.
    pub size: usize,
    /// Volatile, or with a memory order. Such accesses do not race with one another.
    pub strong: bool,
    /// A load through a cache that does not see the stores of the same launch.
    pub non_coherent: bool,
}

/// From the old value and two operands to the new value. The flag says whether the address is global.
pub type Update = Box<dyn Fn(u64, [u64; 2], bool) -> u64 + Send + Sync>;

pub struct Atomic {
    pub old: Reg,
    pub operands: [Reg; 2],
    pub update: Update,
    pub is_compare_and_swap: bool,
}

pub struct AsyncCopy {
    pub to: Access,
    pub from: Access,
    /// How many bytes come from the source. The rest are zero.
    pub source_bytes: Reg,
}

pub struct Call {
    pub routine: usize,
    /// Where the arguments and the results lie in the caller's frame.
    pub arguments: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
    pub caller_frame: Reg,
}

pub struct Barrier {
    pub id: Reg,
    /// Whether all threads must arrive at this very instruction.
    pub aligned: bool,
    pub tally: Option<Tally>,
}

/// A result computed from one predicate of each participating thread.
#[derive(Clone, Copy)]
pub struct Tally {
    pub result: Reg,
    pub of: Predicate,
    pub rule: TallyRule,
}

#[derive(Clone, Copy)]
pub enum TallyRule {
    All,
    Any,
    Uniform,
    Count,
}

impl TallyRule {
    pub fn apply(self, yes: u32, total: u32) -> u64 {
        match self {
            Self::All => (yes == total).into(),
            Self::Any => (yes > 0).into(),
            Self::Uniform => (yes == 0 || yes == total).into(),
            Self::Count => yes.into(),
        }
    }
}

pub enum Collective {
    Sync,
    Shuffle(Shuffle),
    Vote(Tally),
    Ballot { result: Reg, of: Predicate },
    Reduce { result: Reg, value: Reg, combine: Update },
}

pub struct Shuffle {
    pub mode: ShuffleMode,
    pub result: Reg,
    pub in_range: Reg,
    pub value: Reg,
    pub lane: Reg,
    /// The clamp value in bits 0 to 4, and the segment mask in bits 8 to 12.
    pub bounds: Reg,
}

#[derive(Clone, Copy)]
pub enum ShuffleMode {
    Up,
    Down,
    Butterfly,
    Index,
}

/// A special register. The number is the axis.
#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Warp,
    DynamicSharedSize,
    /// A function of the lane's index.
    Lane(fn(usize) -> u64),
}
