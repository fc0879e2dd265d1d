//! The order that barriers put on the accesses of one launch.
//!
//! Blocks run one after another, so one counter can tell every block and every interval between barriers apart.

use crate::program::{Lanes, WARP_SIZE};

const THREAD_BITS: u32 = 10;

/// When an access happened and, in the low bits, which thread of its block made it. The default is "never".
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(u64);

impl Stamp {
    #[inline]
    pub fn thread(self) -> usize {
        self.0 as usize % (1 << THREAD_BITS)
    }

    #[inline]
    pub fn warp(self) -> usize {
        self.thread() / WARP_SIZE
    }
}

#[derive(Default)]
pub struct Clock {
    now: Stamp,
    block_start: Stamp,
    last_barrier: Stamp,
    /// For each warp, when each set of lanes last met since the last block barrier.
    meetings: [Vec<(Lanes, Stamp)>; (1 << THREAD_BITS) / WARP_SIZE],
    has_meetings: bool,
}

impl Clock {
    fn tick(&mut self) -> Stamp {
        self.now.0 += 1 << THREAD_BITS;
        self.now
    }

    pub fn start_block(&mut self) {
        self.pass_barrier();
        self.block_start = self.now;
    }

    pub fn pass_barrier(&mut self) {
        self.last_barrier = self.tick();
        if std::mem::take(&mut self.has_meetings) {
            self.meetings.iter_mut().for_each(Vec::clear);
        }
    }

    pub fn pass_warp_barrier(&mut self, warp: usize, lanes: Lanes) {
        let now = self.tick();
        self.meetings[warp].retain(|&(earlier, _)| !(earlier - lanes).is_empty());
        self.meetings[warp].push((lanes, now));
        self.has_meetings = true;
    }

    pub fn is_in_this_block(&self, stamp: Stamp) -> bool {
        stamp >= self.block_start
    }

    /// The view from lane 0 of a warp. Memory that is `per_block` starts afresh with each block.
    #[inline]
    pub fn observer(&self, warp: usize, per_block: bool) -> Observer<'_> {
        Observer {
            me: Stamp(self.now.0 + (warp * WARP_SIZE) as u64),
            birth: if per_block { self.block_start } else { Stamp(1) },
            block_start: self.block_start,
            last_barrier: self.last_barrier,
            meetings: &self.meetings[warp],
        }
    }
}

/// One thread's view of what came before.
#[derive(Clone, Copy)]
pub struct Observer<'a> {
    pub me: Stamp,
    /// Stamps older than this say nothing about the memory as it is now.
    birth: Stamp,
    block_start: Stamp,
    last_barrier: Stamp,
    meetings: &'a [(Lanes, Stamp)],
}

impl Observer<'_> {
    #[inline]
    pub fn in_lane(self, lane: usize) -> Self {
        Self { me: Stamp(self.me.0 + lane as u64), ..self }
    }

    /// Whether lanes of this warp have passed a warp barrier since the last block barrier.
    #[inline]
    pub fn has_met_others(&self) -> bool {
        !self.meetings.is_empty()
    }

    /// Whether the earlier access is certain to be over before this thread's.
    #[inline(always)]
    pub fn follows(&self, earlier: Stamp) -> bool {
        if earlier < self.last_barrier {
            return earlier >= self.block_start || earlier < self.birth;
        }
        earlier.thread() == self.me.thread() || (self.has_met_others() && have_met(self.meetings, earlier, self.me))
    }
}

/// Whether the threads behind two stamps passed a warp barrier together between them.
fn have_met(meetings: &[(Lanes, Stamp)], earlier: Stamp, later: Stamp) -> bool {
    let both = Lanes::only(earlier.thread() % WARP_SIZE) | Lanes::only(later.thread() % WARP_SIZE);
    earlier.warp() == later.warp() && meetings.iter().any(|&(lanes, time)| earlier < time && (both - lanes).is_empty())
}
