//! Devices and contexts.

use std::ffi::c_int;

use super::{CONTEXTS, ContextStack, Handle, Out, current};
use crate::driver::{Device, Driver};
use crate::error::{Error, Result};

/// The handle of device 0's context and of its memory pool. The other devices' follow.
const FIRST_HANDLE: Handle = 0x100;

pub fn handle_of(device: Device) -> Handle {
    FIRST_HANDLE + device.0 as Handle
}

pub fn device_behind(driver: &Driver, handle: Handle) -> Result<Device> {
    let ordinal = c_int::try_from(handle.wrapping_sub(FIRST_HANDLE)).ok();
    ordinal.and_then(|ordinal| driver.device(ordinal).ok()).ok_or(Error::InvalidContext)
}

export! { driver;
    fn cuDeviceGetCount(count: Out<u32>) {
        count.set(driver.config().devices)
    }

    fn cuDeviceGet(device: Out<u32>, ordinal: c_int) {
        device.set(driver.device(ordinal)?.0)
    }

    fn cuDeviceGetName(name: *mut u8, capacity: c_int, device: c_int) {
        driver.device(device)?;
        if name.is_null() || capacity < 1 {
            return Err(Error::InvalidValue);
        }
        let mut text = driver.device_name().into_bytes();
        text.truncate(capacity as usize - 1);
        text.push(0);
        // SAFETY: the caller's buffer holds `capacity` bytes, and `text` is no longer.
        unsafe { name.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        Ok(())
    }

    fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: c_int) {
        uuid.set((u128::from_be_bytes(*b"offload-sim\0\0\0\0\0") + u128::from(driver.device(device)?.0)).to_be_bytes())
    }

    fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: c_int) {
        driver.device(device)?;
        value.set(driver.device_attribute(attribute)?)
    }

    fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: c_int) {
        driver.device(device)?;
        bytes.set(driver.config().memory as usize)
    }

    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) {
        let device = driver.device(device)?;
        context.set(handle_of(device))?;
        driver.retain_context(device)
    }

    fn cuDevicePrimaryCtxRelease_v2(device: c_int) {
        driver.release_context(driver.device(device)?)
    }

    fn cuDevicePrimaryCtxReset_v2(device: c_int) {
        driver.reset_context(driver.device(device)?)
    }

    fn cuDevicePrimaryCtxSetFlags_v2(device: c_int, _flags: u32) {
        driver.device(device).map(drop)
    }

    fn cuDevicePrimaryCtxGetState(device: c_int, flags: Out<u32>, active: Out<c_int>) {
        active.set(driver.is_active(driver.device(device)?)?.into())?;
        flags.set(0)
    }

    fn cuCtxSetCurrent(context: Handle) {
        let device = (context != 0).then(|| device_behind(driver, context)).transpose()?;
        CONTEXTS.with_borrow_mut(|stack| {
            stack.pop();
            device.map_or(Ok(()), |device| stack.push(device))
        })
    }

    fn cuCtxPushCurrent_v2(context: Handle) {
        let device = device_behind(driver, context)?;
        CONTEXTS.with_borrow_mut(|stack| stack.push(device))
    }

    fn cuCtxSynchronize() {
        let device = current(driver)?;
        driver.synchronize(device)
    }
}

export! { _driver;
    fn cuCtxGetCurrent(context: Out<Handle>) {
        context.set(CONTEXTS.with_borrow(ContextStack::top).map_or(0, handle_of))
    }

    fn cuCtxPopCurrent_v2(context: Out<Handle>) {
        context.offer(handle_of(CONTEXTS.with_borrow_mut(ContextStack::pop).ok_or(Error::InvalidContext)?));
        Ok(())
    }

    fn cuCtxGetDevice(device: Out<u32>) {
        device.set(CONTEXTS.with_borrow(ContextStack::top).ok_or(Error::InvalidContext)?.0)
    }
}
