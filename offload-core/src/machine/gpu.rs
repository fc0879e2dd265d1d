//! A large NVIDIA GPU.

pub const WARP: i64 = 32;
/// The most threads that a block has. Any kernel's registers allow this many.
pub const MAX_BLOCK: i64 = 256;
pub const MAX_GRID: [i64; 3] = [i32::MAX as i64, 65_535, 65_535];
pub const MULTIPROCESSORS: i64 = 128;
/// About as many blocks as run at a time.
pub const RESIDENT_BLOCKS: i64 = 8 * MULTIPROCESSORS;
/// The `f32`s that memory delivers at least.
pub const SECTOR: i64 = 8;
/// The shared memory that a block's tiles may take.
pub const SHARED_BYTES: i64 = 46 << 10;
/// The local memory that the arrays of one thread may take. The driver reserves it for every thread that the GPU can hold.
pub const LOCAL_BYTES: i128 = 4 << 10;
/// What an access to global memory costs, in operations or accesses to shared memory.
pub const TRAFFIC: f64 = 6.0;
/// The operations that one block does in the time that a launch takes.
pub const GPU_LAUNCH: f64 = 10_000.0;
/// The device memory that all threads of a GPU kernel may take for their larger local arrays, unless one block needs more.
pub const GPU_ROOM: i64 = 256 << 20;
