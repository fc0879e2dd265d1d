//! Fork and join on a pool of rayon's, cheap enough for a time loop of launches that take ten microseconds each.
//!
//! A thread that launches has a team of lanes, one per pool thread. It works the first lane itself. Each other lane
//! gets a helper: a rayon job that lingers briefly after a launch, so that the next one finds it awake and its part of
//! the data still in its cache. Whoever finishes a lane takes chunks from the others. The launching thread waits only
//! for chunks that have been taken, never for a helper to start, so a busy pool cannot hold it up; and it runs no
//! foreign job while it waits, so it may hold a lock.

use std::cell::{Cell, OnceCell, UnsafeCell};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use super::cores;
use crate::fork;

/// Enough to even out a triangular loop, and few enough that taking them costs nothing next to running them.
const CHUNKS_PER_LANE: u64 = 16;

/// How long an idle helper keeps its pool thread. Waking a thread takes about as long.
const LINGER: Duration = Duration::from_micros(50);

/// After this long, a launching thread that has run out of chunks sleeps between looks.
const PATIENCE: Duration = Duration::from_millis(2);

/// The vector operations that take one thread about as long as starting the others.
const WORK_TO_START: u64 = 1_000_000;

/// Runs the tasks `first..end`. It must not panic.
type Body<'a> = dyn Fn(u64, u64) + Sync + 'a;

struct Job {
    body: *const Body<'static>,
    tasks: u64,
    chunks_per_lane: usize,
    chunks: usize,
}

/// Two cache lines, since processors fetch them in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

#[derive(Default)]
struct Lane {
    /// The chunks that nobody has taken. Whoever lowers it owns one chunk of the current job.
    left: AtomicUsize,
    /// Whether a helper for this lane is queued or running.
    staffed: AtomicBool,
}

#[derive(Default)]
struct Signal {
    launches: AtomicUsize,
    lanes_in_use: AtomicUsize,
    /// Where the launching thread was when it last woke a helper.
    core: AtomicUsize,
}

struct Team {
    lanes: Box<[Apart<Lane>]>,
    signal: Apart<Signal>,
    /// The chunks of the current job that have not been reported done.
    pending: Apart<AtomicUsize>,
    job: UnsafeCell<Job>,
    /// The launching thread's place in the pool, if it is one of the pool's.
    owner: Option<usize>,
    /// `None` is the pool that the launching thread is in.
    pool: Option<&'static OwnPool>,
}

// SAFETY: `job` is written by the launching thread only while `pending` is zero, and read by others only while they
// own a chunk, which keeps `pending` above zero. The body behind it is `Sync`.
unsafe impl Sync for Team {}
// SAFETY: as above; nothing in a team belongs to a particular thread.
unsafe impl Send for Team {}

thread_local! {
    static TEAM: OnceCell<Arc<Team>> = const { OnceCell::new() };
    static LAST_SHORT_LAUNCH: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// The number of threads that a launch from this thread can use.
pub(crate) fn threads() -> usize {
    with_team(|team| team.lanes.len()).unwrap_or(1)
}

/// Has up to `threads` threads, this one among them, run the tasks `0..tasks`. `body` must not call this again.
/// `chunks_per_thread` limits how finely they are shared out.
pub(crate) fn spread(tasks: u64, threads: u64, chunks_per_thread: u64, body: &Body<'_>) {
    let lanes = if threads < tasks { threads } else { tasks };
    if lanes < 2 || with_team(|team| Team::launch(team, tasks, lanes, chunks_per_thread, body)).is_none() {
        body(0, tasks);
    }
}

/// Whether a helper is awake, or launches follow each other so closely that one would stay so.
pub(super) fn is_in_demand() -> bool {
    let is_staffed = |team: &OnceCell<Arc<Team>>| {
        team.get().and_then(|team| team.lanes.get(1)).is_some_and(|lane| lane.0.staffed.load(Relaxed))
    };
    TEAM.try_with(is_staffed) == Ok(true) || LAST_SHORT_LAUNCH.get().is_some_and(|end| end.elapsed() < LINGER / 2)
}

/// At the end of one that had too little work to wake a helper for.
pub(super) fn note_short_launch() {
    LAST_SHORT_LAUNCH.set(Some(Instant::now()));
}

/// Whether launches have had enough work to repay starting the threads, with this one's.
pub(super) fn is_worth_starting(work: u64) -> bool {
    static WORK: AtomicU64 = AtomicU64::new(0);
    WORK.load(Relaxed) >= WORK_TO_START
        || WORK.fetch_add(work.min(WORK_TO_START), Relaxed) + work.min(WORK_TO_START) >= WORK_TO_START
}

/// For the threads that are in no pool. rayon's global one is the program's to set up, so it is not started from here.
struct OwnPool {
    pool: ThreadPool,
    unstarted: Mutex<Vec<ThreadBuilder>>,
}

impl OwnPool {
    fn get() -> Option<&'static OwnPool> {
        static POOL: OnceLock<Option<OwnPool>> = OnceLock::new();
        let build = || {
            let mut threads = Vec::new();
            let put_off = |thread| {
                threads.push(thread);
                Ok(())
            };
            let pool = ThreadPoolBuilder::new().spawn_handler(put_off).build().ok()?;
            Some(OwnPool { pool, unstarted: Mutex::new(threads) })
        };
        POOL.get_or_init(build).as_ref()
    }

    /// Each thread starts half of the others, so the caller pays for one. A thread that cannot be had is never waited for.
    fn start(mut threads: Vec<ThreadBuilder>) {
        let Some(own) = threads.pop() else { return };
        _ = std::thread::Builder::new().name(format!("offload-{}", own.index())).spawn(move || {
            OwnPool::start(threads.split_off(threads.len() / 2));
            OwnPool::start(threads);
            own.run();
        });
    }

    fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.pool.spawn(job);
        let threads = self.unstarted.try_lock().map(|mut threads| std::mem::take(&mut *threads));
        OwnPool::start(threads.unwrap_or_default());
    }
}

