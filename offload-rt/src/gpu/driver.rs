//! Loads and starts the CUDA driver.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

#[cfg(any(unix, windows))]
pub(crate) use cudarc::driver::sys;

use super::error::{Cause, GpuError};
#[cfg(not(any(unix, windows)))]
pub(crate) use super::no_driver as sys;
use crate::fork;

/// Calls a driver function and turns its code into a `Result`. Needs an `unsafe` block.
#[cfg(any(unix, windows))]
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match ::cudarc::driver::sys::$function($($argument),*) as u32 {
            0 => Ok(()),
            code => Err($crate::gpu::GpuError($crate::gpu::Cause::Driver { function: stringify!($function), code })),
        }
    };
}
#[cfg(not(any(unix, windows)))]
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::gpu::no_driver::call(($($argument,)*))
    };
}
pub(crate) use cuda;

/// One of the driver's opaque pointers.
pub(crate) struct Handle<T>(pub *mut T);

// SAFETY: the driver's objects may be used from any thread, and are never dereferenced here.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    pub const fn null() -> Handle<T> {
        Handle(std::ptr::null_mut())
    }
}

static STARTED: OnceLock<Result<usize, GpuError>> = OnceLock::new();

/// The [`fork::depth`] of the process that started the driver. A child of one that had not may start it.
static STARTER: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Starts the driver, once, and counts its devices. No other driver function may be called unless this succeeded.
pub(super) fn start() -> Result<usize, GpuError> {
    refuse_child()?;
    *STARTED.get_or_init(|| {
        fork::watch();
        STARTER.store(fork::depth(), Ordering::Relaxed);
        let mut count = 0;
        // SAFETY: loading the driver runs only its own initialisers, and `count` outlives the call. cudarc would panic
        // on the first call if there were no library.
        unsafe {
            if !sys::is_culib_present() {
                return Err(GpuError(Cause::NoDriver));
            }
            cuda!(cuInit(0))?;
            cuda!(cuDeviceGetCount(&mut count))?;
        }
        Ok(count as usize)
    })
}

/// Whether [`start`] would return at once.
pub(super) fn was_tried() -> bool {
    STARTED.get().is_some()
}

#[inline]
pub(super) fn refuse_child() -> Result<(), GpuError> {
    if STARTER.load(Ordering::Relaxed) < fork::depth() { Err(GpuError(Cause::Forked)) } else { Ok(()) }
}
