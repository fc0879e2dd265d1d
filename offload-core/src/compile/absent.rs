//! Takes the pipeline's place on a host without LLVM or isl, where nothing that needs them may be linked.

use super::{Compiled, Refusal, Settings};
use crate::ir::Region;

pub fn probe(region: &Region, settings: &Settings) -> Result<(), Refusal> {
    compile(region, settings).map(drop)
}

pub fn compile(_: &Region, _: &Settings) -> Result<Compiled, Refusal> {
    Err(Refusal::Internal(env!("OFFLOAD_MISSING").to_owned()))
}
