//! Why a GPU could not be used.

use std::fmt;
use std::sync::Mutex;

use crate::lock;
use crate::report::print_line;

/// Why a GPU could not be used. It displays as a sentence for the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuError(pub(crate) Cause);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    NoDriver,
    Forked,
    NoSuchGpu {
        ordinal: u32,
        count: usize,
    },
    TooOld {
        sm: u32,
        needed: u32,
    },
    #[cfg(feature = "cust")]
    ForeignMemory {
        ordinal: u32,
    },
    Missing {
        function: &'static str,
    },
    Driver {
        function: &'static str,
        code: u32,
    },
}

pub(super) const OUT_OF_MEMORY: u32 = 2;
const STUB: u32 = 34;
const NO_DEVICE: u32 = 100;

impl GpuError {
    pub(crate) const NO_MEMORY: GpuError = GpuError(Cause::Driver { function: "malloc", code: OUT_OF_MEMORY });

    /// The `CUresult`, if the error is one that the driver returned.
    pub fn code(&self) -> Option<u32> {
        match self.0 {
            Cause::Driver { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Whether the context is gone for good, or what is in its memory can no longer be trusted.
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(self.code(), Some(3 | 4 | 214 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721 | 810 | 911))
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        self.code() == Some(OUT_OF_MEMORY)
    }

    /// Whether the driver refused or lost work for another reason than a lack of memory, a fork or the program's end.
    pub(super) fn may_be_a_bug(&self) -> bool {
        !matches!(self.code(), None | Some(OUT_OF_MEMORY | 3 | 4))
    }

    /// Tells the user that the CPU takes over from a GPU that is there, once for each kind of error.
    pub(crate) fn warn(self) {
        if matches!(
            self.0,
            Cause::NoDriver | Cause::NoSuchGpu { count: 0, .. } | Cause::Driver { code: STUB | NO_DEVICE, .. }
        ) {
            return;
        }
        static TOLD: Mutex<Vec<GpuError>> = Mutex::new(Vec::new());
        let mut told = lock(&TOLD);
        if !told.iter().any(|old| *old == self || (old.code().is_some() && old.code() == self.code())) {
            told.push(self);
            print_line(&format_args!("offload: warning: using the CPU, since {self}"));
        }
    }
}

/// The stub driver fails `cuGetErrorString` too, and a driver that is shutting down may not be asked.
fn explain(code: u32) -> &'static str {
    match code {
        OUT_OF_MEMORY => "the GPU is out of memory",
        3 => "the CUDA driver is not initialised in this process",
        4 => "the CUDA driver is shutting down",
        34 => "the CUDA library is the toolkit's stub, not a driver",
        46 => "the GPU is busy or reserved for another process",
        100 => "no CUDA device is visible",
        209 | 218 => "the CUDA driver rejected the kernels",
        214 => "the GPU's memory had an uncorrectable error",
        222 => "the CUDA driver is too old for the kernels' PTX",
        700 | 714..=719 => "a kernel faulted, which destroys the CUDA context",
        701 => "a kernel needs more resources than the GPU has",
        702 => "the display's watchdog ended a kernel, which destroys the CUDA context",
        803 | 804 => "the CUDA library does not match the kernel's NVIDIA module",
        _ => "the CUDA driver reported an error",
    }
}

impl fmt::Display for GpuError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Cause::NoDriver if cfg!(all(target_os = "linux", target_feature = "crt-static")) => {
                f.write_str("a statically linked program cannot load NVIDIA's driver")
            }
            Cause::NoDriver => f.write_str("no NVIDIA driver is installed (libcuda.so.1 cannot be loaded)"),
            Cause::Missing { function } => write!(f, "the CUDA driver is too old (it lacks {function})"),
            Cause::Forked => f.write_str("CUDA cannot be used in a forked child"),
            Cause::NoSuchGpu { ordinal, count } => write!(f, "there is no GPU {ordinal} (CUDA sees {count})"),
            Cause::TooOld { sm, needed } => write!(f, "the GPU is sm_{sm}, and the kernels need sm_{needed} or newer"),
            #[cfg(feature = "cust")]
            Cause::ForeignMemory { ordinal } => write!(f, "the memory is not in the primary context of GPU {ordinal}"),
            Cause::Driver { function: "cuMemHostAlloc", code: OUT_OF_MEMORY } => {
                f.write_str("the host is out of memory that can be pinned (cuMemHostAlloc returned error 2)")
            }
            Cause::Driver { function, code } => write!(f, "{} ({function} returned error {code})", explain(code)),
        }
    }
}

impl std::error::Error for GpuError {}
