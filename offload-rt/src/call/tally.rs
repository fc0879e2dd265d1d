//! Sums up the regions of a call for its report.

use crate::profile::{self, Run, Sample};
use crate::reason::Reason;
use crate::region::Launches;
use crate::report::{Report, bare};
use crate::settings::{Context, Device};
use crate::traffic::{Traffic, Watch};

pub(super) struct Tally {
    device: Device,
    kernels: Launches,
    reason: Reason,
    guard_failed: bool,
    /// Where the latest region ran.
    pub latest: Device,
    /// Present if the call is observed.
    watch: Option<Watch>,
    pub runs: Vec<Run>,
}

impl Tally {
    pub fn new(context: Context) -> Tally {
        let setting = context.settings.device;
        let reason = if setting == Device::Plain { Reason::Set(setting) } else { Reason::NoRegion };
        Tally {
            device: Device::Plain,
            kernels: Launches::NONE,
            reason,
            guard_failed: false,
            latest: Device::Plain,
            watch: context.is_observed().then(Watch::start),
            runs: Vec::new(),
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

    /// Hands the report to whoever observes the call.
    pub fn publish(&mut self, function: &'static str, context: Context) {
        let Some(watch) = &self.watch else { return };
        let reading @ (time, Traffic { to_device, to_host, time: transfer_time, .. }) = watch.read();
        let mut reason = self.reason.to_string();
        if self.guard_failed && self.reason != Reason::GuardFailed {
            reason += "; a guard failed for other loops, which ran as plain code";
        }
        let Launches { all: kernels, parallel: parallel_kernels } = self.kernels;
        let report = Report {
            function: bare(function),
            device: self.device,
            kernels,
            parallel_kernels,
            to_device,
            to_host,
            reason,
            time,
            transfer_time,
        };
        if let Some(start) = watch.start.filter(|_| context.settings.profile) {
            let reason = if self.guard_failed { Reason::GuardFailed } else { self.reason };
            let (time, traffic) = watch.own(reading);
            profile::add_call(
                &report,
                Sample { function, start, time, traffic, reason, runs: std::mem::take(&mut self.runs) },
            );
        }
        report.publish(context);
    }
}
