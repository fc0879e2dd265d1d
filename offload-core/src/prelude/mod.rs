//! What kernels call, written in the Rust that the front end accepts.

pub mod math;
