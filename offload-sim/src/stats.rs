//! What is counted, and its form as JSON.

use crate::effort::Effort;
use crate::exec::Shape;

pub(crate) const SECTOR_BYTES: u64 = 32;
const BANKS: usize = 32;
const BANK_BYTES: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionKind {
    Integer,
    /// Float arithmetic other than `fma`.
    Float,
    Fma,
    Convert,
    /// Comparisons and selections.
    Compare,
    /// Moves, and reads and writes of parameters.
    Move,
    GlobalLoad,
    GlobalStore,
    SharedLoad,
    SharedStore,
    Local,
    /// Loads from constant memory, and loads and stores through a generic address.
    OtherMemory,
    Atomic,
    AsyncCopy,
    /// Branches, calls and returns.
    Branch,
    /// Barriers, fences and waits.
    Barrier,
    /// Shuffles, votes and reductions.
    Warp,
}

/// The JSON keys, in the order of [`InstructionKind`].
const KIND_NAMES: [&str; InstructionKind::Warp as usize + 1] = [
    "integer",
    "float",
    "fma",
    "convert",
    "compare",
    "move",
    "global_load",
    "global_store",
    "shared_load",
    "shared_store",
    "local",
    "other_memory",
    "atomic",
    "async_copy",
    "branch",
    "barrier",
    "warp",
];

/// Global memory traffic in one direction. A request is one instruction of one warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub requests: u64,
    /// The distinct 32-byte sectors of each request, summed.
    pub sectors: u64,
    /// The distinct bytes of each request, summed.
    pub bytes_used: u64,
}

impl Traffic {
    /// Counts a request for `size` bytes at each of `addresses`.
    pub(crate) fn record(&mut self, mut addresses: Vec<u64>, size: u64) {
        addresses.sort_unstable();
        addresses.dedup();
        self.requests += u64::from(!addresses.is_empty());
        self.bytes_used += addresses.len() as u64 * size;
        addresses.dedup_by_key(|address| *address / SECTOR_BYTES);
        self.sectors += addresses.len() as u64;
    }

    fn json(&self) -> String {
        let Self { requests, sectors, bytes_used } = self;
        let moved = sectors * SECTOR_BYTES;
        format!(r#"{{"requests":{requests},"sectors":{sectors},"bytes_moved":{moved},"bytes_used":{bytes_used}}}"#)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SharedTraffic {
    pub requests: u64,
    /// The extra passes that requests needed because lanes wanted different words of one bank.
    pub bank_conflicts: u64,
}

impl SharedTraffic {
    /// Counts a request for `size` bytes at each `(lane, address)`, given in lane order.
    pub(crate) fn record(&mut self, accesses: &[(usize, u64)], size: u64) {
        self.requests += u64::from(!accesses.is_empty());
        // Wide accesses are served half or a quarter of a warp at a time. They are aligned, so two of them
        // collide in all of their banks or in none, and the first word speaks for the rest.
        let lanes_per_pass = BANKS / size.div_ceil(BANK_BYTES) as usize;
        for pass in accesses.chunk_by(|a, b| a.0 / lanes_per_pass == b.0 / lanes_per_pass) {
            let mut words: Vec<u64> = pass.iter().map(|(_, address)| address / BANK_BYTES).collect();
            words.sort_unstable();
            words.dedup();
            let mut depth = [0; BANKS];
            words.iter().for_each(|&word| depth[word as usize % BANKS] += 1);
            self.bank_conflicts += depth.into_iter().fold(1, u64::max) - 1;
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaunchCounts {
    pub global_loads: Traffic,
    /// Stores and atomics.
    pub global_stores: Traffic,
    pub shared: SharedTraffic,
    /// Only if the launch is sampled.
    pub effort: Option<Effort>,
    pub(crate) by_kind: [u64; KIND_NAMES.len()],
}

impl LaunchCounts {
    /// How many instructions of this kind ran, summed over threads.
    pub fn instructions(&self, kind: InstructionKind) -> u64 {
        self.by_kind[kind as usize]
    }

    pub(crate) fn json(&self, kernel: &str, device: u32, shape: Shape) -> String {
        let [grid, block] = [shape.grid, shape.block].map(|[x, y, z]| format!("[{x},{y},{z}]"));
        let kinds: Vec<_> = KIND_NAMES.iter().zip(self.by_kind).map(|(name, n)| format!(r#""{name}":{n}"#)).collect();
        let fields = [
            format!(r#""event":"launch","kernel":"{kernel}","device":{device},"grid":{grid},"block":{block}"#),
            format!(r#""global_loads":{},"global_stores":{}"#, self.global_loads.json(), self.global_stores.json()),
            format!(r#""shared_requests":{},"bank_conflicts":{}"#, self.shared.requests, self.shared.bank_conflicts),
            format!(r#""instructions":{{{}}}"#, kinds.join(",")),
        ];
        let effort = self.effort.as_ref().map(|effort| format!(r#","effort":{}"#, effort.json()));
        format!("{{{}{}}}", fields.join(","), effort.unwrap_or_default())
    }
}

/// Totals of the calls that succeeded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProcessCounts {
    pub bytes_to_device: u64,
    pub bytes_to_host: u64,
    pub bytes_on_device: u64,
    pub allocations: u64,
    pub frees: u64,
    pub host_allocations: u64,
    pub host_frees: u64,
    pub module_loads: u64,
    /// Those within graphs count too.
    pub launches: u64,
    pub graph_launches: u64,
}

impl ProcessCounts {
    pub(crate) fn json(&self) -> String {
        let fields = [
            ("bytes_to_device", self.bytes_to_device),
            ("bytes_to_host", self.bytes_to_host),
            ("bytes_on_device", self.bytes_on_device),
            ("allocations", self.allocations),
            ("frees", self.frees),
            ("host_allocations", self.host_allocations),
            ("host_frees", self.host_frees),
            ("module_loads", self.module_loads),
            ("launches", self.launches),
            ("graph_launches", self.graph_launches),
        ];
        format!(r#"{{"event":"process",{}}}"#, fields.map(|(name, n)| format!(r#""{name}":{n}"#)).join(","))
    }
}
