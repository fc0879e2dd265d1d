//! Temporaries for whose greatest length there is no memory. The plain code then runs, on inputs that are intact.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use offload_rt::{Device, offload, record, with_device};
use offload_suite::{Process, everywhere};

use crate::with_threads;

/// A request of this size is granted only while `LARGE_BLOCKS` allows.
const LARGE: usize = 800 << 20;
static LARGE_FROM: AtomicUsize = AtomicUsize::new(LARGE);
static LARGE_BLOCKS: AtomicUsize = AtomicUsize::new(usize::MAX);

struct Scarce;

// SAFETY: a request is refused, or passed on to the system's allocator.
unsafe impl GlobalAlloc for Scarce {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let is_refused = layout.size() >= LARGE_FROM.load(Relaxed)
            && LARGE_BLOCKS.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1)).is_err();
        // SAFETY: the caller's conditions are the same.
        if is_refused { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Scarce = Scarce;

/// The first loop would do harm if it ran twice.
#[offload]
fn digit_sums(passes: usize, limit: usize, values: &mut [u64]) {
    for value in values.iter_mut() {
        *value += 1;
    }
    for i in 0..values.len() {
        let (mut digits, mut rest) = (Vec::new(), values[i]);
        'all: for _ in 0..passes {
            for _ in 0..limit {
                if rest == 0 {
                    break 'all;
                }
                digits.push(rest % 10);
                rest /= 10;
            }
        }
        values[i] = digits.iter().sum();
    }
}

/// The most that it might push is far more than it does.
#[offload]
fn rare_lists(passes: usize, limit: usize, values: &mut [u64]) {
    for i in 0..values.len() {
        let mut list = vec![values[i]];
        if values[i] == u64::MAX {
            for _ in 0..passes {
                (0..limit).for_each(|k| list.push(k as u64));
            }
        }
        values[i] = list.iter().sum::<u64>() + 1;
    }
}

/// The temporary is shared by the kernels.
#[offload]
fn prefix_total(limit: usize, values: &mut [u64]) {
    for value in values.iter_mut() {
        *value += 1;
    }
    let mut prefix = Vec::new();
    for k in 0..limit {
        if values[k] > 100 {
            break;
        }
        prefix.push(values[k]);
    }
    for i in 0..values.len() {
        values[i] += prefix[i % 100];
    }
}

/// Compares with the plain code, and answers on which device `call` ran, and why.
#[track_caller]
fn checked(call: impl Fn(&mut [u64])) -> (Device, String) {
    let (mut actual, mut expected) = (Vec::from_iter(0..20_000), Vec::from_iter(0..20_000));
    with_device(Device::Plain, || call(&mut expected));
    let report = record(|| call(&mut actual)).1.remove(0);
    assert!(actual == expected, "{report}");
    (report.device, report.reason)
}

#[test]
fn a_temporary_takes_what_it_uses_and_not_what_its_loops_allow() {
    everywhere(|device| {
        for (passes, limit) in [(2, 3), (1, usize::MAX), (1 << 32, 1 << 32)] {
            let (ran_on, reason) = checked(|values| digit_sums(passes, limit, values));
            assert!(ran_on == device && !reason.contains("memory"), "{reason}");
        }
    });
}

#[test]
fn room_that_wraps_around_runs_the_plain_code() {
    everywhere(|device| {
        assert_eq!(checked(|values| rare_lists(2, 3, values)).0, device);
        for (passes, limit) in [(1, usize::MAX), (1, 1 << 61), (1 << 32, 1 << 32), (1, 1 << 45)] {
            assert_eq!(checked(|values| rare_lists(passes, limit, values)).0, Device::Plain);
        }
    });
}

#[test]
fn without_memory_the_plain_code_runs() {
    Process::without_driver().env("OFFLOAD_DEVICE", "cpu").run(|| {
        LARGE_BLOCKS.store(0, Relaxed);
        let no_memory =
            (Device::Plain, "there is no memory for the most that the loops' temporaries might hold".into());
        assert_eq!(checked(|values| rare_lists(1, LARGE / 8, values)), no_memory);
        checked(|values| prefix_total(LARGE / 8, values));
    });
}

#[test]
fn threads_take_turns_with_the_only_memory_there_is() {
    Process::without_driver().run(|| {
        LARGE_BLOCKS.store(1, Relaxed);
        assert_eq!(with_threads(4, || checked(|values| rare_lists(1, LARGE / 8, values))).0, Device::Cpu);
    });
}

#[test]
fn without_memory_for_a_list_of_the_rows_the_plain_code_runs() {
    #[offload]
    fn total(rows: &[Vec<u8>]) -> u64 {
        rows.iter()
            .map(|row| row.iter().fold(0u64, |hash, &byte| hash.wrapping_mul(31) ^ byte as u64))
            .fold(0, |a, b| a ^ b)
    }
    Process::without_driver().env("OFFLOAD_DEVICE", "cpu").run(|| {
        let mut rows = vec![Vec::new(); 100_000];
        rows[5].push(9);
        assert_eq!(record(|| total(&rows)).1[0].device, Device::Cpu);
        LARGE_FROM.store(16 * rows.len(), Relaxed);
        LARGE_BLOCKS.store(0, Relaxed);
        let (sum, reports) = record(|| total(&rows));
        assert_eq!((sum, reports[0].device), (9, Device::Plain));
    });
}

#[test]
fn a_large_array_is_not_copied_to_be_updated_in_place() {
    #[offload]
    fn differences(values: &mut [u64]) {
        for i in 0..values.len() - 1 {
            values[i] = values[i + 1].wrapping_sub(values[i]);
        }
    }
    let device = |len| with_device(Device::Cpu, || record(|| differences(&mut vec![0; len])).1[0].device);
    assert_eq!([device(1000), device(9 << 20)], [Device::Cpu, Device::Plain]);
}
