//! What the back end is asked about a region, and what it answers.

#[cfg_attr(not(back_end), path = "absent.rs")]
mod pipeline;
mod stages;

pub use pipeline::{compile, probe};

use crate::ir::Origin;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Starts every kernel's name: the function's, in ASCII letters, digits and `_`, different for each region of it.
    pub name: String,
    /// Float sums and products may be reordered and fused.
    pub reassociate: bool,
    /// Division and roots may be approximate, and subnormals flushed.
    pub fast_math: bool,
    /// The oldest GPU to compile for, such as 80; `None` is sm_75.
    pub arch: Option<u32>,
}

/// Something to tell the user, about their own source.
#[derive(Clone, Debug)]
pub struct Remark {
    pub at: Origin,
    pub message: String,
    pub notes: Vec<(Origin, String)>,
}

#[derive(Clone, Debug)]
pub enum Refusal {
    /// No loop can run in parallel. There is a reason for each outermost loop that is not `#[sequential]`.
    Sequential(Vec<Remark>),
    /// A hint cannot be honoured, which is the user's error.
    Hint(Vec<Remark>),
    /// A fault of the compiler's, with the IR that shows it.
    Internal(String),
}

impl From<String> for Refusal {
    fn from(fault: String) -> Refusal {
        Refusal::Internal(fault)
    }
}

pub struct Compiled {
    /// The body of a naked function that has the signature of `offload_rt::abi::Entry`: x86-64 in AT&T syntax.
    /// Every label in it starts with `LABEL_PREFIX`, which the host replaces by something unique to the expansion.
    /// Braces are not escaped.
    pub asm: String,
    /// The PTX modules with the oldest GPU that each serves, oldest first. All define the same kernels.
    pub ptx: Vec<(u32, String)>,
    /// The PTX entry names, in the order in which launches number them.
    pub kernels: Vec<String>,
    /// The sites of the checks that no guard has taken over.
    pub sites: Vec<u32>,
    /// The optimised LLVM modules.
    pub llvm: String,
    /// What happened to each loop, for the report.
    pub report: Vec<Remark>,
}

/// In a report, it follows the reason why a loop is sequential, and makes a warning of that.
pub const NEEDLESSLY_IN_ORDER: &str = "only the loops within this one run in parallel";

pub const LABEL_PREFIX: &str = ".Loffload_";
