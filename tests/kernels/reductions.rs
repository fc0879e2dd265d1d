//! Loops whose iterations combine their results, at lengths of many chunks.

use offload_rt::{Device, offload, with_device};
use offload_suite::{everywhere, matches_plain, panic_message};

use crate::{floats, numbers, with_threads};

const LONG: usize = 70_001;

#[offload]
fn statistics(x: &[u32]) -> (u64, u32, bool, usize, usize) {
    let (mut sum, mut bits, mut all_small) = (3, 0, true);
    let (mut least, mut first, mut most, mut last) = (u32::MAX, 0, 0, 0);
    for i in 0..x.len() {
        sum += u64::from(x[i]);
        bits ^= x[i];
        all_small &= x[i] < 99;
        if x[i] < least {
            (least, first) = (x[i], i);
        }
        if x[i] >= most {
            (most, last) = (x[i], i);
        }
    }
    (sum, bits, all_small, first, last)
}

#[test]
fn several_reductions_with_ties() {
    matches_plain(|| [0, 1, 33, LONG].map(|n| statistics(&numbers(n, 100))));
}

#[offload]
fn total(x: &[i32]) -> i32 {
    x.iter().sum()
}

#[test]
fn a_sum_overflows_only_if_its_total_does() {
    let swinging: Vec<i32> = (0..LONG).map(|i| if i % 2 == 0 { i32::MAX } else { -i32::MAX }).collect();
    everywhere(|_| {
        assert_eq!(total(&swinging), i32::MAX);
        if cfg!(debug_assertions) {
            assert_eq!(panic_message(|| total(&[1 << 20; 5000])), "attempt to add with overflow");
        }
    });
}

#[offload(reassociate)]
fn both_products(n: usize, a: &[f32], x: &[f32], by_row: &mut [f32], by_column: &mut [f32]) -> f32 {
    let mut all = 0.0;
    for i in 0..by_row.len() {
        by_row[i] = 0.0;
        for j in 0..n {
            by_row[i] += a[i * n + j] * x[j];
            by_column[j] += a[i * n + j] * x[i];
        }
        all += by_row[i];
    }
    all
}

#[test]
fn reordered_sums_are_close_and_the_same_for_any_threads() {
    let run = |m: usize, n: usize| {
        let (mut by_row, mut by_column) = (floats(m), floats(n));
        let all = both_products(n, &floats(m * n), &floats(m + n), &mut by_row, &mut by_column);
        [vec![all], by_row, by_column].concat()
    };
    let expected = with_device(Device::Plain, || run(90, 203));
    everywhere(|_| assert!(run(90, 203).iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-3)));
    assert!(with_threads(1, || run(700, 1003)) == with_threads(5, || run(700, 1003)));
}

#[offload]
fn tally(x: &[u32], counts: &mut [u16], largest: &mut [u32]) {
    for (i, &bin) in x.iter().enumerate() {
        counts[bin as usize] += 1;
        largest[bin as usize] = largest[bin as usize].max(i as u32);
    }
}

#[test]
fn histograms_small_and_too_large_for_shared_memory() {
    matches_plain(|| {
        [7, 20_000].map(|bins| {
            let (mut counts, mut largest) = (vec![1; bins], numbers(bins, LONG));
            tally(&numbers(LONG, bins), &mut counts, &mut largest);
            (counts, largest)
        })
    });
}

#[offload]
fn cluster_sizes(points: &[f32], centres: &[f32], sizes: &mut [u32]) {
    for point in points {
        let (mut nearest, mut distance) = (0, f32::MAX);
        for (at, centre) in centres.iter().enumerate() {
            if (point - centre).abs() < distance {
                (nearest, distance) = (at, (point - centre).abs());
            }
        }
        sizes[nearest] += 1;
    }
}

#[test]
fn a_bin_that_an_inner_loop_finds() {
    let run = || {
        let mut sizes = vec![0; 9];
        cluster_sizes(&floats(5001), &floats(9), &mut sizes);
        sizes
    };
    matches_plain(run);
    assert_eq!(crate::cpu_launches(|| drop(run())), 2);
}

