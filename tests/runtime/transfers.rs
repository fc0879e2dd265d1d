//! What crosses the bus for slices, as the simulator counts it.

use offload_rt::expansion::{Call, Root};
use offload_rt::{Gpu, record};
use offload_suite::{Process, Totals, everywhere, launches_everywhere, matches_plain, panic_message};

use crate::by_hand::{BAD, Step, multiples, ramp};

const X: Option<Root> = Some(Root(0));
const Y: Option<Root> = Some(Root(1));
const Z: Option<Root> = Some(Root(2));

/// The elements that `body` moves to the device and to the host. The reports must say the same as the simulator.
pub fn moved(body: impl FnOnce()) -> (u64, u64) {
    let (totals, reports) = record(|| Totals::during(body));
    assert_eq!(reports.iter().map(|report| report.to_device).sum::<u64>(), totals.bytes_to_device);
    assert_eq!(reports.iter().map(|report| report.to_host).sum::<u64>(), totals.bytes_to_host);
    (totals.bytes_to_device / 4, totals.bytes_to_host / 4)
}

#[test]
fn any_range_matches_the_plain_loop() {
    matches_plain(|| {
        let (x, mut y) = (ramp(20_000), vec![7; 20_000]);
        for range in [0..0, 0..1, 63..65, 5..19_999, 0..20_000] {
            Step::update(range.clone()).call(&x[..], &mut y[..]);
            Step::assign(range.start..range.end / 2).call(&x[..], &mut y[..]);
        }
        Step::update(0..0).call(&[][..], &mut [][..]);
        y
    });
}

#[test]
fn only_the_footprint_moves() {
    Process::simulator().counted().run(|| {
        let (x, mut y) = (ramp(1000), vec![1; 1000]);
        assert_eq!(moved(|| Step::update(100..200).call(&x[..], &mut y[..])), (200, 100));
        assert_eq!(moved(|| Step::assign(500..800).call(&x[..], &mut y[..])), (300, 300));
        assert_eq!([y[99], y[100], y[199], y[200], y[499], y[500], y[799], y[800]], [1, 201, 399, 1, 1, 1000, 1598, 1]);
    });
}

#[test]
fn a_time_loop_crosses_the_bus_once() {
    Process::simulator().counted().run(|| {
        let (x, mut y) = (ramp(100), vec![0; 100]);
        let traffic = moved(|| {
            let call = Call::new("steps");
            for step in 0..50 {
                // The range grows, so that each region needs a little that is not there yet.
                Step::update(0..51 + step).within(&call, (&x[..], X), (&mut y[..], Y));
            }
        });
        assert_eq!(traffic, (200, 100));
        assert_eq!([y[50], y[51], y[99]], [50 * 2 * 50, 49 * 2 * 51, 2 * 99]);
    });
}

#[test]
fn a_temporary_never_moves() {
    Process::simulator().counted().run(|| {
        let (x, mut y) = (ramp(100), vec![0; 100]);
        let traffic = moved(|| {
            let call = Call::new("twice");
            let mut temporary = vec![0; 100];
            let _temporary = call.local(Root(2));
            Step::assign(0..100).within(&call, (&x[..], X), (&mut temporary[..], Z));
            Step::assign(0..100).within(&call, (&temporary[..], Z), (&mut y[..], Y));
        });
        assert_eq!((traffic, y), ((100, 100), multiples(4, 100)));
    });
}

#[test]
fn plain_code_between_regions_sees_and_makes_changes() {
    Process::simulator().counted().run(|| {
        let (x, mut y) = (ramp(100), vec![0; 100]);
        let traffic = moved(|| {
            let call = Call::new("mixed");
            Step::assign(0..100).within(&call, (&x[..], X), (&mut y[..], Y));
            call.sync_for_reading(Root(1));
            assert_eq!(y[10], 20);
            Step::update(0..100).within(&call, (&x[..], X), (&mut y[..], Y));
            call.sync(Root(1));
            y[10] += 1;
            Step::update(0..100).within(&call, (&x[..], X), (&mut y[..], Y));
        });
        assert_eq!((traffic, y[10], y[11]), ((200, 300), 61, 66));
    });
}

