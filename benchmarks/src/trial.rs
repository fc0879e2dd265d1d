//! Checks and times the contenders on one problem.

use std::path::Path;
use std::time::Duration;
use std::{fmt, fs};

use offload_rt::{Device, Gpu, record, with_device};
use offload_suite::{Seconds, device_of};

use crate::memory::peak_growth;
use crate::options::Contender;
use crate::problem::{Case, Code};

/// The bytes of every array.
type Snapshot = Vec<Vec<u8>>;

pub struct Trial {
    name: &'static str,
    case: Box<dyn Case>,
    inputs: Snapshot,
    expected: Snapshot,
    /// The time of the run that gave `expected`, unless that came from a file.
    plain: Option<Seconds>,
}

pub struct Measurement {
    pub time: Seconds,
    pub placement: Option<Placement>,
}

/// What offloaded code really did in its first run.
pub struct Placement {
    device: Device,
    kernels: u64,
    /// The most bytes that it held on the host's heap.
    extra_bytes: usize,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device={} extra_bytes={} kernels={}", self.device, self.extra_bytes, self.kernels)
    }
}

impl Trial {
    /// Runs the plain code, unless `folder` has its result. Array 0 is kept there as `gemm@60x70x80.expected0`.
    pub fn new(name: &'static str, mut case: Box<dyn Case>, folder: Option<&Path>, keep_inputs: bool) -> Trial {
        let snapshot =
            |case: &mut dyn Case| -> Snapshot { case.columns().iter().map(|c| c.bytes().to_vec()).collect() };
        let (inputs, size) = (snapshot(&mut *case), case.size());
        let files = |kind: &str| -> Vec<_> {
            (0..inputs.len()).filter_map(|at| Some(folder?.join(format!("{name}@{size}.{kind}{at}")))).collect()
        };
        let keep = |kind: &str, arrays: &Snapshot| {
            for (file, bytes) in files(kind).iter().zip(arrays) {
                fs::write(file, bytes).unwrap_or_else(|error| panic!("cannot write {}: {error}", file.display()));
            }
        };
        if keep_inputs {
            keep("input", &inputs);
        }
        let kept: Snapshot = files("expected").iter().filter_map(|file| fs::read(file).ok()).collect();
        if kept.iter().map(Vec::len).eq(inputs.iter().map(Vec::len)) {
            return Trial { name, case, inputs, expected: kept, plain: None };
        }

        let (plain, ()) = Seconds::of(|| with_device(Device::Plain, || case.run(Code::Kernel)));
        let expected = snapshot(&mut *case);
        keep("expected", &expected);
        Trial { name, case, inputs, expected, plain: Some(plain) }
    }

    /// The shortest time within `budget`, or the first wrong element.
    pub fn measure(&mut self, contender: &Contender, budget: Duration) -> Result<Measurement, String> {
        let ((first, reports), extra_bytes) = match (contender, self.plain) {
            (Contender::Offload(Device::Plain), Some(time)) => ((time, Vec::new()), 0),
            _ => {
                let run = peak_growth(|| record(|| self.run(contender)));
                self.check(contender)?;
                run
            }
        };
        // A GPU's first run includes loading the code, however long it is.
        let is_warm = !matches!(contender, Contender::Offload(Device::Gpu) | Contender::Peer { on_gpu: true, .. });
        let is_enough = budget.is_zero() || (is_warm && first.0 > budget.as_secs_f64());
        let later = if is_enough { first } else { Seconds::least(budget, || self.run(contender)) };
        let is_offloaded = matches!(contender, Contender::Offload(device) if *device != Device::Plain);
        let kernels = reports.iter().map(|report| report.parallel_kernels).sum();
        let placement = is_offloaded.then(|| Placement { device: device_of(&reports), kernels, extra_bytes });
        Ok(Measurement { time: Seconds(first.0.min(later.0)), placement })
    }

    fn check(&mut self, contender: &Contender) -> Result<(), String> {
        let is_exact =
            matches!(contender, Contender::Offload(_)) && self.case.is_exact && !cfg!(feature = "reassociate");
        let tolerance = if is_exact { 0.0 } else { self.case.tolerance };
        for (at, (column, expected)) in self.case.columns().iter().zip(&self.expected).enumerate() {
            if let Some(difference) = column.difference(expected, tolerance) {
                return Err(format!("array {at}{difference}"));
            }
        }
        Ok(())
    }

    /// Restores the inputs, puts them where the contender expects them, and times one run to its end.
    fn run(&mut self, contender: &Contender) -> Seconds {
        let on_gpu = match contender {
            Contender::Offload(device) => *device == Device::Gpu && cfg!(feature = "buffers"),
            Contender::Rayon => false,
            Contender::Peer { on_gpu, .. } => *on_gpu,
        };
        let mut arguments: Vec<u64> = self.case.sizes.iter().map(|&size| size as u64).collect();
        for (column, input) in self.case.columns().into_iter().zip(&self.inputs) {
            column.overwrite(input);
            arguments.push(if on_gpu { column.device_address() } else { column.host_address() });
        }
        let wait = || {
            if on_gpu {
                Gpu::current().and_then(Gpu::synchronize).expect("the GPU works");
            }
        };
        wait();
        let (time, ()) = Seconds::of(|| {
            match contender {
                Contender::Offload(device) => with_device(*device, || self.case.run(Code::Kernel)),
                Contender::Rayon => self.case.run(Code::Rayon),
                // SAFETY: these are the sizes and the arrays of this kernel.
                Contender::Peer { peer, .. } => unsafe { peer.call(self.name, &arguments) },
            }
            wait();
        });
        time
    }
}
