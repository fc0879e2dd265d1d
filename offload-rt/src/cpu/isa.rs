//! Which of a region's CPU versions this processor can run.

use crate::abi::Mode;

/// The x86-64 levels that CPU kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    /// Any x86-64 processor.
    Baseline,
    /// x86-64-v3
    Avx2,
    /// x86-64-v4
    Avx512,
    /// That, with the dot products, bit counts and byte permutes of Ice Lake and Zen 4.
    Vnni,
    /// That, with dot products of `bf16`s.
    Bf16,
}

impl Isa {
    /// The highest level that this processor has.
    #[cfg(target_arch = "x86_64")]
    pub fn best() -> Isa {
        macro_rules! has {
            ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        if !has!("popcnt" "sse4.2" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe") {
            Isa::Baseline
        } else if !has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") {
            Isa::Avx2
        } else if !has!("avx512vnni" "avx512vbmi" "avx512vbmi2" "avx512bitalg" "avx512vpopcntdq") {
            Isa::Avx512
        } else if !has!("avx512bf16") {
            Isa::Vnni
        } else {
            Isa::Bf16
        }
    }

    /// Other processors have no kernels to choose from.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn best() -> Isa {
        Isa::Baseline
    }

    #[inline(always)]
    pub(crate) fn mode(self) -> Mode {
        match self {
            Isa::Baseline => Mode::Baseline,
            Isa::Avx2 => Mode::Avx2,
            Isa::Avx512 => Mode::Avx512,
            Isa::Vnni => Mode::Vnni,
            Isa::Bf16 => Mode::Bf16,
        }
    }
}

/// The size of one core's second-level cache, or the least that a processor in use has.
pub(super) fn cache_bytes() -> u64 {
    static BYTES: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        #[allow(unused_unsafe)]
        // SAFETY: every x86-64 processor has the instruction, and both makers give the KiB in this leaf.
        let reported = unsafe { std::arch::x86_64::__cpuid(0x8000_0006) }.ecx >> 16;
        #[cfg(not(target_arch = "x86_64"))]
        let reported = 0u32;
        u64::from(reported.clamp(256, 4096)) << 10
    });
    *BYTES
}
