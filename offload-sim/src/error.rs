//! The driver's error codes, and the faults of a kernel that lead to them.

use std::ffi::CStr;
use std::fmt;

macro_rules! errors {
    ($($variant:ident = $code:literal, $name:literal, $text:literal;)*) => {
        /// A `CUresult` other than success.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Error {
            $($variant = $code,)*
        }

        /// The name and the description of a `CUresult`.
        pub(crate) fn describe(code: u32) -> Option<(&'static CStr, &'static CStr)> {
            match code {
                0 => Some((c"CUDA_SUCCESS", c"no error")),
                $($code => Some(($name, $text)),)*
                _ => None,
            }
        }
    };
}

errors! {
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory";
    NotInitialized = 3, c"CUDA_ERROR_NOT_INITIALIZED", c"the driver is not initialised in this process";
    Deinitialized = 4, c"CUDA_ERROR_DEINITIALIZED", c"the driver is shutting down";
    StubLibrary = 34, c"CUDA_ERROR_STUB_LIBRARY", c"the driver is a stub library";
    NoDevice = 100, c"CUDA_ERROR_NO_DEVICE", c"no CUDA device was found";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"invalid device context";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX", c"the PTX does not compile";
    UnsupportedPtxVersion = 222, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", c"the PTX is newer than the driver";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE", c"invalid resource handle";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND", c"named symbol not found";
    NotReady = 600, c"CUDA_ERROR_NOT_READY", c"the work has not finished";
    IllegalAddress = 700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"a kernel made an illegal memory access";
    LaunchOutOfResources = 701, c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", c"the launch needs too many resources";
    LaunchTimeout = 702, c"CUDA_ERROR_LAUNCH_TIMEOUT", c"the watchdog ended a kernel";
    ContextIsDestroyed = 709, c"CUDA_ERROR_CONTEXT_IS_DESTROYED", c"the context is destroyed";
    HardwareStackError = 714, c"CUDA_ERROR_HARDWARE_STACK_ERROR", c"a kernel overflowed its stack";
    MisalignedAddress = 716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"a kernel used a misaligned address";
    LaunchFailed = 719, c"CUDA_ERROR_LAUNCH_FAILED", c"a kernel failed";
    NotSupported = 801, c"CUDA_ERROR_NOT_SUPPORTED", c"operation not supported";
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Says on stderr why a call is refused, which a bare code cannot.
    pub(crate) fn because(self, reason: impl fmt::Display) -> Self {
        eprintln!("offload-sim: {reason}");
        self
    }
}

/// What a kernel did wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    OutOfBounds,
    Misaligned,
    Freed,
    Uninitialised,
    Race,
    NonCoherent,
    DivergentBarrier,
    DivergentWarp,
    Trap,
    StackOverflow,
    Timeout,
}

impl FaultKind {
    /// The sticky error that the fault leaves in its context.
    pub fn error(self) -> Error {
        match self {
            Self::OutOfBounds | Self::Freed | Self::Uninitialised => Error::IllegalAddress,
            Self::Misaligned => Error::MisalignedAddress,
            Self::Race | Self::NonCoherent | Self::DivergentBarrier | Self::DivergentWarp | Self::Trap => {
                Error::LaunchFailed
            }
            Self::StackOverflow => Error::HardwareStackError,
            Self::Timeout => Error::LaunchTimeout,
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out of bounds",
            Self::Misaligned => "misaligned",
            Self::Freed => "use after free",
            Self::Uninitialised => "uninitialised",
            Self::Race => "data race",
            Self::NonCoherent => "non-coherent load",
            Self::DivergentBarrier => "divergent barrier",
            Self::DivergentWarp => "divergent warp",
            Self::Trap => "trap",
            Self::StackOverflow => "stack overflow",
            Self::Timeout => "timeout",
        }
    }
}

/// A fault and where it happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub kernel: String,
    /// The line of the PTX text, counted from 1.
    pub line: u32,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub detail: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, kernel, line, block, thread, detail } = self;
        write!(f, "kernel {kernel}, PTX line {line}, block {block:?}, thread {thread:?}: {}: {detail}", kind.label())
    }
}
