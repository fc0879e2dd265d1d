//! Settles on the fastest way for the host to run one region at one size, from the times of its calls.
//!
//! Calls earn credit in proportion to their time, and another way is tried when the credit covers what that may lose.

use std::fmt;

/// The share of the time that trials may lose.
const ALLOWANCE: f64 = 0.015;
/// Another way must take less than this share of the time.
const MARGIN: f64 = 0.95;
/// A trial goes on for about this many seconds, since its first calls find caches and branch predictors cold.
const SHORT: f64 = 1e-3;
const MOST_CALLS: f64 = 24.0;
/// It ends after two calls that take so many times as long as the best way.
const HOPELESS: f64 = 3.0;
/// One call is timed in about this many seconds, since that takes a tenth of a microsecond.
const INTERVAL: f64 = 4e-5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Way {
    #[default]
    Threads,
    /// The same kernels on the calling thread.
    Alone,
    Plain,
}

impl Way {
    pub const ALL: [Way; 3] = [Way::Threads, Way::Alone, Way::Plain];
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["as kernels", "as kernels on one thread", "as plain code"][*self as usize])
    }
}

/// The latest few costs, in seconds for a unit of work.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Samples {
    latest: [f64; 4],
    /// Of a few dozen.
    mean: f64,
    pub count: usize,
}

impl Samples {
    pub fn add(&mut self, cost: f64) {
        self.latest[self.count % self.latest.len()] = cost;
        self.count += 1;
        self.mean += (cost - self.mean) / self.count.min(32) as f64;
    }

    /// Disturbances only ever add time.
    pub fn least(&self) -> Option<f64> {
        self.latest.into_iter().take(self.count).reduce(f64::min)
    }
}

/// Why a call goes its way. Costs are in seconds for a unit of work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Grounds {
    Usual,
    Trial,
    /// What this way and the kernels on all threads have cost.
    Faster([f64; 2]),
}

#[derive(Debug, Default)]
pub(crate) struct Learner {
    pub best: Way,
    pub samples: Samples,
    /// The seconds that trials may still lose.
    credit: f64,
    /// For each way: how often it has been tried, and how many times as long as the best it then took.
    trials: [(u32, f64); 3],
    /// The trial under way, with the number of calls that it is to have.
    trial: Option<(Way, Samples, usize)>,
    /// The samples of the kernels on all threads, while another way is the best.
    usual: Samples,
}

impl Learner {
    /// `feared` gives the seconds that a way may take which has not been tried, from those of the best, or `None` if it is
    /// not to be.
    pub fn next(&mut self, work: f64, feared: impl Fn(Way, f64) -> Option<f64>) -> (Way, Grounds) {
        if let Some(own) = self.samples.least().map(|cost| cost * work).filter(|_| self.trial.is_none()) {
            self.trial = Way::ALL.into_iter().rev().filter(|&way| way != self.best).find_map(|way| {
                let (count, ratio) = self.trials[way as usize];
                let other = if count == 0 { feared(way, own)? } else { own * ratio.max(2.0 - MARGIN) };
                let calls = (SHORT / other).ceil().clamp(1.0, MOST_CALLS) as usize;
                let price = ((other - own) * calls.min(2) as f64).max((other.min(HOPELESS * own) - own) * calls as f64)
                    * f64::from(1u32 << count.min(12));
                (price <= self.credit).then_some((way, Samples::default(), calls))
            });
        }
        match (self.trial, self.samples.least().zip(self.usual.least())) {
            (Some((way, ..)), _) => (way, Grounds::Trial),
            (None, Some(costs)) if self.best != Way::Threads => (self.best, Grounds::Faster(costs.into())),
            (None, _) => (self.best, Grounds::Usual),
        }
    }

