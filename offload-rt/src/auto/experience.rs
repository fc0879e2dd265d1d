//! What one region's calls have cost, by their size.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::learner::{Grounds, Learner, Samples, Way};
use super::rates;
use crate::abi::Estimate;
use crate::gpu::{Gpu, Timer};
use crate::reason::Reason;
use crate::{cpu, fork, lock};

/// Calls are alike if their work is within the same power of two.
const SIZES: usize = 48;
/// After its first few, one in this many of the calls on a GPU is timed.
const GPU_RARITY: usize = 64;
/// One in two to this power of the calls that had too little work for their rows is weighed again.
const SCATTERED_RARITY: u8 = 4;

pub(crate) struct Experience {
    /// For each size, the way in the lowest two bits, and above them the rarity with which calls ask anew and are timed.
    habits: [AtomicU8; SIZES],
    /// The key of a call that has been better off as plain code, and in the lowest byte the rarity with which those ask anew.
    plain: AtomicU64,
    known: Mutex<Known>,
}

struct Known {
    sizes: BTreeMap<usize, OfSize>,
    /// A run on a GPU whose time has not been read yet, with its work.
    running: Option<(Timer, f64)>,
}

#[derive(Default)]
struct OfSize {
    host: Learner,
    gpu: Samples,
    gpu_calls: usize,
}

/// One run of a region's statements on the host.
#[derive(Clone, Copy)]
pub(crate) struct Lap {
    pub way: Way,
    timed: Option<(&'static Experience, f64, Instant)>,
}

#[inline(always)]
fn size(work: f64) -> usize {
    let exponent = (work.to_bits() >> 52) as usize;
    if exponent < 1023 {
        0
    } else if exponent < 1023 + SIZES {
        exponent - 1023
    } else {
        SIZES - 1
    }
}

thread_local! {
    /// Steps by the golden ratio, so that no regular pattern of calls has the same one timed always.
    static TURN: Cell<u32> = const { Cell::new(0) };
}

/// Whether the next turn is the one in two to the power of `rarity`.
#[inline(always)]
fn is_due(rarity: u8) -> bool {
    TURN.get() as u64 >> (32 - rarity) == 0
}

#[inline(always)]
fn take_turn() {
    TURN.set(TURN.get().wrapping_add(0x9e37_79b9));
}

impl Experience {
    pub const fn new() -> Experience {
        let known = Mutex::new(Known { sizes: BTreeMap::new(), running: None });
        Experience { habits: [const { AtomicU8::new(0) }; SIZES], plain: AtomicU64::new(0), known }
    }

    /// Whether a call with this key is to be plain code, with no further look at it.
    #[inline(always)]
    pub fn recalls(&self, key: u64) -> bool {
        let plain = self.plain.load(Relaxed);
        let is_recalled = (plain ^ key) >> 8 == 0 && !is_due(plain as u8);
        if is_recalled {
            take_turn();
        }
        is_recalled
    }

    /// Has `recalls` answer for most of the next calls with this key.
    pub fn remember(&self, key: u64) {
        take_turn();
        self.note(key, SCATTERED_RARITY);
    }

    fn note(&self, key: u64, rarity: u8) {
        let plain = key & !0xff | u64::from(rarity);
        if self.plain.load(Relaxed) != plain {
            self.plain.store(plain, Relaxed);
        }
    }

    /// Whether such calls have been done before a GPU would have answered.
    #[inline(always)]
    pub fn is_brief(&self, estimate: &Estimate) -> bool {
        estimate.is_reordered == 0 && self.habits[size(estimate.work)].load(Relaxed) >> 2 != 0
    }

    /// The way for a call. The plain statements are one only if they `give_the_same` bits.
    #[inline(always)]
    pub fn start(&'static self, estimate: &Estimate, give_the_same: bool) -> Lap {
        let habit = self.habits[size(estimate.work)].load(Relaxed);
        let is_due = is_due(habit >> 2);
        take_turn();
        if !is_due {
            return Lap { way: Way::ALL[(habit & 3) as usize], timed: None };
        }
        self.ask(estimate, give_the_same).0
    }

