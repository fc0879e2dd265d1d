//! Loops whose iterations share elements or variables with others, and run in parallel all the same.

use offload_rt::{Device, offload, with_device};
use offload_suite::matches_plain;

use crate::{cpu_launches, numbers};

const LENS: [usize; 4] = [1, 2, 64, 4096];

/// What `work` makes of some numbers, at each length.
fn changed<R>(work: impl Fn(&mut [u32]) -> R) -> [(R, Vec<u32>); 4] {
    LENS.map(|len| {
        let mut xs = numbers(len, 1000);
        (work(&mut xs), xs)
    })
}

#[test]
fn elements_that_are_read_before_they_are_overwritten() {
    #[offload]
    fn knapsack(best: &mut [u32], weight: usize) {
        for room in (weight..best.len()).rev() {
            best[room] = best[room].max(best[room - weight] + 300);
        }
    }
    #[offload]
    fn lattice(values: &mut [u32]) {
        for level in (values.len().saturating_sub(3)..values.len()).rev() {
            for j in 0..level {
                values[j] = (values[j] + values[j + 1]) / 2;
            }
        }
    }
    matches_plain(|| ([0, 1, 70].map(|weight| changed(|best| knapsack(best, weight))), changed(lattice)));
}

#[test]
fn the_previous_item_in_a_variable() {
    #[offload]
    fn deltas(xs: &[u32], out: &mut [u32]) -> u32 {
        let mut previous = 7;
        for i in 0..xs.len() {
            out[i] = xs[i].abs_diff(previous);
            previous = xs[i] / 2;
        }
        previous
    }
    matches_plain(|| changed(|out| deltas(&numbers(out.len(), 99), out)));
}

#[test]
fn running_totals_in_place() {
    #[offload]
    fn through_elements(xs: &mut [u32]) {
        for i in 1..xs.len() {
            xs[i] += xs[i - 1];
        }
    }
    #[offload]
    fn through_a_variable(xs: &mut [u32]) -> u32 {
        let mut total = 0;
        for x in xs {
            total += std::mem::replace(x, total);
        }
        total
    }
    matches_plain(|| (changed(through_elements), changed(through_a_variable)));
}

#[test]
fn marks() {
    #[offload]
    fn run(xs: &[u32]) -> (Vec<bool>, Vec<bool>) {
        let (mut seen, mut unseen) = (vec![false; 1000], vec![true; 100_000]);
        for &x in xs {
            seen[x as usize] = true;
            unseen[x as usize * 99] = false;
        }
        (seen, unseen)
    }
    matches_plain(|| changed(|xs| run(xs)));
}

#[test]
fn a_row_that_the_data_chooses() {
    #[offload]
    fn run(rows: &[u32], width: usize, table: &mut [f32]) {
        for i in 0..rows.len() {
            #[parallel]
            for j in 0..width {
                table[rows[i] as usize * width + j] += 0.1 * (i + j) as f32;
            }
        }
    }
    matches_plain(|| {
        let mut table = crate::floats(5 * 70);
        run(&numbers(12, 5), 70, &mut table);
        table
    });
}

#[test]
fn flags_that_cut_their_tests_short() {
    #[offload]
    fn run(xs: &[u32], out: &mut [u32], limit: u32) -> (bool, bool) {
        let (mut is_tame, mut changed) = (true, false);
        for i in 1..xs.len() {
            is_tame = is_tame && xs[i] < limit && xs[i - 1] < limit;
            changed = changed || out[i] > xs[i].max(limit);
            out[i] = xs[i];
        }
        (is_tame, changed)
    }
    matches_plain(|| [0, 990, 1000].map(|limit| changed(|out| run(&numbers(out.len(), 999), out, limit))));
}

#[test]
fn partners() {
    #[offload]
    fn exchange(xs: &mut [u32], mask: usize) {
        for i in 0..xs.len() {
            let partner = i ^ mask;
            if partner > i && (xs[i] > xs[partner]) == (i & 8 == 0) {
                xs.swap(i, partner);
            }
        }
    }
    #[offload]
    fn butterflies(xs: &mut [u32], bit: usize) {
        for i in 0..xs.len() {
            if i & bit != 0 {
                continue;
            }
            (xs[i], xs[i | bit]) = (xs[i] + xs[i + bit], xs[i].abs_diff(xs[i ^ bit]));
        }
    }
    matches_plain(|| {
        [0, 1, 5, 32].map(|mask| {
            changed(|xs| {
                exchange(xs, mask % xs.len());
                butterflies(xs, mask % xs.len());
            })
        })
    });
}

#[test]
fn near_misses_stay_in_order() {
    #[offload(best_effort)]
    fn run(xs: &mut [u32], mask: usize) {
        for i in 0..xs.len() {
            if i ^ mask > i || xs[i] > 500 {
                xs.swap(i, i ^ mask);
            }
        }
        for i in 0..xs.len() {
            if i ^ mask > i {
                xs[i | mask] = xs[i | mask] / 2 + xs[i];
            }
        }
        let mut len = 0;
        for i in 0..mask * 8 {
            if i % 3 == 1 {
                (xs[len], xs[len + 2]) = (i as u32, 9);
                len += 2;
            }
        }
        let mut previous = 0;
        for i in 1..xs.len() {
            xs[i] += previous % 7;
            previous = xs[i];
        }
        for i in 1..xs.len() - 1 {
            xs[i] = (xs[i - 1] + xs[i + 1]) / 2;
        }
    }
    let (mut actual, mut expected) = (numbers(64, 1000), numbers(64, 1000));
    assert_eq!(cpu_launches(|| run(&mut actual, 5)), 0);
    with_device(Device::Plain, || run(&mut expected, 5));
    assert_eq!(actual, expected);
}
