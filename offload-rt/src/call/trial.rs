//! `OFFLOAD_VERIFY`: the kernels run on copies, the plain statements on the user's data, and the results are compared.

use std::cell::Cell;

use super::Outcome;
use super::dispatch::State;
use super::resident::Fate;
use crate::arg::Arg;
use crate::auto::Lap;
use crate::cpu::Aligned;
use crate::gpu::Gpu;
use crate::region::Region;
use crate::scalar::Scalar;
use crate::settings::Device;
use crate::spans::EVERYTHING;

/// How far a region's results may be from the plain statements'. One NaN always passes for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// Not at all.
    Exact,
    /// In the sign of a zero, which `min` and `max` leave open.
    SignOfZero,
    /// Floats by [`Scalar::TOLERANCE`], and integers, which may be floats that were rounded, by one.
    Approximate,
}

impl Tolerance {
    fn allows<S: Scalar>(self, kernel: S, plain: S) -> bool {
        let is_near = |a: f64, b: f64| match self {
            _ if a.is_nan() || b.is_nan() => a.is_nan() && b.is_nan(),
            Tolerance::Exact => false,
            Tolerance::SignOfZero => a == 0.0 && b == 0.0,
            Tolerance::Approximate if S::TOLERANCE == 0.0 => {
                kernel.to_slot().abs_diff(plain.to_slot()) == 1 || (a - b).abs() == 1.0
            }
            Tolerance::Approximate => b.is_finite() && (a - b).abs() <= S::TOLERANCE * b.abs().max(1.0),
        };
        kernel.to_slot() == plain.to_slot()
            || kernel.as_number().zip(plain.as_number()).is_some_and(|(a, b)| is_near(a, b))
    }
}

/// What a region's kernels left in the copies of its buffers. Its other outputs are in the slots.
pub struct Trial {
    /// Each with its length in bytes.
    buffers: Vec<(Aligned, usize)>,
    /// As the kernels have left them.
    pub slots: Vec<u128>,
    panicked: bool,
    region: &'static Region,
    /// Where the kernels ran, unless on the CPU.
    gpu: Option<&'static Gpu>,
    function: &'static str,
    tolerance: Tolerance,
}

impl State {
    /// # Safety
    ///
    /// As for [`Call::run`](super::Call::run).
    pub(super) unsafe fn try_out(&mut self, region: &'static Region, slots: &mut [u128], args: &[Arg<'_>]) -> Outcome {
        self.settle(|_| Fate::Release);
        let (mut buffers, mut copies) = (Vec::new(), Vec::new());
        for arg in args {
            arg.buffer.inspect(|buffer| buffer.fetch(&EVERYTHING));
            let copy = Aligned::new(arg.bytes, false);
            // SAFETY: the argument borrows these bytes, which are now current.
            unsafe { copy.start().copy_from_nonoverlapping(arg.address as *const u8, arg.bytes) };
            copies.push(Arg { address: copy.start() as usize, root: None, buffer: None, gaps: 0, ..*arg });
            buffers.push((copy, arg.bytes));
        }
        // SAFETY: the copies are like the arguments.
        let outcome = unsafe { self.run(region, slots, &copies, &Cell::new(Some(Lap::USUAL))) };
        let gpu = (self.tally.latest == Device::Gpu).then(|| Gpu::get(self.context.settings.gpu).ok()).flatten();
        if matches!(outcome, Outcome::Panic { site, .. } if region.gives_up.contains(&site)) {
            return outcome;
        }
        let (slots, panicked) = (slots.to_vec(), outcome != Outcome::Ran);
        let trial = Trial { buffers, slots, panicked, region, gpu, function: "", tolerance: Tolerance::Exact };
        self.trial = (outcome != Outcome::Plain).then(|| Box::new(trial));
        Outcome::Plain
    }
}

impl Trial {
    /// Whether that region's kernels have run.
    pub fn is_of(&self, region: &Region) -> bool {
        std::ptr::eq(self.region, region)
    }

    /// Compares an array in a buffer with the plain code's at `plain`. `dims` has its lengths and strides.
    ///
    /// # Safety
    ///
    /// `plain` must have such an array.
    #[track_caller]
    pub unsafe fn compare_array<S: Scalar>(
        &self,
        name: &str,
        buffer: usize,
        plain: *const u8,
        offset: usize,
        dims: &[[usize; 2]],
    ) {
        let mut indices = vec![0; dims.len()];
        for _ in 0..dims.iter().map(|dim| dim[0]).product() {
            let at = offset + indices.iter().zip(dims).map(|(index, dim)| index * dim[1]).sum::<usize>();
            // SAFETY: both have an `S` there.
            unsafe {
                self.compare(name, &indices, self.read::<S>(buffer, at), plain.add(at).cast::<S>().read_unaligned())
            };
            for (index, dim) in indices.iter_mut().zip(dims).rev() {
                *index = (*index + 1) % dim[0];
                if *index > 0 {
                    break;
                }
            }
        }
    }

    /// Starts the comparison, once the plain statements have finished.
    #[track_caller]
    pub fn begin(&mut self, function: &'static str, tolerance: Tolerance) {
        (self.function, self.tolerance) = (function, tolerance);
        self.require(!self.panicked, "the kernels panicked, and the plain code did not");
    }

    /// The scalar at that offset in bytes of a buffer.
    ///
    /// # Safety
    ///
    /// If the offset is within the buffer, there must be an `S` at it.
    #[track_caller]
    pub unsafe fn read<S: Scalar>(&self, buffer: usize, offset: usize) -> S {
        let (memory, bytes) = &self.buffers[buffer];
        self.require(offset.saturating_add(size_of::<S>()) <= *bytes, "the plain code made a longer array");
        // SAFETY: it is within the buffer, and the caller vouches for its type.
        unsafe { memory.start().add(offset).cast::<S>().read_unaligned() }
    }

    /// Panics unless the values agree. Each `[..]` in the name stands for one of the indices.
    #[track_caller]
    pub fn compare<S: Scalar>(&self, name: &str, indices: &[usize], kernel: S, plain: S) {
        if !self.tolerance.allows(kernel, plain) {
            let name = indices.iter().fold(name.to_owned(), |name, k| name.replacen("[..]", &format!("[{k}]"), 1));
            self.require(false, &format!("{name} is {kernel:?} in the kernels and {plain:?} in the plain code"));
        }
    }

    /// Panics with that difference unless `agreed`.
    #[track_caller]
    pub fn require(&self, agreed: bool, difference: &str) {
        if !agreed {
            let message = format!("`{}` failed verification: {difference}", self.function);
            self.gpu.iter().for_each(|gpu| self.region.modules.blame(gpu, &message));
            panic!("offload: {message}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Tolerance::*;

    #[test]
    fn tolerances_widen_in_turn() {
        assert!(Exact.allows(f32::NAN, -f32::NAN) && !Approximate.allows(f32::NAN, 1.0));
        assert!(!Exact.allows(0.0f64, -0.0) && SignOfZero.allows(0.0f64, -0.0));
        assert!(!SignOfZero.allows(1.0f32, 1.0 + f32::EPSILON) && Approximate.allows(1.0f32, 1.0001));
        assert!(!Approximate.allows(1.0f64, 1.0001) && !Approximate.allows(f32::MAX, f32::INFINITY));
        assert!(!Exact.allows(u64::MAX, u64::MAX - 1) && Approximate.allows(-1i8, 0) && !Approximate.allows(3u8, 5));
        assert!(!Approximate.allows(true, false));
    }
}
