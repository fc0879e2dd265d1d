//! The regions whose results exist only on the GPU, so that the CPU can do them again if the GPU is lost.

use crate::abi::NO_MEMORY;
use crate::auto::Way;
use crate::region::{Launches, Region};
use crate::{Simd, cpu};

/// A time loop that has made this many steps pays for one download, which lets the journal start over.
const MOST_STEPS: usize = 1 << 16;

struct Step {
    region: &'static Region,
    slots: usize,
    addresses: usize,
}

/// While it is whole, its steps lead from what the host holds to what the GPU holds.
#[derive(Default)]
pub(super) struct Journal {
    steps: Vec<Step>,
    /// Those of all steps, one after the other.
    slots: Vec<u128>,
    addresses: Vec<u64>,
    broken: bool,
}

impl Journal {
    pub fn is_whole(&self) -> bool {
        !self.broken
    }

    pub fn is_full(&self) -> bool {
        self.steps.len() >= MOST_STEPS
    }

    pub fn push(&mut self, region: &'static Region, slots: &[u128], addresses: impl Iterator<Item = u64>) {
        if self.is_whole() {
            self.steps.push(Step { region, slots: self.slots.len(), addresses: self.addresses.len() });
            self.slots.extend_from_slice(slots);
            self.addresses.extend(addresses);
        }
    }

    /// The steps can no longer be repeated: their inputs are gone or changed, or one of them is missing.
    pub fn break_off(&mut self) {
        *self = Journal { broken: true, ..Journal::default() };
    }

    /// Repeats the steps on the host's arrays, and counts the kernels, unless there is no memory for one.
    ///
    /// # Safety
    ///
    /// The journal must be whole, and the arrays of its steps alive and otherwise unused.
    pub unsafe fn replay(mut self, simd: Simd) -> Option<Launches> {
        let replay = |so_far: Launches, step: &Step| {
            let (slots, addresses) = (&mut self.slots[step.slots..], &self.addresses[step.addresses..]);
            // SAFETY: the guards passed for these slots when the step was made; the caller vouches for the arrays.
            let finished = unsafe { cpu::run(step.region, simd, Way::Threads, slots.as_mut_ptr(), addresses.as_ptr()) };
            (finished.status != NO_MEMORY).then(|| so_far.plus(finished.kernels))
        };
        self.steps.iter().try_fold(Launches::NONE, replay)
    }
}
