//! Time loops, whose steps are run several at a time.

use offload_rt::{Device, offload, record, with_device};
use offload_suite::{matches_plain, panic_message};

use crate::{counted, cpu_launches, doubles, floats, total, with_threads};

#[offload]
fn jacobi(steps: usize, h: usize, w: usize, a: &mut [f64], b: &mut [f64]) {
    for _ in 0..steps {
        for i in 1..h - 1 {
            for j in 1..w - 1 {
                b[i * w + j] = 0.25 * (a[i * w + j - 1] + a[i * w + j + 1] + a[(i - 1) * w + j] + a[(i + 1) * w + j]);
            }
        }
        for i in 1..h - 1 {
            for j in 1..w - 1 {
                a[i * w + j] = 0.25 * (b[i * w + j - 1] + b[i * w + j + 1] + b[(i - 1) * w + j] + b[(i + 1) * w + j]);
            }
        }
    }
}

fn relaxed(steps: usize, h: usize, w: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut a, mut b) = (doubles(h * w), doubles(h * w + 1));
    jacobi(steps, h, w, &mut a, &mut b);
    (a, b)
}

#[test]
fn any_number_of_steps_on_any_grid() {
    matches_plain(|| [(7, 130, 190), (1, 9, 9), (2, 3, 3), (0, 5, 5), (4, 2, 9)].map(|(t, h, w)| relaxed(t, h, w)));
}

#[test]
fn bands_and_wedges_for_any_number_of_threads() {
    let expected = with_device(Device::Plain, || relaxed(23, 301, 400));
    for threads in [1, 2, 5] {
        assert!(with_threads(threads, || relaxed(23, 301, 400)) == expected, "{threads} threads");
    }
}

#[test]
fn a_launch_takes_several_steps() {
    assert!(cpu_launches(|| drop(relaxed(64, 20, 20))) <= 4);
    counted(
        || drop(relaxed(12, 122, 164)),
        |launches| {
            let moved = total(launches, "global_loads.bytes_moved") + total(launches, "global_stores.bytes_moved");
            let a_launch_a_sweep = 24 * 2 * 122 * 164 * 8;
            assert!(3 * moved <= a_launch_a_sweep, "{moved} bytes");
        },
    );
}

#[offload]
fn fields(source: &[f32], h: usize, w: usize, e: &mut [f32], m: &mut [f32], speed: &[f32]) {
    for t in 0..source.len() {
        for j in 0..w {
            e[j] = source[t];
        }
        for i in 1..h {
            for j in 0..w {
                e[i * w + j] -= speed[i * w + j] * (m[i * w + j] - m[(i - 1) * w + j]);
            }
        }
        for i in 0..h - 1 {
            for j in 0..w - 2 {
                m[i * w + j] -= 0.3 * (e[(i + 1) * w + j] - e[i * w + j + 2]);
            }
        }
    }
}

#[test]
fn a_boundary_row_and_lopsided_reach() {
    let run = |steps: usize, h: usize, w: usize| {
        let (mut e, mut m) = (floats(h * w), floats(h * w + 1));
        fields(&floats(steps), h, w, &mut e, &mut m, &floats(h * w + 2));
        (e, m)
    };
    matches_plain(|| [run(9, 60, 75), run(5, 150, 201)]);
    assert!(with_threads(3, || run(11, 250, 500)) == with_device(Device::Plain, || run(11, 250, 500)));
}

#[offload]
fn rod(steps: usize, a: &mut [f32], b: &mut [f32]) {
    let n = a.len();
    for _ in 0..steps {
        for i in 2..n - 1 {
            b[i] = 0.3 * (a[i - 2] + a[i] + a[i + 1]);
        }
        b[n - 1] = b[n - 2];
        for i in 2..n {
            a[i] = b[i];
        }
    }
}

#[test]
fn one_dimension_with_a_boundary_statement() {
    let run = |steps: usize, n: usize| {
        let (mut a, mut b) = (floats(n), floats(n + 1));
        rod(steps, &mut a, &mut b);
        (a, b)
    };
    matches_plain(|| [run(40, 7500), run(3, 4)]);
    assert!(with_threads(3, || run(70, 100_000)) == with_device(Device::Plain, || run(70, 100_000)));
}

#[offload]
fn normalise_again_and_again(steps: usize, x: &mut [u32]) -> u32 {
    let mut largest = 0;
    for step in 0..steps {
        for i in 0..x.len() {
            largest = largest.max(x[i]);
        }
        for i in 0..x.len() {
            x[i] = (x[i] * 7 + step as u32) % (largest + 1);
        }
    }
    largest
}

#[test]
fn short_rounds_share_one_kernel() {
    let run = |n: usize| {
        let mut x = crate::numbers(n, 1000);
        (normalise_again_and_again(5, &mut x), x)
    };
    matches_plain(|| [run(70), run(9000)]);
    assert_eq!(cpu_launches(|| drop(run(70))), 1);
    assert_eq!(cpu_launches(|| drop(run(9000))), 10);
}