    /// Enters a call that stands for `calls` like it.
    pub fn record(&mut self, way: Way, work: f64, seconds: f64, calls: f64) {
        if way == self.best {
            self.samples.add(seconds / work);
            self.credit += ALLOWANCE * seconds * calls;
            // Where the data decides the cost, a trial may have met easy data.
            let (own, usual) = (self.samples, self.usual);
            let is_slower = own.count > 3 && own.least().map(|cost| cost * MARGIN) > usual.least();
            if way != Way::Threads && (is_slower || (own.count > 16 && own.mean > 2.0 * usual.mean)) {
                self.switch(Way::Threads, usual, usual.mean / own.mean);
            }
        } else if let Some((_, samples, wanted)) = self.trial.as_mut().filter(|trial| trial.0 == way) {
            samples.add(seconds / work);
            let (samples, is_over, own) =
                (*samples, samples.count >= *wanted, self.samples.least().unwrap_or(f64::MAX));
            let is_over = is_over || (samples.count > 1 && samples.least() > Some(HOPELESS * own));
            self.credit -= (seconds - own * work).max(0.0);
            if let Some(ratio) = samples.least().map(|cost| cost / own).filter(|_| is_over) {
                (self.trial, self.trials[way as usize]) = (None, (self.trials[way as usize].0 + 1, ratio));
                if ratio < MARGIN {
                    self.switch(way, samples, ratio);
                }
            }
        }
    }

    /// `way` takes `ratio` times as long as the best so far.
    fn switch(&mut self, way: Way, samples: Samples, ratio: f64) {
        self.trials[self.best as usize] = (self.trials[self.best as usize].0 + 1, 1.0);
        self.trials.iter_mut().for_each(|trial| trial.1 /= ratio);
        if self.best == Way::Threads {
            self.usual = self.samples;
        }
        (self.best, self.samples, self.trial) = (way, samples, None);
    }

    /// One in two to this power of the next calls is to be timed.
    pub fn rarity(&self, work: f64) -> u32 {
        match self.samples.least() {
            Some(cost) if self.trial.is_none() && self.samples.count > 2 => {
                ((INTERVAL / (cost * work)) as u32 | 1).ilog2()
            }
            _ => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The total seconds of so many calls, and the way of each.
    fn run(calls: usize, feared: Option<f64>, mut seconds: impl FnMut(Way, usize) -> f64) -> (f64, Vec<Way>) {
        let (mut learner, mut total) = (Learner::default(), 0.0);
        let each = |call| {
            let (way, _) = learner.next(1.0, |way, own| feared.filter(|_| way == Way::Plain).map(|times| own * times));
            let time = seconds(way, call);
            learner.record(way, 1.0, time, 1.0);
            total += time;
            way
        };
        let ways = (0..calls).map(each).collect();
        (total, ways)
    }

    #[test]
    fn trials_of_a_slower_way_cost_under_two_percent() {
        for (calls, slowness) in [10, 100, 1000, 50_000].into_iter().flat_map(|calls| [(calls, 1.1), (calls, 8.0)]) {
            let (total, _) = run(calls, Some(8.0), |way, _| if way == Way::Plain { slowness } else { 1.0 });
            assert!(total <= 1.02 * calls as f64, "{total} for {calls} calls");
        }
    }

    #[test]
    fn a_faster_way_is_found_and_kept() {
        let (total, ways) = run(5000, Some(2.0), |way, _| if way == Way::Plain { 0.25 } else { 1.0 });
        assert_eq!(ways[66..70], [Way::Threads, Way::Plain, Way::Plain, Way::Plain]);
        assert!(total < 1.02 * (67.0 + 0.25 * 4933.0), "{total}");
    }

    #[test]
    fn a_way_that_is_expected_to_be_far_faster_is_tried_at_once() {
        assert_eq!(run(3, Some(0.1), |way, _| if way == Way::Plain { 0.1 } else { 1.0 }).1[1..], [Way::Plain; 2]);
    }

    #[test]
    fn a_way_that_is_ruled_out_is_never_taken() {
        assert!(run(10_000, None, |_, _| 1.0).1.iter().all(|&way| way == Way::Threads));
    }

    #[test]
    fn a_trial_on_easy_data_does_not_mislead_for_long() {
        let mut is_first = true;
        let (total, _) = run(1000, Some(4.0), |way, _| match way {
            Way::Plain if std::mem::take(&mut is_first) => 0.1,
            Way::Plain => 4.0,
            _ => 1.0,
        });
        assert!(total < 1020.0, "{total}");
    }
}
