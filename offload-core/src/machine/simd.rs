//! What each level of a CPU's instruction set can do.

use super::MAX_RECORD;
use crate::config::Processor;
use std::ops::RangeInclusive;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Simd {
    /// Any x86-64 processor. Hardly one still needs this level, so its code is kept small.
    Baseline,
    Avx2,
    Avx512,
    /// AVX-512 as of Ice Lake and Zen 4, with dot products of bytes, bit counts and byte permutes.
    Vnni,
    /// That, with dot products of `bf16`s.
    Bf16,
    /// Any aarch64 processor.
    Neon,
    /// That, with dot products of bytes that have the same sign.
    Dot,
    /// That, with those of bytes that have not.
    I8mm,
    /// That, with dot products of `bf16`s.
    NeonBf16,
}

use Simd::*;

impl Simd {
    /// In ascending order. The first serves every processor of the kind.
    pub fn levels(processor: Processor) -> &'static [Simd] {
        match processor {
            Processor::X86 => &[Baseline, Avx2, Avx512, Vnni, Bf16],
            Processor::Arm => &[Neon, Dot, I8mm, NeonBf16],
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
        matches!(self, Neon | Dot | I8mm | NeonBf16)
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
