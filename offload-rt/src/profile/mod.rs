//! `OFFLOAD_PROFILE`: sums up the calls of all threads, and prints them when the process exits.

mod table;
mod trace;

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsStr;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use crate::gpu::{Gpu, Timer};
use crate::reason::Reason;
use crate::report::{Report, print_line};
use crate::traffic::Traffic;
use crate::{fork, lock};
use table::Row;
use trace::Trace;

/// The row for the copies that the host's use of a `Buffer` causes.
const BETWEEN_CALLS: &str = "(between calls)";

/// A call that has ended.
pub(crate) struct Sample {
    /// The name, and where it is.
    pub function: &'static str,
    pub start: Instant,
    /// Unlike the report's, these two leave out the offloaded calls that it has made.
    pub time: Duration,
    pub traffic: Traffic,
    /// The report's, or that for which some of its loops ran as plain code.
    pub reason: Reason,
    pub runs: Vec<Run>,
}

/// A region's kernels, which the GPU may still be working on.
pub(crate) struct Run {
    gpu: &'static Gpu,
    queued: Instant,
    timer: Timer,
}

struct Profile {
    start: Instant,
    rows: BTreeMap<&'static str, Row>,
    running: VecDeque<(&'static str, Run)>,
    trace: Option<Trace>,
}

static PROFILE: Mutex<Option<Profile>> = Mutex::new(None);

/// `setting` is the variable's value.
pub(crate) fn start(setting: &OsStr) {
    fork::watch();
    let start = Instant::now();
    let trace = (setting != "1").then(|| Trace::create(setting, start)).flatten();
    *lock(&PROFILE) = Some(Profile { start, rows: BTreeMap::new(), running: VecDeque::new(), trace });
    finish_at_exit();
}

fn finish_at_exit() {
    #[cfg(any(unix, windows))]
    {
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
        }
        atexit(finish);
    }
}

#[cfg_attr(not(any(unix, windows)), expect(dead_code))]
extern "C" fn finish() {
    let Some(mut profile) = with_profile(Option::take) else { return };
    profile.running.iter().for_each(|(_, run)| _ = run.gpu.synchronize());
    while !profile.running.is_empty() {
        profile.collect();
        profile.running.pop_front();
    }
    print_line(&table::render(profile.start.elapsed(), &profile.rows));
    profile.trace.into_iter().for_each(Trace::finish);
}

/// A forked child has no profile, and another thread may have held the lock at the fork.
fn with_profile<R>(action: impl FnOnce(&mut Option<Profile>) -> Option<R>) -> Option<R> {
    if fork::depth() > 0 { None } else { action(&mut lock(&PROFILE)) }
}

/// Has `gpu` time the kernels that `queue` gives it. Nothing waits for them.
pub(crate) fn on_gpu<R>(gpu: &'static Gpu, runs: &mut Vec<Run>, queue: impl FnOnce() -> R) -> R {
    // Handlers run from the last to the first, and the driver has one by now.
    static BEFORE_THE_DRIVER: Once = Once::new();
    BEFORE_THE_DRIVER.call_once(finish_at_exit);
    let (queued, timer, result) = (Instant::now(), Timer::start(gpu), queue());
    runs.extend(timer.and_then(Timer::stop).map(|timer| Run { gpu, queued, timer }));
    result
}

pub(crate) fn add_call(report: &Report, mut sample: Sample) {
    with_profile(|profile| {
        let profile = profile.as_mut()?;
        profile.rows.entry(sample.function).or_default().add_call(report.device, &sample);
        profile.trace.iter_mut().for_each(|trace| trace.call(report, &sample));
        profile.running.extend(sample.runs.drain(..).map(|run| (sample.function, run)));
        profile.collect();
        Some(())
    });
}

/// What has been copied outside any call.
pub(crate) fn add_traffic(traffic: Traffic) {
    with_profile(|profile| {
        profile.as_mut()?.rows.entry(BETWEEN_CALLS).or_default().add(traffic.time, traffic);
        Some(())
    });
}

/// A copy that has just taken `time` on this thread.
pub(crate) fn add_copy(name: &str, time: Duration) {
    with_profile(|profile| {
        profile.as_mut()?.trace.as_mut()?.copy(name, Instant::now().checked_sub(time)?, time);
        Some(())
    });
}

impl Profile {
    /// Takes the times of the oldest runs, as far as those have ended.
    fn collect(&mut self) {
        while let Some((function, run)) = self.running.front()
            && let Some(time) = run.timer.seconds().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        {
            self.rows.entry(function).or_default().on_gpu += time;
            self.trace.iter_mut().for_each(|trace| trace.kernels(function, run.gpu.ordinal(), run.queued, time));
            self.running.pop_front();
        }
    }
}
