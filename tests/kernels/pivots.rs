//! Loops that update a square from a pivot's row and column, a block of pivots at a time.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{counted, cpu_launches, doubles, numbers, panics_like_plain};

#[offload]
fn shortest_paths(n: usize, d: &mut [f64]) {
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                d[i * n + j] = d[i * n + j].min(d[i * n + k] + d[k * n + j]);
            }
        }
    }
}

#[test]
fn the_pivot_changes_in_place_when_cycles_are_negative() {
    matches_plain(|| {
        [0, 1, 2, 37, 70].map(|n| {
            let mut d = doubles(n * n);
            shortest_paths(n, &mut d);
            d
        })
    });
}

/// The row's own distance is read before the row changes it.
#[offload]
fn routes(n: usize, pitch: usize, d: &mut [i64], next: &mut [u32], via: &mut [u8]) {
    for k in 0..n {
        for i in 0..n {
            let first = d[i * pitch + k];
            for j in 0..n {
                let both = first.saturating_add(d[k * pitch + j]);
                if both < d[i * pitch + j] {
                    d[i * pitch + j] = both;
                    next[i * n + j] = next[i * n + k];
                    via[i * n + j] = k as u8;
                }
            }
        }
    }
}

#[test]
fn other_tables_follow_the_distances() {
    matches_plain(|| {
        [3, 67].map(|n| {
            let mut d = Vec::from_iter(numbers(n * (n + 2), 1000).into_iter().map(|it| i64::from(it) - 2));
            let (mut next, mut via) = (numbers(n * n, n), vec![0; n * n]);
            routes(n, n + 2, &mut d, &mut next, &mut via);
            (d, next, via)
        })
    });
}

#[offload]
fn mixed(n: usize, a: &mut [u32]) {
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                a[i * n + j] = (a[i * n + j] + a[i * n + k] * 3 + (a[k * n + j] ^ a[k * n + k])) % 1009;
            }
        }
    }
}

#[test]
fn each_element_sees_the_pivot_as_it_was_then() {
    let run = |n| {
        let mut a = numbers(n * n, 1000);
        mixed(n, &mut a);
        a
    };
    matches_plain(|| [5, 66].map(run));
    assert!(cpu_launches(|| drop(run(128))) <= 2 * 6);
    counted(|| drop(run(64)), |launches| assert_eq!(launches.len(), 2 * 3));
    if cfg!(debug_assertions) {
        panics_like_plain(|| mixed(40, &mut Vec::from_iter((0..1600).map(|at| if at == 1500 { u32::MAX } else { 1 }))));
    }
}
