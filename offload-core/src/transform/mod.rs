//! The steps that plans are made of. Each takes IR and gives IR, and decides nothing.

pub mod demote;
pub mod fission;
pub mod forward;
pub mod jam;
pub mod peel;
pub mod promote;
pub mod reduction;
pub mod split;
pub mod vectorise;
