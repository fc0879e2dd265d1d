//! One GPU: its context, its stream and what is known about it.

use super::overlap::Sidings;
use std::ffi::{CStr, c_void};
use std::fmt;
use std::sync::{Mutex, OnceLock};

use super::driver::{self, Handle};
use super::error::{Cause, GpuError};
use super::pool::Pool;
use super::queue::Graphs;
use super::recorder::Recorder;
use super::staging::Staging;
use super::sys::{self, Attribute};
use crate::Settings;

/// A GPU that has been started: its primary context is retained, and stays so until the process ends.
///
/// Offloaded functions start a GPU themselves when they need one. Use this type to start it ahead of time, to wait for
/// it, or to share it with other CUDA code.
///
/// ```
/// match offload_rt::Gpu::current() {
///     Ok(gpu) => println!("running on {}", gpu.name()),
///     Err(cause) => println!("running on the CPU, since {cause}"),
/// }
/// ```
pub struct Gpu {
    ordinal: u32,
    name: String,
    pub(crate) specs: Specs,
    context: Handle<sys::Context>,
    pub(super) stream: Handle<sys::Stream>,
    pub(super) pool: Mutex<Pool>,
    pub(super) staging: Mutex<Staging>,
    pub(super) sidings: Mutex<Option<Sidings>>,
    pub(super) graphs: Mutex<Graphs>,
    pub(crate) recorder: Option<Recorder>,
    /// The error that destroyed the context.
    lost: OnceLock<GpuError>,
}

/// What the driver says of a device. A figure that it does not give is zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Specs {
    /// The compute capability, such as 90.
    pub sm: u32,
    pub memory: usize,
    pub multiprocessors: u32,
    /// The clock cycles per second of all multiprocessors together.
    pub cycles: f64,
    /// The memory's peak, in bytes per second.
    pub bandwidth: f64,
    /// How many times slower its `f64` arithmetic is than its `f32`.
    pub doubles: f64,
    /// Whether a watchdog ends kernels that run for seconds.
    pub watchdog: bool,
    /// The driver's version of CUDA, such as 12080.
    pub driver: u32,
}

type Slot = OnceLock<Result<Gpu, GpuError>>;

fn slot(ordinal: u32) -> Result<&'static Slot, GpuError> {
    static SLOTS: OnceLock<Box<[Slot]>> = OnceLock::new();
    let count = driver::start()?;
    let slots = SLOTS.get_or_init(|| (0..count).map(|_| Slot::new()).collect());
    slots.get(ordinal as usize).ok_or(GpuError(Cause::NoSuchGpu { ordinal, count }))
}

impl Gpu {
    /// The number of GPUs, which is zero without a working driver. This starts the driver.
    pub fn count() -> usize {
        driver::start().unwrap_or(0)
    }

