//! Runs one region on the GPU, moving only the bytes that it needs and that are not there yet.

use super::dispatch::{Job, State, fate_before, lose_results};
use super::resident::Fate;
use crate::arg::{Arg, Use};
use crate::gpu::Flow;
use crate::gpu::{self, Effect, Gpu, GpuError, Mirror};
use crate::profile;
use crate::region::Finished;
use crate::settings::Device;
use crate::spans::EVERYTHING;
use crate::window::Shadow;

/// A loop that hands each region another part of an array would otherwise gather parts without end.
const MOST_RESIDENTS: usize = 256;

/// The least bytes that a piece of a region moves, and the most pieces.
const PIECE_BYTES: usize = 4 << 20;
const MOST_PIECES: u64 = 32;

impl State {
    /// After an error the region counts as not having run. A download must not overwrite the gaps in a window, so the GPU
    /// gets a copy of that.
    pub(super) fn run_on_copies(&mut self, gpu: &'static Gpu, job: &mut Job<'_>) -> Result<Finished, GpuError> {
        if job.args.iter().all(|arg| arg.gaps == 0) {
            return self.run_on_gpu(gpu, job);
        }
        self.make_way(job.args);
        // SAFETY: a window is readable, and `make_way` has fetched what overlaps it.
        let shadow = |arg| unsafe { Shadow::of(arg, arg.gaps) }.ok_or(GpuError::NO_MEMORY);
        let shadows = job.args.iter().map(|arg| (arg.gaps > 0).then(|| shadow(arg)).transpose());
        let shadows = shadows.collect::<Result<Vec<_>, _>>()?;
        let args =
            job.args.iter().zip(&shadows).map(|(arg, it)| it.as_ref().map_or(Arg { ..*arg }, |it| it.in_place_of(arg)));
        let args = Vec::from_iter(args);
        let finished = self.run_on_gpu(gpu, &mut Job { slots: job.slots, args: &args, ..*job })?;
        // SAFETY: the kernels have changed only what the user's statements would.
        shadows.iter().flatten().for_each(|shadow| unsafe { shadow.merge() });
        Ok(finished)
    }

    fn run_on_gpu(&mut self, gpu: &'static Gpu, job: &mut Job<'_>) -> Result<Finished, GpuError> {
        let modules = &job.region.modules;
        let kernels = modules.kernels(gpu).inspect_err(|error| modules.remember(gpu, *error))?;
        self.make_way(job.args);

        // The mirrors of slices that may not stay.
        let mut passing = Vec::new();
        let mut addresses = Vec::with_capacity(job.args.len());
        let (pieces, mut flows) = (self.pieces(job), Vec::new());
        for (arg, used) in job.uses() {
            let (address, flow) = self.upload(gpu, arg, &used, &mut passing, pieces > 1)?;
            addresses.push(address);
            flows.extend((pieces > 1).then(|| flow.unwrap_or_default()));
        }
        if let Some(recorder) = &gpu.recorder {
            job.args.iter().zip(&addresses).for_each(|(arg, &address)| recorder.memory("array", address, arg.bytes));
        }

        // SAFETY: a job's guards have passed, and the kernels and addresses are its own.
        let mut queue =
            || unsafe { gpu::run(gpu, job.region, kernels, job.slots.as_mut_ptr(), &addresses, (pieces, &mut flows)) };
        // The time of pieces would be that of their copies.
        let mut learn =
            || if pieces > 1 { queue() } else { job.region.experience.on_gpu(gpu, job.estimate, &mut queue) };
        let outcome =
            if self.context.settings.profile { profile::on_gpu(gpu, &mut self.tally.runs, learn) } else { learn() };
        for ((arg, used), flow) in job.uses().zip(&flows).filter(|(_, flow)| outcome.is_ok() && flow.device != 0) {
            let mirror = passing.iter_mut().find(|it| it.address() == flow.device).or_else(|| self.residents.find(arg));
            mirror.expect("a flow has a mirror").has_flowed(&used, flow);
        }
        let (result, effect) = match outcome {
            Ok(finished) if finished.status != 0 => (Ok(finished), Effect::Abandoned),
            Ok(finished) => match self.secure(gpu, job, passing) {
                Ok(()) => (Ok(finished), Effect::Written),
                Err(cause) => (Err(cause), Effect::Spoiled(cause)),
            },
            Err(error) => {
                modules.remember(gpu, error.cause);
                if !error.launched {
                    return Err(error.cause);
                }
                (Err(error.cause), Effect::Spoiled(error.cause))
            }
        };
        for (at, (arg, Use { written, .. })) in job.uses().enumerate().filter(|(_, it)| !it.1.written.is_empty()) {
            if result.is_ok() && flows.get(at).is_some_and(|flow| flow.device != 0) {
                continue;
            }
            if let Some(buffer) = arg.buffer {
                // SAFETY: something is written, so the argument borrows the buffer exclusively.
                unsafe { buffer.apply(&written, effect) };
            } else if let Some(mirror) = self.residents.find(arg) {
                mirror.apply(&written, effect);
            }
        }
        result
    }

