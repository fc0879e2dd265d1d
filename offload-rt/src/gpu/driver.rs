//! Starts the CUDA driver.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::error::{Cause, GpuError};
use super::sys;
use crate::fork;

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
        // SAFETY: `count` outlives the call.
        unsafe {
            sys::cuInit(0)?;
            sys::cuDeviceGetCount(&mut count)?;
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
