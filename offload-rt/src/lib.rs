//! Run ordinary Rust loops on an NVIDIA GPU, or on all CPU cores

#[doc(hidden)]
pub mod abi;