    /// Clears out the resident slices that share bytes with an argument without being it.
    fn make_way(&mut self, args: &[Arg<'_>]) {
        let least = if self.residents.len() > MOST_RESIDENTS {
            Fate::Release
        } else if self.residents.journal.is_full() {
            Fate::Fetch
        } else {
            Fate::Keep
        };
        self.settle(|entry| fate_before(entry, args.iter().filter(|arg| !entry.is(arg))).max(least));
    }

    /// Into how many pieces to cut the region, given the bytes of its slices that have no place on the GPU yet.
    fn pieces(&mut self, job: &Job<'_>) -> u64 {
        let new = job
            .uses()
            .filter(|(arg, _)| job.estimate.pieces > 1 && arg.buffer.is_none() && self.residents.find(arg).is_none());
        let bytes: usize = new.map(|(_, used)| used.needed.len() + used.written.len()).sum();
        ((bytes / PIECE_BYTES) as u64).min(job.estimate.pieces).clamp(1, MOST_PIECES)
    }

    /// Gives an argument a place on the GPU, and answers its address. The bytes that the region needs are there, unless
    /// they `may_flow` and a flow has them.
    fn upload(
        &mut self,
        gpu: &'static Gpu,
        arg: &Arg<'_>,
        used: &Use,
        passing: &mut Vec<Mirror>,
        may_flow: bool,
    ) -> Result<(u64, Option<Flow>), GpuError> {
        let mirror = match (arg.buffer, arg.root) {
            (Some(buffer), _) => {
                // SAFETY: the argument is the buffer's own, and `used` was clipped to it.
                return unsafe { buffer.lend_to_gpu(gpu, arg, &used.needed) }.map(|address| (address, None));
            }
            (None, Some(root)) => self.residents.find_or_add(gpu, root, arg)?,
            (None, None) => {
                passing.push(Mirror::new(gpu, arg.address, arg.bytes)?);
                passing.last_mut().expect("one was just added")
            }
        };
        if let Some(flow) = mirror.flow(used).filter(|_| may_flow) {
            return Ok((mirror.address(), Some(flow)));
        }
        // SAFETY: the argument borrows the array, `used` was clipped to it, and `make_way` fetched what overlaps it.
        unsafe { mirror.upload(&used.needed) }?;
        if arg.root.is_none() {
            // It is downloaded only if the region succeeds, so it can be marked for that now.
            mirror.apply(&used.written, Effect::Written);
        }
        Ok((mirror.address(), None))
    }

    /// Brings back the slices that may not stay, and under `auto` sees to it that a kernel which fails later does not
    /// take the results in the others with it.
    fn secure(&mut self, gpu: &Gpu, job: &Job<'_>, mut passing: Vec<Mirror>) -> Result<(), GpuError> {
        let is_resident = |arg: &Arg<'_>| arg.buffer.is_none() && arg.root.is_some();
        let leaves_results = job.uses().any(|(arg, used)| is_resident(arg) && !used.written.is_empty());
        let guarded = leaves_results && self.context.settings.device == Device::Auto;
        let repeatable = guarded && self.residents.journal.is_whole() && job.args.iter().all(is_resident);
        if guarded && !repeatable {
            gpu.synchronize()?;
        }
        // SAFETY: the arguments still borrow these arrays.
        match unsafe { Mirror::download(&mut passing, &EVERYTHING) } {
            Err(error) if error.torn => lose_results(error.cause),
            result => result.map_err(|error| error.cause)?,
        }
        if repeatable {
            self.residents.journal.push(job.region, job.slots, job.args.iter().map(|arg| arg.address as u64));
        } else if leaves_results {
            self.residents.journal.break_off();
        }
        Ok(())
    }
}
