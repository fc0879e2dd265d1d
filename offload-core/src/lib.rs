//! The offload compiler: Rust loops to PTX and native kernels.

pub mod compile;
pub mod ir;
