//! What [`Device::Auto`](crate::Device::Auto) chooses. A clock has a say only between ways that give the same bits.

mod experience;
mod learner;
mod ledger;
mod rates;

use std::sync::Mutex;

pub(crate) use experience::{Experience, Lap};
pub(crate) use learner::Way;
pub(crate) use ledger::Ledger;
pub(crate) use rates::Traffic;
use rates::{LOAD_MODULE, Rates, START_CUDA};

use crate::abi::Estimate;
use crate::gpu::{Gpu, GpuError};
use crate::reason::{Obstacle, Reason};
use crate::region::Region;
use crate::{cpu, lock};

/// Below this much work the plain loop is done before a kernel has been called. An unoptimised build's plain loop is
/// dozens of times slower, while its kernels are not.
pub(crate) const TINY: f64 = if cfg!(debug_assertions) { 64.0 } else { 8192.0 };
pub(crate) const TINY_IF_SLOW: f64 = if cfg!(debug_assertions) { TINY } else { TINY / 8.0 };

/// Below this much work one core is done before a GPU has answered, so there is nothing to weigh.
pub(crate) const SMALL: f64 = 250_000.0;

/// The work that it takes to repay looking up one row of a nested `Vec`, and copying one of its scalars for a GPU.
pub(crate) const WORK_PER_ROW: f64 = if cfg!(debug_assertions) { 8.0 } else { 32.0 };
pub(crate) const WORK_PER_COPY: f64 = 128.0;

/// After a region has run as plain code this often in a row in one call, it is weighed only each `ASKS_EVERY`th time.
pub(crate) const LONG_STREAK: u32 = 32;
pub(crate) const ASKS_EVERY: u32 = 16;

/// A display's watchdog allows a kernel two seconds or more; the margin is for the error of the estimate.
const LONGEST_WATCHED_KERNEL: f64 = 0.2;

/// Where a region's data is, as the traffic that each choice would cause.
#[derive(Debug, Default)]
pub(crate) struct Demand {
    /// The whole size of the arguments, and the part of it that the region touches.
    pub bytes: usize,
    pub touched: usize,
    /// On the GPU: for slices that go back after the region, for those that stay for the call, and for buffers.
    pub passing: Traffic,
    pub resident: Traffic,
    pub buffers: Traffic,
    /// On the CPU.
    pub fetch: Traffic,
    /// Whether any argument is on the GPU already.
    pub has_moved: bool,
}

pub(crate) enum Side {
    Cpu,
    Gpu,
}

/// `call` is the ledger of the current call.
pub(crate) fn choose(
    region: &Region,
    ordinal: u32,
    estimate: &Estimate,
    demand: &Demand,
    call: &mut Ledger,
) -> (Side, Reason) {
    let admit = |gpu| fit_for(gpu, region, estimate, demand);
    let choice = Gpu::get_if_started(ordinal).map(admit).transpose().and_then(|started| {
        match weigh(region, started, estimate, demand, call) {
            // The choice rested on an assumed GPU, and the real one may not be up to it.
            choice @ (Side::Gpu, _) if started.is_none() => admit(Gpu::get(ordinal)).map(|_| choice),
            choice => Ok(choice),
        }
    });
    choice.unwrap_or_else(|reason| (Side::Cpu, reason))
}

/// The GPU, unless something rules it out however fast it might be.
fn fit_for<'a>(
    gpu: Result<&'a Gpu, GpuError>,
    region: &Region,
    estimate: &Estimate,
    demand: &Demand,
) -> Result<&'a Gpu, Reason> {
    let gpu = gpu.map_err(Reason::Failure)?;
    let each_kernel = || Rates::gpu(Some(&gpu.specs)).seconds(estimate, demand.touched) / estimate.launches.max(1.0);
    if let Some(error) = region.modules.failure(gpu) {
        Err(Reason::Failure(error))
    } else if demand.bytes > gpu.specs.memory {
        Err(Reason::TooLarge)
    } else if gpu.specs.watchdog && each_kernel() > LONGEST_WATCHED_KERNEL {
        Err(Reason::Watchdog)
    } else {
        Ok(gpu)
    }
}

/// The side with the lower estimate, if that has paid for getting there.
fn weigh(
    region: &Region,
    started: Option<&Gpu>,
    estimate: &Estimate,
    demand: &Demand,
    call: &mut Ledger,
) -> (Side, Reason) {
    let host = Rates::cpu(if estimate.work < SMALL { 1 } else { cpu::threads() });
    let counted =
        [host, Rates::gpu(started.map(|gpu| &gpu.specs))].map(|rates| rates.seconds(estimate, demand.touched));
    let measured = region.experience.seconds(estimate);
    // Where the work was a guess, one side's time corrects the other's too.
    let [cpu, kernels] = [0, 1].map(|side| match (measured[side], measured[1 - side]) {
        (None, Some(other)) if estimate.is_guess != 0 => counted[side] * other / counted[1 - side],
        (own, _) => own.unwrap_or(counted[side]),
    });
    let gpu = kernels + demand.passing.seconds(&host);

    let fetch = demand.fetch.seconds(&host);
    let for_the_call = demand.resident.seconds(&host);
    // Data that has moved in is not moved out again, over and over, to put off a cost that is paid once.
    let loaded = demand.has_moved || started.is_some_and(|gpu| region.modules.is_loaded(gpu));
    let lasting = demand.buffers.seconds(&host) + if loaded { 0.0 } else { LOAD_MODULE };
    let own = &mut *lock(&region.ledger);

    let (faster, slower, obstacle) = if cpu <= gpu {
        let fare = fetch - for_the_call - lasting;
        (Side::Cpu, Side::Gpu, travel(gpu - cpu, &mut [(own, Obstacle::Copying(fare))]))
    } else {
        // Each fare is weighed by whoever gains from it for as long as it lasts: the call, the region, the process.
        let of_call = (call, Obstacle::CopyingSlices(for_the_call - fetch));
        let of_region = (own, Obstacle::Copying(lasting - fetch));
        static PROCESS: Mutex<Ledger> = Mutex::new(Ledger::new());
        let obstacle = match started {
            Some(_) => travel(cpu - gpu, &mut [of_call, of_region]),
            None => {
                travel(cpu - gpu, &mut [of_call, of_region, (&mut lock(&PROCESS), Obstacle::StartingCuda(START_CUDA))])
            }
        };
        (Side::Gpu, Side::Cpu, obstacle)
    };
    (
        if obstacle.is_none() { faster } else { slower },
        Reason::Estimate { cpu, gpu, measured: measured.map(|it| it.is_some()), obstacle },
    )
}

/// Takes a call's saving past each fare in turn, and answers the first that stops it.
fn travel(saving: f64, fares: &mut [(&mut Ledger, Obstacle)]) -> Option<Obstacle> {
    let ((ledger, obstacle), further) = fares.split_first_mut()?;
    let (Obstacle::Copying(fare) | Obstacle::CopyingSlices(fare) | Obstacle::StartingCuda(fare)) = *obstacle;
    let stop = match ledger.weigh(saving, fare) {
        Some(rest) => travel(rest, further),
        None => Some(*obstacle),
    };
    if stop.is_none() {
        ledger.went(saving, fare);
    }
    stop
}
