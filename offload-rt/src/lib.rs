//! Run ordinary Rust loops on an NVIDIA GPU, or on all CPU cores.
//!
//! Put `#[offload]` on a function. Each call then runs wherever it is expected to finish first, with the same result.
//!
//! | To | Use |
//! |---|---|
//! | keep an array on the GPU between calls | [`Buffer`] |
//! | choose the device or the GPU yourself | [`with_device`], [`Settings`], or `OFFLOAD_DEVICE` |
//! | see where a call ran, and why | [`record`], or `OFFLOAD_LOG=1` |
//! | start a GPU early, or share it with other CUDA code | [`Gpu`] |

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

#[doc(hidden)]
pub mod abi;
mod arg;
mod auto;
mod buffer;
mod call;
mod cpu;
mod fork;
mod gpu;
mod inner;
mod job;
mod marshal;
mod panics;
mod reason;
mod region;
mod report;
mod room;
mod rows;
mod settings;
mod spans;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use buffer::Buffer;
#[doc(hidden)]
pub use cpu::Isa;
pub use gpu::{Gpu, GpuError};
pub use offload_macros::{Offload, offload};
pub use report::{Report, Transferred, record};
pub use settings::{Device, Settings, with_device};

/// What the expansion of `#[offload]` calls. It changes with the macro, and is no part of the public interface.
///
/// ```text
/// fn scale(x: &[f32], y: &mut [f32]) {
///     use ::offload_rt::expansion::{Call, Elements as _, Outcome, Region, Root};
///     let call = Call::new("scale");
///
///     let mut tmp = vec![0.0; x.len()];
///     let _tmp = call.local(Root(2));
///
///     static REGION: Region = Region::new(entry, &[(75, "<PTX>")], &["scale_0"]);
///     let mut slots = [x.offload_len() as u128, tmp.offload_len() as u128, 0, 0, 0];
///     let args = [x.offload_read().resident(Root(0)), tmp.offload_write().resident(Root(2))];
///     match unsafe { call.run(&REGION, &mut slots, &args) } {
///         Outcome::Ran => { /* take the outputs from `slots` */ }
///         Outcome::Plain => { /* the user's statements */ }
///         Outcome::Panic { site, args } => { /* panic with the site's message */ }
///     }
///
///     call.sync(Root(2));
///     println!("{tmp:?}");
/// }
/// ```
#[doc(hidden)]
pub mod expansion {
    pub use std::vec::Vec;

    pub use crate::arg::{Arg, Elements, Root};
    pub use crate::call::{Call, Local, Outcome, Tolerance, Trial};
    pub use crate::inner::*;
    pub use crate::job::*;
    pub use crate::marshal::*;
    pub use crate::panics::*;
    pub use crate::region::Region;
    pub use crate::room::*;
    pub use crate::rows::*;
}

/// Ignores poisoning: this crate panics only where the data behind its locks is consistent.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
