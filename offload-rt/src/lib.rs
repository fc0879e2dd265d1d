//! Run ordinary Rust loops on an NVIDIA GPU, or on all CPU cores.
//!
//! Put `#[offload]` on a function. Each call then runs wherever it is expected to finish first, with the same result.
//!
//! | To | Use |
//! |---|---|
//! | keep an array on the GPU between calls | [`Buffer`] |
//! | choose the device or the GPU yourself | [`with_device`], [`Settings`], or `OFFLOAD_DEVICE` |
//! | see where a call ran, and why | [`record`], or `OFFLOAD_LOG=1` |
//! | see where the time goes | `OFFLOAD_PROFILE=1` |
//! | start a GPU early, or share it with other CUDA code | [`Gpu`] |

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

offload_macros::abi!();

mod arg;
mod auto;
mod buffer;
mod call;
mod cpu;
mod folds;
mod fork;
mod gpu;
mod inner;
mod job;
mod panics;
mod profile;
mod reason;
mod region;
mod report;
mod room;
mod rows;
mod scalar;
mod settings;
mod spans;
mod traffic;
mod window;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[doc(hidden)]
pub use abi::Simd;
pub use buffer::Buffer;
pub use gpu::{Gpu, GpuError};
pub use offload_macros::offload;
pub use report::{Report, record};
pub use settings::{Device, Settings, with_device};
pub use traffic::Transferred;

/// It has the attribute's name, so that the expansion finds this crate wherever that is imported from.
#[doc(hidden)]
pub mod offload {
    pub use crate::*;
}

/// What the expansion of `#[offload]` calls. It changes with the macro, and is no part of the public interface.
#[doc(hidden)]
pub mod expansion {
    #[cfg(target_arch = "aarch64")]
    pub use std::arch::is_aarch64_feature_detected as has_feature;
    #[cfg(target_arch = "x86_64")]
    pub use std::arch::is_x86_feature_detected as has_feature;

    pub use crate::abi::{Footprint, Mode};
    pub use crate::arg::{Arg, Root};
    pub use crate::call::{Call, Local, Outcome, Tolerance, Trial};
    pub use crate::folds::*;
    pub use crate::inner::*;
    pub use crate::job::*;
    pub use crate::panics::*;
    pub use crate::region::Region;
    pub use crate::room::*;
    pub use crate::rows::*;
    pub use crate::scalar::*;
    pub use crate::window::Window;
}

/// Ignores poisoning: this crate panics only where the data behind its locks is consistent.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
