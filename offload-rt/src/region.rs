//! The static description of one offloaded region.

use std::ffi::c_void;
use std::sync::Mutex;

use crate::abi::{Entry, Estimate, Footprint, Launch, Mode};
use crate::auto::{self, Experience, Ledger};
use crate::gpu::Modules;

/// A region's code. It must be a `static`, since it also keeps the modules that have been loaded from it.
pub struct Region {
    pub(crate) entry: Entry,
    pub(crate) modules: Modules,
    /// Whether its kernels call `exp`, `sin` or their like, whose last bits may differ from the plain statements'. `auto`
    /// then never takes those statements to save time, or a value would depend on the size of the call.
    pub(crate) has_transcendentals: bool,
    /// The sites of the checks that are no panics, but have the host start over.
    pub(crate) gives_up: &'static [u32],
    /// The work below which its kernels do not pay.
    pub(crate) tiny: f64,
    /// Whether it is time to move the region's buffers to the faster side.
    pub(crate) ledger: Mutex<Ledger>,
    pub(crate) experience: Experience,
}

/// How a region's native code ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finished {
    /// Zero, one more than the site of the check that failed, or [`NO_MEMORY`](crate::abi::NO_MEMORY).
    pub status: u32,
    pub kernels: Launches,
}

/// A count of launches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launches {
    pub all: u64,
    /// Those that are not just sequential statements, run where the data is.
    pub parallel: u64,
}

impl Launches {
    pub const NONE: Launches = Launches { all: 0, parallel: 0 };

    #[inline(always)]
    pub fn count(&mut self, launch: &Launch) {
        self.all += 1;
        self.parallel += launch.parallel;
    }

    pub fn plus(self, more: Launches) -> Launches {
        Launches { all: self.all + more.all, parallel: self.parallel + more.parallel }
    }
}

impl Region {
    /// `ptx` lists the modules with the oldest GPU that each serves (75 for sm_75), oldest first. `kernels` names
    /// their entries in the order in which launches number them. No string needs a trailing NUL.
    pub const fn new(entry: Entry, ptx: &'static [(u32, &'static str)], kernels: &'static [&'static str]) -> Region {
        let modules = Modules::new(ptx, kernels);
        Region {
            entry,
            modules,
            has_transcendentals: false,
            tiny: auto::TINY,
            gives_up: &[],
            ledger: Mutex::new(Ledger::new()),
            experience: Experience::new(),
        }
    }

    /// Says whether the kernels call a transcendental function.
    pub const fn with_transcendentals(mut self, has_transcendentals: bool) -> Region {
        self.has_transcendentals = has_transcendentals;
        self
    }

    /// Says whether the plain statements wait where the kernels do not: for each term of a sum, or at each index of a `Buffer`.
    pub const fn with_slow_statements(mut self, are_slow: bool) -> Region {
        self.tiny = if are_slow { auto::TINY_IF_SLOW } else { auto::TINY };
        self
    }

    /// Lists the sites at which the kernels give up.
    pub const fn giving_up_at(mut self, sites: &'static [u32]) -> Region {
        self.gives_up = sites;
        self
    }

    /// The work below which `auto` runs the plain statements.
    #[inline(always)]
    pub(crate) fn least_work(&self) -> f64 {
        if self.has_transcendentals { 0.0 } else { self.tiny }
    }

    /// Whether a clock may choose between the kernels and the plain statements.
    #[inline(always)]
    pub(crate) fn has_plain_bits(&self, estimate: &Estimate) -> bool {
        !self.has_transcendentals && estimate.is_reordered == 0
    }

    /// `None` if a guard fails.
    ///
    /// # Safety
    ///
    /// `slots` must be this region's, and `footprints` null or room for one per buffer.
    #[inline(always)]
    pub(crate) unsafe fn estimate(
        &self,
        slots: *mut u128,
        footprints: *mut Footprint,
        least_work: f64,
    ) -> Option<Estimate> {
        let mut estimate = Estimate {
            work: least_work,
            serial_work: 0.0,
            launches: 0.0,
            span: 0.0,
            vector_work: 0.0,
            double_work: 0.0,
            is_guess: 0,
            is_reordered: 0,
            is_learnt: 0,
            pieces: 0,
            footprints,
        };
        // SAFETY: the caller vouches for both pointers.
        if unsafe { (self.entry)(Mode::ESTIMATE, slots, &raw mut estimate as *mut c_void) } == 0 {
            Some(estimate)
        } else {
            None
        }
    }
}
