//! The interface between the runtime and a region's native code. Both sides are built from this file: `llvm` takes its
//! offsets from these types, and `offload-rt` gets its text through a macro.
//!
//! A region's native code holds its guards, its sequential outer loops and its CPU kernels. It knows nothing of
//! threads or CUDA: it reaches them through a [`Host`].

/// A region's one entry point.
///
/// `slots` holds the bits of the region's inputs, then room for its outputs, then room for [`PANIC_ARGS`] values.
/// The result is 0 on success. [`Mode::ESTIMATE`] answers 1 when a guard fails, and the other modes may then not be used.
/// They answer `site + 1` when a check failed, with the message's arguments in the last slots. The CPU's modes may
/// also answer [`NO_MEMORY`].
pub type Entry = unsafe extern "C" fn(mode: Mode, slots: *mut u128, context: *mut core::ffi::c_void) -> u32;

pub const PANIC_ARGS: usize = 3;

/// There is no memory for the region's temporaries. Nothing has been launched, so its buffers are as they were.
pub const NO_MEMORY: u32 = u32::MAX;

/// What an [`Entry`] is to do.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    /// Evaluates the guards and fills in the [`Estimate`] that `context` points at. Touches no array.
    pub const ESTIMATE: Mode = Mode(0);
    /// In this mode and the CPU's, `context` points at a [`Host`].
    pub const GPU: Mode = Mode(1);

    #[inline(always)]
    pub const fn cpu(simd: Simd) -> Mode {
        Mode(2 + simd as u32)
    }
}

/// The levels of instruction sets that CPU kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Simd {
    /// Any x86-64 processor. Hardly one still needs this level, so its code is kept small.
    Baseline,
    /// x86-64-v3
    Avx2,
    /// x86-64-v4
    Avx512,
    /// That, with the dot products, bit counts and byte permutes of Ice Lake and Zen 4.
    Vnni,
    /// That, with dot products of `bf16`s.
    Bf16,
    /// Any aarch64 processor.
    Neon,
    /// That, with dot products of bytes that have the same sign.
    Dot,
    /// That, with those of bytes that have not.
    I8mm,
    /// That, with dot products of `bf16`s.
    NeonBf16,
}

impl Simd {
    /// The levels of each kind of processor, in ascending order. The first serves every processor of the kind.
    pub const X86: &[Simd] = &[Simd::Baseline, Simd::Avx2, Simd::Avx512, Simd::Vnni, Simd::Bf16];
    pub const ARM: &[Simd] = &[Simd::Neon, Simd::Dot, Simd::I8mm, Simd::NeonBf16];
}

#[repr(C)]
pub struct Estimate {
    /// Roughly the scalar operations and memory accesses of the plain loops. The runtime sets it beforehand to the
    /// least that it has a use for. Less than that is answered like a failed guard, but sooner.
    pub work: f64,
    /// The part of `work` that no kernel spreads over threads.
    pub serial_work: f64,
    /// Roughly the number of launches.
    pub launches: f64,
    /// The operations that follow each other in the longest thread of each kernel, however many threads there are.
    pub span: f64,
    /// What is left of `work` on a CPU's SIMD lanes, with what the kernels add to it.
    pub vector_work: f64,
    /// The part of `work` that is `f64` arithmetic.
    pub double_work: f64,
    /// 1 if the data decides much of the work.
    pub is_guess: u64,
    /// 1 if float sums may be reordered, so that each device may give other bits.
    pub is_reordered: u64,
    /// 1 if these figures grow with the time that the code takes, so that it is worth measuring.
    pub is_learnt: u64,
    /// How many pieces of the region would each fill a GPU, if it can be cut at all: see [`Host::pieces`].
    pub pieces: u64,
    /// Set by the runtime: null, or room for one footprint per buffer.
    pub footprints: *mut Footprint,
}

/// Ranges of a buffer's bytes. Each may be empty (`start >= end`) or reach beyond the buffer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint<End = u64> {
    /// Must be on the device beforehand. Covers whatever part of `written` the region may leave as it was.
    pub needed: [End; 2],
    pub written: [End; 2],
    /// For a window: the region is sure to access both ends of this.
    pub certain: [End; 2],
    /// For a window: `written`, if that has no gaps.
    pub solid: [End; 2],
}

/// The services of one device. The runtime may put its own state behind this struct: each function gets the pointer
/// that the entry point got. None may unwind. After a device error they do nothing, and `read` gives zeros.
#[repr(C)]
pub struct Host {
    /// The address on the device of each buffer's first byte.
    pub buffers: *const u64,
    /// Runs a kernel after all earlier ones. It need not wait.
    pub launch: unsafe extern "C" fn(host: *mut Host, launch: *const Launch),
    /// Device memory, aligned to 64 bytes, that lives until the region's kernels are done. `bytes` may be 0.
    /// It comes before the first launch. On the CPU the answer is 0 if there is no such memory.
    pub alloc: unsafe extern "C" fn(host: *mut Host, bytes: u64, zeroed: u64) -> u64,
    /// Waits for the kernels so far, and copies device memory that came from `alloc`.
    pub read: unsafe extern "C" fn(host: *mut Host, to: *mut u8, from: u64, bytes: u64),
    /// How many threads a CPU kernel gets whose [`Launch::work`] is that. It starts none if the answer is 1.
    /// A GPU answers with its multiprocessors, or with `work` if it does not know them.
    pub threads: unsafe extern "C" fn(host: *mut Host, work: u64) -> u64,
    /// How many things of that size fit one core's second-level cache.
    pub cached: extern "C" fn(host: *mut Host, bytes: u64) -> u64,
    /// CPU only, before the first launch: makes sure that kernels whose [`Launch::scratch`] is at most `bytes` can run.
    /// The answer is 0 if there is no such memory.
    pub reserve: Option<unsafe extern "C" fn(host: *mut Host, bytes: u64) -> u64>,
    /// GPU only: into how many pieces to cut the region, from 1 to [`Estimate::pieces`]. They run in ascending order.
    pub pieces: u64,
    /// GPU only, before each piece: it touches only the bytes of that buffer below `touched`, and neither it nor a later one
    /// writes below `written`. A launch that nothing has announced may touch anything.
    pub ready: Option<unsafe extern "C" fn(host: *mut Host, buffer: u64, touched: u64, written: u64)>,
}

#[repr(C)]
pub struct Launch {
    /// On the CPU a [`CpuKernel`]; on the GPU the kernel's position in the region's list of names.
    pub kernel: u64,
    /// On the GPU each of these is one `.u64` parameter.
    pub args: *const u64,
    pub arg_count: u64,
    /// On the GPU, within the device's limits. On the CPU `grid[0]` counts the tasks. Never zero.
    pub grid: [u64; 3],
    /// GPU only.
    pub block: [u64; 3],
    /// CPU only: the bytes that a thread needs as `scratch`.
    pub scratch: u64,
    /// CPU only: roughly the vector operations of all tasks together, to tell whether threads pay.
    pub work: u64,
    /// 1 for a parallel kernel, 0 for sequential statements that merely run where the data is.
    pub parallel: u64,
}

/// Runs the tasks `first..end`. Tasks are independent, may be tiny, and may differ in cost (triangular loops).
/// `scratch` is aligned to 64 bytes, private to the call, and need not be initialised.
pub type CpuKernel = unsafe extern "C" fn(args: *const u64, first: u64, end: u64, scratch: *mut u8);
