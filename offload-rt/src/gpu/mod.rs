//! The GPU, through the CUDA driver.
//!
//! All of a device's copies and launches go to one stream. That order is what lets a launch return without waiting,
//! and memory be reused while earlier kernels are still queued. Only `overlap` has others, which join it before a region ends.

mod device;
mod driver;
mod error;
mod launch;
mod mirror;
mod module;
mod overlap;
mod pool;
mod queue;
mod recorder;
mod staging;
pub(crate) mod sys;
mod timer;

pub use device::Gpu;
pub(crate) use device::Specs;
pub(crate) use error::Cause;
pub use error::GpuError;
pub(crate) use launch::run;
pub(crate) use mirror::{Effect, Mirror};
pub(crate) use module::Modules;
pub(crate) use overlap::Flow;
#[cfg(feature = "cust")]
pub(crate) use pool::Block;
pub(crate) use staging::DownloadError;
pub(crate) use timer::Timer;
