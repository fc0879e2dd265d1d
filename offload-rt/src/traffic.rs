//! Counts and times a thread's copies to and from GPUs, and the calls that they belong to.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::profile;
use crate::settings::Context;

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

thread_local! {
    static TRAFFIC: Cell<Traffic> = const { Cell::new(Traffic::NONE) };
    /// While an observed call is open, the time and the copies of those that it has made.
    static WITHIN: Cell<Option<(Duration, Traffic)>> = const { Cell::new(None) };
}
