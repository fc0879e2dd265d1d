//! Device memory changes hands between `cust` and `Buffer` without a copy.

use std::mem::ManuallyDrop;

use cust::memory::{DeviceBuffer, DeviceCopy, DevicePointer};

use super::Buffer;
use crate::gpu::{Block, Cause, Gpu, GpuError, Mirror, sys};

impl<T: DeviceCopy> Buffer<T> {
    /// Takes over the memory of a `cust` buffer, after waiting for all work in its context.
    ///
    /// The memory must belong to the primary context of [this thread's GPU](Gpu::current), which is the one that
    /// `cust::quick_init` and `cust::context::Context::new` use. Otherwise the buffer comes back with the error.
    pub fn from_cust(memory: DeviceBuffer<T>) -> Result<Buffer<T>, (DeviceBuffer<T>, GpuError)> {
        let (address, len) = (memory.as_device_ptr().as_raw(), memory.len());
        let bytes = len * size_of::<T>();
        let gpu = match Gpu::current().and_then(|gpu| take_over(gpu, address, bytes).map(|()| gpu)) {
            Ok(gpu) => gpu,
            Err(error) => return Err((memory, error)),
        };
        let _ = ManuallyDrop::new(memory);

        // The host's memory is reserved but not touched, so the system gives it no pages until it is read.
        let mut buffer = Buffer::from(Vec::with_capacity(len));
        // SAFETY: `cust` got the memory from `cuMemAlloc` and has given it up, and its context is idle.
        let block = unsafe { Block::from_raw(gpu, address, bytes) };
        buffer.replicas.adopt(Mirror::of(block, buffer.start.as_ptr() as usize), bytes);
        buffer.len = len;
        Ok(buffer)
    }

    /// Hands the contents to `cust`, on [this thread's GPU](Gpu::current), after waiting for the work on them. Only
    /// what is not on that GPU yet is copied. On failure the buffer comes back with the error.
    pub fn into_cust(mut self) -> Result<DeviceBuffer<T>, (Buffer<T>, GpuError)> {
        if let Err(error) = self.device_ptr_mut().and_then(|_| Gpu::current()?.synchronize()) {
            return Err((self, error));
        }
        let mirror = self.replicas.take().pop().expect("a buffer that was just lent for writing has one mirror");
        // SAFETY: the block came from `cuMemAlloc`, holds `len` elements, and has no other owner.
        Ok(unsafe { DeviceBuffer::from_raw_parts(DevicePointer::from_raw(mirror.into_block().into_raw()), self.len) })
    }
}

fn take_over(gpu: &Gpu, address: u64, bytes: usize) -> Result<(), GpuError> {
    if bytes == 0 {
        return Ok(());
    }
    gpu.with_context(|| {
        let mut context = std::ptr::null_mut::<std::ffi::c_void>();
        // SAFETY: this attribute is one pointer, and `context` outlives the call.
        unsafe { sys::cuPointerGetAttribute((&raw mut context).cast(), sys::POINTER_ATTRIBUTE_CONTEXT, address) }?;
        if context != gpu.context() {
            return Err(GpuError(Cause::ForeignMemory { ordinal: gpu.ordinal() }));
        }
        // SAFETY: the context is current.
        unsafe { sys::cuCtxSynchronize() }
    })
}
