//! Allocation, copies and fills.

use std::ffi::c_int;
use std::slice;

use super::context::{device_behind, handle_of};
use super::{Handle, Out, current, stream};
use crate::driver::{Driver, Stream};
use crate::error::{Error, Result};

/// The pool attributes up to this one are 32 bits wide, and the rest 64.
const LAST_NARROW_POOL_ATTRIBUTE: u32 = 3;

/// `CU_POINTER_ATTRIBUTE_CONTEXT`
const POINTER_CONTEXT: u32 = 1;

fn on_stream(driver: &mut Driver, handle: Handle, work: impl FnOnce(&mut Driver, Stream) -> Result<()>) -> Result<()> {
    let stream = stream(driver, handle)?;
    work(driver, stream)
}

/// Submits to the default stream and waits.
fn blocking(driver: &mut Driver, work: impl FnOnce(&mut Driver, Stream) -> Result<()>) -> Result<()> {
    on_stream(driver, 0, |driver, stream| work(driver, stream).and_then(|()| driver.synchronize_stream(stream)))
}

/// Host memory that the C caller promises is valid for as many bytes as the call copies.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Host(*mut u8);

impl Host {
    fn address(self) -> u64 {
        self.0.addr() as u64
    }

    fn checked(self, size: usize) -> Result<*mut u8> {
        match (self.0.is_null(), size) {
            (_, 0) => Ok(std::ptr::dangling_mut()),
            (true, _) => Err(Error::InvalidValue),
            (false, _) => Ok(self.0),
        }
    }

    fn upload(self, driver: &mut Driver, stream: Stream, to: u64, size: usize) -> Result<()> {
        if driver.is_pinned(self.address()) {
            return driver.copy(stream, to, self.address(), size);
        }
        // SAFETY: the caller promised `size` readable bytes, and they are not the driver's own.
        driver.upload(stream, to, unsafe { slice::from_raw_parts(self.checked(size)?, size) })
    }

    fn download(self, driver: &mut Driver, stream: Stream, from: u64, size: usize) -> Result<()> {
        if driver.is_pinned(self.address()) {
            return driver.copy(stream, self.address(), from, size);
        }
        // SAFETY: the caller promised `size` writable bytes that are not the driver's own. They are only written.
        driver.download(stream, from, unsafe { slice::from_raw_parts_mut(self.checked(size)?, size) })
    }
}

fn allocate_pinned(driver: &mut Driver, pointer: Out<usize>, size: usize) -> Result<()> {
    current(driver)?;
    pointer.set(driver.allocate_pinned(size)? as usize)
}

fn default_pool(driver: &mut Driver, pool: Out<Handle>, device: c_int) -> Result<()> {
    driver.has_pools()?;
    pool.set(handle_of(driver.device(device)?))
}

/// Where the driver keeps a pool's attribute.
fn pool_attribute(driver: &mut Driver, pool: Handle, attribute: u32) -> Result<&mut u64> {
    let device = device_behind(driver, pool).map_err(|_| Error::InvalidValue)?;
    driver.pool_attribute(device, attribute)
}

