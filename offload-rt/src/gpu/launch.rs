//! Serves a region's native code while it drives the GPU.

use super::module::Kernel;
use super::overlap::{Flow, Overlap};
use super::pool::Block;
use super::queue::Queue;
use super::staging::Transfer;
use super::{Gpu, GpuError, sys};
use crate::abi::{Host, Launch, Mode};
use crate::region::{Finished, Launches, Region};

#[repr(C)]
struct GpuHost<'a> {
    /// First, so that the pointer that native code passes back is also a pointer to the whole.
    abi: Host,
    gpu: &'static Gpu,
    kernels: &'a [Kernel],
    queue: Queue,
    overlap: Option<Overlap<'a>>,
    blocks: Vec<Block>,
    launches: Launches,
    error: Option<GpuError>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RunError {
    pub cause: GpuError,
    /// Whether a kernel had been launched by then, so that the region's arrays may be half updated.
    pub launched: bool,
}

/// Queues the kernels of `region` on the arrays at `addresses`. It waits only where the native code reads a result.
///
/// # Safety
///
/// The region's guards must have passed for `slots`. `kernels` must be the region's, and `addresses` those of its
/// buffers, both on `gpu`. With more than one piece there is a flow for each buffer, as [`Overlap::new`] requires.
pub(crate) unsafe fn run(
    gpu: &'static Gpu,
    region: &Region,
    kernels: &[Kernel],
    slots: *mut u128,
    addresses: &[u64],
    (pieces, flows): (u64, &mut [Flow]),
) -> Result<Finished, RunError> {
    let mut host = GpuHost {
        abi: Host {
            buffers: addresses.as_ptr(),
            launch,
            alloc,
            read,
            threads,
            cached: crate::cpu::cached,
            reserve: None,
            pieces,
            ready: Some(ready),
        },
        gpu,
        kernels,
        queue: Queue::new(gpu),
        overlap: None,
        blocks: Vec::new(),
        launches: Launches::NONE,
        error: None,
    };
    let status = gpu.with_context(|| {
        // SAFETY: the caller vouches for the flows.
        host.overlap = (pieces > 1).then(|| unsafe { Overlap::new(gpu, flows) }).transpose()?;
        // SAFETY: the caller vouches for the arguments.
        let status = unsafe { (region.entry)(Mode::GPU, slots, (&raw mut host).cast()) };
        // SAFETY: the context is current.
        let sent = host.error.map_or_else(|| unsafe { host.queue.flush() }, Err);
        let finished = sent.and_then(|()| host.overlap.as_mut().map_or(Ok(()), Overlap::finish));
        finished.inspect_err(|_| host.overlap.iter().for_each(Overlap::abandon)).map(|()| status)
    });
    match status {
        Ok(status) => Ok(Finished { status, kernels: host.launches }),
        Err(cause) => Err(RunError { cause, launched: host.queue.sent > 0 }),
    }
}

/// Does one of the host's services, unless an earlier one failed.
///
/// # Safety
///
/// `host` must be the pointer that [`run`] gave to the native code.
unsafe fn serve<R>(host: *mut Host, service: impl FnOnce(&mut GpuHost<'_>) -> Result<R, GpuError>) -> Option<R> {
    // SAFETY: the caller vouches for it, and native code makes one call at a time.
    let host = unsafe { &mut *host.cast::<GpuHost<'_>>() };
    if host.error.is_some() {
        return None;
    }
    service(host).inspect_err(|error| host.error = Some(*error)).ok()
}

unsafe extern "C" fn launch(host: *mut Host, launch: *const Launch) {
    // SAFETY: native code passes its host and a launch of one of its kernels, whose parameters are the arguments.
    unsafe {
        let launch @ &Launch { kernel, args, arg_count, grid, block, .. } = &*launch;
        serve(host, |host| {
            host.launches.count(launch);
            host.overlap.as_mut().filter(|it| !it.is_announced).map_or(Ok(()), Overlap::send_the_rest)?;
            let args = std::slice::from_raw_parts(args, arg_count as usize);
            host.queue.push(host.kernels[kernel as usize].0, [grid, block], args)
        });
    }
}

unsafe extern "C" fn ready(host: *mut Host, buffer: u64, touched: u64, written: u64) {
    // SAFETY: native code passes its host, while the context is current.
    unsafe {
        serve(host, |host| {
            let Some(overlap) = &mut host.overlap else { return Ok(()) };
            overlap.is_announced = true;
            host.queue.flush().and_then(|()| overlap.ready(buffer as usize, touched, written))
        });
    }
}

unsafe extern "C" fn threads(host: *mut Host, guess: u64) -> u64 {
    // SAFETY: native code passes its host.
    unsafe { serve(host, |host| Ok(host.gpu.specs.multiprocessors.into())) }.filter(|&count| count > 0).unwrap_or(guess)
}

unsafe extern "C" fn alloc(host: *mut Host, bytes: u64, zeroed: u64) -> u64 {
    let allocate = |host: &mut GpuHost<'_>| {
        let block = Block::new(host.gpu, bytes as usize)?;
        let address = block.address();
        host.blocks.push(block);
        if let Some(recorder) = &host.gpu.recorder {
            recorder.memory("scratch", address, bytes as usize);
        }
        if zeroed != 0 && bytes != 0 {
            // SAFETY: the block has that many bytes.
            unsafe { sys::cuMemsetD8Async(address, 0, bytes as usize, host.gpu.stream.0) }?;
        }
        Ok(address)
    };
    // SAFETY: native code passes its host.
    unsafe { serve(host, allocate) }.unwrap_or(0)
}

unsafe extern "C" fn read(host: *mut Host, to: *mut u8, from: u64, bytes: u64) {
    let transfer = Transfer { host: to as usize, device: from, bytes: bytes as usize };
    // SAFETY: native code passes its host, memory of its own, and memory from `alloc`.
    unsafe {
        let download = |host: &mut GpuHost<'_>| {
            host.queue.flush()?;
            host.gpu.download(&[transfer]).map_err(|error| error.cause)
        };
        if serve(host, download).is_none() {
            to.write_bytes(0, transfer.bytes);
        }
    }
}
