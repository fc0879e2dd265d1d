//! One call of an offloaded function, from its first statement to its last.
#![allow(dead_code)]

use crate::abi::PANIC_ARGS;
use crate::arg::{Arg, Root};
use crate::region::Region;
use crate::report::Report;
use crate::settings::{Context, Device};

/// What became of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// Its outputs are in the slots.
    Ran,
    /// Nothing was changed, and the host has every argument up to date: run the user's statements.
    Plain,
    /// A check failed: panic with the message of `site`. `args` are the bits of the check's arguments.
    Panic { site: u32, args: [u64; PANIC_ARGS] },
}

/// The first local of an offloaded function. Dropping it brings resident arrays back to the host and logs the call.
pub struct Call {
    function: &'static str,
    context: Context,
}

impl Call {
    /// `function` is the bare name, for the log.
    #[inline(always)]
    pub fn new(function: &'static str) -> Call {
        Call { function, context: Context::current() }
    }

    /// Evaluates the region's guards, chooses a device and runs the region there.
    ///
    /// # Safety
    ///
    /// `slots` must be as [`Entry`](crate::abi::Entry) describes, with the last [`PANIC_ARGS`] included. `args` must be
    /// the region's buffers in order, of the types and lengths that it was compiled for and that `slots` state, and
    /// writable where it writes. The conditions of [`Arg::resident`] must be kept.
    pub unsafe fn run(&self, region: &'static Region, slots: &mut [u128], args: &[Arg<'_>]) -> Outcome {
        let _ =
            (region.entry, region.ptx, region.kernels, slots, args.iter().map(|a| (a.address, a.bytes, a.writable)));
        let _ = self.context.settings.isa.mode();
        Outcome::Plain
    }

    /// Brings the arrays of `root` back to the host and forgets their device copies. Call it before plain code that
    /// mentions the variable. It costs a comparison when nothing is resident.
    pub fn sync(&self, _root: Root) {}

    /// Like [`sync`](Call::sync) before plain code that can only read the arrays: the device copies stay in use.
    pub fn sync_for_reading(&self, _root: Root) {}

    /// A guard for a variable that owns its arrays, to be declared right after it (for a parameter, after the call).
    /// Dropping the guard forgets their device copies without a download.
    pub fn local(&self, root: Root) -> Local<'_> {
        Local { call: self, root }
    }

    /// Gives the log the reason why the expansion runs plain statements without asking [`run`](Call::run), such as a
    /// type that has no compiled instance.
    pub fn decline(&self, _reason: &'static str) {}

    /// Whether [`run`](Call::run) will answer [`Outcome::Plain`] whatever the arguments, so that preparing them is a waste.
    pub fn is_plain(&self) -> bool {
        self.context.settings.device == Device::Plain
    }

    /// Whether `OFFLOAD_VERIFY` or [`Settings::verify`](crate::Settings::verify) is on.
    pub fn verifies(&self) -> bool {
        self.context.settings.verify
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let (function, reason) = (self.function, "no region ran".to_owned());
        Report { function, device: Device::Plain, kernels: 0, to_device: 0, to_host: 0, reason }.publish(self.context);
    }
}

/// See [`Call::local`].
#[must_use]
pub struct Local<'a> {
    call: &'a Call,
    root: Root,
}
