//! The layout of addresses.
//!
//! The top two bits of a generic address choose its state space. Each shared variable has a slot of its own, far
//! larger than the variable, so that an overrun never lands in a neighbour.

use super::Window;

const WINDOW_SHIFT: u32 = 62;
const SHARED_SLOT: u64 = 1 << 20;

/// The slot of dynamic shared memory. Static variable `n` has slot `n + 1`.
pub const DYNAMIC_SHARED: usize = 0;

pub fn shared_base(slot: usize) -> u64 {
    slot as u64 * SHARED_SLOT + SHARED_SLOT / 2
}

pub fn shared_slot(address: u64) -> usize {
    (address / SHARED_SLOT) as usize
}

impl Window {
    /// The generic address of the space's address 0.
    pub fn origin(self) -> u64 {
        let tag: u64 = match self {
            Self::Generic | Self::Global | Self::Const => 0,
            Self::Shared => 1,
            Self::Local | Self::CallParameters => 2,
            Self::KernelParameters => 3,
        };
        tag << WINDOW_SHIFT
    }

    /// The space that an address in this window really names, and the address within that space.
    #[inline]
    pub fn resolve(self, address: u64) -> (Self, u64) {
        if self != Self::Generic {
            return (self, address);
        }
        let window =
            [Self::Global, Self::Shared, Self::Local, Self::KernelParameters][(address >> WINDOW_SHIFT) as usize];
        (window, address - window.origin())
    }
}
