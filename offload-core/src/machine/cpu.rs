//! A core of a CPU.

/// The half of the first-level cache that data which is to stay there may take.
pub const L1_BYTES: i64 = 16 << 10;
pub const LINE_BYTES: i64 = 64;
/// The streams of memory that are prefetched with ease.
pub const STREAMS: i64 = 8;
/// The streams that a core reads fastest from main memory, if it asks for each so far ahead.
pub const FAST_STREAMS: u32 = 4;
pub const AHEAD_BYTES: i128 = 2048;
/// The operations that could be done while one float result waits for the one before it.
pub const LATENCY: f64 = 8.0;
/// The bytes of a thread's stack that the arrays of one kernel may take.
pub const STACK_BYTES: i128 = 32 << 10;
/// The operations that one thread does in the time that a launch takes.
pub const CPU_LAUNCH: f64 = 2000.0;
