//! What a build is told: rustc's arguments, the environment, and the attribute's options.

pub mod compilation;
pub mod environment;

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
    /// The region may rely on its arrays having whole rows. A version that does not is then compiled too.
    pub may_hope: bool,
    pub processor: Processor,
    /// The crate has debug information, so the code says where in the source each instruction comes from.
    pub has_lines: bool,
    pub has_frame_pointers: bool,
}

/// The kinds of CPU that kernels are made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Processor {
    #[default]
    X86,
    Arm,
}