#[offload]
fn running(x: &[u32], totals: &mut [u64], kept: &mut [u32]) -> usize {
    let (mut sum, mut count) = (5, 0);
    for i in 0..x.len() {
        sum += u64::from(x[i]);
        totals[i] = sum;
        if x[i] > 60 {
            kept[count] = x[i];
            count += 1;
        }
    }
    count
}

#[test]
fn a_prefix_sum_and_a_compaction() {
    matches_plain(|| {
        [0, 1, 1000, LONG].map(|n| {
            let (mut totals, mut kept) = (vec![0; n], vec![7; n]);
            (running(&numbers(n, 100), &mut totals, &mut kept), totals, kept)
        })
    });
}

#[offload]
fn scan_with_company(x: &[u32], totals: &mut [u32], counts: &mut [u32; 4], mut left: u32) -> u32 {
    let mut sum = 0;
    for i in 0..x.len() {
        sum += x[i];
        totals[i] = sum;
        counts[(x[i] & 3) as usize] += 1;
        left -= x[i];
    }
    left
}

#[test]
fn a_scan_beside_a_histogram_and_a_difference() {
    matches_plain(|| {
        let (mut totals, mut counts) = (vec![0; 3000], [0; 4]);
        (scan_with_company(&numbers(3000, 9), &mut totals, &mut counts, 100_000), totals, counts)
    });
}

#[offload(best_effort)]
fn halvings(x: &[f32], copy: &mut [f32]) -> f32 {
    let mut best = 1e9;
    for i in 0..x.len() {
        let (limit, value) = (best * 0.5, x[i]);
        copy[i] = value;
        if (value < best) & (value < limit) {
            best = value;
        }
    }
    best
}

#[test]
fn a_second_use_of_the_best_value_is_no_minimum() {
    let x: Vec<f32> = (0..LONG).map(|i| 1e6 - 13.0 * i as f32).collect();
    let expected = with_device(Device::Plain, || halvings(&x, &mut x.clone()));
    everywhere(|_| assert_eq!(halvings(&x, &mut x.clone()), expected));
}

#[offload]
fn bounded_by_a_maximum(a: &[u32], y: &mut [u32]) {
    for _ in 0..3 {
        let mut most = 0;
        for i in 0..a.len() {
            most = most.max((a[i] + y[i] % 2) as usize);
        }
        for t in 0..most {
            let value = y[t];
            if value == 999 {
                break;
            }
            for i in 0..most {
                y[i] = (y[i] + value) % 1000;
            }
        }
    }
}

#[test]
fn a_result_bounds_both_the_hosts_loop_and_a_launch() {
    matches_plain(|| {
        let mut y = numbers(40, 900);
        bounded_by_a_maximum(&numbers(40, 12), &mut y);
        y
    });
}

#[offload]
fn keep_below(limit: u32, x: &[u32], kept: &mut [u32]) -> usize {
    let mut count = 0;
    for i in 0..x.len() {
        let value = x[i] ^ 1;
        if value < limit {
            kept[count] = value + i as u32;
            count += 1;
        }
    }
    count
}

#[test]
fn a_compaction_keeps_none_some_or_all() {
    matches_plain(|| {
        [(0, 200), (3, 1), (50, 64), (50, 40_001), (100, 129)].map(|(limit, n)| {
            let mut kept = vec![7; n];
            (keep_below(limit, &numbers(n, 100), &mut kept), kept)
        })
    });
}

#[offload]
fn least_in_each_bin(n: usize, bins: &[u32], x: &[f32], least: &mut [f32]) {
    for i in 0..n {
        for j in 0..i {
            least[bins[i] as usize] = least[bins[i] as usize].min(x[j]);
        }
    }
}

#[test]
fn a_bin_that_gets_no_float_is_left_alone() {
    matches_plain(|| {
        [1, 40].map(|n| {
            let mut least = floats(300);
            least_in_each_bin(n, &numbers(n, 300), &floats(n), &mut least);
            least
        })
    });
}

#[test]
fn a_check_beside_a_sum_that_wraps() {
    #[offload]
    fn run(xs: &[u64], out: &mut [u64]) -> u64 {
        let mut left = 5u64;
        for &x in xs {
            left = left.wrapping_sub(x);
            _ = left - x;
        }
        out.iter_mut().for_each(|it| *it += 1);
        left
    }
    matches_plain(|| run(&[9; 40], &mut [0; 40]));
}
