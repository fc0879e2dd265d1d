//! Points that several threads of a GPU share: columns, short rows, and rows that are loaded 16 bytes at a time.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{counted, floats, numbers, panics_like_plain, share_used, total};

#[offload]
fn rescale_columns(rows: usize, n: usize, a: &mut [u32], places: &mut [usize]) {
    for j in 0..n {
        let (mut most, mut place) = (0, 0);
        for i in 0..rows {
            if a[i * n + j] > most {
                (most, place) = (a[i * n + j], i);
            }
        }
        places[j] = place;
        for i in 0..rows {
            a[i * n + j] = most - a[i * n + j];
        }
    }
}

#[test]
fn several_threads_go_down_each_column() {
    let run = |(rows, n): (usize, usize)| {
        let (mut a, mut places) = (numbers(rows * n, 50), vec![9; n]);
        rescale_columns(rows, n, &mut a, &mut places);
        (a, places)
    };
    matches_plain(|| [(0, 3), (1, 1), (700, 13), (67, 300)].map(run));
    counted(
        || drop(run((1000, 64))),
        |launches| assert!(launches[0].threads() >= 64 * 32 && share_used(launches) > 0.95),
    );
}

#[offload]
fn ordered_column_sums(rows: usize, a: &[f32], sums: &mut [f32]) {
    for j in 0..sums.len() {
        sums[j] = (0..rows).map(|i| a[i * sums.len() + j]).sum();
    }
}

#[test]
fn a_sum_that_loads_far_ahead_keeps_its_order() {
    matches_plain(|| {
        [0, 3, 32, 103].map(|rows| {
            let mut sums = vec![0.0; 45];
            ordered_column_sums(rows, &floats(rows * 45), &mut sums);
            sums
        })
    });
}

#[offload]
fn sparse_rows(starts: &[u32], columns: &[u32], x: &[u32], y: &mut [u32]) {
    for i in 0..y.len() {
        y[i] = (starts[i]..starts[i + 1]).fold(0, |all, at| all ^ x[columns[at as usize] as usize]);
    }
}

#[test]
fn a_team_takes_each_short_row() {
    let starts = Vec::from_iter((0..=5000).map(|row| row * 24 - row % 7 * 3));
    let run = |entries: usize| {
        let mut y = vec![0; 5000];
        sparse_rows(&starts, &numbers(120_000, 100), &numbers(entries, 1000), &mut y);
        y
    };
    matches_plain(|| run(100));
    panics_like_plain(|| drop(run(98)));
    counted(|| drop(run(100)), |launches| assert!((4..=32).contains(&(launches[0].threads() / 5000))));
}

#[offload]
fn below_the_peak(n: usize, a: &mut [u8]) {
    for row in a.chunks_exact_mut(n) {
        let peak = row.iter().fold(0, |peak, &it| it.max(peak));
        row.iter_mut().for_each(|it| *it = peak.wrapping_sub(*it));
    }
}

#[test]
fn aligned_rows_move_sixteen_bytes_at_once() {
    let run = |n: usize| {
        let mut a = Vec::from_iter(numbers(5 * n, 251).into_iter().map(|it| it as u8));
        below_the_peak(n, &mut a);
        a
    };
    matches_plain(|| [1, 15, 4104, 4099].map(run));
    counted(|| drop(run(8192)), |launches| assert_eq!(total(launches, "instructions.global_store"), 5 * 8192 / 16));
}