#[offload]
fn guarded(steps: usize, n: usize, a: &mut [f32], b: &mut [f32]) {
    for _ in 0..steps {
        for i in 0..n {
            let left = if i > 0 { a[i - 1] } else { 0.0 };
            b[i] = 0.5 * (left + if i + 1 < n { a[i + 1] } else { 0.0 });
        }
        for i in 0..n {
            a[i] = b[i];
        }
    }
}

#[offload]
fn far_reaching(steps: usize, n: usize, a: &mut [f64], b: &mut [f64]) {
    for _ in 0..steps {
        for i in 2..n - 2 {
            for j in 2..n - 2 {
                b[i * n + j] = 0.25 * (a[i * n + j - 2] + a[i * n + j + 2] + a[(i - 2) * n + j] + a[(i + 2) * n + j]);
            }
        }
        for i in 2..n - 2 {
            for j in 2..n - 2 {
                a[i * n + j] = 0.25 * (b[i * n + j - 2] + b[i * n + j + 2] + b[(i - 2) * n + j] + b[(i + 2) * n + j]);
            }
        }
    }
}

#[offload]
fn one_row_for_all(steps: usize, n: usize, a: &mut [f32], row: &mut [f32]) {
    for _ in 0..steps {
        for i in 0..n {
            for j in 0..n {
                a[i * n + j] += row[j];
            }
        }
        for j in 1..n - 1 {
            row[j] = 0.5 * (a[j - 1] + a[j + 1]);
        }
    }
}

#[test]
fn neighbours_that_are_guarded_far_or_shared() {
    matches_plain(|| {
        let (mut a, mut b, mut c, mut d) = (floats(5000), floats(5000), doubles(900), doubles(901));
        guarded(6, 5000, &mut a, &mut b);
        far_reaching(3, 30, &mut c, &mut d);
        one_row_for_all(3, 30, &mut a, &mut b);
        (a, b, c, d)
    });
}

#[offload]
fn mirror_thrice(a: &mut [f32; 300], b: &mut [f32; 300]) {
    for _ in 0..3 {
        for i in 0..300 {
            b[i] = a[299 - i] + 1.0;
        }
        std::mem::swap(a, b);
    }
}

#[test]
fn short_rounds_of_a_constant_length_count_as_a_parallel_kernel() {
    matches_plain(|| {
        let (mut a, mut b) = (std::array::from_fn(|i| i as f32), [0.0; 300]);
        mirror_thrice(&mut a, &mut b);
        (a, b)
    });
}

#[test]
fn a_row_may_be_a_range_of_flat_indices() {
    #[offload]
    fn smooth(steps: usize, h: usize, w: usize, a: &mut [f32], b: &mut [f32]) {
        for _ in 0..steps {
            for y in 1..h - 1 {
                for at in y * w + 1..(y + 1) * w - 1 {
                    b[at] = 0.25 * (a[at - 1] + a[at + 1] + a[at - w] + a[at + w]);
                }
            }
            let w = w as i32;
            for y in 1..h as i32 - 1 {
                for at in y * w + 1..=y * w + w - 2 {
                    a[at as usize] = b[(at - w) as usize] - b[at as usize + 1];
                }
            }
        }
    }
    let run = |steps: usize, h: usize, w: usize| {
        let (mut a, mut b) = (floats(h * w), floats(h * w + 1));
        smooth(steps, h, w, &mut a, &mut b);
        (a, b)
    };
    matches_plain(|| [(5, 70, 90), (2, 5, 3), (2, 5, 2), (2, 5, 1), (1, 2, 9)].map(|(t, h, w)| run(t, h, w)));
    assert!(cpu_launches(|| drop(run(1, 20, 20))) <= 2);
}

#[test]
fn a_time_loop_that_ends_early_keeps_no_checks_in_its_kernels() {
    #[offload]
    fn settle(limit: usize, n: usize, a: &mut [f32], b: &mut [f32]) -> usize {
        for step in 0..limit {
            let mut most = 0f32;
            for i in 1..n - 1 {
                b[i] = 0.25 * (a[i - 1] + a[i + 1]);
                most = most.max(b[i].abs());
            }
            (1..n - 1).for_each(|i| a[i] = b[i]);
            if most < 0.3 {
                return step;
            }
        }
        limit
    }
    let run = |n: usize| {
        let (mut a, mut b) = (floats(500), floats(500));
        (settle(9, n, &mut a, &mut b), a, b)
    };
    matches_plain(|| run(500));
    // A test of the sizes finds the index that is out of bounds, so no kernel starts.
    let (_, reports) = record(|| with_device(Device::Cpu, || panic_message(|| run(501))));
    assert!(reports.iter().all(|report| report.device == Device::Plain), "{reports:?}");
}
