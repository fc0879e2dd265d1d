//! What a call did, for the log and for tests.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::io::Write;
use std::time::{Duration, Instant};

use crate::profile;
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

/// Bytes of the user's arrays that have crossed the bus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transferred {
    /// From the host to a GPU.
    pub to_device: u64,
    /// From a GPU to the host.
    pub to_host: u64,
}

impl Transferred {
    /// What this thread has copied since it began: in offloaded calls, and by touching a [`Buffer`](crate::Buffer).
    ///
    /// ```
    /// use offload_rt::{Buffer, Transferred};
    ///
    /// let buffer = Buffer::from(vec![1, 2, 3]);
    /// let before = Transferred::by_this_thread();
    /// assert_eq!(buffer[1], 2);
    /// assert_eq!(Transferred::since(before).to_host, 0);
    /// ```
    pub fn by_this_thread() -> Transferred {
        let Traffic { to_device, to_host, .. } = TRAFFIC.get();
        Transferred { to_device, to_host }
    }

    /// What this thread has copied since `earlier` was taken on it.
    pub fn since(earlier: Transferred) -> Transferred {
        let Transferred { to_device, to_host } = Transferred::by_this_thread();
        Transferred {
            to_device: to_device.saturating_sub(earlier.to_device),
            to_host: to_host.saturating_sub(earlier.to_host),
        }
    }
}

/// All that is known of some copies.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub to_device: u64,
    pub to_host: u64,
    /// The bytes of both that were `Buffer`s'.
    pub of_buffers: u64,
    /// Measured only while calls are observed.
    pub time: Duration,
}

impl Traffic {
    const NONE: Traffic = Traffic { to_device: 0, to_host: 0, of_buffers: 0, time: Duration::ZERO };

    pub fn plus(self, more: Traffic) -> Traffic {
        Traffic {
            to_device: self.to_device + more.to_device,
            to_host: self.to_host + more.to_host,
            of_buffers: self.of_buffers + more.of_buffers,
            time: self.time + more.time,
        }
    }

    fn minus(self, less: Traffic) -> Traffic {
        Traffic {
            to_device: self.to_device - less.to_device,
            to_host: self.to_host - less.to_host,
            of_buffers: self.of_buffers - less.of_buffers,
            time: self.time - less.time,
        }
    }

    /// That of this thread since it had `self`.
    fn since(self) -> Traffic {
        TRAFFIC.get().minus(self)
    }

    fn count(self) {
        TRAFFIC.set(TRAFFIC.get().plus(self));
    }
}

/// Times a call that is observed, and counts its copies.
pub(crate) struct Watch {
    /// WebAssembly has no clock.
    pub start: Option<Instant>,
    before: Traffic,
    /// What [`WITHIN`] held for the call around this one.
    outer: Option<(Duration, Traffic)>,
}

impl Watch {
    pub fn start() -> Watch {
        let outer = WITHIN.replace(Some(Default::default()));
        Watch { start: (!cfg!(target_family = "wasm")).then(Instant::now), before: TRAFFIC.get(), outer }
    }

    pub fn read(&self) -> (Duration, Traffic) {
        (self.start.map(|start| start.elapsed()).unwrap_or_default(), self.before.since())
    }

    /// What is left of a reading without the offloaded calls that this one has made.
    pub fn own(&self, (time, traffic): (Duration, Traffic)) -> (Duration, Traffic) {
        let within = WITHIN.get().unwrap_or_default();
        (time.saturating_sub(within.0), traffic.minus(within.1))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WITHIN.set(self.outer.map(|outer| {
            let (time, traffic) = self.read();
            (outer.0 + time, outer.1.plus(traffic))
        }));
    }
}

pub(crate) fn count_transfer(to_device: usize, to_host: usize) {
    Traffic { to_device: to_device as u64, to_host: to_host as u64, ..Traffic::NONE }.count();
}

/// Counts the time of `copy` as that of transfers. A trace shows it by that `name`.
pub(crate) fn transferring<R>(name: &str, copy: impl FnOnce() -> R) -> R {
    let context = Context::current();
    let (start, result) = (context.is_observed().then(Instant::now), copy());
    if let Some(time) = start.map(|start| start.elapsed()) {
        Traffic { time, ..Traffic::NONE }.count();
        if context.settings.profile {
            profile::add_copy(name, time);
        }
    }
    result
}

/// Counts what `change` copies as a `Buffer`'s.
pub(crate) fn of_buffer<R>(change: impl FnOnce() -> R) -> R {
    let (before, result) = (TRAFFIC.get(), change());
    let traffic = before.since();
    let bytes = traffic.to_device + traffic.to_host;
    Traffic { of_buffers: bytes, ..Traffic::NONE }.count();
    if bytes > 0 && WITHIN.get().is_none() && Context::current().settings.profile {
        profile::add_traffic(traffic);
    }
    result
}

/// The name of a function, without the place that may follow it.
pub(crate) fn bare(function: &str) -> &str {
    function.split_once(' ').map_or(function, |it| it.0)
}

thread_local! {
    static TRAFFIC: Cell<Traffic> = const { Cell::new(Traffic::NONE) };
    /// While an observed call is open, the time and the copies of those that it has made.
    static WITHIN: Cell<Option<(Duration, Traffic)>> = const { Cell::new(None) };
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
