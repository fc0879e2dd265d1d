//! A region and its callers, written by hand as the compiler would generate them.
//!
//! Unlike a compiled region it can claim any amount of work, so a test can steer `auto` with arrays that the simulator
//! gets through in no time, and its footprints and launches do not change as the compiler learns.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use offload_rt::abi::{Estimate, Footprint, Host, Launch, Mode};
use offload_rt::expansion::{Arg, Call, Outcome, Region, Root};

pub const PTX: &str = include_str!("axpby.ptx");
pub static AXPBY: Region = Region::new(entry, &[(75, PTX)], &["axpby"]);

/// The value of `x[i]` at which a checked step panics.
pub const BAD: u32 = u32::MAX;

/// So much work that `auto` takes the GPU at once.
pub const HUGE: u64 = 1 << 50;

/// `for _ in 0..passes { for i in range { y[i] = a * x[i] + b * y[i] } }`, wrapping. With `b == 0`, `y` is not read.
#[derive(Clone)]
pub struct Step {
    pub region: &'static Region,
    pub range: Range<usize>,
    pub a: u32,
    pub b: u32,
    pub passes: u64,
    pub work: u64,
    pub checked: bool,
}

impl Step {
    /// `y[i] += 2 * x[i]`
    pub fn update(range: Range<usize>) -> Step {
        Step { region: &AXPBY, work: range.len() as u64 * 5, range, a: 2, b: 1, passes: 1, checked: false }
    }

    /// `y[i] = 2 * x[i]`
    pub fn assign(range: Range<usize>) -> Step {
        Step { b: 0, ..Step::update(range) }
    }

    pub fn claiming(self, work: u64) -> Step {
        Step { work, ..self }
    }

    pub fn plain(&self, x: &[u32], y: &mut [u32]) {
        for i in (0..self.passes).flat_map(|_| self.range.clone()) {
            assert!(!(self.checked && x[i] == BAD), "x[{i}] is bad");
            y[i] = self.a.wrapping_mul(x[i]).wrapping_add(self.b.wrapping_mul(y[i]));
        }
    }

    /// A whole offloaded function with this one region.
    pub fn call(&self, x: &(impl Array + ?Sized), y: &mut (impl Array + ?Sized)) {
        self.within(&Call::new("axpby"), (x, Some(Root(0))), (y, Some(Root(1))));
    }

    /// One region of a longer function. An array without a root may not stay on the GPU.
    pub fn within(
        &self,
        call: &Call,
        (x, x_root): (&(impl Array + ?Sized), Option<Root>),
        (y, y_root): (&mut (impl Array + ?Sized), Option<Root>),
    ) {
        fn tagged(arg: Arg<'_>, root: Option<Root>) -> Arg<'_> {
            if let Some(root) = root { arg.resident(root) } else { arg }
        }
        let Step { region, ref range, a, b, passes, work, checked } = *self;
        let (start, end, len) = (range.start as u64, range.end as u64, x.count().min(y.count()) as u64);
        let mut slots = [start, end, a.into(), b.into(), passes, work, checked.into(), len, 0, 0, 0].map(u128::from);
        let args = [tagged(x.argument(false), x_root), tagged(y.argument(true), y_root)];
        // SAFETY: these are the slots and buffers that `entry` expects, and the tests sync what they touch.
        match unsafe { call.run(region, &mut slots, &args) } {
            Outcome::Ran => {}
            Outcome::Plain => self.plain(x.as_ref(), y.as_mut()),
            Outcome::Panic { args: [i, ..], .. } => panic!("x[{i}] is bad"),
        }
    }
}

pub trait Array: AsRef<[u32]> + AsMut<[u32]> {
    fn count(&self) -> usize {
        self.as_ref().len()
    }

    fn argument(&self, writable: bool) -> Arg<'_> {
        Arg::new(self.as_ref().as_ptr() as *mut u8, self.count() * 4, writable)
    }
}

impl Array for [u32] {}
impl Array for Vec<u32> {}
impl<const N: usize> Array for [u32; N] {}

impl Array for offload_rt::Buffer<u32> {
    fn count(&self) -> usize {
        self.len()
    }

    fn argument(&self, writable: bool) -> Arg<'_> {
        self.arg(writable)
    }
}

/// `0, 1, 2, ...`
pub fn ramp(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

/// `0, factor, 2 * factor, ...`
pub fn multiples(factor: u32, len: usize) -> Vec<u32> {
    (0..len as u32).map(|i| i.wrapping_mul(factor)).collect()
}

pub unsafe extern "C" fn entry(mode: Mode, slots: *mut u128, context: *mut c_void) -> u32 {
    // SAFETY: `Step::within` passes eleven slots, and the runtime the context that belongs to the mode.
    unsafe {
        let [start, end, a, b, passes, work, checked, len] = slots.cast::<[u128; 8]>().read().map(|slot| slot as u64);
        if mode == Mode::ESTIMATE {
            let plan = &mut *context.cast::<Estimate>();
            (plan.work, plan.serial_work, plan.launches) = (work as f64, 0.0, passes as f64);
            plan.vector_work = plan.work / 5.0;
            if !plan.footprints.is_null() {
                let (all, none) = ([start * 4, end * 4], [0, 0]);
                *plan.footprints = Footprint { needed: all, written: none, ..Footprint::default() };
                *plan.footprints.add(1) =
                    Footprint { needed: if b == 0 { none } else { all }, written: all, ..Footprint::default() };
            }
            return (end > len).into();
        }

        let host = context.cast::<Host>();
        let last_bad = if checked != 0 { ((*host).alloc)(host, 8, 1) } else { 0 };
        let args = [*(*host).buffers, *(*host).buffers.add(1), start, end, a, b, last_bad];
        let count = end.saturating_sub(start);
        let (kernel, tasks) =
            if mode == Mode::GPU { (0, count.div_ceil(64)) } else { (on_cpu as *const () as u64, count) };
        let (grid, block) = ([tasks, 1, 1], [64, 1, 1]);
        let launch = Launch { kernel, args: args.as_ptr(), arg_count: 7, grid, block, scratch: 64, work, parallel: 1 };
        for _ in 0..passes * count.min(1) {
            ((*host).launch)(host, &launch);
        }

        let mut bad = 0u64;
        if checked != 0 {
            ((*host).read)(host, (&raw mut bad).cast(), last_bad, 8);
        }
        *slots.add(8) = bad.saturating_sub(1).into();
        (bad != 0).into()
    }
}

unsafe extern "C" fn on_cpu(args: *const u64, first: u64, end: u64, scratch: *mut u8) {
    assert_eq!(scratch as usize % 64, 0);
    // SAFETY: `entry` passes these arguments after its guard has checked the range, and asks for that much scratch.
    unsafe {
        let [x, y, start, _, a, b, last_bad] = args.cast::<[u64; 7]>().read();
        for i in (start + first) as usize..(start + end) as usize {
            let (x, y, product) = (*(x as *const u32).add(i), (y as *mut u32).add(i), scratch.cast::<u32>());
            if last_bad != 0 && x == BAD {
                AtomicU64::from_ptr(last_bad as *mut u64).fetch_max(i as u64 + 1, Ordering::Relaxed);
            } else {
                product.write_volatile(x.wrapping_mul(a as u32));
                *y = (*y).wrapping_mul(b as u32).wrapping_add(product.read_volatile());
            }
        }
    }
}
