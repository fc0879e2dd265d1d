//! Points with a few neighbouring elements each, and points that share the planes of a grid.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{counted, floats, numbers, share_used, total};

fn bytes(len: usize) -> Vec<u8> {
    numbers(len, 256).into_iter().map(|it| it as u8).collect()
}

#[offload]
fn swap_channels(from: &[u8], to: &mut [u8]) {
    for (new, old) in to.chunks_exact_mut(3).zip(from.chunks_exact(4)) {
        (new[0], new[1], new[2]) = (old[2], old[1] & old[3], old[0]);
    }
}

#[derive(Clone, Copy, Debug)]
struct Point {
    x: f32,
    y: f32,
}

#[offload]
fn turn(points: &mut [Point]) {
    for it in points {
        *it = Point { x: 0.6 * it.x - 0.8 * it.y, y: 0.8 * it.x + 0.6 * it.y };
    }
}

#[offload]
fn pool(h: usize, w: usize, image: &[u8], out: &mut [u8]) {
    for y in 0..h {
        for x in 0..w {
            let at = |i: usize, j: usize| image[(2 * y + i) * 2 * w + 2 * x + j];
            out[y * w + x] = at(0, 0).max(at(0, 1)).max(at(1, 0)).max(at(1, 1));
        }
    }
}

#[offload]
fn short_rows(n: usize, a: &[f32], sums: &mut [f32]) {
    for (i, sum) in sums.iter_mut().enumerate() {
        *sum = a[i * n..][..n].iter().sum();
    }
}

fn all(len: usize, skip: usize) -> (Vec<u8>, Vec<Point>, Vec<u8>, Vec<f32>) {
    let (mut pixels, mut pooled, mut sums) = (bytes(3 * len + skip), vec![0; 3 * len], vec![0.0; len]);
    swap_channels(&bytes(4 * len + skip)[skip..], &mut pixels[skip..]);
    let mut points = Vec::from_iter(floats(2 * len).chunks(2).map(|it| Point { x: it[0], y: it[1] }));
    turn(&mut points);
    pool(3, len, &bytes(12 * len), &mut pooled);
    short_rows(12, &floats(12 * len), &mut sums);
    (pixels, points, pooled, sums)
}

#[test]
fn spans_of_any_length_and_alignment() {
    matches_plain(|| [(1, 0), (5, 3), (259, 1), (4999, 7)].map(|(len, skip)| all(len, skip)));
}

#[test]
fn a_gpu_uses_the_bytes_that_it_moves() {
    counted(|| drop(all(8192, 0)), |launches| assert_eq!(Vec::from_iter(launches.chunks(1).map(share_used)), [1.0; 4]));
}

#[offload]
fn restart(old: usize, pairs: &mut [[u16; 2]]) {
    for (i, pair) in pairs.iter_mut().enumerate() {
        *pair = [if i < old { pair[0] / pair[1].max(1) } else { 7 }, i as u16];
    }
}

#[test]
fn elements_that_all_points_store_and_only_some_load() {
    matches_plain(|| {
        let mut pairs = Vec::from_iter((0..700).map(|i| [3 * i, i % 5]));
        restart(300, &mut pairs);
        pairs
    });
}

#[offload]
fn laplace(n: usize, m: usize, a: &[f32], b: &mut [f32]) {
    for i in 1..n - 1 {
        for j in 0..m {
            for k in 1..m {
                let at = (i * m + j) * m + k;
                b[at] = a[at - m * m] - a[at] - a[at - 1] + a[at + m * m];
            }
        }
    }
}

#[test]
fn a_thread_loads_each_plane_of_its_stack_once() {
    let run = |(n, m): (usize, usize)| {
        let mut b = vec![0.0; n * m * m];
        laplace(n, m, &floats(n * m * m), &mut b);
        b
    };
    matches_plain(|| [(2, 1), (5, 3), (21, 37)].map(run));
    counted(
        || drop(run((18, 32))),
        |launches| assert_eq!(total(launches, "global_loads.bytes_used"), 4 * (20 + 16) * 32 * 31),
    );
}
