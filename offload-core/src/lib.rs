//! The offload compiler: Rust loops to PTX and native kernels
