//! Device memory, kept after use so that a repeated call allocates nothing.

use super::{Gpu, GpuError, driver, sys};
use crate::lock;

/// The pool keeps at most this many idle blocks, and at most this fraction of the device's memory in them.
const MOST_BLOCKS: usize = 256;
const MEMORY_PER_IDLE_BYTE: usize = 2;

/// From this size on a request is rounded up, so that arrays that grow a little with each call still find a block.
const LARGE: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Allocation {
    address: u64,
    bytes: usize,
}

/// The idle blocks, the longest idle first.
#[derive(Default)]
pub(super) struct Pool {
    idle: Vec<Allocation>,
    idle_bytes: usize,
}

impl Pool {
    /// The smallest block that fits, unless over half of it would be wasted.
    fn take(&mut self, bytes: usize) -> Option<Allocation> {
        let fitting =
            self.idle.iter().enumerate().rev().filter(|(_, idle)| idle.bytes >= bytes && idle.bytes / 2 <= bytes);
        let (position, _) = fitting.min_by_key(|(_, idle)| idle.bytes)?;
        Some(self.remove(position))
    }

    fn remove(&mut self, position: usize) -> Allocation {
        self.idle_bytes -= self.idle[position].bytes;
        self.idle.remove(position)
    }

    /// Takes out the blocks that must go for the rest to be within the limits.
    fn surplus(&mut self, blocks: usize, bytes: usize) -> Vec<Allocation> {
        std::iter::from_fn(|| (self.idle.len() > blocks || self.idle_bytes > bytes).then(|| self.remove(0))).collect()
    }
}

/// Memory from `cuMemAlloc`. It may be dropped while queued work still uses it, since its next user queues behind that.
pub(crate) struct Block {
    pub gpu: &'static Gpu,
    allocation: Allocation,
}

impl Block {
    /// An empty block has the address zero.
    pub fn new(gpu: &'static Gpu, bytes: usize) -> Result<Block, GpuError> {
        let allocation = if bytes == 0 { Allocation { address: 0, bytes } } else { gpu.allocate(bytes)? };
        Ok(Block { gpu, allocation })
    }

    pub fn address(&self) -> u64 {
        self.allocation.address
    }

    /// # Safety
    ///
    /// `address` must own `bytes` from `cuMemAlloc` in the context of `gpu`, with no work pending on other streams.
    #[cfg(feature = "cust")]
    pub unsafe fn from_raw(gpu: &'static Gpu, address: u64, bytes: usize) -> Block {
        Block { gpu, allocation: Allocation { address, bytes } }
    }

    #[cfg(feature = "cust")]
    pub fn into_raw(self) -> u64 {
        std::mem::ManuallyDrop::new(self).address()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.allocation.bytes == 0 || driver::refuse_child().is_err() {
            return;
        }
        let mut pool = lock(&self.gpu.pool);
        pool.idle.push(self.allocation);
        pool.idle_bytes += self.allocation.bytes;
        let surplus = pool.surplus(MOST_BLOCKS, self.gpu.specs.memory / MEMORY_PER_IDLE_BYTE);
        drop(pool);
        // A failure here means that the context, and the memory with it, is gone.
        let _ = self.gpu.free(&surplus);
    }
}

impl Gpu {
    /// Returns to the driver the memory that earlier calls left for reuse. This happens by itself when an offloaded
    /// call runs out of memory; call it to make room for other CUDA code.
    pub fn trim(&self) -> Result<(), GpuError> {
        driver::refuse_child()?;
        let idle = lock(&self.pool).surplus(0, 0);
        self.free(&idle)
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation, GpuError> {
        driver::refuse_child()?;
        if let Some(idle) = lock(&self.pool).take(bytes) {
            return Ok(idle);
        }
        let fresh = |bytes| {
            let mut address = 0;
            // SAFETY: `address` outlives the call.
            self.with_context(|| unsafe { sys::cuMemAlloc_v2(&mut address, bytes) })?;
            Ok::<_, GpuError>(Allocation { address, bytes })
        };
        let step = if bytes < LARGE { 1 } else { 1 << (bytes.ilog2() - 4) };
        match fresh(bytes.checked_next_multiple_of(step).unwrap_or(bytes)) {
            Err(error) if error.is_out_of_memory() => self.trim().and_then(|()| fresh(bytes)),
            other => other,
        }
    }

    fn free(&self, allocations: &[Allocation]) -> Result<(), GpuError> {
        if allocations.is_empty() {
            return Ok(());
        }
        self.synchronize()?;
        // SAFETY: the blocks have no owner, and the work that used them is done.
        self.with_context(|| allocations.iter().try_for_each(|idle| unsafe { sys::cuMemFree_v2(idle.address) }))
    }
}