    /// Likewise, for a call that is timed in any case, with the reason unless it is the usual way.
    #[inline(never)]
    pub fn ask(&'static self, estimate: &Estimate, give_the_same: bool) -> (Lap, Option<Reason>) {
        // Another thread may have held the lock at the fork.
        if estimate.is_learnt == 0 || fork::depth() > 0 {
            return (Lap::USUAL, None);
        }
        fork::watch();
        let (work, threads) = (estimate.work, cpu::threads_for(estimate.vector_work as u64));
        let feared = |way, own| match way {
            Way::Plain => rates::feared_of_plain(estimate, threads, own).filter(|_| give_the_same),
            _ => (threads > 1).then_some(own * threads as f64),
        };
        let mut known = lock(&self.known);
        let learner = &mut known.sizes.entry(size(work)).or_default().host;
        let (way, grounds) = learner.next(work, feared);
        let reason = match grounds {
            Grounds::Usual => None,
            Grounds::Trial => Some(Reason::Trial(way)),
            Grounds::Faster(costs) => Some(Reason::Faster(way, costs.map(|cost| cost * work))),
        };
        (Lap { way, timed: Some((self, work, Instant::now())) }, reason)
    }

    /// The seconds that such a call has taken on the host, and on a GPU.
    pub(super) fn seconds(&self, estimate: &Estimate) -> [Option<f64>; 2] {
        if estimate.is_learnt == 0 || estimate.is_reordered != 0 || fork::depth() > 0 {
            return [None; 2];
        }
        let Known { sizes, running } = &mut *lock(&self.known);
        if let Some((seconds, work)) = running.as_ref().and_then(|(timer, work)| Some((timer.seconds()?, *work))) {
            sizes.entry(size(work)).or_default().gpu.add(seconds / work);
            *running = None;
        }
        let own = sizes.entry(size(estimate.work)).or_default();
        [own.host.samples, own.gpu].map(|samples| samples.least().map(|cost| cost * estimate.work))
    }

    /// Has `gpu` time the kernels that `queue` gives it, now and then. Nothing waits for them.
    pub fn on_gpu<R>(&self, gpu: &'static Gpu, estimate: &Estimate, queue: impl FnOnce() -> R) -> R {
        let is_wanted = estimate.is_learnt != 0 && estimate.is_reordered == 0 && {
            let Known { sizes, running } = &mut *lock(&self.known);
            let own = sizes.entry(size(estimate.work)).or_default();
            own.gpu_calls += 1;
            running.is_none() && (own.gpu.count < 3 || own.gpu_calls.is_multiple_of(GPU_RARITY))
        };
        let (timer, result) = (is_wanted.then(|| Timer::start(gpu)).flatten(), queue());
        if let Some(timer) = timer.and_then(Timer::stop) {
            lock(&self.known).running = Some((timer, estimate.work));
        }
        result
    }
}

impl Lap {
    /// Kernels on as many threads as their work is worth.
    pub const USUAL: Lap = Lap { way: Way::Threads, timed: None };

    pub fn is_timed(&self) -> bool {
        self.timed.is_some()
    }

    /// `is_each` says whether every call is timed, as when they are logged.
    #[inline(always)]
    pub fn finish(self, is_each: bool, key: u64) {
        #[inline(never)]
        fn enter(experience: &Experience, way: Way, work: f64, start: Instant, is_each: bool, key: u64) {
            let (seconds, habit) = (start.elapsed().as_secs_f64(), &experience.habits[size(work)]);
            let calls = if is_each { 1 } else { 1 << (habit.load(Relaxed) >> 2) };
            let mut known = lock(&experience.known);
            let learner = &mut known.sizes.entry(size(work)).or_default().host;
            learner.record(way, work, seconds, f64::from(calls));
            // Where the data decides the work, a change of it must be noticed soon.
            let rarity = learner.rarity(work).min(if key == 0 { 16 } else { 7 }) as u8;
            habit.store(learner.best as u8 | rarity << 2, Relaxed);
            experience.note(key, if learner.best == Way::Plain { rarity } else { 0 });
        }
        if let Some((experience, work, start)) = self.timed {
            enter(experience, self.way, work, start, is_each, key);
        }
    }
}
