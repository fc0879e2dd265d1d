//! The part of `cuda.h` that the runtime uses, and the library that has it.
//!
//! It is declared here because cargo unifies features. Those that a crate such as cudarc needs to load the driver at run
//! time would break the build of a user who links it, or who names another version of CUDA.

#![allow(non_snake_case)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use super::error::{Cause, GpuError};

// The driver's objects, which are only ever pointed at.
pub(crate) enum Context {}
pub(crate) enum Event {}
pub(crate) enum Function {}
pub(crate) enum Graph {}
pub(crate) enum GraphExec {}
pub(crate) enum GraphNode {}
pub(crate) enum Module {}
pub(crate) enum Stream {}

/// `CUDA_KERNEL_NODE_PARAMS_v1`, which the function without a version in its name takes.
#[repr(C)]
pub(crate) struct KernelNode {
    pub function: *mut Function,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

/// `CUdevice_attribute`
#[repr(C)]
pub(crate) enum Attribute {
    ClockRate = 13,
    MultiprocessorCount = 16,
    KernelExecTimeout = 17,
    MemoryClockRate = 36,
    GlobalMemoryBusWidth = 37,
    ComputeCapabilityMajor = 75,
    ComputeCapabilityMinor = 76,
    SingleToDoublePrecisionPerfRatio = 87,
}

/// `CUjit_option`
#[repr(C)]
pub(crate) enum JitOption {
    InfoLog = 3,
    InfoLogBytes = 4,
    ErrorLog = 5,
    ErrorLogBytes = 6,
    Verbose = 12,
    LineInfo = 13,
}

pub(crate) const EVENT_DISABLE_TIMING: c_uint = 2;
#[cfg(feature = "cust")]
pub(crate) const POINTER_ATTRIBUTE_CONTEXT: c_uint = 1;

/// Declares each function with the contract of its namesake in `cuda.h`, but with a `Result` for its code.
macro_rules! functions {
    ($($(#[$cfg:meta])? fn $name:ident($($argument:ident: $ty:ty),* $(,)?);)*) => {
        /// An old driver lacks some of them, which is an error only if one of those is called.
        pub(super) struct Functions {
            $($(#[$cfg])? $name: Option<unsafe extern "system" fn($($ty),*) -> u32>,)*
        }

        #[cfg(any(unix, windows))]
        impl Functions {
            fn of(library: &'static libloading::Library) -> Functions {
                // SAFETY: each has the type that `cuda.h` gives it, and the library is never unloaded.
                unsafe { Functions { $($(#[$cfg])? $name: library.get(stringify!($name)).ok().map(|it| *it),)* } }
            }
        }

        $(
            $(#[$cfg])?
            #[allow(clippy::too_many_arguments)]
            pub(crate) unsafe fn $name($($argument: $ty),*) -> Result<(), GpuError> {
                let function = stringify!($name);
                let address = loaded()?.$name.ok_or(GpuError(Cause::Missing { function }))?;
                // SAFETY: the caller keeps the function's contract.
                match unsafe { address($($argument),*) } {
                    0 => Ok(()),
                    code => Err(GpuError(Cause::Driver { function, code })),
                }
            }
        )*
    };
}

functions! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);

    fn cuDeviceGet(device: *mut c_int, ordinal: c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: Attribute, device: c_int);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGetName(name: *mut c_char, len: c_int, device: c_int);
    fn cuDevicePrimaryCtxRetain(context: *mut *mut Context, device: c_int);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);

    fn cuCtxGetCurrent(context: *mut *mut Context);
    fn cuCtxSetCurrent(context: *mut Context);
    #[cfg(feature = "cust")]
    fn cuCtxSynchronize();

    fn cuStreamCreate(stream: *mut *mut Stream, flags: c_uint);
    fn cuStreamSynchronize(stream: *mut Stream);
    fn cuStreamWaitEvent(stream: *mut Stream, event: *mut Event, flags: c_uint);

    fn cuEventCreate(event: *mut *mut Event, flags: c_uint);
    fn cuEventDestroy_v2(event: *mut Event);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: *mut Event, end: *mut Event);
    fn cuEventRecord(event: *mut Event, stream: *mut Stream);
    fn cuEventSynchronize(event: *mut Event);

    fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    fn cuMemFree_v2(address: u64);
    fn cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: *mut Stream);
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: *mut Stream);
    fn cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: *mut Stream);
    #[cfg(feature = "cust")]
    fn cuPointerGetAttribute(value: *mut c_void, attribute: c_uint, address: u64);

    fn cuModuleGetFunction(function: *mut *mut Function, module: *mut Module, name: *const c_char);
    fn cuModuleLoadDataEx(
        module: *mut *mut Module,
        image: *const c_void,
        count: c_uint,
        options: *mut JitOption,
        values: *mut *mut c_void,
    );
    fn cuModuleUnload(module: *mut Module);

    fn cuLaunchKernel(
        function: *mut Function,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared_bytes: c_uint,
        stream: *mut Stream,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void,
    );

    fn cuGraphAddKernelNode(
        node: *mut *mut GraphNode,
        graph: *mut Graph,
        dependencies: *const *mut GraphNode,
        count: usize,
        launch: *const KernelNode,
    );
    fn cuGraphCreate(graph: *mut *mut Graph, flags: c_uint);
    fn cuGraphDestroy(graph: *mut Graph);
    fn cuGraphExecDestroy(executable: *mut GraphExec);
    fn cuGraphInstantiateWithFlags(executable: *mut *mut GraphExec, graph: *mut Graph, flags: u64);
    fn cuGraphLaunch(executable: *mut GraphExec, stream: *mut Stream);
}

pub(super) fn loaded() -> Result<&'static Functions, GpuError> {
    static FUNCTIONS: OnceLock<Option<Functions>> = OnceLock::new();
    FUNCTIONS.get_or_init(load).as_ref().ok_or(GpuError(Cause::NoDriver))
}

#[cfg(any(unix, windows))]
fn load() -> Option<Functions> {
    // Every driver has the name with the version. The bare one is for linkers, and is often the toolkit's stub.
    const NAMES: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };
    // SAFETY: loading the driver runs only its own initialisers.
    let library = NAMES.iter().find_map(|&name| unsafe { libloading::Library::new(name) }.ok())?;
    Some(Functions::of(Box::leak(Box::new(library))))
}

/// A target such as WebAssembly cannot load a library.
#[cfg(not(any(unix, windows)))]
fn load() -> Option<Functions> {
    None
}
