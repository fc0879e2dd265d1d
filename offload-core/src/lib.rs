//! The offload compiler: Rust loops to PTX and native kernels.

extern crate proc_macro;

pub mod compile;
pub mod ir;
pub mod prelude;
pub mod source;
