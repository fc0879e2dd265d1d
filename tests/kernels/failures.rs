//! Checks that fail in kernels: the panic is the plain code's, and nothing that it would have prevented happens.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{floats, panics_like_plain};

#[offload]
fn look_up(places: &[usize], table: &[u32], out: &mut [u32]) {
    let mut scale = 1;
    while scale < 8 {
        for i in 0..places.len() {
            out[i] = scale / table[places[i]];
        }
        scale *= 2;
    }
}

#[test]
fn the_earliest_of_many_failures_is_reported() {
    let table: Vec<u32> = (0..100).collect();
    for (early, late) in [(0, 200), (300, 0)] {
        let mut places = vec![1; 20_000];
        (places[9001], places[9002]) = (early, late);
        places[12_000..].fill(999);
        panics_like_plain(|| look_up(&places, &table, &mut vec![0; places.len()]));
    }
}

#[offload]
fn add_to_slot(slots: &[usize], rounds: u32, rows: &mut [[u32; 4]]) {
    for i in 0..rows.len() {
        let slot = slots[i];
        for round in 0..rounds {
            *rows[i].get_mut(slot).unwrap() += round;
        }
    }
}

#[offload]
fn totals_and_solve(n: usize, a: &[f32], order: &[usize], totals: &mut [f32], x: &mut [f32]) {
    for i in 0..n {
        let (place, mut total) = (order[i], 0.0);
        for j in 0..n {
            total += a[i * n + j];
        }
        totals[place] = total;
        let mut rest = x[i];
        for j in 0..i {
            rest -= a[i * n + j] * x[j];
        }
        x[i] = rest;
    }
}

#[test]
fn no_access_moves_ahead_of_its_check() {
    let mut places = vec![1; 40];
    places[9] = 1 << 40;
    panics_like_plain(|| add_to_slot(&places, 5, &mut [[0; 4]; 40]));
    panics_like_plain(|| totals_and_solve(40, &floats(1600), &places, &mut floats(40), &mut floats(40)));
}

#[offload]
fn row_sums(starts: &[usize], floats: &[f32], numbers: &[u32], out: &mut [(f32, u32)]) {
    for i in 0..out.len() {
        for k in starts[i]..starts[i + 1] {
            out[i].0 += floats[k];
        }
        let mut bits = 0;
        for k in starts[i + 1]..starts[i + 2] {
            bits ^= numbers[k];
        }
        out[i].1 = bits;
    }
}

#[offload]
fn mark(lens: &[usize], out: &mut [u32]) {
    for k in 0..lens[0].wrapping_sub(1) {
        out[k] = 1;
    }
}

#[offload]
fn next_zeros(a: &[u32], out: &mut [u32]) {
    for i in 0..out.len() {
        for k in 0..u32::MAX {
            if a[i + k as usize] == 0 {
                out[i] = k;
                break;
            }
        }
    }
}

#[test]
fn a_loop_with_an_absurd_end_stops_at_its_first_failure() {
    panics_like_plain(|| row_sums(&[0, usize::MAX, 0], &floats(9), &[1; 9], &mut [(0.0, 0)]));
    panics_like_plain(|| row_sums(&[0, 4, usize::MAX], &floats(9), &[1; 9], &mut [(0.0, 0)]));
    panics_like_plain(|| next_zeros(&[3, 0, 5, 7], &mut [0; 4]));
    panics_like_plain(|| mark(&[0], &mut [0; 5]));
}

#[offload]
fn collatz(x: &[u32], steps: &mut [u32]) {
    for i in 0..x.len() {
        assert!(x[i] > 0);
    }
    for i in 0..x.len() {
        let mut value = x[i];
        while value != 1 {
            value = if value & 1 == 0 { value / 2 } else { value.wrapping_mul(3).wrapping_add(1) };
            steps[i] = steps[i].wrapping_add(1);
        }
    }
}

#[test]
fn a_later_loop_does_not_run_on_data_that_was_refused() {
    panics_like_plain(|| collatz(&[3, 5, 0, 7], &mut [0; 4]));
}

#[offload]
fn collatz_of_last(x: &[u32], places: &[usize], steps: &mut [u32]) {
    for i in 0..steps.len() {
        let mut value = 0;
        for k in 0..3 {
            value = x[places[i * 3 + k]];
        }
        while value != 1 {
            value = if value & 1 == 0 { value / 2 } else { value.wrapping_mul(3).wrapping_add(1) };
            steps[i] = steps[i].wrapping_add(1);
        }
    }
}

#[test]
fn nor_does_the_rest_of_an_iteration() {
    panics_like_plain(|| collatz_of_last(&[3, 5], &[0, 1, 0, 9, 9, 9], &mut [0; 2]));
}

#[offload]
fn fill_rows(n: usize, m: usize, x: &[u32], y: &mut [u32], limit: usize) {
    for i in 0..n {
        if i < limit {
            for j in 0..m {
                y[i * m + j] = x[i];
            }
        }
    }
}

#[test]
fn a_huge_limit_in_a_condition_weakens_no_guard() {
    let run = |n: usize, limit: usize| {
        let mut y = vec![0; 120];
        fill_rows(n, 6, &[7; 1000], &mut y, limit);
        y
    };
    matches_plain(|| [run(20, usize::MAX), run(1000, 3)]);
    panics_like_plain(|| drop(run(1000, usize::MAX)));
}

#[offload]
fn collatz_rounds(rounds: usize, x: &[u32], places: &[usize], values: &mut [u32]) {
    for _ in 0..rounds {
        for i in 0..values.len() {
            let mut value = values[i];
            while value != 1 {
                value = if value & 1 == 0 { value / 2 } else { value.wrapping_mul(3).wrapping_add(1) };
            }
            values[i] = 0;
        }
        for i in 0..values.len() {
            values[i] = x[places[i]];
        }
    }
}

#[test]
fn nor_does_the_next_round() {
    panics_like_plain(|| collatz_rounds(3, &[3, 5], &[0, 9], &mut [7; 2]));
}

#[offload]
fn last_row(n: usize, places: &[usize], x: &[u32], row: &mut [u32]) {
    for i in 0..places.len() / n {
        for j in 0..n {
            row[j] = x[places[i * n + j]];
        }
    }
}

#[test]
fn a_failure_hands_back_no_uninitialised_memory() {
    panics_like_plain(|| last_row(2, &[0, 1, 0, 9], &[3, 5], &mut [0; 2]));
}
