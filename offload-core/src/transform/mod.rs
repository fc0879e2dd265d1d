//! The steps that plans are made of. Each takes IR and gives IR, and decides nothing.

pub mod bind;
pub mod demote;
pub mod distribute;
pub mod fence;
pub mod forward;
pub mod hoist;
pub mod interchange;
pub mod jam;
pub mod partials;
pub mod peel;
pub mod prefetch;
pub mod promote;
pub mod reduction;
pub mod relocate;
pub mod shift;
pub mod split;
pub mod stage;
#[cfg(test)]
mod tests;
pub mod vectorise;
pub mod words;
