//! The machines that plans are made for. The threads and the second-level cache of a CPU are asked for at run time.

pub mod cpu;
pub mod gpu;
mod simd;

pub use crate::abi::Simd;

/// The most elements from one SIMD lane to the next for which whole registers are loaded or stored, and shuffled.
pub const MAX_RECORD: i128 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Gpu,
    Cpu(Simd),
}

impl Device {
    /// Whether one instruction sums four products of bytes, given whether all have the same sign.
    pub fn has_byte_dots(self, are_alike: bool) -> bool {
        match self {
            Device::Gpu | Device::Cpu(Simd::I8mm | Simd::NeonBf16) => true,
            Device::Cpu(Simd::Vnni | Simd::Bf16) => !are_alike,
            Device::Cpu(Simd::Dot) => are_alike,
            Device::Cpu(_) => false,
        }
    }
}
