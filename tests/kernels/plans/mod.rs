//! Each plan gives the plain code's results on loops that are not the textbook's, and moves about as few bytes.

mod cases;

use offload_suite::matches_plain;

use crate::{counted, doubles, floats, numbers, panics_like_plain, total, with_threads};
use cases::*;

fn weights(len: usize) -> Vec<i8> {
    numbers(len, 256).into_iter().map(|bits| bits as i8).collect()
}

#[test]
fn operands_are_gathered_and_converted_as_they_are_staged() {
    matches_plain(|| {
        [(70, 45, 37), (1, 90, 20), (40, 1, 33), (9, 9, 0)].map(|(m, n, k)| {
            let mut c = floats(m * n);
            chosen_rows(n, k, &numbers(m, 11), &floats(11 * k), &weights(k * n), &mut c);
            c
        })
    });
}

#[test]
fn blocks_of_bytes_with_a_scale() {
    let blocks = |len| {
        Vec::from_iter(floats(len).into_iter().zip(weights(32 * len).as_chunks().0).map(|it| Scaled(it.0, *it.1)))
    };
    matches_plain(|| {
        [(1, 37, 3), (3, 16, 1), (40, 35, 2), (14, 17, 27), (9, 9, 0)].map(|(m, n, k)| {
            let mut out = floats(m * n);
            scaled_blocks(n, k, &blocks(n * k), &blocks(m * k), &mut out);
            out
        })
    });
}

#[test]
fn a_chosen_row_that_is_not_there() {
    panics_like_plain(|| {
        let mut rows = numbers(50, 11);
        (rows[20], rows[40]) = (12, 15);
        chosen_rows(40, 30, &rows, &floats(11 * 30), &weights(30 * 40), &mut floats(50 * 40));
    });
}

#[test]
fn a_term_that_is_left_out_is_not_a_zero() {
    let (m, n, k) = (40, 70, 30);
    matches_plain(|| {
        [(0.5, 1.0), (f32::INFINITY, 1.0), (f32::NAN, 1.0), (0.5, -0.0)].map(|(odd, start)| {
            let mut a = Vec::from_iter(floats(m * k).into_iter().map(|x| x.max(0.0)));
            let (mut b, mut c) = (floats(k * n), vec![start; m * n]);
            a[3 * k..4 * k].fill(0.0);
            b[5 * n + 7] = odd;
            skipping_zeros(n, k, &a, &b, &mut c);
            c
        })
    });
}

#[test]
fn a_filter_at_the_edges() {
    matches_plain(|| {
        [(1, 1), (3, 4), (37, 150)].map(|(h, w)| {
            let mut out = vec![0.0; h * w];
            flipped_and_clamped(h, w, &floats(h * w), &floats(25).try_into().unwrap(), &mut out);
            out
        })
    });
}

type Steps = fn(usize, usize, usize, &mut [f32], &mut [f32]);

fn stepped(run: Steps, steps: usize, h: usize, w: usize) -> [Vec<f32>; 2] {
    let [mut a, mut b] = [floats(h * w), vec![7.0; h * w]];
    run(steps, h, w, &mut a, &mut b);
    [a, b]
}

#[test]
fn time_steps_with_any_border() {
    for run in [periodic_and_swapped, tested_and_copied_back] {
        let expected = offload_rt::with_device(offload_rt::Device::Plain, || stepped(run, 13, 700, 300));
        assert!(with_threads(3, || stepped(run, 13, 700, 300)) == expected);
    }
    matches_plain(|| {
        [(0, 5, 5), (3, 1, 1), (2, 2, 40), (7, 70, 90)]
            .map(|(steps, h, w)| [periodic_and_swapped, tested_and_copied_back].map(|run| stepped(run, steps, h, w)))
    });
}

#[test]
fn time_steps_with_any_border_stay_in_shared_memory() {
    let (steps, side) = (16, 128);
    counted(
        || {
            [periodic_and_swapped, tested_and_copied_back]
                .into_iter()
                .for_each(|run| drop(stepped(run, steps, side, side)))
        },
        |launches| {
            let moved = total(launches, "global_loads.bytes_moved") + total(launches, "global_stores.bytes_moved");
            // Step by step, each of the two would at least load and store the grid every time.
            assert!(moved < (2 * steps * side * side * 8) as u64 * 2 / 3, "{moved}");
        },
    );
}

#[test]
fn a_filter_loads_each_patch_once() {
    let (h, w) = (64, 256);
    counted(
        || flipped_and_clamped(h, w, &floats(h * w), &[0.5; 25], &mut vec![0.0; h * w]),
        |launches| assert!(total(launches, "global_loads.bytes_moved") < (3 * h * w * 4) as u64),
    );
}

#[test]
fn elimination_on_split_rows() {
    matches_plain(|| {
        [1, 5, 83].map(|n| {
            let mut a = doubles(n * n);
            a.iter_mut().step_by(n + 1).for_each(|pivot| *pivot += n as f64);
            eliminate(n, &mut a);
            a
        })
    });
}

#[test]
fn rows_and_columns() {
    matches_plain(|| {
        [(1, 3), (67, 41)].map(|(rows, n)| {
            let (mut x, mut y) = (floats(rows * n), floats(rows * n));
            let (mut columns, mut sums, mut least) = (floats(n), floats(rows), floats(rows));
            column_sums(n, &x, &mut columns);
            normalise(n, &mut x);
            costly_terms(n, &y, &mut sums);
            smooth_rows(n, &mut y);
            nearest(n, &x, &floats(5 * n), &mut least);
            until_settled(rows * n, &mut x, &mut y);
            let count = positives(&x, &mut y);
            (columns, sums, least, x, y, count)
        })
    });
}

#[test]
fn lengths_that_are_usually_whole_may_be_cut_short() {
    matches_plain(|| {
        [0, 1, 40].map(|less| {
            let (m, n, k) = (33, 35, 20);
            let mut c = floats(m * n - less);
            stepped_columns(n, k, &floats(m * k - less / 2), &floats(k * n - less), &mut c);
            let (mut out, mut full, mut valid) = (floats(20 * 50), floats(108), floats(92 + less));
            flat_taps(50, 3, &floats(24 * 50), &floats(9 + less % 3), &mut out);
            two_convolutions(&floats(100), &floats(9), &mut full, &mut valid);
            (c, out, full, valid)
        })
    });
}

#[test]
fn a_window_that_the_edges_cut() {
    matches_plain(|| {
        [(1, 1, 0), (3, 4, 9), (21, 140, 2)].map(|(h, w, r)| {
            let mut out = vec![0.0; h * w];
            clipped_window(h, w, r, &floats(h * w), &mut out);
            out
        })
    });
}
