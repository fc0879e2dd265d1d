//! Sums up the regions of a call for its report.

use crate::reason::Reason;
use crate::report::{Report, Transferred};
use crate::settings::Device;

pub(super) struct Tally {
    device: Device,
    kernels: u64,
    reason: Reason,
    guard_failed: bool,
    before: Transferred,
}

impl Tally {
    pub fn new(setting: Device) -> Tally {
        let before = Transferred::by_this_thread();
        let reason = if setting == Device::Plain { Reason::Set(setting) } else { Reason::NoRegion };
        Tally { device: Device::Plain, kernels: 0, reason, guard_failed: false, before }
    }

    /// The report speaks of the GPU if any region ran there, else of the CPU. It gives the latest reason for that.
    pub fn add(&mut self, device: Device, kernels: u64, reason: Reason) {
        self.guard_failed |= matches!(reason, Reason::GuardFailed);
        match (self.device, device) {
            (Device::Gpu, Device::Cpu | Device::Plain) | (Device::Cpu, Device::Plain) => {}
            (Device::Gpu, Device::Gpu) | (Device::Cpu, Device::Cpu) => {
                (self.kernels, self.reason) = (self.kernels + kernels, reason);
            }
            _ => (self.device, self.kernels, self.reason) = (device, kernels, reason),
        }
    }

    /// The CPU has done the GPU's regions again.
    pub fn redone(&mut self, kernels: u64, reason: Reason) {
        (self.device, self.kernels, self.reason) = (Device::Cpu, kernels, reason);
    }

    pub fn report(&self, function: &'static str) -> Report {
        let Transferred { to_device, to_host } = Transferred::since(self.before);
        let mut reason = self.reason.to_string();
        if self.guard_failed && self.reason != Reason::GuardFailed {
            reason += "; a guard failed for other loops, which ran as plain code";
        }
        Report { function, device: self.device, kernels: self.kernels, to_device, to_host, reason }
    }
}