/// `None` in a forked child, and on a thread that is being torn down.
fn with_team<R>(action: impl FnOnce(&Arc<Team>) -> R) -> Option<R> {
    if fork::depth() > 0 { None } else { TEAM.try_with(|team| action(team.get_or_init(Team::new))).ok() }
}

impl Team {
    fn new() -> Arc<Team> {
        fork::watch();
        let owner = rayon::current_thread_index();
        let pool = if owner.is_some() { None } else { OwnPool::get() };
        let threads = pool
            .map_or_else(|| owner.map_or(1, |_| rayon::current_num_threads()), |own| own.pool.current_num_threads());
        Arc::new(Team {
            lanes: (0..threads).map(|_| Apart::default()).collect(),
            signal: Apart::default(),
            pending: Apart::default(),
            job: UnsafeCell::new(Job { body: &|_, _| (), tasks: 0, chunks_per_lane: 0, chunks: 0 }),
            owner,
            pool,
        })
    }

    fn launch(self: &Arc<Team>, tasks: u64, lanes: u64, chunks_per_lane: u64, body: &Body<'_>) {
        let lanes = lanes.min(self.lanes.len() as u64);
        if lanes < 2 {
            return body(0, tasks);
        }
        // Rounding up leaves some chunks empty, where rounding down would put two tasks of very few into one.
        let chunks_per_lane = chunks_per_lane.clamp(1, CHUNKS_PER_LANE).min(tasks.div_ceil(lanes)) as usize;
        let (lanes, chunks) = (lanes as usize, lanes as usize * chunks_per_lane);
        // SAFETY: no chunk is out, so nobody reads the job. The body's lifetime may be erased because this function
        // returns only after every chunk is done.
        unsafe {
            let body = std::mem::transmute::<*const Body<'_>, *const Body<'static>>(body);
            *self.job.get() = Job { body, tasks, chunks_per_lane, chunks };
        }
        self.pending.0.store(chunks, Relaxed);
        self.signal.0.lanes_in_use.store(lanes, Relaxed);
        for lane in &self.lanes[..lanes] {
            lane.0.left.store(chunks_per_lane, Release);
        }
        self.signal.0.launches.fetch_add(1, SeqCst);

        self.work(0, lanes);
        if !spin_until(PATIENCE, || self.pending.0.load(Acquire) == 0) {
            while self.pending.0.load(Acquire) != 0 {
                std::thread::sleep(LINGER);
            }
        }
    }

    /// Runs chunks until none is left to take, starting with those of lane `own`.
    fn work(self: &Arc<Team>, own: usize, lanes: usize) {
        // Helpers wake each other along a binary tree, so that nobody pays for waking all of them.
        self.recruit(2 * own + 1, lanes);
        self.recruit(2 * own + 2, lanes);

        let (mut done, mut step) = (0, 0);
        while step < lanes {
            let lane = (own + step) % lanes;
            let counter = &self.lanes[lane].0.left;
            let left = counter.load(Relaxed);
            if left == 0 {
                step += 1;
            } else if counter.compare_exchange_weak(left, left - 1, Acquire, Relaxed).is_ok() {
                // SAFETY: this thread owns a chunk, so the job and its body stay as they are until it reports.
                let (job, body) = unsafe { (&*self.job.get(), &*(*self.job.get()).body) };
                let chunk = (lane + 1) * job.chunks_per_lane - left;
                let (first, end) = (job.boundary(chunk), job.boundary(chunk + 1));
                if first < end {
                    body(first, end);
                }
                done += 1;
            }
        }
        if done > 0 {
            self.pending.0.fetch_sub(done, Release);
        }
    }

