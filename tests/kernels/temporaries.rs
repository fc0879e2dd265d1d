//! Arrays that each iteration uses as working memory.

use offload_rt::offload;
use offload_suite::{Process, matches_plain};

use crate::{counted, cpu_launches, floats, numbers, total};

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

#[offload(best_effort)]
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

#[offload]
fn through_a_shared_vector(n: usize, m: usize, a: &[u32], y: &mut [u32]) {
    for _ in 0..2 {
        let mut sums = vec![1; n];
        for i in 0..n {
            let mut sum = 0;
            for j in 0..m {
                sum += a[i * m + j];
            }
            sums[i] += sum;
        }
        for i in 0..n {
            y[i] = y[i] / 2 + sums[n - 1 - i];
        }
    }
}

#[offload]
fn table_beside_a_pivot(n: usize, d: &mut [u32], picks: &[u32]) {
    for k in 0..n {
        for i in 0..n {
            let mut table = [0; 64];
            let base = d[i * n + k];
            for q in 0..64 {
                table[q] = base + q as u32;
            }
            for j in 0..n {
                d[i * n + j] = d[i * n + j].min(table[picks[j] as usize & 63] + d[k * n + j]);
            }
        }
    }
}

#[test]
fn a_local_array_is_shared_only_where_it_is_declared_outside_the_kernel() {
    matches_plain(|| {
        let (mut y, mut d) = (numbers(20, 9), numbers(400, 1000));
        through_a_shared_vector(20, 1000, &numbers(20_000, 9), &mut y);
        table_beside_a_pivot(20, &mut d, &numbers(20, 64));
        (y, d)
    });
}

#[offload]
fn reads_the_updated_element(n: usize, m: usize, c: &mut [[u32; 16]]) {
    for j in 0..m {
        for i in 0..n {
            let mut total = 0;
            for k in 0..4 {
                c[i][0] += k;
                total += c[i][j];
            }
            c[i][j] = total;
        }
    }
}

#[offload]
fn changes_its_own_bound(x: &[u32], rounds: usize, y: &mut [u32]) {
    for i in 0..x.len() {
        let mut left = x[i];
        for _ in 0..rounds {
            #[allow(clippy::mut_range_bound)]
            for _ in 0..left {
                y[i] += left;
                left /= 2;
            }
        }
    }
}

#[test]
fn an_element_in_a_register_is_seen_by_all_who_need_it() {
    matches_plain(|| {
        let (mut c, mut y) = (vec![[1; 16]; 50], vec![0; 50]);
        reads_the_updated_element(50, 16, &mut c);
        changes_its_own_bound(&numbers(50, 40), 2, &mut y);
        (c, y)
    });
}

#[offload]
fn through_one_element(x: &[u32], y: &mut [u32], workspace: &mut [u32]) {
    for i in 0..x.len() {
        workspace[0] = x[i] * 2;
        y[i] = workspace[0] + 1;
    }
}

#[test]
fn a_copy_is_as_large_as_the_part_that_is_used() {
    Process::simulator().env("OFFLOAD_SIM_MEMORY", 32 << 20).run(|| {
        let (mut y, mut workspace) = (vec![0; 1000], vec![0; 1 << 20]);
        through_one_element(&[4; 1000], &mut y, &mut workspace);
        assert_eq!((y, workspace[0]), (vec![9; 1000], 8));
    });
}

#[offload]
fn stored_twice(rounds: usize, w: usize, n: usize, s: f32, a: &mut [f32]) {
    for _ in 0..rounds {
        for i in 1..n {
            if i % 2 == 0 {
                a[i * w + i] = a[i / 2 * w + i] + s;
            }
            a[i * w + i] = s;
        }
    }
}

#[test]
fn an_element_that_is_only_stored_is_not_read() {
    matches_plain(|| {
        [2, 7].map(|n| {
            let mut a = floats(64);
            stored_twice(2, 8, n, 0.5, &mut a);
            a
        })
    });
}

#[offload]
fn transform_rows(rows: usize, n: usize, by: &[f32], a: &mut [f32]) {
    for i in 0..rows {
        let mut result = vec![0.0; n];
        for j in 0..n {
            for k in 0..n {
                result[j] += a[i * n + k] * by[k * n + j];
            }
        }
        result[0] += 1.0;
        for j in 0..n {
            a[i * n + j] = result[n - 1 - j];
        }
    }
}

