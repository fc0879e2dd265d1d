//! The static description of one offloaded region.

use crate::abi::Entry;

/// A region's code. It must be a `static`, since it also keeps the modules that have been loaded from it.
pub struct Region {
    pub(crate) entry: Entry,
    pub(crate) ptx: &'static [(u32, &'static str)],
    pub(crate) kernels: &'static [&'static str],
}

impl Region {
    /// `ptx` lists the modules with the oldest GPU that each serves (75 for sm_75), oldest first. `kernels` names
    /// their entries in the order in which launches number them. No string needs a trailing NUL.
    pub const fn new(entry: Entry, ptx: &'static [(u32, &'static str)], kernels: &'static [&'static str]) -> Region {
        Region { entry, ptx, kernels }
    }
}
