//! Modules and launches.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::slice;

use super::{Handle, Out, current, stream};
use crate::driver::{Driver, Function, Module, Node};
use crate::error::{Error, Result};
use crate::exec::Shape;

/// A string that the C caller promises is null, or terminated and alive for the call.
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn get(&self) -> Result<&str> {
        if self.0.is_null() {
            return Err(Error::InvalidValue);
        }
        // SAFETY: it is not null, so the caller promised a terminated string.
        unsafe { CStr::from_ptr(self.0) }.to_str().map_err(|_| Error::InvalidValue)
    }
}

/// The `CUjit_option`s that name a log's buffer and its size.
const INFO_LOG: [u32; 2] = [3, 4];
const ERROR_LOG: [u32; 2] = [5, 6];

/// Fills a log, if the options ask for it, and reports its length in place of its size. The other options tune a
/// compiler that is not there.
///
/// # Safety
///
/// The value of a buffer's option must have room for as many bytes as that of its size says.
unsafe fn write_log(options: &[u32], values: &mut [*mut u8], log: [u32; 2], text: &str) {
    let [Some(buffer), Some(size)] = log.map(|wanted| options.iter().position(|&option| option == wanted)) else {
        return;
    };
    let Some(room) = (values[size].addr() as u32 as usize).checked_sub(1) else { return };
    let bytes = [&text.as_bytes()[..text.len().min(room)], &[0]].concat();
    // SAFETY: the caller vouches for the buffer, and the text was cut to fit.
    unsafe { values[buffer].copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    values[size] = std::ptr::without_provenance_mut(bytes.len() - 1);
}

/// Packs the values that `pointers` points to.
///
/// # Safety
///
/// Unless it is null, `pointers` must hold one pointer for each parameter, each null or to a value of that size.
unsafe fn pack(layout: &[Range<usize>], pointers: *const *const u8) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (index, place) in layout.iter().enumerate() {
        // SAFETY: there is a pointer for each parameter.
        let value = if pointers.is_null() { std::ptr::null() } else { unsafe { *pointers.add(index) } };
        if value.is_null() {
            return Err(Error::InvalidValue);
        }
        bytes.resize(place.start, 0);
        // SAFETY: it points to a value of the parameter's size.
        bytes.extend_from_slice(unsafe { slice::from_raw_parts(value, place.len()) });
    }
    Ok(bytes)
}

/// Reads the parameters from the `extra` form of a launch.
///
/// # Safety
///
/// `extra` must be pairs of a key and a valid value, ended by key 0.
unsafe fn unwrap_extra(mut extra: *const *const c_void) -> Result<Vec<u8>> {
    let (mut buffer, mut size) = (std::ptr::null::<u8>(), None);
    // SAFETY: reading stops at the end key, and each key says what its value points to.
    unsafe {
        loop {
            match (*extra).addr() {
                0 => break,
                1 => buffer = (*extra.add(1)).cast(),
                2 => size = (*extra.add(1)).cast::<usize>().as_ref().copied(),
                _ => return Err(Error::InvalidValue),
            }
            extra = extra.add(2);
        }
        Ok(slice::from_raw_parts(buffer, size.filter(|_| !buffer.is_null()).ok_or(Error::InvalidValue)?).to_vec())
    }
}

/// A launch with a copy of its parameters.
///
/// # Safety
///
/// `pointers` must be fit for [`pack`], and `extra` must be null or fit for [`unwrap_extra`].
pub(super) unsafe fn node(
    driver: &Driver,
    function: Handle,
    shape: Shape,
    pointers: *const *const u8,
    extra: *const *const c_void,
) -> Result<Node> {
    let function = Function(function as u64);
    let parameters = match (pointers.is_null(), extra.is_null()) {
        // SAFETY: the caller vouches for it.
        (_, true) => unsafe { pack(driver.parameters(function)?, pointers) },
        // SAFETY: as above.
        (true, false) => unsafe { unwrap_extra(extra) },
        (false, false) => Err(Error::InvalidValue),
    }?;
    Ok(Node { function, shape, parameters })
}

export! { driver;
    fn cuModuleLoadData(module: Out<Handle>, image: Text) {
        let device = current(driver)?;
        module.set(driver.load_module(device, image.get()?)?.0 as Handle)
    }

    fn cuModuleLoadDataEx(module: Out<Handle>, image: Text, count: u32, options: *const u32, values: *mut *mut u8) {
        let device = current(driver)?;
        let compiled = driver.compile(device, image.get()?);
        if count > 0 {
            if options.is_null() || values.is_null() {
                return Err(Error::InvalidValue);
            }
            let [info, errors] = compiled.as_ref().map_or_else(|it| ["", &it.log], |_| ["the module is valid", ""]);
            // SAFETY: the caller passes that many options, each with the value that `cuda.h` describes.
            unsafe {
                let options = slice::from_raw_parts(options, count as usize);
                let values = slice::from_raw_parts_mut(values, count as usize);
                write_log(options, values, INFO_LOG, info);
                write_log(options, values, ERROR_LOG, errors);
            }
        }
        module.set(compiled.map_err(|refusal| refusal.error)?.0 as Handle)
    }

    fn cuModuleUnload(module: Handle) {
        driver.unload_module(Module(module as u64))
    }

    fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) {
        function.set(driver.function(Module(module as u64), name.get()?)?.0 as Handle)
    }

    fn cuModuleGetGlobal_v2(address: Out<u64>, size: Out<usize>, module: Handle, name: Text) {
        let variable = driver.global(Module(module as u64), name.get()?)?;
        address.offer(variable.0);
        size.offer(variable.1);
        Ok(())
    }

    fn cuFuncGetAttribute(value: Out<u32>, attribute: u32, function: Handle) {
        value.set(driver.function_attribute(Function(function as u64), attribute)?)
    }

    fn cuFuncSetAttribute(function: Handle, attribute: u32, value: c_int) {
        driver.set_function_attribute(Function(function as u64), attribute, value)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<u32>, function: Handle, threads: u32, shared: usize) {
        blocks.set(driver.occupancy(Function(function as u64), threads, shared)?)
    }

    fn cuLaunchKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        dynamic_shared_bytes: u32,
        on: Handle,
        pointers: *const *const u8,
        extra: *const *const c_void,
    ) {
        let stream = stream(driver, on)?;
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], dynamic_shared_bytes };
        // SAFETY: the caller passes the kernel's parameters as `cuda.h` describes.
        let Node { function, shape, parameters } = unsafe { node(driver, function, shape, pointers, extra) }?;
        driver.launch(stream, function, shape, parameters)
    }
}
