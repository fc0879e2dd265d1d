//! Chooses a device for each region of a call, and keeps the host's arrays current for whatever runs there.

use std::cell::{Cell, RefCell};

use super::Outcome;
use super::resident::{Entry, Fate, Residents};
use super::tally::Tally;
use super::trial::Trial;
use crate::abi::{Estimate, Footprint, NO_MEMORY};
use crate::arg::{Arg, Use};
use crate::auto::{self, Demand, Lap, Ledger, Side, Way};
use crate::gpu::{DownloadError, Gpu, GpuError, Mirror};
use crate::reason::Reason;
use crate::region::{Finished, Launches, Region};
use crate::settings::{Context, Device, Settings};

/// One run of a region whose guards have passed. Its parts are as [`Call::run`](super::Call::run) requires.
pub(super) struct Job<'a> {
    pub region: &'static Region,
    pub slots: &'a mut [u128],
    pub args: &'a [Arg<'a>],
    pub footprints: &'a [Footprint],
    pub estimate: &'a Estimate,
}

impl<'a> Job<'a> {
    pub fn uses(&self) -> impl Iterator<Item = (&'a Arg<'a>, Use)> + use<'a> {
        self.args.iter().zip(self.footprints).map(|(arg, footprint)| (arg, arg.clip(footprint)))
    }
}

/// All that a call keeps, once it has more to do than a small region on the host.
pub(super) struct State {
    pub context: Context,
    pub tally: Tally,
    pub residents: Residents,
    pub trial: Option<Box<Trial>>,
    /// Whether it is time to move the call's slices.
    ledger: Ledger,
    /// The reason for the way of the current lap.
    grounds: Option<Reason>,
}

impl State {
    #[inline(never)]
    pub fn new() -> Box<RefCell<State>> {
        let context = Context::current();
        let tally = Tally::new(context);
        Box::new(RefCell::new(State {
            context,
            tally,
            residents: Residents::default(),
            trial: None,
            ledger: Ledger::new(),
            grounds: None,
        }))
    }

