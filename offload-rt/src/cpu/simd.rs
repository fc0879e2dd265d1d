//! Which of a region's CPU versions this processor can run.

use crate::abi::Simd;

impl Simd {
    /// The levels that this processor has, in ascending order.
    pub fn all() -> impl Iterator<Item = Simd> {
        let levels = if cfg!(target_arch = "aarch64") { Simd::ARM } else { Simd::X86 };
        levels.iter().copied().filter(|simd| *simd <= Simd::best())
    }

    /// The highest level that this processor has.
    #[cfg(target_arch = "x86_64")]
    pub fn best() -> Simd {
        macro_rules! has {
            ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        if !has!("popcnt" "sse4.2" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe") {
            Simd::Baseline
        } else if !has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") {
            Simd::Avx2
        } else if !has!("avx512vnni" "avx512vbmi" "avx512vbmi2" "avx512bitalg" "avx512vpopcntdq") {
            Simd::Avx512
        } else if !has!("avx512bf16") {
            Simd::Vnni
        } else {
            Simd::Bf16
        }
    }

    /// The highest level that this processor has.
    #[cfg(target_arch = "aarch64")]
    pub fn best() -> Simd {
        use std::arch::is_aarch64_feature_detected as has;
        match [has!("dotprod"), has!("i8mm"), has!("bf16")] {
            [false, ..] => Simd::Neon,
            [_, false, _] => Simd::Dot,
            [.., false] => Simd::I8mm,
            _ => Simd::NeonBf16,
        }
    }

    /// Other processors have no kernels to choose from.
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    pub fn best() -> Simd {
        Simd::Baseline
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
