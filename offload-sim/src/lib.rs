//! A PTX interpreter behind the CUDA driver's C interface, for tests.
//!
//! Built as a `cdylib`, this crate stands in for `libcuda.so`. As a library it offers the same driver as the safe
//! type [`Driver`], which shares no state with any other instance.
//!
//! Each module knows only those before it:
//!
//! | Module | Job |
//! |---|---|
//! | `ptx` | text to syntax tree |
//! | `program`, `decode` | syntax tree to instructions that act on a whole warp |
//! | `memory` | bytes, which of them are initialised, and who touched them |
//! | `exec` | one launch |
//! | `driver` | devices, modules, streams and injected failures |
//! | `ffi` | the C functions, and all of the `unsafe` |

#![deny(unsafe_code)]

mod config;
mod decode;
mod driver;
mod effort;
mod error;
mod exec;
#[allow(unsafe_code)]
mod ffi;
mod memory;
mod program;
mod ptx;
mod rng;
mod stats;

pub use config::{Config, Failures, Schedule};
pub use driver::{Device, Driver, Event, Function, Module, Stream};
pub use effort::Effort;
pub use error::{Error, Fault, FaultKind};
pub use exec::Shape;
pub use stats::{InstructionKind, LaunchCounts, ProcessCounts, SharedTraffic, Traffic};
