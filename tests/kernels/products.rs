//! Nests that get tiles of registers.

use offload_rt::Buffer;
use offload_rt::{Device, offload, with_device};
use offload_suite::{Process, launches, matches_plain};

use crate::{counted, cpu_launches, doubles, floats, total};

#[offload]
fn scaled_product(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            c[i * n + j] *= 0.5;
        }
        for l in 0..k {
            for j in 0..n {
                c[i * n + j] += 1.5 * a[i * k + l] * b[l * n + j];
            }
        }
    }
}

#[test]
fn a_product_with_partial_tiles_and_several_rounds() {
    matches_plain(|| {
        [(70, 45, 300), (1, 1, 1), (9, 130, 0), (131, 7, 17)].map(|(m, n, k)| {
            let mut c = floats(m * n);
            scaled_product(m, n, k, &floats(m * k), &floats(k * n), &mut c);
            c
        })
    });
}

#[offload]
fn product(n: usize, k: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in 0..n {
        for j in 0..n {
            for l in 0..k {
                c[i * n + j] += a[i * k + l] * b[l * n + j];
            }
        }
    }
}

/// Runs a product on a simulated GPU of that kind, and hands `check` the number of its `cp.async`s.
#[track_caller]
fn copies_on(arch: u32, check: impl FnOnce(u64)) {
    let run = |(n, k)| {
        let mut c = doubles(n * n);
        product(n, k, &doubles(n * k), &doubles(k * n), &mut c);
        c
    };
    let sizes = [(70, 53), (3, 1), (9, 0), (64, 32)];
    Process::simulator().env("OFFLOAD_SIM_ARCH", arch).counted().run(|| {
        assert_eq!(sizes.map(run), with_device(Device::Plain, || sizes.map(run)));
        check(total(&launches(), "instructions.async_copy"));
    });
}

#[test]
fn sm_80_copies_tiles_straight_into_shared_memory() {
    copies_on(80, |copies| assert!(copies > 0));
}

#[test]
fn sm_75_passes_tiles_through_registers() {
    copies_on(75, |copies| assert_eq!(copies, 0));
}

#[test]
fn a_product_loads_each_operand_once_a_tile_without_bank_conflicts() {
    let (n, k) = (128, 64);
    let run = || scaled_product(n, n, k, &floats(n * k), &floats(k * n), &mut floats(n * n));
    counted(run, |launches| {
        assert_eq!(total(launches, "global_loads.bytes_moved") as usize, 4 * (n * n + 2 * (n / 32) * n * k));
        assert_eq!(total(launches, "bank_conflicts"), 0);
    });
}

#[offload]
fn product_of_triangles(n: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in 0..n {
        for j in 0..=i {
            let mut least = f64::MAX;
            for l in j..=i {
                least = least.min(a[i * n + l] + b[j * n + l]);
            }
            c[i * n + j] = least;
        }
    }
}

#[test]
fn triangular_points_and_sums() {
    matches_plain(|| {
        [1, 139].map(|n| {
            let mut c = doubles(n * n);
            product_of_triangles(n, &doubles(n * n), &doubles(n * n + 1), &mut c);
            c
        })
    });
}

#[offload]
fn layer(channels: usize, k: usize, n: usize, image: &[f32], filters: &[f32], out: &mut [f32]) {
    let side = n + k - 1;
    for o in 0..filters.len() / (channels * k * k) {
        for y in 0..n {
            for x in 0..n {
                let mut sum = 0.0;
                for c in 0..channels {
                    for i in 0..k {
                        for j in 0..k {
                            sum += image[(c * side + y + i) * side + x + j]
                                * filters[((o * channels + c) * k + i) * k + j];
                        }
                    }
                }
                out[(o * n + y) * n + x] = sum;
            }
        }
    }
}

#[test]
fn a_sum_over_three_loops() {
    matches_plain(|| {
        let mut out = floats(11 * 9 * 9);
        layer(5, 3, 9, &floats(5 * 11 * 11), &floats(11 * 5 * 3 * 3), &mut out);
        out
    });
}

