//! How long each side is expected to take. Every constant is an assumption, listed as such in `docs/runtime.md`.
//!
//! Work is counted as in [`Estimate`]: the scalar operations and memory accesses of the plain loops.

use crate::abi::Estimate;
use crate::gpu::Specs;

/// Starting the driver and creating a context.
pub(super) const START_CUDA: f64 = 0.3;

/// The driver's JIT on one region's PTX, with nothing in its cache.
pub(super) const LOAD_MODULE: f64 = 0.03;

/// The operations in a second of one core's scalar code. An unoptimised build's plain loops are dozens of times slower.
const SCALAR: f64 = 3e9;
const PLAIN: f64 = if cfg!(debug_assertions) { SCALAR / 30.0 } else { SCALAR };

/// The seconds that the plain statements may well take, if kernels on that many threads have taken `own`. `None` if they are
/// sure to be far slower.
pub(super) fn feared_of_plain(estimate: &Estimate, threads: u64, own: f64) -> Option<f64> {
    let (counted, threads) = (estimate.work / PLAIN, threads as f64);
    if estimate.is_guess != 0 {
        return Some(own * (threads * estimate.work / estimate.vector_work * SCALAR / PLAIN).max(1.5));
    }
    // Plain loops may be this much quicker on SIMD lanes, or slower for cache misses. A first call also starts the threads.
    let (least, most) = (counted / 64.0, counted * 16.0 + 1e-3);
    (least < 2.0 * own).then(|| if most < own { most } else { counted.max(own * threads.clamp(1.5, 4.0)) })
}

/// A roofline: seconds, and things per second.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rates {
    parallel: f64,
    serial: f64,
    /// What an `f64` operation costs beyond another, and whether operations are counted after SIMD lanes.
    doubles: f64,
    has_lanes: bool,
    memory: f64,
    launch: f64,
}

impl Rates {
    pub fn cpu(threads: usize) -> Rates {
        let threads = threads as f64;
        Rates {
            parallel: threads * SCALAR,
            serial: SCALAR,
            doubles: 0.0,
            has_lanes: true,
            memory: (threads * 1e10).min(8e10),
            launch: 1e-6,
        }
    }

    /// A GPU that has not been started, or gives no figures, is taken for a mid-range one.
    pub fn gpu(specs: Option<&Specs>) -> Rates {
        let figure = |get: fn(&Specs) -> f64, default| specs.map(get).filter(|figure| *figure > 0.0).unwrap_or(default);
        Rates {
            parallel: figure(|specs| specs.cycles, 6e10) * 32.0,
            serial: 5e7,
            // A multiprocessor does 128 `f32` operations in a cycle, which is four times its rate of all work.
            doubles: (figure(|specs| specs.doubles, 32.0) / 4.0 - 1.0).max(0.0),
            has_lanes: false,
            memory: figure(|specs| specs.bandwidth, 4e11) * 0.8,
            launch: 4e-6,
        }
    }

    pub fn seconds(&self, estimate: &Estimate, bytes: usize) -> f64 {
        let work =
            if self.has_lanes { estimate.vector_work } else { estimate.work + self.doubles * estimate.double_work };
        // On a CPU the longest thread gains from lanes too.
        let chain = estimate.span * if self.has_lanes { (estimate.vector_work / estimate.work).min(1.0) } else { 1.0 };
        let parallel =
            ((work - estimate.serial_work) / self.parallel).max(bytes as f64 / self.memory).max(chain / self.serial);
        parallel + estimate.serial_work / self.serial + estimate.launches * self.launch
    }
}

/// Bytes that would cross the bus.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub up: usize,
    pub down: usize,
}

impl Traffic {
    /// Staging has the CPU read and write each byte, so the CPU's memory limits the rate as well as the bus does.
    pub(super) fn seconds(&self, cpu: &Rates) -> f64 {
        let latency = |bytes, latency| if bytes > 0 { latency } else { 0.0 };
        (self.up + self.down) as f64 / (cpu.memory / 2.0).min(2e10) + latency(self.up, 5e-6) + latency(self.down, 1e-5)
    }
}
