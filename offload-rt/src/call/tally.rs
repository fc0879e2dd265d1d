//! Sums up the regions of a call for its report.

use crate::reason::Reason;
use crate::region::Launches;
use crate::report::{Report, Transferred};
use crate::settings::Device;

pub(super) struct Tally {
    device: Device,
    kernels: Launches,
    reason: Reason,
    guard_failed: bool,
    /// Where the latest region ran.
    pub latest: Device,
    before: Transferred,
}

impl Tally {
    pub fn new(setting: Device) -> Tally {
        let before = Transferred::by_this_thread();
        let reason = if setting == Device::Plain { Reason::Set(setting) } else { Reason::NoRegion };
        Tally {
            device: Device::Plain,
            kernels: Launches::NONE,
            reason,
            guard_failed: false,
            latest: Device::Plain,
            before,
        }
    }

    /// The report speaks of the GPU if any region ran there, else of the CPU. It gives the latest reason for that.
    pub fn add(&mut self, device: Device, kernels: Launches, reason: Reason) {
        self.latest = device;
        self.guard_failed |= matches!(reason, Reason::GuardFailed);
        match (self.device, device) {
            (Device::Gpu, Device::Cpu | Device::Plain) | (Device::Cpu, Device::Plain) => {}
            (Device::Gpu, Device::Gpu) | (Device::Cpu, Device::Cpu) => {
                (self.kernels, self.reason) = (self.kernels.plus(kernels), reason);
            }
            _ => (self.device, self.kernels, self.reason) = (device, kernels, reason),
        }
    }

    /// The CPU has done the GPU's regions again.
    pub fn redone(&mut self, kernels: Launches, reason: Reason) {
        (self.device, self.kernels, self.reason) = (Device::Cpu, kernels, reason);
    }

    pub fn report(&self, function: &'static str) -> Report {
        let Transferred { to_device, to_host } = Transferred::since(self.before);
        let mut reason = self.reason.to_string();
        if self.guard_failed && self.reason != Reason::GuardFailed {
            reason += "; a guard failed for other loops, which ran as plain code";
        }
        let Launches { all: kernels, parallel: parallel_kernels } = self.kernels;
        Report { function, device: self.device, kernels, parallel_kernels, to_device, to_host, reason }
    }
}
