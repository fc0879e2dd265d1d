//! What `auto` chooses, and why.

use offload_rt::expansion::{Call, Root};
use offload_rt::{Device, Gpu, Report, Settings, offload, record};
use offload_suite::{Process, Totals};

use crate::buffers::pair;
use crate::by_hand::{HUGE, Step, multiples, ramp};

/// Two threads, so that the CPU's side of each estimate is the same on every machine.
pub fn auto() -> Process {
    Process::simulator().env("OFFLOAD_DEVICE", "auto").env("RAYON_NUM_THREADS", 2)
}

pub fn report(call: impl FnOnce()) -> Report {
    record(call).1.pop().expect("a call was made")
}

/// Gets starting CUDA and loading the module out of the way.
fn warm_up() {
    assert_eq!(report(|| Step::update(0..1).claiming(HUGE).call(&[0][..], &mut [0][..])).device, Device::Gpu);
}

#[test]
fn a_small_call_starts_neither_threads_nor_cuda() {
    auto().run(|| {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        let (x, mut y) = (ramp(4096), vec![0; 4096]);
        for len in [1, 64, 4096] {
            Step::update(0..len).call(&x[..], &mut y[..]);
        }
        assert_eq!(report(|| Step::update(0..1).call(&x[..], &mut y[..])).device, Device::Plain);
        assert_eq!(report(|| Step::update(0..4096).call(&x[..], &mut y[..])).device, Device::Cpu);
        assert_eq!([y[1], y[64]], [6, 256]);
        assert_eq!(threads(), before);
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("offload_sim"));
    });
}

#[test]
fn cuda_starts_once_calls_have_lost_as_much_as_it_costs() {
    auto().run(|| {
        // A tenth of a second on two cores.
        let step = Step::update(0..10).claiming(3_000_000_000);
        let (x, mut y) = (ramp(10), vec![0; 10]);
        let ((), reports) = record(|| (0..8).for_each(|_| step.call(&x[..], &mut y[..])));
        let first = reports.iter().position(|report| report.device == Device::Gpu).unwrap();
        assert!((3..6).contains(&first), "{reports:#?}");
        assert!(reports[..first].iter().all(|report| report.reason.contains("starting CUDA")), "{reports:#?}");
        assert!(reports[first..].iter().all(|report| report.device == Device::Gpu), "{reports:#?}");
        assert_eq!(y, multiples(16, 10));
    });
}

#[test]
fn slices_with_little_work_per_byte_never_go_to_the_gpu() {
    auto().run(|| {
        warm_up();
        let (x, mut y) = (ramp(60_000), vec![0; 60_000]);
        let ((), reports) = record(|| (0..100).for_each(|_| Step::update(0..60_000).call(&x[..], &mut y[..])));
        assert!(reports.iter().all(|report| report.device == Device::Cpu), "{reports:#?}");
        assert!(reports[99].reason.contains("but moving there would take"), "{}", reports[99]);
    });
}

#[test]
fn the_same_work_in_a_time_loop_does() {
    auto().env("OFFLOAD_SIM_RACES", 0).run(|| {
        warm_up();
        let (x, mut y) = (ramp(60_000), vec![0; 60_000]);
        let report = report(|| {
            let call = Call::new("steps");
            for _ in 0..10 {
                Step::update(0..60_000).within(&call, (&x[..], Some(Root(0))), (&mut y[..], Some(Root(1))));
            }
        });
        assert_eq!((report.device, report.to_device, report.to_host), (Device::Gpu, 480_000, 240_000));
        assert!(y == multiples(20, 60_000));
    });
}

#[test]
fn buffers_move_in_and_stay() {
    auto().env("OFFLOAD_SIM_RACES", 0).run(|| {
        warm_up();
        let (x, mut y) = pair(60_000);
        let ((), reports) = record(|| (0..10).for_each(|_| Step::update(0..60_000).call(&x, &mut y)));
        assert_eq!((reports[0].device, reports[9].device), (Device::Cpu, Device::Gpu));
        assert_eq!(reports.iter().map(|report| report.to_device + report.to_host).sum::<u64>(), 480_000);

        // A tiny call follows the data, where it would otherwise run the plain loop and bring all of it back.
        let tiny = report(|| Step::update(0..1).call(&x, &mut y));
        assert_eq!((tiny.device, tiny.to_host), (Device::Gpu, 0));
        assert!(y == multiples(20, 60_000));
    });
}

