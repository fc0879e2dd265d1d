//! One lowering for NVPTX and the host: from programs in the IR to PTX and the CPU's assembly.

mod address;
mod arithmetic;
mod assembly;
mod async_copy;
mod condense;
mod control;
mod dwarf;
mod engine;
mod entry;
mod failure;
mod fusing;
mod gpu;
mod host;
mod kernel;
mod loops;
mod lower;
mod memory;
mod ramps;
mod rough;
mod shuffles;
pub mod source;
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

/// Stands in labels and symbols for 16 hexadecimal digits that no other region has.
pub const UNIQUE: &str = "HASH_OF_A_REGION";
/// In a kernel's name, before the number of its origin and a `_`.
const ORIGIN_MARK: &str = "_AT_ORIGIN_";

/// What ships for a region, once [`source::locate`] has put lines in the place of origins.
pub struct Code {
    /// The body of a naked function that has the signature of `abi::Entry`, on x86-64 in AT&T syntax. Each label in it has
    /// [`UNIQUE`], which the host replaces. Braces are not escaped.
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

pub fn generate(
    region: &Region,
    settings: &Settings,
    forecast: &Forecast,
    programs: &[(Device, Program)],
) -> Result<Code, String> {
    let arch = ARCHITECTURES.into_iter().rfind(|&arch| Some(arch) <= settings.arch).unwrap_or(ARCHITECTURES[0]);
    let (mut jobs, mut kernels, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for (device, program) in programs {
        let target = Target { region, settings, device: *device, record: program.record };
        let mut module = Module::default();
        let own = entry::run(&mut module, target, program, &assembly::entry_name(host::mode_of(*device)));
        if let Device::Cpu(simd) = device {
            jobs.push(host::job(module, settings, Some(*simd)));
            names.push(simd.name());
            continue;
        }
        entry::forecast(&mut module, target, forecast, &assembly::entry_name(Mode::ESTIMATE));
        jobs.splice(0..0, [gpu_job(own.module, settings, arch), host::job(module, settings, None)]);
        names.insert(0, "gpu");
        kernels = own.names;
    }

    let outputs: Vec<engine::Output> = std::thread::scope(|scope| {
        // LLVM recurses deeply on long functions.
        let thread = || std::thread::Builder::new().stack_size(64 << 20);
        let start = |job| thread().spawn_scoped(scope, move || engine::compile(job)).expect("a thread starts");
        let running: Vec<_> = jobs.iter().map(start).collect();
        running.into_iter().map(|thread| thread.join().expect("LLVM's thread finishes")).collect::<Result<_, _>>()
    })?;
    let modes = programs.iter().map(|(device, _)| host::mode_of(*device));
    Ok(Code {
        asm: assembly::link(
            settings.processor,
            names.into_iter().zip(outputs[1..].iter().map(|output| output.assembly.as_str())),
            [Mode::ESTIMATE].into_iter().chain(modes),
        ),
        ptx: async_copy::modules(arch, &outputs[0].assembly),
        kernels,
        llvm: outputs.iter().map(|output| output.optimised.as_str()).collect::<Vec<_>>().join("\n"),
    })
}
