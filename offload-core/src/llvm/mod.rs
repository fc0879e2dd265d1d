//! One lowering for NVPTX and the host: from programs in the IR to PTX and x86-64 assembly.

mod address;
mod arithmetic;
mod assembly;
mod async_copy;
mod condense;
mod control;
mod engine;
mod entry;
mod failure;
mod fusing;
mod gpu;
mod kernel;
mod loops;
mod lower;
mod memory;
mod ramps;
mod rough;
mod shuffles;
mod text;
mod words;

use crate::abi::Mode;
use crate::config::Settings;
use crate::ir::{ArrayId, Region};
use crate::machine::{Device, Simd};
use crate::program::{Forecast, Program};
use engine::Job;
use text::Module;

/// The GPUs that code is generated for. Each runs on all later ones.
const ARCHITECTURES: [u32; 5] = [75, 80, 86, 89, 90];

/// The attribute that flushes subnormal `f32`s to zero, going in and coming out.
const FLUSH_SUBNORMALS: &str = if cfg!(llvm_before_23) {
    r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#
} else {
    "denormal_fpenv(float: preservesign)"
};

/// What `Simd::Vnni` adds. Without the last, LLVM would split each `vpdpwssd` into two instructions.
const VNNI: &str = "+avx512vnni,+avx512vbmi,+avx512vbmi2,+avx512bitalg,+avx512vpopcntdq,+fast-dpwssd";

pub const LABEL_PREFIX: &str = ".Loffload_";

/// What ships for a region.
pub struct Code {
    /// The body of a naked function that has the signature of `abi::Entry`: x86-64 in AT&T syntax.
    /// Every label in it starts with `LABEL_PREFIX`, which the host replaces by something unique to the expansion.
    /// Braces are not escaped.
    pub asm: String,
    /// The PTX modules with the oldest GPU that each serves, oldest first. All define the same kernels.
    pub ptx: Vec<(u32, String)>,
    /// The PTX entry names, in the order in which launches number them.
    pub kernels: Vec<String>,
    /// The optimised LLVM modules.
    pub llvm: String,
}

/// What all functions of one program share.
#[derive(Clone, Copy)]
struct Target<'a> {
    region: &'a Region,
    settings: &'a Settings,
    device: Device,
    record: Option<ArrayId>,
}

impl Target<'_> {
    fn fuses(self) -> bool {
        (self.settings.reassociate || self.settings.fast_math) && self.device != Device::Cpu(Simd::Baseline)
    }

    fn float_flags(self) -> &'static str {
        if self.settings.fast_math && self.device == Device::Gpu { "afn arcp" } else { "" }
    }
}

fn host_job(module: Module, simd: Simd) -> Job {
    let processor = ["x86-64", "x86-64-v3", "x86-64-v4"][simd.min(Simd::Avx512) as usize].to_owned();
    let features = match simd {
        Simd::Bf16 => format!("{VNNI},+avx512bf16"),
        Simd::Vnni => VNNI.to_owned(),
        _ => String::new(),
    };
    let attributes = format!(
        "attributes #0 = {{ nounwind \"no-jump-tables\"=\"true\" \"probe-stack\"=\"inline-asm\" \
         \"min-legal-vector-width\"=\"{0}\" \"prefer-vector-width\"=\"{0}\" }}",
        simd.bits()
    );
    let passes = if simd == Simd::Baseline { "default<O1>" } else { "default<O2>" };
    Job { text: module.finish() + &attributes, triple: "x86_64-unknown-linux-gnu", processor, features, passes }
}

fn gpu_job(module: Module, settings: &Settings, arch: u32) -> Job {
    let flush = if settings.fast_math { FLUSH_SUBNORMALS } else { "" };
    let text = module.finish() + &format!("attributes #0 = {{ nounwind convergent {flush} }}");
    Job {
        text,
        triple: "nvptx64-nvidia-cuda",
        processor: format!("sm_{arch}"),
        features: String::new(),
        passes: "default<O2>",
    }
}

fn mode_of(device: Device) -> Mode {
    match device {
        Device::Gpu => Mode::Gpu,
        Device::Cpu(Simd::Baseline) => Mode::Baseline,
        Device::Cpu(Simd::Avx2) => Mode::Avx2,
        Device::Cpu(Simd::Avx512) => Mode::Avx512,
        Device::Cpu(Simd::Vnni) => Mode::Vnni,
        Device::Cpu(Simd::Bf16) => Mode::Bf16,
    }
}

pub fn generate(
    region: &Region,
    settings: &Settings,
    forecast: &Forecast,
    programs: &[(Device, Program)],
) -> Result<Code, String> {
    let arch = ARCHITECTURES.into_iter().rfind(|&arch| Some(arch) <= settings.arch).unwrap_or(ARCHITECTURES[0]);
    let (mut jobs, mut kernels) = (Vec::new(), Vec::new());
    for (device, program) in programs {
        let target = Target { region, settings, device: *device, record: program.record };
        let mut module = Module::default();
        let own = entry::run(&mut module, target, program, &assembly::entry_name(mode_of(*device)));
        if let Device::Cpu(simd) = device {
            jobs.push(host_job(module, *simd));
            continue;
        }
        entry::forecast(&mut module, target, forecast, &assembly::entry_name(Mode::Estimate));
        jobs.splice(0..0, [gpu_job(own.module, settings, arch), host_job(module, Simd::Baseline)]);
        kernels = own.names;
    }

    let outputs: Vec<engine::Output> = std::thread::scope(|scope| {
        // LLVM recurses deeply on long functions.
        let thread = || std::thread::Builder::new().stack_size(64 << 20);
        let start = |job| thread().spawn_scoped(scope, move || engine::compile(job)).expect("a thread starts");
        let running: Vec<_> = jobs.iter().map(start).collect();
        running.into_iter().map(|thread| thread.join().expect("LLVM's thread finishes")).collect::<Result<_, _>>()
    })?;
    let modes = programs.iter().map(|(device, _)| mode_of(*device));
    Ok(Code {
        asm: assembly::link(
            outputs[1..].iter().map(|output| output.assembly.as_str()),
            [Mode::Estimate].into_iter().chain(modes),
        ),
        ptx: async_copy::modules(arch, &outputs[0].assembly),
        kernels,
        llvm: outputs.iter().map(|output| output.optimised.as_str()).collect::<Vec<_>>().join("\n"),
    })
}