#[test]
fn parts_of_one_array_stay_consistent() {
    matches_plain(|| {
        let (x, mut y, mut z) = (ramp(300), vec![1; 300], vec![2; 300]);
        let call = Call::new("parts");
        Step::update(0..300).within(&call, (&x[..], X), (&mut y[..], Y));
        Step::update(0..100).within(&call, (&y[50..], Y), (&mut z[..], Z));
        Step::update(0..100).within(&call, (&x[7..], X), (&mut y[100..200], Y));
        Step::update(0..300).within(&call, (&y[..], None), (&mut z[..], None));
        for i in 0..300 {
            Step::update(0..1).within(&call, (&z[i..], Z), (&mut y[i..=i], Y));
        }
        drop(call);
        (y, z)
    });
}

#[test]
fn a_failed_guard_runs_the_plain_loop_on_current_data() {
    everywhere(|device| {
        let (x, mut y) = (ramp(10), vec![0; 10]);
        let (message, reports) = record(|| {
            panic_message(|| {
                let call = Call::new("overrun");
                Step::update(0..10).within(&call, (&x[..], X), (&mut y[..], Y));
                Step::update(0..11).within(&call, (&x[..], X), (&mut y[..], Y));
            })
        });
        assert_eq!(message, "index out of bounds: the len is 10 but the index is 10");
        assert_eq!(y, multiples(4, 10));
        assert_eq!((reports[0].device, reports[0].kernels), (device, 1));
        assert!(reports[0].reason.contains("a guard failed"), "{}", reports[0]);
    });
}

#[test]
fn a_failed_check_leaves_valid_data_and_a_usable_device() {
    launches_everywhere(|| {
        let (mut x, mut y) = (ramp(200), vec![1; 200]);
        x[150] = BAD;
        let message = panic_message(|| {
            let call = Call::new("checked");
            Step::assign(0..50).within(&call, (&x[..], X), (&mut y[..], Y));
            Step { checked: true, ..Step::assign(100..200) }.within(&call, (&x[..], X), (&mut y[..], Y));
        });
        assert_eq!(message, "x[150] is bad");
        assert_eq!((&y[..50], &y[50..100]), (&multiples(2, 50)[..], &[1; 50][..]));
        // The device never had y[150], so a download would have brought garbage.
        assert!((100..200).all(|i| y[i] == 1 || y[i] == 2 * i as u32));

        Step { checked: true, ..Step::assign(0..150) }.call(&x[..], &mut y[..]);
        assert_eq!(y[149], 298);
    });
}

#[test]
fn arrays_larger_than_the_staging_ring() {
    Process::simulator().env("OFFLOAD_SIM_RACES", 0).run(|| {
        for len in [3, 2_700_001, 524_288, 1_000_003] {
            let (x, mut y) = (ramp(len), multiples(3, len));
            Step::update(0..len).call(&x[..], &mut y[..]);
            assert!(y == multiples(5, len), "{len} elements");
        }
    });
}

#[test]
fn a_repeated_call_allocates_nothing() {
    Process::simulator().counted().run(|| {
        let (x, mut y) = (ramp(1000), vec![0; 1000]);
        let mut call = |len| Step { checked: true, ..Step::update(0..len) }.call(&x[..len], &mut y[..len]);
        let first = Totals::during(|| call(1000));
        assert_eq!((first.allocations, first.host_allocations, first.module_loads), (3, 1, 1));
        let later = Totals::during(|| (900..=1000).for_each(&mut call));
        assert_eq!((later.allocations, later.host_allocations, later.module_loads, later.launches), (0, 0, 0, 101));

        assert_eq!(Totals::during(|| Gpu::current().unwrap().trim().unwrap()).frees, 3);
    });
}

#[test]
fn idle_memory_makes_way_for_a_larger_call() {
    Process::simulator().env("OFFLOAD_SIM_MEMORY", 2_100_000).env("OFFLOAD_SIM_RACES", 0).run(|| {
        for len in [60_000, 250_000, 20_000, 200_000] {
            let (x, mut y) = (ramp(len), vec![0; len]);
            Step::assign(0..len).call(&x[..], &mut y[..]);
            assert!(y == multiples(2, len));
        }
    });
}
