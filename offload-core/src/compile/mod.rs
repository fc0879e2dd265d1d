//! What the back end is asked about a region, and what it answers.

pub mod cache;
mod explain;
mod pipeline;
pub mod stages;

pub use pipeline::{compile, probe};

pub use explain::NEEDLESSLY_IN_ORDER;

use crate::ir::Remark;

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
    pub code: crate::llvm::Code,
    /// Whether it has made use of `Settings::may_hope`.
    pub has_hoped: bool,
    /// Whether the data decides how much work there is.
    pub is_guess: bool,
    /// Whether the kernels reorder a float sum, for each term of which the plain code waits.
    pub has_chains: bool,
    /// The text of a region whose output is the forecast of its work.
    pub work: String,

    /// The sites of the checks that no guard has taken over.
    pub sites: Vec<u32>,

    /// What happened to each loop, for the report.
    pub report: Vec<Remark>,
}