#[test]
fn buffers_that_the_host_changes_after_each_call_rarely_move() {
    auto().env("OFFLOAD_SIM_RACES", 0).run(|| {
        warm_up();
        let (mut x, mut y) = pair(60_000);
        let ((), reports) = record(|| {
            for _ in 0..200 {
                Step::update(0..60_000).call(&x, &mut y);
                (x[0], y[0]) = (0, 0);
            }
        });
        let moves = reports.iter().filter(|report| report.device == Device::Gpu).count();
        assert!((1..=6).contains(&moves), "{moves} moves");
    });
}

#[test]
fn a_gpu_that_cannot_do_it_is_not_tried() {
    let refused = |reason: &'static str, has_started: bool| {
        move || {
            if has_started {
                Gpu::current().unwrap();
            }
            let (x, mut y) = (ramp(1000), vec![0; 1000]);
            let report = report(|| Step::update(0..1000).claiming(HUGE).call(&x[..], &mut y[..]));
            assert!(report.device == Device::Cpu && report.reason.contains(reason), "{report}");
            assert_eq!(Totals::now(), Totals::default());
        }
    };
    for has_started in [true, false] {
        auto().counted().env("OFFLOAD_SIM_MEMORY", 5000).run(refused("do not fit", has_started));
        auto().counted().env("OFFLOAD_SIM_WATCHDOG", 1000).run(refused("watchdog", has_started));
    }
}

#[test]
fn a_few_long_chains_stay_on_the_cpu_and_many_of_unknown_length_do_not() {
    #[offload]
    fn swing(steps: usize, angles: &mut [f32]) {
        for angle in angles {
            let mut speed = 0.0;
            for _ in 0..steps {
                speed -= 1e-3 * *angle * (1.0 - *angle * *angle / 6.0);
                *angle += 1e-3 * speed;
            }
        }
    }
    #[offload]
    fn escapes(starts: &[f32], counts: &mut [u32]) {
        for (&start, count) in starts.iter().zip(counts) {
            let (mut x, mut y) = (0.0, 0.0);
            while x * x + y * y < 4.0 && *count < 1000 {
                (x, y, *count) = (x * x - y * y + start, 2.0 * x * y + start, *count + 1);
            }
        }
    }
    /// The estimates for the CPU and the GPU in a reason.
    fn seconds(report: Report) -> [f64; 2] {
        let words = Vec::from_iter(report.reason.split(' '));
        let unit = |word| [("s", 1.0), ("ms", 1e-3), ("us", 1e-6)].into_iter().find(|it| it.0 == word).map(|it| it.1);
        let mut all = words.windows(2).filter_map(|pair| Some(pair[0].parse::<f64>().ok()? * unit(pair[1])?));
        [(); 2].map(|()| all.next().unwrap_or_else(|| panic!("{report}")))
    }
    auto().run(|| {
        let [cpu, gpu] = seconds(report(|| swing(1_000_000, &mut [0.5; 16])));
        assert!(cpu < gpu, "{cpu} and {gpu}");
        let [cpu, gpu] = seconds(report(|| escapes(&[1.0; 100_000], &mut [0; 100_000])));
        assert!(cpu > 20.0 * gpu, "{cpu} and {gpu}");
    });
}

#[test]
fn other_ways_are_tried_rarely_and_only_where_they_give_the_same_bits() {
    fn halved(mut value: f32) -> f32 {
        while value > 1.0 {
            value *= 0.5;
        }
        value
    }
    #[offload]
    fn halve(values: &[f32], out: &mut [f32]) {
        values.iter().zip(out).for_each(|(&value, out)| *out = halved(value));
    }
    #[offload(reassociate)]
    fn total(values: &[f32]) -> f32 {
        values.iter().map(|&value| halved(value)).sum()
    }
    Process::without_driver().run(|| {
        let (values, mut out) = ([3.7; 32], [0.0; 32]);
        let is_trial = |report: &&Report| report.reason == "trying how long it takes as plain code";
        let trials =
            |call: &mut dyn FnMut()| record(|| (0..100_000).for_each(|_| call())).1.iter().filter(is_trial).count();
        assert_eq!(Settings::current().learn(false).scope(|| trials(&mut || halve(&values, &mut out))), 0);
        assert_eq!(trials(&mut || _ = total(&values)), 0);
        assert!((1..1000).contains(&trials(&mut || halve(&values, &mut out))));
    });
}
