//! Takes the place of cudarc's bindings on a target that cannot load a library, such as WebAssembly.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::c_void;

use super::error::{Cause, GpuError};

pub enum CUctx_st {}
pub enum CUevent_st {}
pub enum CUfunc_st {}
pub enum CUgraph_st {}
pub enum CUgraphExec_st {}
pub enum CUgraphNode_st {}
pub enum CUmod_st {}
pub enum CUstream_st {}

pub struct CUDA_KERNEL_NODE_PARAMS {
    pub func: *mut CUfunc_st,
    pub gridDimX: u32,
    pub gridDimY: u32,
    pub gridDimZ: u32,
    pub blockDimX: u32,
    pub blockDimY: u32,
    pub blockDimZ: u32,
    pub sharedMemBytes: u32,
    pub kernelParams: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

pub enum CUevent_flags {
    CU_EVENT_DISABLE_TIMING,
}

pub enum CUdevice_attribute {
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
    CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT,
    CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
}

/// # Safety
///
/// None is needed; the signature is cudarc's.
pub unsafe fn is_culib_present() -> bool {
    false
}

/// Any function of the driver.
///
/// # Safety
///
/// As above.
pub unsafe fn call<Arguments>(_: Arguments) -> Result<(), GpuError> {
    Err(GpuError(Cause::NoDriver))
}
