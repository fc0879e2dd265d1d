//! What a call did, for the log and for tests.

use std::cell::RefCell;
use std::fmt;
use std::io::Write;
use std::time::Duration;

use crate::settings::{Context, Device, OnExit};

/// What one call of an offloaded function did. It displays as the line that `OFFLOAD_LOG=1` prints.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The function's bare name.
    pub function: &'static str,
    /// `Gpu` if any region ran there, else `Cpu` if any ran as kernels, else `Plain`. Never `Auto`.
    pub device: Device,
    /// The kernels launched on `device`, as a profiler would count them.
    pub kernels: u64,
    /// Those of them that run a parallel loop. The others are sequential steps, such as the end of a reduction. The log
    /// leaves this out.
    pub parallel_kernels: u64,
    /// The bytes of the user's arrays that were copied to a GPU during the call.
    pub to_device: u64,
    /// The bytes of the user's arrays that were copied from a GPU during the call.
    pub to_host: u64,
    /// Why the call ran where it did. The wording may change.
    pub reason: String,
    /// From the function's start to its end. A GPU may still be working on the kernels of a call on
    /// [`Buffer`](crate::Buffer)s then.
    pub time: Duration,
    /// The part of `time` in which the thread copied arrays to or from a GPU.
    pub transfer_time: Duration,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { function, device, kernels, to_device, to_host, reason, .. } = self;
        write!(f, "offload: fn={function} device={device} kernels={kernels} ")?;
        write!(f, "to_device={to_device} to_host={to_host} reason={reason:?} ")?;
        write!(f, "time={} transfer_time={}", self.time.as_micros(), self.transfer_time.as_micros())
    }
}

/// The name of a function, without the place that may follow it.
pub(crate) fn bare(function: &str) -> &str {
    function.split_once(' ').map_or(function, |it| it.0)
}

thread_local! {
    static RECORDED: RefCell<Vec<Report>> = const { RefCell::new(Vec::new()) };
}

/// Runs `body`, and returns its result with a report for each offloaded call that it finished on this thread.
///
/// ```
/// # fn simulate() {}
/// let ((), reports) = offload_rt::record(simulate);
/// for report in reports {
///     println!("{} ran on {}: {}", report.function, report.device, report.reason);
/// }
/// ```
pub fn record<R>(body: impl FnOnce() -> R) -> (R, Vec<Report>) {
    let outer = Context::current();
    let first = RECORDED.with_borrow(Vec::len);
    let _restore = OnExit(|| {
        if !outer.recording {
            RECORDED.take();
            Context { recording: false, ..Context::current() }.set();
        }
    });
    Context { recording: true, ..outer }.set();
    let result = body();
    (result, RECORDED.with_borrow(|all| all[first..].to_vec()))
}

impl Report {
    pub(crate) fn publish(self, context: Context) {
        if context.settings.log {
            print_line(&self);
        }
        if context.recording {
            RECORDED.with_borrow_mut(|all| all.push(self));
        }
    }
}

/// Prints with one write, so that the lines of several threads or ranks do not mix. A closed stderr is no reason to fail.
pub(crate) fn print_line(line: &dyn fmt::Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
