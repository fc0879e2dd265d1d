//! One call of an offloaded function, from its first statement to its last.
//!
//! This file is the path of a small call. It runs unoptimised in a dev build, which is why it spells out loops and
//! matches that would read better as iterators.

mod dispatch;
mod journal;
mod on_gpu;
mod resident;
mod tally;
mod trial;

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::mem::{ManuallyDrop, MaybeUninit};

use dispatch::State;
use resident::Fate;
pub use trial::{Tolerance, Trial};

use crate::abi::{Estimate, Footprint, NO_MEMORY, PANIC_ARGS};
use crate::arg::{Arg, Root};
use crate::auto::{self, Lap, Way};
use crate::gpu::Gpu;
use crate::reason::Reason;
use crate::region::{Finished, Launches, Region};
use crate::rows::Rows;
use crate::settings::{Device, Settings, Shortcut};
use crate::{Simd, cpu};

/// What became of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// Its outputs are in the slots.
    Ran,
    /// Nothing was changed, and the host has every argument up to date: run the user's statements.
    Plain,
    /// A check failed.
    Panic {
        /// Whose message to panic with.
        site: u32,
        /// The bits of the check's arguments.
        args: [u64; PANIC_ARGS],
    },
}

impl Outcome {
    #[inline(always)]
    fn of(finished: Finished, slots: &[u128]) -> Outcome {
        if finished.status == 0 {
            return Outcome::Ran;
        } else if finished.status == NO_MEMORY {
            return Outcome::Plain;
        }
        let args = slots.last_chunk().expect("the slots end in room for a panic's arguments");
        Outcome::Panic { site: finished.status - 1, args: args.map(|bits| bits as u64) }
    }
}

/// The first local of an offloaded function. Dropping it brings resident arrays back to the host and logs the call.
pub struct Call {
    function: &'static str,
    /// `None` as soon as there is a `state`, and only then.
    shortcut: Cell<Shortcut>,
    state: ManuallyDrop<OnceCell<Box<RefCell<State>>>>,
    /// How the host runs the current statements, from when `auto` is first asked about them until they are done.
    lap: Cell<Option<Lap>>,
    /// What [`recalls`](Call::recalls) has been given for them, or 0.
    key: Cell<u64>,
}

impl Call {
    /// `function` is the bare name, for the log. For the profile, a space and its place may follow.
    #[inline(always)]
    pub fn new(function: &'static str) -> Call {
        let shortcut = Shortcut::current();
        let state = match shortcut {
            Shortcut::None => ManuallyDrop::new(OnceCell::from(State::new())),
            _ => const { ManuallyDrop::new(OnceCell::new()) },
        };
        Call {
            function,
            shortcut: Cell::new(shortcut),
            state,
            lap: const { Cell::new(None) },
            key: const { Cell::new(0) },
        }
    }

