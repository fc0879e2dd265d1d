//! What a sample of a launch's blocks would ask of a multiprocessor, for a model of its time.

use std::collections::HashSet;

use crate::stats::{InstructionKind, SECTOR_BYTES};

/// About what NVIDIA's assembler makes of one PTX instruction: machine instructions, and those of them that are `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Expansion {
    all: u8,
    doubles: u8,
}

impl Expansion {
    pub(crate) fn of(opcode: &str, kind: InstructionKind) -> Expansion {
        let has = |modifier| opcode.split('.').any(|part| part == modifier);
        let is_long = ["div", "rem", "sqrt", "rcp"].into_iter().any(has) && !has("approx") && !has("full");
        let is_wide = has("s64") || has("u64") || has("b64");
        let all = match kind {
            InstructionKind::Move => 0,
            InstructionKind::Float if is_long => 10,
            InstructionKind::Integer if is_long => 24,
            InstructionKind::Integer if is_wide && !has("wide") => 2 + u8::from(has("mul") || has("mad")),
            _ => 1,
        };
        let computes = matches!(kind, InstructionKind::Float | InstructionKind::Fma | InstructionKind::Compare);
        Expansion { all, doubles: if computes && has("f64") && !has("selp") { all } else { 0 } }
    }
}

/// Each figure but `blocks` counts warps, not threads, and is a sum over those blocks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Effort {
    pub blocks: u64,
    pub issued: u64,
    pub doubles: u64,
    /// The stretches of straight code that load a sector which their block has not touched before.
    pub waits: u64,
    /// The sectors that a block loads, and those that it stores, each once.
    pub sectors: [u64; 2],
    touched: [HashSet<u64>; 2],
    is_waiting: bool,
}

impl Effort {
    pub(crate) fn start_block(&mut self) {
        self.blocks += 1;
        self.touched.iter_mut().for_each(HashSet::clear);
    }

    pub(crate) fn issue(&mut self, expansion: Expansion, kind: InstructionKind) {
        self.issued += u64::from(expansion.all);
        self.doubles += u64::from(expansion.doubles);
        self.is_waiting &= !matches!(kind, InstructionKind::Branch | InstructionKind::Barrier);
    }

    /// The warp goes on without the data if it `is_async`.
    pub(crate) fn touch(&mut self, addresses: impl Iterator<Item = u64>, writes: bool, is_async: bool) {
        let touched = &mut self.touched[usize::from(writes)];
        let new = addresses.filter(|address| touched.insert(address / SECTOR_BYTES)).count() as u64;
        self.sectors[usize::from(writes)] += new;
        if new > 0 && !writes && !is_async && !std::mem::replace(&mut self.is_waiting, true) {
            self.waits += 1;
        }
    }

    pub(crate) fn json(&self) -> String {
        let Effort { blocks, issued, doubles, waits, sectors: [loaded, stored], .. } = self;
        format!(
            r#"{{"blocks":{blocks},"issued":{issued},"doubles":{doubles},"waits":{waits},"loaded":{loaded},"stored":{stored}}}"#
        )
    }
}