#[offload]
fn convolve(h: usize, w: usize, rows: usize, columns: usize, image: &[f32], filter: &[f32], out: &mut [f32]) {
    for y in 0..h {
        for x in 0..w {
            let mut sum = out[y * w + x];
            for i in 0..rows {
                for j in 0..columns {
                    sum += image[(y + i) * (w + columns) + x + j] * filter[i * columns + j];
                }
            }
            out[y * w + x] = sum;
        }
    }
}

#[test]
fn filters_smaller_and_larger_than_a_patch() {
    matches_plain(|| {
        [(35, 131, 3, 5), (5, 9, 10, 9), (3, 7, 2, 37), (4, 4, 0, 3)].map(|(h, w, rows, columns)| {
            let mut out = floats(h * w);
            convolve(h, w, rows, columns, &floats((h + rows) * (w + columns)), &floats(rows * columns), &mut out);
            out
        })
    });
}

#[offload]
fn transpose(m: usize, n: usize, a: &Buffer<f32>, b: &mut Buffer<f32>) {
    for i in 0..m {
        for j in 0..n {
            b[j * m + i] = a[i * n + j];
        }
    }
}

#[test]
fn more_rows_of_tiles_than_a_grid_has() {
    let (m, n) = (2, 65_535 * 32 + 5);
    let run = || {
        let mut b = Buffer::from(vec![0.0; m * n]);
        transpose(m, n, &floats(m * n).into(), &mut b);
        b
    };
    let expected = || with_device(Device::Plain, run);
    counted(|| assert!(run() == expected()), |launches| assert_eq!(launches.len(), 2));
}

#[test]
fn a_transpose_uses_every_byte_that_it_moves() {
    let run = |m: usize, n: usize| {
        let mut b = Buffer::from(floats(m * n));
        transpose(m, n, &floats(m * n + 1).into(), &mut b);
        b
    };
    matches_plain(|| run(45, 133));
    counted(
        || drop(run(64, 96)),
        |launches| {
            for way in ["global_loads", "global_stores"] {
                assert_eq!(total(launches, &format!("{way}.bytes_moved")), 64 * 96 * 4);
            }
        },
    );
}

#[offload]
fn column_sums(m: usize, n: usize, a: &[f64], sums: &mut [f64]) {
    for i in 0..m {
        for j in 0..n {
            sums[j] += a[i * n + j];
        }
    }
}

#[test]
fn sums_down_columns() {
    matches_plain(|| {
        [(19, 2100), (0, 5), (100, 3)].map(|(m, n)| {
            let mut sums = doubles(n);
            column_sums(m, n, &doubles(m * n), &mut sums);
            sums
        })
    });
}

#[offload]
fn three_operands(n: usize, k: usize, a: &[f32], b: &[f32], c: &[f32], out: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for l in 0..k {
                let own = a[l * n + i];
                sum += (own - a[l * n + j]) * (own - b[l * n + j]) * (own - c[l * n + j]);
            }
            out[i * n + j] = sum;
        }
    }
}

#[test]
fn rounds_that_are_no_multiple_of_a_register() {
    matches_plain(|| {
        let mut out = floats(20 * 20);
        three_operands(20, 100, &floats(2000), &floats(2001), &floats(2002), &mut out);
        out
    });
}

/// A product with a symmetric matrix, of which each element below the diagonal serves twice.
#[offload]
fn symmetric(m: usize, n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..i {
                let entry = a[i * m + k];
                c[k * n + j] += entry * b[i * n + j];
                sum += entry * b[k * n + j];
            }
            c[i * n + j] = 0.5 * c[i * n + j] + sum;
        }
    }
}

#[test]
fn two_products_in_one_loop_get_a_kernel_each() {
    let run = |(m, n): (usize, usize)| {
        let mut c = floats(m * n + 1);
        symmetric(m, n, &floats(m * m), &floats(m * n), &mut c);
        c
    };
    matches_plain(|| [(1, 5), (20, 9), (70, 67)].map(run));
    assert_eq!(cpu_launches(|| drop(run((70, 67)))), 2);
}
