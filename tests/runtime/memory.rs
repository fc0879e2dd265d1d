//! Memory follows the results, and a host with no threads to spare still gets them.

use offload_rt::{Device, offload, record};
use offload_suite::{Process, everywhere};

#[offload]
fn multiples(of: usize, end: usize) -> Vec<usize> {
    (0..end).filter(|number| number % of == 0).collect()
}

#[offload]
fn append_multiples(of: usize, end: usize, all: &mut Vec<usize>) {
    for number in 0..end {
        if number % of == 0 {
            all.push(number);
        }
    }
}

#[offload]
fn reserved_multiples(of: usize, end: usize) -> Vec<usize> {
    let mut all = Vec::with_capacity(end);
    for number in 0..end {
        if number % of == 0 {
            all.push(number);
        }
    }
    all
}

/// The most that this process has had resident.
fn peak_mebibytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() >> 10
}

#[test]
fn a_filter_leaves_no_more_room_than_was_asked_for() {
    everywhere(|device| {
        let (mut fresh, mut roomy) = (vec![1], Vec::with_capacity(900));
        let ((made, reserved), reports) = record(|| {
            append_multiples(7000, 20_000, &mut fresh);
            append_multiples(7000, 20_000, &mut roomy);
            (multiples(7000, 20_000), reserved_multiples(7000, 20_000))
        });
        assert!(reports.iter().all(|report| report.device == device), "{reports:#?}");
        assert_eq!([&made[..], &reserved, &fresh[1..], &roomy], [[0, 7000, 14_000]; 4]);
        assert_eq!([made.capacity(), fresh.capacity(), roomy.capacity()], [3, 4, 900]);
        assert!(reserved.capacity() >= 20_000);
        assert!(multiples(7, 0).is_empty());
    });
}

#[test]
fn scratch_memory_is_small_beside_the_worst_case() {
    #[offload]
    fn count(keys: &[u32], table: &mut [u32]) {
        keys.iter().for_each(|&key| table[key as usize] += 1);
    }
    #[offload]
    fn neighbours(at: &[f32]) -> Vec<Vec<usize>> {
        at.iter().map(|own| (0..at.len()).filter(|&other| (at[other] - own).abs() < 2.5).collect()).collect()
    }
    Process::without_driver().env("OFFLOAD_DEVICE", "cpu").env("RAYON_NUM_THREADS", 8).run(|| {
        let (keys, mut table) = (Vec::from_iter((0..2_000_000).map(|key| key * 8)), vec![1; 16_000_000]);
        let before = peak_mebibytes();
        let (results, reports) = record(|| {
            count(&keys, &mut table);
            (
                multiples(10_000_000, 30_000_000).len(),
                neighbours(&Vec::from_iter((0..15_000).map(|at| at as f32)))[9].len(),
            )
        });
        assert!(reports.iter().all(|report| report.device == Device::Cpu), "{reports:#?}");
        assert_eq!((results, &table[7..9]), ((3, 5), &[1, 2][..]));
        assert!(peak_mebibytes() - before <= 32, "{} MiB after {before}", peak_mebibytes());
    });
}

#[test]
fn without_threads_a_call_runs_on_its_own_and_says_nothing() {
    // No thread can have a stack of this size.
    let alone = Process::without_driver().env("RUST_MIN_STACK", 1u64 << 60).env("RUST_TEST_THREADS", 1);
    let call = || {
        let (all, reports) = record(|| multiples(3, 3_000_000));
        assert!(std::thread::Builder::new().spawn(|| ()).is_err());
        assert_eq!((all.len(), reports[0].device), (1_000_000, Device::Cpu));
    };
    alone.run_then(call, |messages| assert_eq!(messages, ""));
}
