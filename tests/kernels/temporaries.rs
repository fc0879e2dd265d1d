//! Arrays that each iteration uses as working memory.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{cpu_launches, floats, numbers};

#[offload]
fn reverse_and_add(rows: usize, n: usize, a: &mut [f32], scratch: &mut [f32]) {
    for i in 0..rows {
        for j in 0..n {
            scratch[j] = a[i * n + j] * 2.0;
        }
        for j in 0..n {
            a[i * n + j] += scratch[n - 1 - j];
        }
    }
}

#[test]
fn the_callers_scratch_keeps_the_last_iterations_values() {
    let run = |rows: usize, n: usize| {
        let (mut a, mut scratch) = (floats(rows * n), floats(n + 3));
        reverse_and_add(rows, n, &mut a, &mut scratch);
        (a, scratch)
    };
    matches_plain(|| [run(300, 37), run(0, 4), run(3, 0)]);
    assert_eq!(cpu_launches(|| drop(run(300, 1000))), 1);
}

#[offload]
fn smooth_backwards(n: usize, a: &mut [f32]) {
    let mut forward = vec![0.0; n];
    for i in 0..a.len() / n {
        forward[0] = a[i * n];
        for j in 1..n {
            forward[j] = 0.5 * forward[j - 1] + a[i * n + j];
        }
        for j in 0..n {
            a[i * n + j] = forward[n - 1 - j];
        }
    }
}

#[test]
fn a_recurrence_in_a_local_vector() {
    matches_plain(|| {
        let mut a = floats(300 * 21);
        smooth_backwards(21, &mut a);
        a
    });
}

#[offload]
fn leftovers(n: usize, lens: &[u32], out: &mut [f32], scratch: &mut [f32]) {
    for i in 0..lens.len() {
        for j in 0..lens[i] as usize {
            scratch[j] = i as f32;
        }
        for j in 0..n {
            out[i * n + j] = scratch[j];
        }
    }
}

#[test]
fn what_an_earlier_iteration_left_is_not_private() {
    matches_plain(|| {
        let (mut out, mut scratch) = (floats(40 * 50), floats(50));
        leftovers(50, &numbers(40, 50), &mut out, &mut scratch);
        (out, scratch)
    });
}

#[offload]
fn medians(x: &[u32], out: &mut [u32]) {
    for i in 0..out.len() {
        let mut window = [0; 5];
        for k in 0..5 {
            window[k] = x[i + k];
        }
        for k in 1..5 {
            let mut j = k;
            while j > 0 && window[j - 1] > window[j] {
                window.swap(j - 1, j);
                j -= 1;
            }
        }
        out[i] = window[2];
    }
}

#[test]
fn a_small_array_is_sorted_in_registers() {
    matches_plain(|| {
        let mut out = vec![0; 203];
        medians(&numbers(207, 50), &mut out);
        out
    });
}
