//! The known gaps of `docs/performance.md`, each beside a spelling of the same work that does not have it.

use std::hint::black_box;

use offload_rt::{Device, offload};
use offload_suite::Random;

use crate::{gain, header, result_on, row, time_on};

const SIDE: usize = 1500;

macro_rules! relax {
    ($name:ident, |$grid:ident| $is_done:expr) => {
        #[offload]
        fn $name(n: usize, steps: usize, $grid: &mut [f32]) {
            let mut next = $grid.to_vec();
            for _ in 0..steps {
                for y in 1..n - 1 {
                    for at in y * n + 1..y * n + n - 1 {
                        next[at] = 0.25 * ($grid[at - 1] + $grid[at + 1] + $grid[at - n] + $grid[at + n]);
                    }
                }
                $grid.copy_from_slice(&next);
                if $is_done {
                    break;
                }
            }
        }
    };
}
relax!(relax_until, |grid| grid[1] > 5.0);
relax!(relax_for, |grid| false);

#[offload]
fn edit_distances(a: &[f32], b: &[f32], table: &mut [u32]) {
    let n = b.len();
    for i in 1..a.len() {
        for j in 1..n {
            let changed = table[(i - 1) * n + j - 1] + u32::from(a[i] < b[j]);
            table[i * n + j] = changed.min(table[(i - 1) * n + j] + 1).min(table[i * n + j - 1] + 1);
        }
    }
}

#[offload]
fn fields(x: &[f32], out: &mut [f32]) {
    for (x, record) in x.iter().zip(out.chunks_exact_mut(8)) {
        record[0] = x * 2.0;
        if *x > 0.001 {
            record[5] = x + 1.0;
        }
    }
}

#[offload(best_effort)]
fn areas_at_once(n: usize, x: &[u32], table: &mut [u32]) {
    for i in 1..n {
        let mut sum = 0;
        for j in 0..n {
            sum += x[i * n + j];
            table[i * n + j] = sum + table[(i - 1) * n + j];
        }
    }
}

#[offload]
fn areas_in_two(n: usize, x: &[u32], table: &mut [u32]) {
    for i in 1..n {
        let mut sum = 0;
        for j in 0..n {
            sum += x[i * n + j];
            table[i * n + j] = sum;
        }
    }
    for i in 1..n {
        for j in 0..n {
            table[i * n + j] += table[(i - 1) * n + j];
        }
    }
}

#[offload(best_effort)]
fn knapsack_flat(n: usize, weights: &[u32], best: &mut [u32]) {
    for i in 1..weights.len() {
        let weight = weights[i] as usize;
        for j in 0..n {
            let taken = if j >= weight { best[(i - 1) * n + j - weight] + 3 } else { 0 };
            best[i * n + j] = taken.max(best[(i - 1) * n + j]);
        }
    }
}

#[offload]
fn knapsack_in_rows(weights: &[u32], best: &mut [[u32; SIDE]]) {
    for i in 1..weights.len() {
        let weight = weights[i] as usize;
        for j in 0..SIDE {
            let taken = if j >= weight { best[i - 1][j - weight] + 3 } else { 0 };
            best[i][j] = taken.max(best[i - 1][j]);
        }
    }
}

macro_rules! halvings {
    ($name:ident, |$count:ident| $may_go_on:expr) => {
        #[offload]
        fn $name(x: &[f32], out: &mut [u32]) {
            for (x, out) in x.iter().zip(out) {
                let (mut rest, mut $count) = (x * 1e9, 0u32);
                while $may_go_on && rest > 1.0 {
                    (rest, $count) = (rest * 0.7, $count + 1);
                }
                assert!(rest <= 1.0);
                *out = $count;
            }
        }
    };
}
halvings!(steps_unbounded, |count| true);
halvings!(steps_bounded, |count| count < 1000);

type Call<'a, T> = &'a dyn Fn(&mut [T]);

/// A gap may be that no kernel runs, so only the other spelling must have one.
fn compare<T: Clone + PartialEq>(label: &str, mut output: Vec<T>, gap: Call<T>, other: Option<Call<T>>) {
    let expected = result_on(Device::Plain, &output, gap);
    assert!(result_on(Device::Auto, &output, gap) == expected, "{label} is wrong");
    assert!(other.is_none_or(|other| result_on(Device::Cpu, &output, other) == expected), "{label} differs");
    let [plain, cpu] = [Device::Plain, Device::Cpu].map(|device| time_on(device, || gap(&mut output)));
    let respelled = other.map(|other| gain(plain, time_on(Device::Cpu, || other(&mut output))));
    row(label, &[&plain, &gain(plain, cpu), &respelled.unwrap_or_default()]);
}

pub fn run() {
    header("beside plain code", &["plain", "cpu", "respelled"]);
    let (n, values) = (black_box(SIDE), Random(1).floats(SIDE * SIDE, 0.0, 1.0));
    let (numbers, table) = (Vec::from_iter(values.iter().map(|value| (value * 100.0) as u32)), vec![0; n * n]);
    let (weights, few) = (&numbers[..n], &values[..100_000]);

    compare("time loop with a break", values.clone(), &|it| relax_until(n, 20, it), Some(&|it| relax_for(n, 20, it)));
    compare("wave through a table", table.clone(), &|it| edit_distances(&values[..n], &values[n..2 * n], it), None);
    compare("fields under a condition", vec![0.0; 8 * few.len()], &|it| fields(few, it), None);
    let (at_once, in_two) = (|it: &mut _| areas_at_once(n, &numbers, it), |it: &mut _| areas_in_two(n, &numbers, it));
    compare("summed-area table", table.clone(), &at_once, Some(&in_two));
    let in_rows = |it: &mut [u32]| knapsack_in_rows(weights, it.as_chunks_mut().0);
    compare("offset from the data", table.clone(), &|it| knapsack_flat(n, weights, it), Some(&in_rows));
    let bounded = |it: &mut [u32]| steps_bounded(few, it);
    compare("check after a while", table, &|it| steps_unbounded(few, it), Some(&bounded));
}