    /// # Safety
    ///
    /// As for [`Call::run`](super::Call::run).
    pub unsafe fn run(
        &mut self,
        region: &'static Region,
        slots: &mut [u128],
        args: &[Arg<'_>],
        lap: &Cell<Option<Lap>>,
    ) -> Outcome {
        let Settings { device, gpu: ordinal, .. } = self.context.settings;
        match device {
            Device::Plain => return self.leave_to_plain(args, Reason::Set(device)),
            Device::Gpu => _ = Gpu::get(ordinal).map_err(|error| self.give_up_on_gpu(error)),
            Device::Auto | Device::Cpu => {}
        }
        let mut footprints = vec![Footprint::default(); args.len()];
        // SAFETY: the caller vouches for the slots, and there is a footprint for each buffer.
        let Some(mut estimate) = (unsafe { region.estimate(slots.as_mut_ptr(), footprints.as_mut_ptr(), 0.0) }) else {
            return self.leave_to_plain(args, Reason::GuardFailed);
        };
        estimate.is_learnt &= u64::from(device == Device::Auto && self.context.settings.learn);
        let mut job = Job { region, slots, args, footprints: &footprints, estimate: &estimate };

        let (side, mut reason) = match device {
            Device::Gpu => (Side::Gpu, Reason::Set(device)),
            Device::Auto if estimate.work >= auto::SMALL && args.iter().any(Arg::is_on_host_only) => {
                (Side::Cpu, Reason::RowsInPlace)
            }
            Device::Auto if args.iter().any(Arg::is_on_host_only) => (Side::Cpu, Reason::Small),
            Device::Auto if estimate.work >= auto::SMALL || self.has_device_copies(args) => self.choose(&job),
            Device::Auto if estimate.work < region.least_work() => return self.leave_to_plain(args, Reason::Tiny),
            // Only a region with transcendentals is left at this size.
            Device::Auto if estimate.work < region.tiny => (Side::Cpu, Reason::TinyForItsBits),
            Device::Auto => (Side::Cpu, Reason::Small),
            Device::Cpu | Device::Plain => (Side::Cpu, Reason::Set(device)),
        };
        // The host's time would include a GPU's, or that of fetching from it.
        let is_on_host = matches!(side, Side::Cpu) && !self.has_device_copies(args);
        if !is_on_host {
            lap.set(Some(Lap::USUAL));
        }
        if let Side::Gpu = side {
            match Gpu::get(ordinal).and_then(|gpu| self.run_on_copies(gpu, &mut job)) {
                Ok(finished) => return self.finish(Device::Gpu, finished, reason, job.slots),
                Err(error) => reason = Reason::Failure(error),
            }
        }
        if let Reason::Failure(error) = reason {
            self.give_up_on_gpu(error);
        }
        let (way, grounds) =
            if device == Device::Auto { self.way(region, &estimate, lap) } else { (Way::Threads, None) };
        reason = grounds.unwrap_or(reason);
        if way == Way::Plain {
            return self.leave_to_plain(args, reason);
        }
        let finished = self.run_on_cpu(&mut job, way);
        if finished.status == NO_MEMORY {
            return self.leave_to_plain(args, Reason::NoMemory);
        }
        self.finish(Device::Cpu, finished, reason, job.slots)
    }

    /// How the host is to run the current statements under `auto`, and why if that is not as usual.
    pub fn way(
        &mut self,
        region: &'static Region,
        estimate: &Estimate,
        lap: &Cell<Option<Lap>>,
    ) -> (Way, Option<Reason>) {
        if lap.get().is_none() {
            let asked =
                self.context.settings.learn.then(|| region.experience.ask(estimate, region.has_plain_bits(estimate)));
            let (new, grounds) = asked.unwrap_or((Lap::USUAL, None));
            lap.set(Some(new));
            self.grounds = grounds;
        }
        lap.get().map(|lap| (lap.way, self.grounds.filter(|_| lap.is_timed()))).unwrap_or_default()
    }

    fn finish(&mut self, device: Device, finished: Finished, reason: Reason, slots: &[u128]) -> Outcome {
        self.tally.add(device, finished.kernels, reason);
        Outcome::of(finished, slots)
    }

    fn has_device_copies(&mut self, args: &[Arg<'_>]) -> bool {
        super::any_buffer_on_gpu(args) || args.iter().any(|arg| self.residents.find(arg).is_some())
    }

    fn choose(&mut self, job: &Job<'_>) -> (Side, Reason) {
        let ordinal = self.context.settings.gpu;
        let mut demand = Demand::default();
        for (arg, used) in job.uses() {
            demand.bytes += arg.bytes;
            demand.touched += used.needed.len() + used.written.len();
            let traffic = match (arg.buffer, arg.root) {
                (Some(_), _) => &mut demand.buffers,
                (None, Some(_)) => &mut demand.resident,
                (None, None) => &mut demand.passing,
            };
            let mut add = |mirrors: &[Mirror]| {
                let here = mirrors.iter().find(|mirror| mirror.gpu().ordinal() == ordinal);
                let [up, down] =
                    here.map_or([used.needed.len(), used.written.len()], |here| here.traffic_on_gpu(&used));
                // Copying it twice and comparing take about as long again.
                let times = if arg.gaps > 0 { 2 } else { 1 };
                (traffic.up, traffic.down) = (traffic.up + up * times, traffic.down + down * times);
                demand.has_moved |= here.is_some();
                demand.fetch.down += mirrors.iter().map(|mirror| mirror.traffic_elsewhere(&used)).sum::<usize>();
            };
            match arg.buffer {
                Some(buffer) => buffer.inspect(add),
                None => add(self.residents.find(arg).map_or(&[], |mirror| std::slice::from_ref(mirror))),
            }
        }
        auto::choose(job.region, ordinal, job.estimate, &demand, &mut self.ledger)
    }

    fn give_up_on_gpu(&self, error: GpuError) {
        match self.context.settings.device {
            Device::Gpu => panic!("offload: the device is set to gpu, but {error}"),
            _ => error.warn(),
        }
    }

    /// The plain statements reach a `Buffer` through its `Deref`, which sees to it.
    fn leave_to_plain(&mut self, args: &[Arg<'_>], reason: Reason) -> Outcome {
        self.settle(|entry| match fate_before(entry, args.iter()) {
            Fate::Keep if args.iter().any(|arg| arg.root == Some(entry.root)) => Fate::Fetch,
            fate => fate,
        });
        self.tally.add(Device::Plain, Launches::NONE, reason);
        Outcome::Plain
    }

    fn run_on_cpu(&mut self, job: &mut Job<'_>, way: Way) -> Finished {
        self.settle(|entry| fate_before(entry, job.args.iter()));
        if super::any_buffer_on_gpu(job.args) {
            for (buffer, used) in job.uses().filter_map(|(arg, used)| Some((arg.buffer?, used))) {
                // SAFETY: the argument borrows the buffer, exclusively if anything is written.
                unsafe { buffer.lend_to_host(&used) };
            }
        }
        // SAFETY: a job's guards have passed, and its arrays are now current on the host.
        unsafe { super::run_on_host(job.region, self.context.settings.simd, way, job.slots, job.args) }
    }

    /// Gives each resident slice its fate. If the GPU cannot hand back its results, the CPU computes them again.
    pub fn settle(&mut self, fate: impl Fn(&Entry) -> Fate) {
        // SAFETY: entries are made only by `run`, whose caller vouches for them until they are released.
        let Err(DownloadError { cause, torn }) = (unsafe { self.residents.settle(fate) }) else { return };
        let journal = std::mem::take(&mut self.residents).journal;
        if self.context.settings.device == Device::Auto && journal.is_whole() && !torn {
            cause.warn();
            // SAFETY: a whole journal names only arrays that were resident until now.
            if let Some(kernels) = unsafe { journal.replay(self.context.settings.simd) } {
                return self.tally.redone(kernels, Reason::Failure(cause));
            }
        }
        if !std::thread::panicking() {
            lose_results(cause);
        }
    }
}

pub(super) fn lose_results(cause: GpuError) -> ! {
    panic!("offload: the results on the GPU are lost: {cause}")
}

/// What must become of a resident slice before `args` are used anywhere but in its own mirror.
pub(super) fn fate_before<'a>(entry: &Entry, args: impl Iterator<Item = &'a Arg<'a>>) -> Fate {
    let fates =
        args.filter(|arg| entry.overlaps(arg)).map(|arg| if arg.writable { Fate::Release } else { Fate::Fetch });
    fates.max().unwrap_or(Fate::Keep)
}