    /// Evaluates the region's guards, chooses a device and runs the region there.
    ///
    /// # Safety
    ///
    /// `slots` must be as [`Entry`](crate::abi::Entry) describes, with the last [`PANIC_ARGS`] included. `args` must be
    /// the region's buffers in order, of the types and lengths that it was compiled for and that `slots` state, and
    /// writable where it writes. The conditions of [`Arg::resident`] must be kept.
    #[inline]
    pub unsafe fn run(&self, region: &'static Region, slots: &mut [u128], args: &[Arg<'_>]) -> Outcome {
        match self.shortcut.get() {
            Shortcut::Plain => return Outcome::Plain,
            Shortcut::Auto(simd) if !any_buffer_on_gpu(args) => {
                // SAFETY: the caller vouches for the slots.
                match unsafe {
                    region.estimate(
                        slots as *mut [u128] as *mut u128,
                        const { std::ptr::null_mut() },
                        region.least_work(),
                    )
                } {
                    None => return Outcome::Plain,
                    Some(estimate) if estimate.work < auto::SMALL || region.experience.is_brief(&estimate) => {
                        let way = self.way(region, &estimate);
                        if let Way::Plain = way {
                            return Outcome::Plain;
                        }
                        // SAFETY: the guards have passed, and nothing is on a GPU.
                        return Outcome::of(unsafe { run_on_host(region, simd, way, slots, args) }, slots);
                    }
                    Some(_) => {}
                }
            }
            _ => {}
        }
        // SAFETY: the same conditions as this function's.
        unsafe { self.dispatch(region, slots, args) }
    }

    /// Whether `auto` leaves a region to its plain statements, given the bits of its `work`. [`run`](Call::run) would say
    /// the same, but this is inlined.
    #[inline(always)]
    pub fn is_tiny(&self, is_slow: bool, work: impl FnOnce() -> u128) -> bool {
        !cfg!(debug_assertions)
            && matches!(self.shortcut.get(), Shortcut::Auto(_))
            && f64::from_bits(work() as u64) < if is_slow { auto::TINY_IF_SLOW } else { auto::TINY }
    }

    /// Whether `auto` has found a region's plain statements faster for these `sizes`. Where the data decides the work, or
    /// rows must be looked up first, that is far quicker to ask than [`run`](Call::run).
    #[inline(always)]
    pub fn recalls<const N: usize>(&self, region: &'static Region, sizes: [u64; N]) -> bool {
        let (mut key, mut position) = (1u64, 0);
        while position < N {
            key = (key.rotate_left(21) ^ sizes[position]).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            position += 1;
        }
        self.key.set(key | 1);
        matches!(self.shortcut.get(), Shortcut::Auto(_)) && region.experience.recalls(key)
    }

    /// For a call that nobody observes.
    #[inline(always)]
    fn way(&self, region: &'static Region, estimate: &Estimate) -> Way {
        let lap = match self.lap.get() {
            Some(lap) => lap,
            None => region.experience.start(estimate, region.has_plain_bits(estimate)),
        };
        self.lap.set(Some(lap));
        lap.way
    }

    /// After the kernels or the plain statements, and all that the host does around them.
    #[inline(always)]
    pub(crate) fn finish_lap(&self) {
        if let Some(lap) = self.lap.get() {
            self.lap.set(None);
            lap.finish(matches!(self.shortcut.get(), Shortcut::None), self.key.get());
        }
        self.key.set(0);
    }

    #[inline(never)]
    unsafe fn dispatch(&self, region: &'static Region, slots: &mut [u128], args: &[Arg<'_>]) -> Outcome {
        let mut state = self.state();
        // SAFETY: see `run`.
        unsafe {
            if state.context.settings.verify {
                state.try_out(region, slots, args)
            } else {
                state.run(region, slots, args, &self.lap)
            }
        }
    }

    /// Whether to prepare a region's arguments, if that means allocating arrays and looking up so many `rows`.
    ///
    /// # Safety
    ///
    /// `slots` must be as for [`run`](Call::run).
    #[inline]
    pub unsafe fn repays(&self, region: &'static Region, slots: &mut [u128], rows: usize) -> bool {
        let is_auto = match self.shortcut.get() {
            Shortcut::None => self.state().context.settings.device == Device::Auto,
            _ => true,
        };
        let may_save_time = is_auto && !region.has_transcendentals;
        // SAFETY: the caller vouches for the slots.
        let reason =
            match unsafe { region.estimate(slots as *mut [u128] as *mut u128, const { std::ptr::null_mut() }, 0.0) } {
                None => Reason::GuardFailed,
                Some(estimate) if may_save_time && estimate.work < region.least_work() => Reason::Tiny,
                Some(estimate) if may_save_time && estimate.work < rows as f64 * auto::WORK_PER_ROW => {
                    if region.has_plain_bits(&estimate) {
                        region.experience.remember(self.key.get());
                    }
                    Reason::Scattered
                }
                Some(estimate) if is_auto => match self.shortcut.get() {
                    Shortcut::Auto(_) if self.way(region, &estimate) == Way::Plain => return false,
                    Shortcut::None => match self.state().way(region, &estimate, &self.lap) {
                        (Way::Plain, Some(reason)) => reason,
                        _ => return true,
                    },
                    _ => return true,
                },
                Some(_) => return true,
            };
        self.stay_plain(reason);
        false
    }

    /// Whether a region needs flat copies of its `rows`: to be verified, or for a GPU that may repay them.
    ///
    /// # Safety
    ///
    /// `slots` must be as for [`run`](Call::run).
    pub unsafe fn wants_copies(&self, region: &'static Region, slots: &mut [u128], rows: &[&Rows]) -> bool {
        let settings = Settings::current();
        if settings.device != Device::Auto || settings.verify {
            return settings.device == Device::Gpu || settings.verify;
        }
        let least = rows.iter().fold(auto::SMALL, |sum, rows| sum + rows.count() as f64 * auto::WORK_PER_COPY);
        // SAFETY: the caller vouches for the slots.
        let is_worth = unsafe { region.estimate(slots.as_mut_ptr(), std::ptr::null_mut(), least) }.is_some();
        is_worth && !rows.iter().any(|rows| rows.is_sparse()) && Gpu::may_exist(settings.gpu)
    }

    /// Finds what a region may touch of each buffer. Says whether it is to be offered at all.
    ///
    /// # Safety
    ///
    /// `slots` must be as for [`run`](Call::run), and there must be a footprint for each buffer.
    #[inline]
    pub unsafe fn measure(&self, region: &'static Region, slots: &mut [u128], footprints: &mut [Footprint]) -> bool {
        let least = if let Shortcut::Auto(_) = self.shortcut.get() { region.least_work() } else { 0.0 };
        // SAFETY: the caller vouches for both.
        let holds = unsafe { region.estimate(slots.as_mut_ptr(), footprints.as_mut_ptr(), least) }.is_some();
        if !holds {
            self.stay_plain(Reason::GuardFailed);
        }
        holds
    }

    /// Brings the arrays of `root` back to the host and forgets their device copies. Call it before plain code that
    /// mentions the variable. It costs a comparison when nothing is resident.
    #[inline(always)]
    pub fn sync(&self, root: Root) {
        self.settle(root, Fate::Release);
    }

    /// Like [`sync`](Call::sync) before plain code that can only read the arrays: the device copies stay in use.
    #[inline(always)]
    pub fn sync_for_reading(&self, root: Root) {
        self.settle(root, Fate::Fetch);
    }

    /// Before a value of that size is moved, brings back the arrays of `root` that are small enough to lie in it. Those
    /// that it points at stay. Its address would tell exactly, but letting that escape keeps the plain loops from being
    /// vectorised.
    #[inline(always)]
    pub fn sync_within(&self, root: Root, bytes: usize) {
        if let Shortcut::None = self.shortcut.get() {
            self.state()
                .settle(|entry| if entry.root == root && entry.fits(bytes) { Fate::Release } else { Fate::Keep });
        }
    }

    /// A guard for a variable that owns its arrays, to be declared right after it (for a parameter, after the call).
    /// Dropping the guard forgets their device copies without a download.
    #[inline(always)]
    pub fn local(&self, root: Root) -> Local<'_> {
        Local { call: self, root, fate: Fate::Discard }
    }

    /// Like [`local`](Call::local) if the variable `owns` its array, and otherwise no guard.
    #[inline(always)]
    pub fn local_if(&self, owns: bool, root: Root) -> Local<'_> {
        Local { call: self, root, fate: if owns { Fate::Discard } else { Fate::Keep } }
    }

    /// Like [`local`](Call::local), but dropping the guard is a [`sync`](Call::sync).
    #[inline(always)]
    pub fn sync_at_exit(&self, root: Root) -> Local<'_> {
        Local { call: self, root, fate: Fate::Release }
    }

    /// Gives the log the reason why the expansion runs plain statements without asking [`run`](Call::run), such as a
    /// type that has no compiled instance.
    #[inline(always)]
    pub fn decline(&self, reason: &'static str) {
        self.stay_plain(Reason::Declined(reason));
    }

    #[inline(always)]
    fn stay_plain(&self, reason: Reason) {
        if let Shortcut::None = self.shortcut.get() {
            self.state().tally.add(Device::Plain, Launches::NONE, reason);
        }
    }

    /// Whether to run a region's plain statements without asking [`run`](Call::run), when they have run `streak` times in
    /// a row in this call. A plain loop may reach a tiny region millions of times, and `auto` then asks only now and then.
    ///
    /// It comes before a version of the region is picked, so it is told whether any [has
    /// transcendentals](Region::with_transcendentals). Such a streak is one of failed guards, and the next may pass.
    #[inline(always)]
    pub fn skips(&self, streak: u32, has_transcendentals: bool) -> bool {
        let is_resting =
            !has_transcendentals && streak >= auto::LONG_STREAK && !streak.is_multiple_of(auto::ASKS_EVERY);
        let device = match self.shortcut.get() {
            Shortcut::None => self.state().context.settings.device,
            Shortcut::Plain => return true,
            Shortcut::Auto(_) => return is_resting,
        };
        matches!((device, is_resting), (Device::Plain, _) | (Device::Auto, true))
    }

    /// Under `OFFLOAD_VERIFY`, [`run`](Call::run) gives the kernels copies of the arguments and answers
    /// [`Outcome::Plain`]. This hands over what they computed.
    #[inline(always)]
    pub fn take_trial(&self) -> Option<Box<Trial>> {
        if let Shortcut::None = self.shortcut.get() { self.state().trial.take() } else { None }
    }

    #[inline(always)]
    fn settle(&self, root: Root, fate: Fate) {
        #[inline(never)]
        fn slow(call: &Call, root: Root, fate: Fate) {
            call.state().settle(|entry| if entry.root == root { fate } else { Fate::Keep });
        }
        if let Shortcut::None = self.shortcut.get() {
            slow(self, root, fate);
        }
    }

    fn state(&self) -> RefMut<'_, State> {
        self.shortcut.set(Shortcut::None);
        self.state.get_or_init(State::new).borrow_mut()
    }

    #[inline(never)]
    fn end(&mut self) {
        /// Reports also when the last download panics.
        struct Ending(&'static str, Box<RefCell<State>>);
        impl Drop for Ending {
            fn drop(&mut self) {
                let State { context, tally, .. } = self.1.get_mut();
                tally.publish(self.0, *context);
            }
        }
        if let Some(state) = self.state.take() {
            Ending(self.function, state).1.get_mut().settle(|_| Fate::Release);
        }
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if let Shortcut::None = self.shortcut.get() {
            self.end();
        }
    }
}

