//! Many threads, and many calls.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering};

use offload_rt::expansion::{Call, Root};
use offload_rt::{Buffer, Device, Settings, with_device};
use offload_suite::{Process, Totals, everywhere};
use rayon::prelude::*;

use crate::auto::{auto, report};
use crate::buffers::pair;
use crate::by_hand::{HUGE, Step, multiples, ramp};

#[test]
fn sixteen_threads_at_once() {
    everywhere(|_| {
        // It starts out current only on the device, so the threads race to bring it back.
        let (x, mut shared) = pair(1000);
        Step::assign(0..1000).call(&x, &mut shared);
        let (settings, shared) = (Settings::current(), &shared);
        std::thread::scope(|scope| {
            for len in 984..1000 {
                scope.spawn(move || {
                    settings.set_for_thread();
                    let (mut slice, mut buffer) = (vec![0; len], Buffer::from(vec![0; len]));
                    for _ in 0..10 {
                        Step::update(0..len).claiming(HUGE).call(shared, &mut buffer);
                        Step::update(0..len).claiming(HUGE).call(&shared[..], &mut slice[..]);
                    }
                    assert!(slice == multiples(40, len) && buffer == slice);
                });
            }
        });
    });
}

#[test]
fn threads_on_different_gpus_share_a_buffer() {
    Process::simulator().env("OFFLOAD_SIM_DEVICES", 4).run(|| {
        let (x, mut shared) = pair(500);
        Step::assign(0..500).call(&x, &mut shared);
        let shared = &shared;
        std::thread::scope(|scope| {
            for thread in 0..8 {
                scope.spawn(move || {
                    let mut y = Buffer::from(vec![0; 500]);
                    for round in 0..10 {
                        Settings::current()
                            .gpu((thread + round) % 4)
                            .scope(|| Step::update(0..500).call(shared, &mut y));
                    }
                    assert!(y == multiples(40, 500));
                });
            }
        });
    });
}

#[test]
fn calls_from_inside_rayon() {
    everywhere(|_| {
        let (settings, x, mut rows) = (Settings::current(), ramp(300), vec![0; 300 * 64]);
        rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap().install(|| {
            let step = Step { passes: 3, ..Step::update(0..300).claiming(HUGE) };
            rows.par_chunks_mut(300).for_each(|row| settings.scope(|| step.call(&x[..], row)));
        });
        assert!(rows == multiples(6, 300).repeat(64));
    });
}

/// The bytes that this process has allocated and not freed. The simulator, as a shared library, is not included.
static LIVE: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: every request is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the same conditions.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        LIVE.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the same conditions.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the same conditions.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_hundred_thousand_calls_leak_nothing() {
    Process::simulator().counted().run(|| {
        let calls = |count: u32| {
            let (x, mut y) = (ramp(2), vec![0; 2]);
            for _ in 0..count / 4 {
                let step = Step { checked: true, ..Step::update(0..2).claiming(HUGE) };
                step.call(&x[..], &mut y[..]);
                step.call(&x[..], &mut Buffer::from(vec![0; 2]));
                with_device(Device::Cpu, || step.call(&x[..], &mut y[..]));
                with_device(Device::Auto, || step.call(&x[..], &mut y[..]));
            }
            assert_eq!(y[1], 6 * count / 4);
        };
        // Enough for the staging ring to have come round.
        calls(20_000);
        let mut growth = 0;
        let totals = Totals::during(|| {
            let before = LIVE.load(Ordering::Relaxed);
            calls(100_000);
            growth = LIVE.load(Ordering::Relaxed) - before;
        });
        assert_eq!((totals.allocations, totals.host_allocations, totals.module_loads), (0, 0, 0));
        assert_eq!(totals.launches, 75_000);
        // rayon's queue allocates and frees in blocks.
        assert!(growth < 8192, "{growth} bytes");
    });
}

#[test]
fn the_journal_of_a_long_time_loop_starts_over() {
    auto().env("OFFLOAD_SIM_FAIL", "sticky@69000").run(|| {
        let mut y = [0; 2];
        let report = report(|| {
            let (call, step) = (Call::new("steps"), Step::update(0..2).claiming(HUGE));
            (0..70_000).for_each(|_| step.within(&call, (&[0, 1][..], Some(Root(0))), (&mut y[..], Some(Root(1)))));
        });
        assert_eq!((y[1], report.device, report.kernels), (140_000, Device::Cpu, 70_000 - 65_536));
    });
}