#[test]
fn the_threads_of_a_block_share_a_local_vector() {
    matches_plain(|| {
        [(3, 1), (4100, 2), (4100, 5), (5, 33), (3, 130)].map(|(rows, n)| {
            let mut a = floats(rows * n);
            transform_rows(rows, n, &floats(n * n + 1), &mut a);
            a
        })
    });
    let run = || transform_rows(3, 64, &floats(64 * 64), &mut floats(3 * 64));
    counted(run, |launches| assert!(total(launches, "global_loads.requests") < 3 * 64 * 8));
}

#[offload]
fn three_tables(x: &[u32], out: &mut [u32]) {
    for i in 0..out.len() {
        let mut a = [1; 1000];
        let mut b = [2; 900];
        let mut c = [3; 200];
        for j in 0..8 {
            let at = x[i + j] as usize;
            (a[at % 1000], b[at % 900], c[at % 200]) = (at as u32, j as u32, c[at % 199] + 1);
        }
        out[i] = a[x[i] as usize % 1000] + b[x[i + 1] as usize % 900] + c[x[i + 2] as usize % 200];
    }
}

#[offload]
fn moved_tables(x: &[u32], out: &mut [u32]) {
    fn last_word(mut table: [(u32, u8); 400], at: usize) -> u32 {
        table[at % 400].0 += 1;
        table[at % 7].0 + u32::from(table[at % 400].1)
    }
    for i in 0..out.len() {
        let (mut a, mut b) = ([(1, 2); 400], [x[i]; 400]);
        for j in 0..8 {
            let at = x[i + j] as usize % 400;
            (a[at], b[at]) = ((b[at], j as u8), j as u32);
        }
        out[i] = b[x[i] as usize % 400] + if x[i] > 100 { last_word(a, x[i + 1] as usize) } else { 0 };
    }
}

#[offload]
fn copied_tables(x: &[u32], out: &mut [u32]) {
    for i in 0..out.len() {
        let at = x[i] as usize % 100;
        let mut a = [1; 100];
        let mut b = a;
        a[at] = 10;
        out[i] = b[at];
        for _ in 0..x[i + 1] % 4 {
            b = a;
            b[at] += 100;
            out[i] += b[at];
        }
    }
}

fn looked_up(kernel: fn(&[u32], &mut [u32])) -> Vec<u32> {
    let mut out = vec![0; 64];
    kernel(&numbers(72, 5000), &mut out);
    out
}

#[test]
fn the_limit_on_local_memory_is_for_all_arrays_of_a_kernel() {
    matches_plain(|| looked_up(three_tables));
    // Each would fit by itself. The smallest stays, and the others are filled in device memory.
    let stored = |launches: &[_]| assert_eq!(total(launches, "global_stores.bytes_used"), 64 * 4 * (1 + 1900 + 16));
    counted(|| drop(looked_up(three_tables)), stored);
}

#[test]
fn an_array_that_is_moved_takes_its_room_once() {
    matches_plain(|| [looked_up(moved_tables), looked_up(copied_tables)]);
    // A second place for either would pass the limit.
    let stored = |launches: &[_]| assert_eq!(total(launches, "global_stores.bytes_used"), 64 * 4);
    counted(|| drop(looked_up(moved_tables)), stored);
}

#[test]
fn a_copy_holds_only_what_an_iteration_uses() {
    #[offload]
    fn through_one_element(at: usize, picks: &[usize], a: &[f32], spare: &mut [f32], out: &mut [f32]) {
        for i in 0..picks.len() {
            spare[at] = a[picks[i]];
            out[i] = spare[at] * 2.0;
        }
    }
    #[offload]
    fn through_a_part(len: usize, end: usize, picks: &[usize], a: &[f32], out: &mut [f32]) {
        let mut spare = vec![0.0; len];
        for i in 0..picks.len() {
            (3..end).for_each(|j| spare[j] = a[picks[i]] + j as f32);
            out[i] = (3..end).map(|j| spare[end + 2 - j] * j as f32).sum();
        }
    }
    // Whole copies would be cleared for hours on the simulator.
    let (picks, a) = (Vec::from_iter((0..5000).map(|i| i * 7 % 50)), floats(50));
    matches_plain(|| {
        let (mut spare, mut first, mut second) = (vec![1.0; 200_000], floats(5000), floats(5000));
        through_one_element(199_990, &picks, &a, &mut spare, &mut first);
        through_a_part(200_000, 7, &picks, &a, &mut second);
        (spare, first, second)
    });
}
