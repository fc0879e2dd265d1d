//! Unroll-and-jam.

use crate::ir::{Block, Region, visit};

/// Appends one point's share of each phase, with variables of its own.
pub fn append_renamed<const N: usize>(region: &mut Region, mut parts: [Block; N], phases: &mut [Block; N]) {
    let names = visit::fresh_names(region, &parts.concat());
    for (part, phase) in parts.iter_mut().zip(phases) {
        visit::rename(part, &names);
        phase.append(part);
    }
}
