//! Why a region ran where it did. Kept as data, and put into words only for a log.

use std::fmt;

use crate::auto::Way;
use crate::gpu::GpuError;
use crate::settings::Device;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    NoRegion,
    Declined(&'static str),
    Set(Device),
    GuardFailed,
    NoMemory,
    /// Less work than it takes to call a kernel.
    Tiny,
    /// The same, where the plain statements would give other bits.
    TinyForItsBits,
    /// Less work than it takes to launch on a GPU.
    Small,
    /// Less work than it takes to look up the rows of nested sequences.
    Scattered,
    /// Another way is being timed.
    Trial(Way),
    /// It has taken the first of these seconds, and the kernels on all threads the second.
    Faster(Way, [f64; 2]),
    /// The seconds on each side, whether those were measured, and what stands in the way of the side with the lower one.
    Estimate {
        cpu: f64,
        gpu: f64,
        measured: [bool; 2],
        obstacle: Option<Obstacle>,
    },
    RowsInPlace,
    TooLarge,
    Watchdog,
    Failure(GpuError),
}

/// A cost that is paid once, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    Copying(f64),
    /// This one is paid in each call.
    CopyingSlices(f64),
    StartingCuda(f64),
}

pub(crate) struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1e-5 => write!(f, "{:.1} us", self.0 * 1e6),
            ..1e-3 => write!(f, "{:.0} us", self.0 * 1e6),
            ..1.0 => write!(f, "{:.1} ms", self.0 * 1e3),
            _ => write!(f, "{:.1} s", self.0),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Reason::NoRegion => f.write_str("no offloaded loop was reached"),
            Reason::Declined(why) => f.write_str(why),
            Reason::Set(device) => write!(f, "the device is set to {device}"),
            Reason::GuardFailed => f.write_str("a guard failed: the loops are not proved safe for these sizes"),
            Reason::NoMemory => f.write_str("there is no memory for the most that the loops' temporaries might hold"),
            Reason::Tiny => f.write_str("too little work for a kernel"),
            Reason::TinyForItsBits => {
                f.write_str("too little work to gain, but only a kernel has the bits of larger calls")
            }
            Reason::Small => f.write_str("too little work for a GPU"),
            Reason::Scattered => f.write_str("too little work to repay looking up the rows"),
            Reason::Trial(way) => write!(f, "trying how long it takes {way}"),
            Reason::Faster(way, [own, usual]) => {
                write!(f, "measured {} {way} and {} {}", Seconds(own), Seconds(usual), Way::Threads)
            }
            Reason::Estimate { cpu, gpu, measured, obstacle } => {
                let [first, second] = measured.map(|is_measured| if is_measured { "measured " } else { "estimated " });
                let second = if second == first { "" } else { second };
                write!(f, "{first}{} on the CPU and {second}{} on the GPU", Seconds(cpu), Seconds(gpu))?;
                let (what, fare) = match obstacle {
                    None => return Ok(()),
                    Some(Obstacle::Copying(fare) | Obstacle::CopyingSlices(fare)) => ("moving there", fare),
                    Some(Obstacle::StartingCuda(fare)) => ("starting CUDA", fare),
                };
                write!(f, ", but {what} would take {}", Seconds(fare))
            }
            Reason::RowsInPlace => f.write_str("no GPU would repay copying the rows into a flat array"),
            Reason::TooLarge => f.write_str("the arrays do not fit into the GPU's memory"),
            Reason::Watchdog => f.write_str("the display's watchdog might end a kernel this long"),
            Reason::Failure(error) => error.fmt(f),
        }
    }
}
