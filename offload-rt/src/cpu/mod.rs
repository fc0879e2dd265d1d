//! Runs a region's CPU kernels.

mod cores;
mod memory;
mod simd;
mod team;

use std::ffi::c_void;
use std::mem::MaybeUninit;

pub(crate) use memory::Aligned;
use memory::{Spare, with_scratch};
pub(crate) use team::threads;

use crate::abi::{CpuKernel, Host, Launch, Mode, Simd};
use crate::auto::Way;
use crate::region::{Finished, Launches, Region};

/// The vector operations that justify waking one more thread: some ten microseconds' worth.
const WORK_PER_THREAD: u64 = 40_000;

/// Threads that are awake cost about this many operations each, so the best number of them is a square root.
const WORK_TO_SHARE: u64 = 2_500;

/// The vector operations that justify one more chunk.
const WORK_PER_CHUNK: u64 = 4_000;

#[repr(C)]
struct CpuHost {
    /// First, so that the pointer that native code passes back is also a pointer to the whole.
    abi: Host,
    kernels: Launches,
    allocations: Vec<Aligned>,
    spare: Spare,
    is_alone: bool,
    /// Small allocations come from here, up to the number of lines that are used.
    lines: (*mut Line, usize),
}

#[repr(align(64))]
struct Line(#[expect(dead_code)] [u8; 64]);

const LINES: usize = 128;

/// Runs `region` on the arrays at `addresses`.
///
/// # Safety
///
/// The region's guards must have passed for `slots`, and `addresses` must point at those of its buffers, on the host.
#[inline]
pub(crate) unsafe fn run(region: &Region, simd: Simd, way: Way, slots: *mut u128, addresses: *const u64) -> Finished {
    let mut lines = MaybeUninit::<[Line; LINES]>::uninit();
    let mut host = CpuHost {
        abi: Host {
            buffers: addresses,
            launch,
            alloc,
            read,
            threads: threads_of,
            cached,
            reserve: Some(reserve),
            pieces: 1,
            ready: None,
        },
        kernels: Launches::NONE,
        allocations: Vec::new(),
        spare: const { Spare::new(None) },
        is_alone: matches!(way, Way::Alone),
        lines: (&raw mut lines as *mut Line, 0),
    };
    // SAFETY: the caller vouches for the arguments, and `Settings` holds only levels that this processor has.
    let status = unsafe { (region.entry)(Mode::cpu(simd), slots, &raw mut host as *mut c_void) };
    Finished { status, kernels: host.kernels }
}

unsafe extern "C" fn launch(host: *mut Host, launch: *const Launch) {
    // SAFETY: native code passes the host that `run` gave it, and a launch that names a `CpuKernel`.
    let (host, launch, kernel) = unsafe {
        (&mut *(host as *mut CpuHost), &*launch, std::mem::transmute::<usize, CpuKernel>((*launch).kernel as usize))
    };
    host.kernels.count(launch);

    let (args, scratch, tasks) = (launch.args as usize, launch.scratch as usize, launch.grid[0]);
    let body = |first, end| {
        // SAFETY: the arguments outlive the launch, each task runs once, and the scratch is as large as was asked.
        with_scratch(scratch, &host.spare, |scratch| unsafe { kernel(args as *const u64, first, end, scratch) })
    };
    match if tasks < 2 || host.is_alone || !team::is_worth_starting(launch.work) { 1 } else { threads_for(launch.work) }
    {
        1 => {
            body(0, tasks);
            if launch.work >= 4 * WORK_TO_SHARE && !host.is_alone {
                team::note_short_launch();
            }
        }
        threads => team::spread(tasks, threads, launch.work / threads / WORK_PER_CHUNK, &body),
    }
}

unsafe extern "C" fn threads_of(host: *mut Host, work: u64) -> u64 {
    // SAFETY: native code passes the host that `run` gave it.
    if unsafe { (*(host as *mut CpuHost)).is_alone } { 1 } else { threads_for(work) }
}

pub(crate) fn threads_for(work: u64) -> u64 {
    if work < 4 * WORK_TO_SHARE || (work < 2 * WORK_PER_THREAD && !team::is_in_demand()) {
        return 1;
    }
    (work / WORK_PER_THREAD).max(((work / WORK_TO_SHARE) as f64).sqrt() as u64).min(threads() as u64)
}

pub(crate) extern "C" fn cached(_: *mut Host, bytes: u64) -> u64 {
    simd::cache_bytes() / bytes.max(1)
}

unsafe extern "C" fn alloc(host: *mut Host, bytes: u64, zeroed: u64) -> u64 {
    // SAFETY: native code passes the host that `run` gave it.
    let host = unsafe { &mut *(host as *mut CpuHost) };
    let (lines, start) = (bytes.div_ceil(size_of::<Line>() as u64) as usize, host.lines.0.wrapping_add(host.lines.1));
    if lines <= LINES - host.lines.1 && zeroed == 0 {
        host.lines.1 += lines;
        return start as u64;
    }
    let Some(memory) = Aligned::try_new(bytes as usize, zeroed != 0) else { return 0 };
    let address = memory.start() as u64;
    host.allocations.push(memory);
    address
}

unsafe extern "C" fn reserve(host: *mut Host, bytes: u64) -> u64 {
    // SAFETY: native code passes the host that `run` gave it.
    let host = unsafe { &mut *(host as *mut CpuHost) };
    let Some(memory) = Aligned::try_new(bytes as usize, false) else { return 0 };
    host.spare = Spare::new(Some(memory));
    1
}

unsafe extern "C" fn read(_: *mut Host, to: *mut u8, from: u64, bytes: u64) {
    // SAFETY: `from` lies in memory from `alloc`, and `to` is the native code's own.
    unsafe { std::ptr::copy_nonoverlapping(from as usize as *const u8, to, bytes as usize) }
}

/// Copies between two addresses, on several threads if that pays: one thread cannot keep up with the PCIe bus.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`]. The provenance of both addresses must have been exposed.
pub(crate) unsafe fn copy(from: usize, to: usize, bytes: usize) {
    const PIECE: usize = 128 << 10;
    let pieces = bytes.div_ceil(PIECE) as u64;
    team::spread(pieces, pieces / 2, 2, &|first, end| {
        let (start, end) = (first as usize * PIECE, bytes.min(end as usize * PIECE));
        // SAFETY: the caller vouches for the whole, and no two pieces overlap.
        unsafe { std::ptr::copy_nonoverlapping((from + start) as *const u8, (to + start) as *mut u8, end - start) }
    });
}
