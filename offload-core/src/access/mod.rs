//! What plans are made from: how loops move through memory, and what their iterations share.

pub mod flow;
pub mod independence;
pub mod miss;
pub mod nest;
pub mod strides;
