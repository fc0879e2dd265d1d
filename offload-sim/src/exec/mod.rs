//! Runs one launch.
//!
//! Blocks run one at a time. Within a block each warp runs until all of its lanes have exited or wait at a barrier,
//! and within a warp the lanes that are at the same instruction execute it together.

mod access;
mod async_copy;
mod block;
mod calls;
mod collective;
mod step;
mod warp;

use crate::config::Config;
use crate::effort::Effort;
use crate::error::{Fault, FaultKind};
use crate::memory::{Clock, Heap, Region};
use crate::program::{Pc, Program, WARP_SIZE};
use crate::rng::Rng;
use crate::stats::LaunchCounts;

/// The size of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

impl Shape {
    pub fn linear(blocks: u32, threads: u32) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], dynamic_shared_bytes: 0 }
    }
}

pub(crate) fn volume(extents: [u32; 3]) -> u64 {
    extents.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

fn coordinates(index: u64, extents: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

pub struct Launch {
    pub program: std::sync::Arc<Program>,
    pub shape: Shape,
    pub parameters: Vec<u8>,
    pub device: u32,
}

/// A fault, as far as the code that finds it can describe it. Boxed, to keep results small in the inner loop.
struct Trouble(Box<Site>);

struct Site {
    kind: FaultKind,
    pc: Pc,
    thread: usize,
    detail: String,
}

type Outcome<T = ()> = Result<T, Trouble>;

/// The state of a launch, apart from its warps.
struct Machine<'a> {
    launch: &'a Launch,
    program: &'a Program,
    heap: &'a mut Heap,
    rng: &'a mut Rng,
    parameters: Region,
    /// By slot.
    shared: Vec<Region>,
    /// The current block's index.
    block: [u32; 3],
    /// For each warp, the thread index of each lane along each axis.
    thread_indices: Vec<[[u64; WARP_SIZE]; 3]>,
    clock: Clock,
    check_races: bool,
    /// How many more instructions the watchdog allows.
    fuel: u64,
    counts: Option<LaunchCounts>,
    /// If the launch is sampled, the fuel below which no further block starts.
    reserve: Option<u64>,
}

/// Returns the counts if the configuration asks for them.
pub fn run(launch: &Launch, heap: &mut Heap, rng: &mut Rng, config: &Config) -> Result<Option<LaunchCounts>, Fault> {
    let (program, shape) = (&*launch.program, launch.shape);
    let blocks = rng.permutation(volume(shape.grid));
    let shared_sizes = std::iter::once(shape.dynamic_shared_bytes as usize).chain(program.shared.iter().copied());
    let mut machine = Machine {
        launch,
        program,
        heap,
        rng,
        parameters: Region::holding(launch.parameters.clone()),
        shared: shared_sizes.map(Region::uninitialised).collect(),
        block: [0; 3],
        thread_indices: thread_indices(shape.block),
        clock: Clock::default(),
        check_races: config.check_races,
        fuel: config.watchdog.unwrap_or(u64::MAX),
        counts: config
            .count
            .then(|| LaunchCounts { effort: config.sample.map(|_| Effort::default()), ..LaunchCounts::default() }),
        reserve: config.sample.map(|sample| config.watchdog.unwrap_or(u64::MAX).saturating_sub(sample)),
    };
    let outcome = machine.run_blocks(blocks);
    machine.heap.forget_accesses();
    outcome.map(|()| machine.counts).map_err(|Trouble(site)| Fault {
        kind: site.kind,
        kernel: program.name.clone(),
        line: program.code[site.pc].line,
        block: machine.block,
        thread: coordinates(site.thread as u64, shape.block),
        detail: site.detail,
    })
}

impl Machine<'_> {
    fn effort(&mut self) -> Option<&mut Effort> {
        self.counts.as_mut()?.effort.as_mut()
    }
}

fn thread_indices(block: [u32; 3]) -> Vec<[[u64; WARP_SIZE]; 3]> {
    let threads = volume(block) as usize;
    let mut indices = vec![[[0; WARP_SIZE]; 3]; threads.div_ceil(WARP_SIZE)];
    for thread in 0..threads {
        for (row, coordinate) in indices[thread / WARP_SIZE].iter_mut().zip(coordinates(thread as u64, block)) {
            row[thread % WARP_SIZE] = coordinate.into();
        }
    }
    indices
}
