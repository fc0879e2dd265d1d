//! The offload compiler: Rust loops to PTX and native kernels.

extern crate proc_macro;

pub mod compile;
mod explain;
mod hints;
pub mod ir;
mod isl;
mod llvm;
mod model;
pub mod prelude;
mod schedule;
mod simplify;
pub mod source;
mod target;
