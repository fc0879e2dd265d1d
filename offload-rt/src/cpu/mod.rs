//! Runs a region's CPU kernels.

mod isa;

pub use isa::Isa;