/// See [`Call::local`].
#[must_use]
pub struct Local<'a> {
    call: &'a Call,
    root: Root,
    fate: Fate,
}

impl Drop for Local<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.call.settle(self.root, self.fate);
    }
}

#[inline(always)]
fn any_buffer_on_gpu(mut args: &[Arg<'_>]) -> bool {
    while let [arg, rest @ ..] = args {
        if let Some(buffer) = arg.buffer
            && buffer.is_on_gpu()
        {
            return true;
        }
        args = rest;
    }
    false
}

/// # Safety
///
/// The guards must have passed for `slots`, and `args` must be the region's, current on the host.
unsafe fn run_on_host(region: &Region, simd: Simd, way: Way, slots: &mut [u128], args: &[Arg<'_>]) -> Finished {
    const INLINE: usize = 32;
    let (mut inline, mut spilled) = (MaybeUninit::<[u64; INLINE]>::uninit(), Vec::new());
    let mut addresses = inline.as_mut_ptr() as *mut u64;
    if args.len() > INLINE {
        spilled.reserve(args.len());
        addresses = spilled.as_mut_ptr();
    }
    // SAFETY: there is room for an address per argument, and the caller vouches for the rest.
    unsafe {
        let (mut position, mut tables) = (0, const { Vec::new() });
        while position < args.len() {
            let Arg { mut address, rows, .. } = args[position];
            if let Some(rows) = rows {
                let Some(table) = rows.table(address, &mut tables) else {
                    return Finished { status: NO_MEMORY, kernels: Launches::NONE };
                };
                address = table;
            }
            *addresses.add(position) = address as u64;
            position += 1;
        }
        cpu::run(region, simd, way, slots.as_mut_ptr(), addresses)
    }
}
