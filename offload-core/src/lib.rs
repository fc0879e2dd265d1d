//! The offload compiler: Rust loops to PTX and native kernels.

#![cfg_attr(not(back_end), allow(dead_code))]

extern crate proc_macro;

pub mod compile;
pub mod front;
pub mod ir;
pub mod prelude;
mod simplify;
pub mod source;

// The build script sets `back_end` where LLVM and isl can be used.
#[cfg(back_end)]
mod explain;
#[cfg(back_end)]
mod hints;
#[cfg(back_end)]
mod isl;
#[cfg(back_end)]
mod llvm;
#[cfg(back_end)]
mod model;
#[cfg(back_end)]
mod schedule;
#[cfg(back_end)]
mod target;