    /// The GPU that this thread's [`Settings`] name. See [`Gpu::get`].
    pub fn current() -> Result<&'static Gpu, GpuError> {
        Gpu::get(Settings::current().gpu)
    }

    /// Starts a GPU, unless it has been started. That takes some tenths of a second, which
    /// [`Device::Auto`](crate::Device::Auto) no longer has to earn back afterwards.
    pub fn get(ordinal: u32) -> Result<&'static Gpu, GpuError> {
        let gpu = slot(ordinal)?.get_or_init(|| Gpu::open(ordinal)).as_ref().map_err(|error| *error)?;
        gpu.usable().map(|()| gpu)
    }

    /// Whether [`Gpu::get`] might succeed. This does not start the driver.
    pub(crate) fn may_exist(ordinal: u32) -> bool {
        Gpu::get_if_started(ordinal).map_or_else(|| sys::loaded().is_ok(), |gpu| gpu.is_ok())
    }

    /// What [`Gpu::get`] would return, if it would return at once.
    pub(crate) fn get_if_started(ordinal: u32) -> Option<Result<&'static Gpu, GpuError>> {
        let settled = driver::was_tried() && !slot(ordinal).is_ok_and(|slot| slot.get().is_none());
        settled.then(|| Gpu::get(ordinal))
    }

    fn open(ordinal: u32) -> Result<Gpu, GpuError> {
        let (mut device, mut memory, mut name, mut context) = (0, 0, [0u8; 256], Handle::null());
        let mut version = 0;
        // SAFETY: the driver has been started, and each pointer is to a local of the size that it expects.
        unsafe {
            sys::cuDriverGetVersion(&mut version)?;
            sys::cuDeviceGet(&mut device, ordinal as i32)?;
            sys::cuDeviceTotalMem_v2(&mut memory, device)?;
            sys::cuDeviceGetName(name.as_mut_ptr().cast::<std::ffi::c_char>(), name.len() as i32 - 1, device)?;
            sys::cuDevicePrimaryCtxRetain(&mut context.0, device)?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: `value` outlives the call.
            unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device) }.map(|()| value as u32)
        };
        let figure = |name| f64::from(attribute(name).unwrap_or(0));
        let specs = Specs {
            sm: attribute(Attribute::ComputeCapabilityMajor)? * 10 + attribute(Attribute::ComputeCapabilityMinor)?,
            memory,
            multiprocessors: attribute(Attribute::MultiprocessorCount).unwrap_or(0),
            // Clocks are given in kilohertz, and the memory moves data on both edges of its clock.
            cycles: figure(Attribute::MultiprocessorCount) * (figure(Attribute::ClockRate) * 1e3),
            bandwidth: figure(Attribute::GlobalMemoryBusWidth) / 8.0 * (figure(Attribute::MemoryClockRate) * 2e3),
            doubles: figure(Attribute::SingleToDoublePrecisionPerfRatio),
            watchdog: figure(Attribute::KernelExecTimeout) != 0.0,
            driver: version as u32,
        };
        let mut gpu = Gpu {
            ordinal,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            specs,
            context,
            stream: Handle::null(),
            pool: Mutex::default(),
            staging: Mutex::default(),
            sidings: Mutex::default(),
            graphs: Mutex::default(),
            recorder: Recorder::from_environment(),
            lost: OnceLock::new(),
        };
        let mut stream = Handle::null();
        // SAFETY: the context is current. Without flags the stream keeps in order with CUDA's default stream, which is
        // where other libraries put their work unless told otherwise.
        gpu.with_context(|| unsafe { sys::cuStreamCreate(&mut stream.0, 0) })?;
        gpu.stream = stream;
        Ok(gpu)
    }

    /// The device's number in CUDA.
    pub fn ordinal(&self) -> u32 {
        self.ordinal
    }

    /// The product's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The device's primary context, as a `CUcontext`. cudarc, cust and the CUDA runtime use the same one.
    pub fn context(&self) -> *mut c_void {
        self.context.0.cast()
    }

    /// The `CUstream` that carries all of this crate's work on the device, from every thread. Work that other code puts
    /// on it, or on CUDA's legacy default stream, runs in order with offloaded calls.
    pub fn stream(&self) -> *mut c_void {
        self.stream.0.cast()
    }

    /// Waits for everything on [the stream](Gpu::stream). Results never need this; timing a call on buffers does.
    pub fn synchronize(&self) -> Result<(), GpuError> {
        // SAFETY: the stream is never destroyed.
        self.with_context(|| unsafe { sys::cuStreamSynchronize(self.stream.0) })
    }

    fn usable(&self) -> Result<(), GpuError> {
        driver::refuse_child()?;
        self.lost.get().map_or(Ok(()), |error| Err(*error))
    }

    /// Runs driver calls with the context current, then gives the thread back the one it had. Every use of the device
    /// goes through here, so that a fatal error is remembered and the driver is left alone after it.
    pub(crate) fn with_context<R>(&self, calls: impl FnOnce() -> Result<R, GpuError>) -> Result<R, GpuError> {
        self.usable()?;
        let mut outer = std::ptr::null_mut();
        // SAFETY: `outer` outlives the call, and is the thread's own context or null. Ours is never released.
        let result = unsafe { sys::cuCtxGetCurrent(&mut outer) }.and_then(|()| {
            if outer == self.context.0 {
                return calls();
            }
            // SAFETY: as above.
            unsafe { sys::cuCtxSetCurrent(self.context.0) }?;
            let result = calls();
            // SAFETY: as above. If this fails the driver is beyond use, which the next call will find.
            let _ = unsafe { sys::cuCtxSetCurrent(outer) };
            result
        });
        result.map_err(|error| {
            let error = if error.is_fatal() { *self.lost.get_or_init(|| error) } else { error };
            self.recorder.iter().for_each(|recorder| recorder.failure(self, error));
            error
        })
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("ordinal", &self.ordinal).field("name", &self.name).finish_non_exhaustive()
    }
}
