//! What differs between SIMD lanes: the ends of loops, edges and exits.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{floats, numbers};

#[offload]
fn overwrite_then_update(x: &[f32], y: &mut [f32], z: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = x[x.len() - 1 - i] + i as f32;
    }
    for i in 1..z.len() {
        z[i] += x[i];
    }
}

#[test]
fn every_length_at_every_alignment() {
    matches_plain(|| {
        let cases = (0..70).chain([300, 401]).map(|n| (n, n % 9));
        let run = |(n, skew): (usize, usize)| {
            let (mut y, mut z) = (floats(n + 10), floats(n + 11));
            overwrite_then_update(&floats(n), &mut y[skew..][..n], &mut z[skew..][..n]);
            (y, z)
        };
        cases.map(run).collect::<Vec<_>>()
    });
}

#[offload]
fn edges(reach: i32, x: &[u8], out: &mut [u32]) {
    let n = x.len();
    for i in 0..n {
        let mut sum = u32::from(x[(i + 1) % n]) * 3 + u32::from(x[(i + n - 1) % n]);
        for offset in -reach..=reach {
            sum += u32::from(x[(i as i32 + offset).clamp(0, n as i32 - 1) as usize]);
        }
        if i >= 5 && i != 40 {
            sum += u32::from(x[i - 5]);
        }
        out[i] = sum;
    }
}

#[test]
fn clamped_periodic_and_guarded_neighbours() {
    matches_plain(|| {
        [1, 2, 16, 33, 38, 39, 47, 70, 71, 200].map(|n| {
            let (x, mut out): (Vec<u8>, _) = (numbers(n, 256).into_iter().map(|v| v as u8).collect(), vec![0; n]);
            edges(3, &x, &mut out);
            out
        })
    });
}

#[offload]
fn first_factors(x: &[u32], out: &mut [u32]) {
    for i in 0..x.len() {
        'search: for d in 2..x[i] {
            let mut rest = x[i];
            while rest.is_multiple_of(d) {
                rest /= d;
                if rest < 4 {
                    break 'search;
                }
                out[i] += d;
            }
        }
    }
}

#[test]
fn lanes_leave_loops_at_different_times() {
    matches_plain(|| {
        let mut out = vec![0; 99];
        first_factors(&numbers(99, 90), &mut out);
        out
    });
}

#[offload]
fn interleaved_levels(samples: &mut [f32], channels: usize) {
    for channel in 0..channels {
        let mut level = 0.0;
        for sample in samples.iter_mut().skip(channel).step_by(channels) {
            level += 0.1 * (*sample - level);
            *sample = level;
        }
    }
}

#[offload]
fn normalise_blocks(x: &mut [f32], size: usize) {
    for start in (0..x.len()).step_by(size) {
        let (end, mut largest) = ((start + size).min(x.len()), 0.0f32);
        for j in start..end {
            largest = largest.max(x[j].abs());
        }
        for j in start..end {
            x[j] /= largest;
        }
    }
}

#[test]
fn loops_whose_bounds_are_not_affine() {
    matches_plain(|| {
        let mut x = floats(1003);
        interleaved_levels(&mut x, 19);
        normalise_blocks(&mut x, 50);
        x
    });
}

/// Edges at the ends, at a place that the caller chooses, and where narrow arithmetic wraps.
#[offload]
fn many_edges(mark: usize, far: u32, x: &[u32], out: &mut [u32]) {
    let n = x.len();
    for i in 0..n {
        let mut sum = x[i.saturating_sub(2)] + 2 * x[(n - 1 - i + 3).min(n - 1)] + 4 * x[i.max(mark).min(n - 1)];
        for j in 0..3 {
            if i + j >= 1 && i + j - 1 < n {
                sum += x[i + j - 1];
            }
        }
        out[i] = sum + u32::from(i == mark) + (i as u32).wrapping_add(far).min(150) + u32::from(mark < n - i);
    }
}

#[test]
fn an_interior_between_edges_that_lie_anywhere() {
    matches_plain(|| {
        let cases = [(0, 0), (5, 100), (140, u32::MAX - 99), (299, u32::MAX), (usize::MAX, 7), (1 << 41, 1 << 31)];
        cases.map(|(mark, far)| {
            [1, 70, 300].map(|n| {
                let mut out = vec![0; n];
                many_edges(mark, far, &numbers(n, 1000), &mut out);
                out
            })
        })
    });
}

#[offload]
fn bytes_where_chosen(x: &[u8], y: &[u8], out: &mut [u8]) {
    for i in 0..x.len() {
        out[i] = if x[i] > 99 && i < y.len() { y[i] } else { 1 };
    }
}

#[test]
fn inactive_lanes_stay_within_the_array() {
    let bytes = |n| numbers(n, 256).into_iter().map(|v| v as u8).collect::<Vec<_>>();
    matches_plain(|| {
        [0, 17, 100, 200].map(|n| {
            let mut out = vec![0; 200];
            bytes_where_chosen(&bytes(200), &bytes(n), &mut out);
            out
        })
    });
}

#[offload]
fn on_a_torus(w: usize, x: &[u32], out: &mut [u32]) {
    let h = x.len() / w;
    for (i, out) in out.iter_mut().enumerate() {
        let (row, column) = (i / w, i % w);
        *out = x[(row + 1) % h * w + (column + w - 1) % w] + 3 * x[row % h * w + (column + 2) % w] + row as u32;
    }
}

#[offload]
fn coordinates(w: i32, out: &mut [(i32, i32)]) {
    for (i, out) in out.iter_mut().enumerate() {
        *out = (i as i32 / w, i as i32 % w);
    }
}

#[test]
fn a_flat_loop_that_divides_to_find_its_row() {
    matches_plain(|| {
        [(1, 5), (3, 100), (70, 69), (200, 1000), (200, 1111)].map(|(w, len)| {
            let (mut out, mut places) = (vec![0; len], vec![(0, 0); len]);
            on_a_torus(w, &numbers(4 * w, 1000), &mut out);
            coordinates(w as i32, &mut places);
            (out, places)
        })
    });
    let mut places = [(0, 0); 5];
    offload_rt::with_device(offload_rt::Device::Cpu, || coordinates(-2, &mut places));
    assert_eq!(places, [(0, 0), (0, 1), (-1, 0), (-1, 1), (-2, 0)]);
}
