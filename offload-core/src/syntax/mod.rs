//! The tokens that the attribute reads and writes, and its messages about them.

pub mod annotated;
pub mod attributes;
pub mod diagnostics;
pub mod extent;
pub mod fragments;
pub mod instances;
pub mod limits;
pub mod options;
pub mod runtime;
pub mod tokens;
