//! How long each side is expected to take. Every constant is an assumption, listed as such in `docs/runtime.md`.
//!
//! Work is counted as in [`Estimate`]: the scalar operations and memory accesses of the plain loops.

use crate::abi::Estimate;
use crate::gpu::Specs;

/// Starting the driver and creating a context.
pub(super) const START_CUDA: f64 = 0.3;

/// The driver's JIT on one region's PTX, with nothing in its cache.
pub(super) const LOAD_MODULE: f64 = 0.03;

/// A roofline: seconds, and things per second.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rates {
    parallel: f64,
    serial: f64,
    memory: f64,
    launch: f64,
}

impl Rates {
    pub fn cpu(threads: usize) -> Rates {
        let threads = threads as f64;
        Rates { parallel: threads * 1.5e10, serial: 3e9, memory: (threads * 1e10).min(8e10), launch: 1e-6 }
    }

    /// A GPU that has not been started, or gives no figures, is taken for a mid-range one.
    pub fn gpu(specs: Option<&Specs>) -> Rates {
        let figure = |get: fn(&Specs) -> f64, default| specs.map(get).filter(|figure| *figure > 0.0).unwrap_or(default);
        Rates {
            parallel: figure(|specs| specs.cycles, 6e10) * 32.0,
            serial: 5e7,
            memory: figure(|specs| specs.bandwidth, 4e11) * 0.8,
            launch: 4e-6,
        }
    }

    pub fn seconds(&self, estimate: &Estimate, bytes: usize) -> f64 {
        let parallel = ((estimate.work - estimate.serial_work) / self.parallel).max(bytes as f64 / self.memory);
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
