//! The machines that plans are made for. The threads and the second-level cache of a CPU are asked for at run time.

pub mod cpu;
pub mod gpu;

use std::ops::RangeInclusive;

/// The most elements from one SIMD lane to the next for which whole registers are loaded or stored, and shuffled.
pub const MAX_RECORD: i128 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Gpu,
    Cpu(Simd),
}

/// A level of the x86-64 instruction set.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Simd {
    Baseline,
    Avx2,
    Avx512,
    /// AVX-512 as of Ice Lake and Zen 4, with dot products of bytes, bit counts and byte permutes.
    Vnni,
    /// That, with dot products of `bf16`s. They flush subnormals, so only `fast_math` has this level.
    Bf16,
}

impl Simd {
    pub fn bits(self) -> u32 {
        128 << self.min(Simd::Avx512) as u32
    }

    pub fn registers(self) -> u32 {
        if self >= Simd::Avx512 { 32 } else { 16 }
    }

    /// The elements from one lane to the next at which `count` in a row are stored from whole registers.
    pub fn record_steps(self, count: u32) -> RangeInclusive<u32> {
        count..=if self >= Simd::Avx512 { MAX_RECORD as u32 } else { count }
    }
}