export! { driver;
    fn cuPointerGetAttribute(value: Out<Handle>, attribute: u32, address: u64) {
        if attribute != POINTER_CONTEXT {
            return Err(Error::InvalidValue.because("of a pointer's attributes, only its context is simulated"));
        }
        value.set(handle_of(driver.device_holding(address)?))
    }

    fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) {
        let device = current(driver)?;
        free.offer(driver.free_bytes(device) as usize);
        total.offer(driver.config().memory as usize);
        Ok(())
    }

    fn cuMemAlloc_v2(address: Out<u64>, size: usize) {
        let device = current(driver)?;
        address.set(driver.allocate(device, size)?)
    }

    fn cuMemFree_v2(address: u64) {
        current(driver)?;
        if address == 0 { Ok(()) } else { driver.free(address) }
    }

    fn cuMemAllocAsync(address: Out<u64>, size: usize, stream: Handle) {
        on_stream(driver, stream, |driver, stream| {
            address.set(if size == 0 { 0 } else { driver.allocate_async(stream, size)? })
        })
    }

    fn cuMemFreeAsync(address: u64, stream: Handle) {
        on_stream(driver, stream, |driver, stream| {
            if address == 0 { Ok(()) } else { driver.free_async(stream, address) }
        })
    }

    fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: c_int) {
        default_pool(driver, pool, device)
    }

    fn cuDeviceGetMemPool(pool: Out<Handle>, device: c_int) {
        default_pool(driver, pool, device)
    }

    fn cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: Out<u64>) {
        let stored = *pool_attribute(driver, pool, attribute)?;
        if attribute <= LAST_NARROW_POOL_ATTRIBUTE { Out(value.0.cast()).set(stored as u32) } else { value.set(stored) }
    }

    fn cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *const u64) {
        let stored = pool_attribute(driver, pool, attribute)?;
        // SAFETY: the caller passes null or a value of the attribute's type.
        let value = unsafe {
            match attribute {
                ..=LAST_NARROW_POOL_ATTRIBUTE => value.cast::<u32>().as_ref().map(|&narrow| narrow.into()),
                _ => value.as_ref().copied(),
            }
        };
        *stored = value.ok_or(Error::InvalidValue)?;
        Ok(())
    }

    // A pool keeps nothing back, so there is nothing to trim.
    fn cuMemPoolTrimTo(pool: Handle, _keep: usize) {
        device_behind(driver, pool).map(drop).map_err(|_| Error::InvalidValue)
    }

    fn cuMemHostAlloc(pointer: Out<usize>, size: usize, _flags: u32) {
        allocate_pinned(driver, pointer, size)
    }

    fn cuMemAllocHost_v2(pointer: Out<usize>, size: usize) {
        allocate_pinned(driver, pointer, size)
    }

    fn cuMemFreeHost(pointer: Host) {
        driver.free_pinned(pointer.address())
    }

    fn cuMemHostGetDevicePointer_v2(address: Out<u64>, pointer: Host, _flags: u32) {
        if driver.is_pinned(pointer.address()) { address.set(pointer.address()) } else { Err(Error::InvalidValue) }
    }

    // From pageable memory this returns once the bytes are staged, before they reach the device.
    fn cuMemcpyHtoD_v2(to: u64, from: Host, size: usize) {
        if driver.is_pinned(from.address()) {
            return blocking(driver, |driver, stream| from.upload(driver, stream, to, size));
        }
        blocking(driver, |_, _| Ok(()))?;
        on_stream(driver, 0, |driver, stream| from.upload(driver, stream, to, size))
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: Host, size: usize, stream: Handle) {
        on_stream(driver, stream, |driver, stream| from.upload(driver, stream, to, size))
    }

    fn cuMemcpyDtoH_v2(to: Host, from: u64, size: usize) {
        blocking(driver, |driver, stream| to.download(driver, stream, from, size))
    }

    fn cuMemcpyDtoHAsync_v2(to: Host, from: u64, size: usize, stream: Handle) {
        on_stream(driver, stream, |driver, stream| to.download(driver, stream, from, size))
    }

    // Copies within device memory, and fills, do not wait even in their plain forms.
    fn cuMemcpyDtoD_v2(to: u64, from: u64, size: usize) {
        on_stream(driver, 0, |driver, stream| driver.copy(stream, to, from, size))
    }

    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize, stream: Handle) {
        on_stream(driver, stream, |driver, stream| driver.copy(stream, to, from, size))
    }

    fn cuMemcpyPeerAsync(to: u64, to_context: Handle, from: u64, from_context: Handle, size: usize, stream: Handle) {
        for context in [to_context, from_context] {
            driver.usable(device_behind(driver, context)?)?;
        }
        on_stream(driver, stream, |driver, stream| driver.copy(stream, to, from, size))
    }

    fn cuMemsetD8_v2(to: u64, value: u8, count: usize) {
        on_stream(driver, 0, |driver, stream| driver.fill(stream, to, &[value], count))
    }

    fn cuMemsetD8Async(to: u64, value: u8, count: usize, stream: Handle) {
        on_stream(driver, stream, |driver, stream| driver.fill(stream, to, &[value], count))
    }

    fn cuMemsetD32_v2(to: u64, value: u32, count: usize) {
        on_stream(driver, 0, |driver, stream| driver.fill(stream, to, &value.to_le_bytes(), count))
    }

    fn cuMemsetD32Async(to: u64, value: u32, count: usize, stream: Handle) {
        on_stream(driver, stream, |driver, stream| driver.fill(stream, to, &value.to_le_bytes(), count))
    }
}
