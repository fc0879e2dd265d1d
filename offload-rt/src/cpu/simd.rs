//! Which of a region's CPU versions this processor can run.

use crate::abi::Mode;

/// The levels that CPU kernels are compiled for. Each kind of processor has a run of them.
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
    /// Any aarch64 processor.
    Neon,
    /// That, with dot products of bytes.
    Dot,
    /// That, with those of signed and unsigned bytes.
    I8mm,
    /// That, with dot products of `bf16`s.
    NeonBf16,
}

impl Isa {
    /// The levels that this processor has, in ascending order.
    pub fn all() -> impl Iterator<Item = Isa> {
        use Isa::*;
        let levels: &[Isa] = if cfg!(target_arch = "aarch64") {
            &[Neon, Dot, I8mm, NeonBf16]
        } else {
            &[Baseline, Avx2, Avx512, Vnni, Bf16]
        };
        levels.iter().copied().filter(|isa| *isa <= Isa::best())
    }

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

    /// The highest level that this processor has.
    #[cfg(target_arch = "aarch64")]
    pub fn best() -> Isa {
        use std::arch::is_aarch64_feature_detected as has;
        match [has!("dotprod"), has!("i8mm"), has!("bf16")] {
            [false, ..] => Isa::Neon,
            [_, false, _] => Isa::Dot,
            [.., false] => Isa::I8mm,
            _ => Isa::NeonBf16,
        }
    }

    /// Other processors have no kernels to choose from.
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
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
            Isa::Neon => Mode::Neon,
            Isa::Dot => Mode::Dot,
            Isa::I8mm => Mode::I8mm,
            Isa::NeonBf16 => Mode::NeonBf16,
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
        let reported: u32 = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size")
            .ok()
            .and_then(|size| size.strip_suffix("K\n")?.parse().ok())
            .unwrap_or(0);
        u64::from(reported.clamp(256, 4096)) << 10
    });
    *BYTES
}
