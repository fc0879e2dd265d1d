//! What each level of a CPU's instruction set can do.

use super::MAX_RECORD;
use crate::abi::Simd::{self, *};
use crate::config::Processor;
use std::ops::RangeInclusive;

impl Simd {
    pub fn levels(processor: Processor) -> &'static [Simd] {
        match processor {
            Processor::X86 => Simd::X86,
            Processor::Arm => Simd::ARM,
        }
    }

    /// The level that speaks for all in estimates and in the report.
    pub fn usual(processor: Processor) -> Simd {
        if processor == Processor::Arm { Neon } else { Avx2 }
    }

    pub fn name(self) -> &'static str {
        ["baseline", "avx2", "avx512", "vnni", "bf16", "neon", "dot", "i8mm", "bf16"][self as usize]
    }

    pub fn is_arm(self) -> bool {
        Simd::ARM.contains(&self)
    }

    /// Those of a register. NEON's count in pairs: one instruction loads or stores two, and its cores have twice the units to
    /// keep busy.
    pub fn bits(self) -> u32 {
        match self {
            Baseline => 128,
            Avx512 | Vnni | Bf16 => 512,
            _ => 256,
        }
    }

    pub fn registers(self) -> u32 {
        if self.is_avx512() { 32 } else { 16 }
    }

    /// It has registers of masks, which any load or store takes, gathers, and shuffles of two registers.
    pub fn is_avx512(self) -> bool {
        matches!(self, Avx512 | Vnni | Bf16)
    }

    /// Whether neighbouring elements of that size are loaded and stored under a mask.
    pub fn has_masks(self, bits: u32) -> bool {
        self.is_avx512() && bits <= 64 || self == Avx2 && matches!(bits, 32 | 64)
    }

    /// Whether lanes convert between floats and 64-bit integers, and count leading zeros.
    pub fn converts_longs(self) -> bool {
        !matches!(self, Baseline | Avx2)
    }

    pub fn counts_ones(self) -> bool {
        !matches!(self, Baseline | Avx2 | Avx512)
    }

    /// They flush subnormals, so only `fast_math` has such a level.
    pub fn has_bf16_dots(self) -> bool {
        matches!(self, Bf16 | NeonBf16)
    }

    /// The elements from one lane to the next at which `count` in a row are stored from whole registers.
    pub fn record_steps(self, count: u32) -> RangeInclusive<u32> {
        count..=if self.is_avx512() { MAX_RECORD as u32 } else { count }
    }
}
