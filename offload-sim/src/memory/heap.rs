//! The address space that all devices and pinned host memory share.
//!
//! Each device allocation lies in a huge slot of its own that is never reused. So an overrun never reaches another
//! allocation, and an address in an empty slot was freed.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Region;

const SLOT_BYTES: u64 = 1 << 38;
/// Above every host address.
const FIRST_SLOT: u64 = 1 << 10;
/// Below the windows of the other state spaces.
const END_SLOT: u64 = 1 << 24;
/// What the driver promises. Allocations get no more, so that nothing comes to rely on it.
const ALIGNMENT: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Allocated on the device with this ordinal.
    Device(u32),
    /// A variable of a module on the device with this ordinal.
    Module(u32),
    Pinned,
}

impl Origin {
    pub fn device(self) -> Option<u32> {
        match self {
            Self::Device(ordinal) | Self::Module(ordinal) => Some(ordinal),
            Self::Pinned => None,
        }
    }
}

pub struct Allocation {
    pub base: u64,
    pub origin: Origin,
    pub region: Region,
}

impl Allocation {
    /// The address that the allocation's owner was given.
    pub fn handle(&self) -> u64 {
        self.base.next_multiple_of(ALIGNMENT)
    }
}

#[derive(Default)]
pub struct Heap {
    /// By base address.
    allocations: BTreeMap<u64, Allocation>,
    slots_used: u64,
}

impl Heap {
    /// `None` if the address space has no room.
    pub fn allocate(&mut self, origin: Origin, size: usize) -> Option<u64> {
        let slot = FIRST_SLOT + self.slots_used;
        if slot == END_SLOT || size as u64 > SLOT_BYTES / 2 {
            return None;
        }
        self.slots_used += 1;
        let base = slot * SLOT_BYTES + SLOT_BYTES / 4 + ALIGNMENT;
        self.allocations.insert(base, Allocation { base, origin, region: Region::uninitialised(size) });
        Some(base)
    }

    /// Returns a host address. The host writes there unseen, so all of it counts as initialised.
    pub fn allocate_pinned(&mut self, size: usize) -> u64 {
        let mut region = Region::holding(vec![0; size + ALIGNMENT as usize]);
        let base = region.host_address();
        // Shrinking leaves the bytes where they are.
        region.resize((base.next_multiple_of(ALIGNMENT) - base) as usize + size);
        self.allocations.entry(base).or_insert(Allocation { base, origin: Origin::Pinned, region }).handle()
    }

    pub fn free(&mut self, address: u64) {
        if let Some(base) = self.near(address).map(|allocation| allocation.base) {
            self.allocations.remove(&base);
        }
    }

    pub fn free_device(&mut self, ordinal: u32) {
        self.allocations.retain(|_, allocation| allocation.origin.device() != Some(ordinal));
    }

    pub fn bytes_on(&self, ordinal: u32) -> u64 {
        let mine = self.allocations.values().filter(|allocation| allocation.origin.device() == Some(ordinal));
        mine.map(|allocation| allocation.region.len() as u64).sum()
    }

    /// The allocation that holds an address, or that a slightly wrong device address was meant for.
    #[inline]
    pub fn near(&mut self, address: u64) -> Option<&mut Allocation> {
        let slot = address / SLOT_BYTES;
        let last = if slot < FIRST_SLOT { address } else { address | (SLOT_BYTES - 1) };
        let (_, allocation) = self.allocations.range_mut(..=last).next_back()?;
        let is_near = match allocation.origin {
            Origin::Pinned => address - allocation.base < allocation.region.len() as u64,
            _ => allocation.base / SLOT_BYTES == slot,
        };
        is_near.then_some(allocation)
    }

    /// The allocation that holds all `size` bytes at an address, and where they lie in it.
    pub fn span(&mut self, address: u64, size: usize) -> Option<(&mut Allocation, Range<usize>)> {
        let allocation = self.near(address)?;
        let start = address.checked_sub(allocation.base)? as usize;
        let end = start.checked_add(size).filter(|&end| end <= allocation.region.len())?;
        Some((allocation, start..end))
    }

    pub fn was_freed(&self, address: u64) -> bool {
        (FIRST_SLOT..FIRST_SLOT + self.slots_used).contains(&(address / SLOT_BYTES))
    }

    /// The end of a launch orders all of its accesses before whatever follows.
    pub fn forget_accesses(&mut self) {
        self.allocations.values_mut().for_each(|allocation| allocation.region.forget_accesses());
    }
}