    fn recruit(self: &Arc<Team>, lane: usize, lanes: usize) {
        if lane < lanes && self.claim(lane) {
            let team = Arc::clone(self);
            if lane == 1 {
                self.signal.0.core.store(cores::current(), Relaxed);
            }
            match self.pool {
                Some(pool) => pool.spawn(move || team.help(lane)),
                None => rayon::spawn(move || team.help(lane)),
            }
        }
    }

    /// Whether the caller is now responsible for giving `lane` a helper.
    fn claim(&self, lane: usize) -> bool {
        let staffed = &self.lanes[lane].0.staffed;
        !staffed.load(SeqCst) && !staffed.swap(true, SeqCst)
    }

    fn help(self: Arc<Team>, lane: usize) {
        let Signal { launches, lanes_in_use, core } = &self.signal.0;
        if self.pool.is_some() {
            cores::leave(core.load(Relaxed));
        }
        // When the launching thread itself gets round to this job, no launch can come while it lingers.
        let may_linger = rayon::current_thread_index() != self.owner;
        loop {
            let seen = launches.load(SeqCst);
            let lanes = lanes_in_use.load(Relaxed);
            if lane < lanes {
                self.work(lane, lanes);
            }
            let wanted = || launches.load(SeqCst) != seen && lane < lanes_in_use.load(Relaxed);
            // The next launch cannot come before the slowest thread has finished this one.
            let finished = || self.pending.0.load(Relaxed) == 0 || launches.load(SeqCst) != seen;
            if !(may_linger && spin_until(PATIENCE, finished) && spin_until(LINGER, wanted)) {
                self.lanes[lane].0.staffed.store(false, SeqCst);
                // A launch that came just now saw the lane staffed, and counts on this helper.
                if !(wanted() && self.claim(lane)) {
                    return;
                }
            }
        }
    }
}

impl Job {
    /// The first task of `chunk`.
    #[inline(always)]
    fn boundary(&self, chunk: usize) -> u64 {
        (self.tasks as u128 * chunk as u128 / self.chunks as u128) as u64
    }
}

/// Whether `condition` came true within about `limit`. Yields now and then, in case threads outnumber cores.
fn spin_until(limit: Duration, condition: impl Fn() -> bool) -> bool {
    let mut since = None;
    loop {
        let mut looks = 0;
        while looks < 128 {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
            looks += 1;
        }
        if since.get_or_insert_with(Instant::now).elapsed() > limit {
            return false;
        }
        std::thread::yield_now();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use rayon::prelude::*;

    use super::*;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    fn runs_each_task_once(tasks: u64, threads: u64) {
        let runs: Vec<_> = (0..tasks).map(|_| AtomicU64::new(0)).collect();
        spread(tasks, threads, tasks % 20, &|first, end| {
            runs[first as usize..end as usize].iter().for_each(|run| _ = run.fetch_add(1, Relaxed));
        });
        assert!(runs.iter().all(|run| run.load(Relaxed) == 1), "{tasks} tasks on {threads} threads");
    }

    #[test]
    fn back_to_back_launches_of_any_shape() {
        pool(5).install(|| (0..3000).for_each(|round| runs_each_task_once(1 + round * 7 % 211, 1 + round % 7)));
    }

    #[test]
    fn launches_from_every_thread_of_a_busy_pool() {
        pool(4).install(|| (1..500).into_par_iter().for_each(|tasks| runs_each_task_once(tasks, 4)));
    }

    #[test]
    fn every_thread_of_the_pool_takes_part() {
        // Passes the barrier only if six threads hold a task at once, whether the helpers linger or have left.
        let (barrier, passed) = (Barrier::new(6), AtomicU64::new(0));
        pool(6).install(|| {
            for pause in 0..100 {
                spread(6, 6, 1, &|first, end| {
                    barrier.wait();
                    passed.fetch_add(end - first, Relaxed);
                });
                std::thread::sleep(Duration::from_micros(pause));
            }
        });
        assert_eq!(passed.into_inner(), 600);
    }

    #[test]
    fn task_numbers_pass_32_bits() {
        let total = AtomicU64::new(0);
        pool(3).install(|| spread(u64::MAX, 3, 16, &|first, end| _ = total.fetch_add(end - first, Relaxed)));
        assert_eq!(total.into_inner(), u64::MAX);
    }
}
