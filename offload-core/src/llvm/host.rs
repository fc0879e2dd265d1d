//! What LLVM is told about the CPU.

use super::engine::Job;
use super::text::Module;
use crate::abi::Mode;
use crate::config::{Processor, Settings};
use crate::machine::{Device, Simd};

/// What `Simd::Vnni` adds. Without the last, LLVM would split each `vpdpwssd` into two instructions.
const VNNI: &str = "+avx512vnni,+avx512vbmi,+avx512vbmi2,+avx512bitalg,+avx512vpopcntdq,+fast-dpwssd";

/// A level's processor and further features as LLVM names them.
fn level(simd: Simd) -> (&'static str, String) {
    let (processor, features): (_, &[&str]) = match simd {
        Simd::Baseline => ("x86-64", &[]),
        Simd::Avx2 => ("x86-64-v3", &[]),
        Simd::Avx512 => ("x86-64-v4", &[]),
        Simd::Vnni => ("x86-64-v4", &[VNNI]),
        Simd::Bf16 => ("x86-64-v4", &[VNNI, "+avx512bf16"]),
        Simd::Neon => ("generic", &["+neon"]),
        Simd::Dot => ("generic", &["+dotprod"]),
        Simd::I8mm => ("generic", &["+dotprod,+i8mm"]),
        Simd::NeonBf16 => ("generic", &["+dotprod,+i8mm,+bf16"]),
    };
    (processor, features.join(","))
}

pub fn mode_of(device: Device) -> Mode {
    if let Device::Cpu(simd) = device { Mode::cpu(simd) } else { Mode::GPU }
}

/// Without a level the module has no kernels, and runs on any processor.
pub fn job(module: Module, settings: &Settings, simd: Option<Simd>) -> Job {
    let passes = if simd.is_none_or(|simd| simd == Simd::Baseline) { "default<O1>" } else { "default<O2>" };
    let simd = simd.unwrap_or(Simd::levels(settings.processor)[0]);
    let (triple, frames) = match settings.processor {
        Processor::X86 => ("x86_64-unknown-linux-gnu", "none"),
        Processor::Arm => ("aarch64-unknown-linux-gnu", "non-leaf"),
    };
    let (frames, bits) = (if settings.has_frame_pointers { "all" } else { frames }, simd.bits());
    let attributes = format!(
        "attributes #0 = {{ nounwind uwtable \"frame-pointer\"=\"{frames}\" \"no-jump-tables\"=\"true\" \
         \"probe-stack\"=\"inline-asm\" \"min-legal-vector-width\"=\"{bits}\" \"prefer-vector-width\"=\"{bits}\" }}",
    );
    let (processor, features) = level(simd);
    Job { text: module.finish() + &attributes, triple, processor: processor.to_owned(), features, passes }
}
