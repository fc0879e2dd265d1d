//! A later iteration that would never end does not keep a call from panicking for an earlier one.

use offload_rt::{Device, offload, with_device};
use offload_suite::{Event, matches_plain, panic_message};

use crate::{counted, floats, panics_like_plain, total, with_threads};

/// It never ends for 0.
fn steps(mut n: u32) -> u32 {
    let mut count = 0u32;
    while n != 1 {
        n = if n & 1 == 0 { n / 2 } else { n.wrapping_mul(3).wrapping_add(1) };
        count = count.wrapping_add(1);
    }
    count
}

/// Small seeds, then 27 at `marker`, which takes 111 steps, and then zeros.
fn seeds(len: usize, marker: usize) -> Vec<u32> {
    let seed = |at: usize| if at < marker { 1 + at as u32 % 6 } else { 27 * u32::from(at == marker) };
    (0..len).map(seed).collect()
}

#[offload]
fn checked_first(seeds: &[u32], out: &mut [u32]) {
    for i in 0..seeds.len() {
        assert!(seeds[i] != 27, "the list ends here");
        out[i] = steps(seeds[i]);
    }
}

#[test]
fn a_check_before_the_loop() {
    let run = |len: usize, marker: usize| {
        let mut out = vec![0; len];
        checked_first(&seeds(len, marker), &mut out);
        out
    };
    matches_plain(|| [run(0, 0), run(1000, 1000)]);
    // The longest has more iterations than a GPU's grid has threads.
    for (len, marker) in [(2, 0), (600, 299), (20_000, 9001), (270_000, 5000)] {
        panics_like_plain(|| drop(run(len, marker)));
    }
    for threads in [1, 3, 8] {
        assert_eq!(with_threads(threads, || panic_message(|| run(200_000, 70_001))), "the list ends here");
    }
}

#[offload]
fn checked_last(seeds: &[u32], table: &[u32], out: &mut [u32]) {
    for i in 0..seeds.len() {
        out[i] = table[steps(seeds[i]) as usize];
    }
}

#[test]
fn a_check_after_the_loop() {
    panics_like_plain(|| checked_last(&seeds(600, 290), &[1; 20], &mut [0; 600]));
}

#[offload]
fn two_failures(seeds: &[u32], rounds: &[u32], out: &mut [u32]) {
    for i in 0..seeds.len() {
        assert!(seeds[i] != 27, "the later failure");
        let (mut left, mut total) = (rounds[i] as f32, 0u32);
        while left > 0.0 {
            left -= 1.0;
            total = total.wrapping_add(steps(seeds[i]));
        }
        assert!(rounds[i] < 2000, "the earlier failure");
        out[i] = total;
    }
}

#[test]
fn an_earlier_iteration_is_not_cut_short_by_a_later_failure() {
    let mut rounds = vec![1; 3000];
    rounds[5] = 2000;
    let run = || two_failures(&seeds(3000, 40), &rounds, &mut [0; 3000]);
    assert_eq!(with_device(Device::Plain, || panic_message(run)), "the earlier failure");
    panics_like_plain(run);
}

#[offload]
fn in_a_grid(height: usize, width: usize, seeds: &[u32], out: &mut [u32]) {
    for y in 0..height {
        for x in 1..width {
            assert!(seeds[y * width + x] != 27);
            out[x * height + y] = steps(seeds[y * width + x]);
        }
    }
}

#[test]
fn two_parallel_loops() {
    let run = |height: usize, width: usize, marker: usize| {
        let mut out = vec![0; height * width];
        in_a_grid(height, width, &seeds(height * width, marker), &mut out);
        out
    };
    matches_plain(|| [run(9, 301, usize::MAX), run(4, 1, usize::MAX), run(0, 5, usize::MAX)]);
    panics_like_plain(|| drop(run(9, 301, 590)));
}

#[offload]
fn longest(seeds: &[u32], table: &[u32]) -> u32 {
    let mut most = 0;
    for &seed in seeds {
        most = most.max(table[steps(seed) as usize]);
    }
    most
}

#[offload]
fn tally(seeds: &[u32], counts: &mut [u32]) {
    for &seed in seeds {
        counts[steps(seed) as usize] += 1;
    }
}

#[offload]
fn running_total(seeds: &[u32], table: &[u32], out: &mut [u32]) {
    let mut total = 0u32;
    for i in 0..seeds.len() {
        total = total.wrapping_add(table[steps(seeds[i]) as usize]);
        out[i] = total;
    }
}

#[test]
fn reductions_histograms_and_scans() {
    let (sound, table) = (seeds(3000, 3000), Vec::from_iter(0..20));
    matches_plain(|| {
        let (mut counts, mut totals) = ([0; 20], vec![0; 3000]);
        tally(&sound, &mut counts);
        running_total(&sound, &table, &mut totals);
        (longest(&sound, &table), counts, totals)
    });
    let broken = seeds(3000, 1700);
    panics_like_plain(|| _ = longest(&broken, &table));
    panics_like_plain(|| tally(&broken, &mut [0; 20]));
    panics_like_plain(|| running_total(&broken, &table, &mut [0; 3000]));
}

#[offload]
fn first_multiple(divisors: &[u64], out: &mut [u64]) {
    for i in 0..divisors.len() {
        assert!(divisors[i] != 27);
        for k in 1..u64::MAX {
            if k.wrapping_mul(divisors[i]) > 20 {
                out[i] = k;
                break;
            }
        }
    }
}

#[test]
fn a_counted_loop_whose_end_is_never_reached() {
    let divisors = Vec::from_iter(seeds(600, 299).into_iter().map(u64::from));
    panics_like_plain(|| first_multiple(&divisors, &mut [0; 600]));
}

#[offload]
fn shades(starts: &[f32], limit: usize, palette: &[u32], out: &mut [u32]) {
    for i in 0..starts.len() {
        let (mut z, mut k) = (starts[i] % 0.7, 0);
        while k < limit && z * z < 4.0 {
            z = z * z + starts[i];
            k += 1;
        }
        let mut bits = i;
        while bits != 0 && palette[bits & 7] > 0 {
            bits >>= 1;
        }
        out[i] = palette[k + bits % 2];
    }
}

/// On a GPU, only a kernel that polls has an atomic instruction, with which its blocks take their numbers.
#[test]
fn loops_that_surely_end_do_not_poll() {
    let atomics = |launches: &[Event]| total(launches, "instructions.atomic");
    let bounded = || shades(&floats(600), 20, &Vec::from_iter(0..22), &mut [0; 600]);
    counted(bounded, |launches| assert_eq!(atomics(launches), 0));
    counted(
        || checked_first(&seeds(600, 600), &mut [0; 600]),
        |launches| assert_eq!(atomics(launches) * 32, launches[0].threads()),
    );
}
