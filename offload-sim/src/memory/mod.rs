//! Memory that knows which of its bytes are initialised and which threads touched them.

mod clock;
mod heap;
mod region;
mod shadow;

pub use clock::Clock;
pub use heap::{Allocation, Heap, Origin};
pub use region::Region;
pub use shadow::{Conflict, Intent};

use crate::program::{Lanes, WARP_SIZE};

/// The accesses that some lanes of a warp make to one region.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub lanes: Lanes,
    pub addresses: &'a [u64; WARP_SIZE],
    /// The address of the region's first byte.
    pub base: u64,
}

impl Batch<'_> {
    #[inline(always)]
    pub fn offset(self, lane: usize) -> usize {
        self.addresses[lane].wrapping_sub(self.base) as usize
    }
}
