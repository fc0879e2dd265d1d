//! Loops that feed on their own results: blocks and waves.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{counted, cpu_launches, doubles, numbers, share_used};

fn dominant(n: usize) -> Vec<f64> {
    let mut a = doubles(n * n);
    (0..n).for_each(|i| a[i * n + i] += n as f64 + 1.0);
    a
}

#[offload]
fn lu(n: usize, a: &mut [f64]) {
    for i in 0..n {
        for j in 0..i {
            let mut w = a[i * n + j];
            for k in 0..j {
                w -= a[i * n + k] * a[k * n + j];
            }
            a[i * n + j] = w / a[j * n + j];
        }
        for j in i..n {
            for k in 0..i {
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
            }
        }
    }
}

#[offload]
fn cholesky(n: usize, a: &[f64], l: &mut [f64]) {
    for i in 0..n {
        for j in 0..=i {
            let mut sum = 0.0;
            for k in 0..j {
                sum += l[i * n + k] * l[j * n + k];
            }
            if i == j {
                l[i * n + j] = (a[i * n + i] - sum).sqrt();
            } else {
                l[i * n + j] = (a[i * n + j] - sum) / l[j * n + j];
            }
        }
    }
}

#[offload]
fn substitute(n: usize, l: &[f64], x: &mut [f64]) {
    for i in 0..n {
        for j in 0..i {
            x[i] -= l[i * n + j] * x[j];
        }
        x[i] /= l[i * n + i];
    }
}

#[test]
fn factorisations_keep_their_bits() {
    matches_plain(|| {
        [0, 1, 16, 71].map(|n| {
            let (mut a, mut l, mut x) = (dominant(n), doubles(n * n), doubles(n));
            cholesky(n, &a, &mut l);
            lu(n, &mut a);
            substitute(n, &l, &mut x);
            (a, l, x)
        })
    });
}

#[test]
fn a_factorisation_launches_for_each_block_and_not_each_row() {
    assert!(cpu_launches(|| lu(200, &mut dominant(200))) <= 4 * 4);
}

#[offload]
fn gauss_seidel(steps: usize, n: usize, a: &mut [f64]) {
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let above = a[(i - 1) * n + j - 1] + a[(i - 1) * n + j + 1];
                a[i * n + j] = (above + a[i * n + j - 1] + a[i * n + j + 1] + a[(i + 1) * n + j]) / 5.0;
            }
        }
    }
}

#[offload]
fn align(a: &[u32], b: &[u32], table: &mut [i32]) {
    let width = b.len() + 1;
    for i in 1..=a.len() {
        for j in 1..width {
            let diagonal = table[(i - 1) * width + j - 1] + if a[i - 1] == b[j - 1] { 2 } else { -1 };
            table[i * width + j] = diagonal.max(table[(i - 1) * width + j] - 1).max(table[i * width + j - 1] - 1);
        }
    }
}

#[test]
fn waves_cross_several_tiles() {
    matches_plain(|| {
        let (mut a, mut table) = (doubles(40 * 40), vec![0; 141 * 271]);
        gauss_seidel(18, 40, &mut a);
        align(&numbers(140, 4), &numbers(270, 4), &mut table);
        (a, table)
    });
}

#[test]
fn a_gpu_launches_for_each_diagonal_of_tiles() {
    let run = || align(&numbers(127, 4), &numbers(127, 4), &mut vec![0; 128 * 128]);
    counted(run, |launches| assert_eq!(launches.len(), 7));
}

#[offload]
fn local_alignment(a: &[u32], b: &[u32], table: &mut [i32]) -> (i32, [usize; 2], u32) {
    let (w, mut best, mut end, mut hits) = (b.len() + 1, 2, [0; 2], 0u32);
    for i in 1..=a.len() {
        for j in 1..w {
            let gap = table[(i - 1) * w + j].max(table[i * w + j - 1]).wrapping_sub(2);
            let score =
                table[(i - 1) * w + j - 1].wrapping_add(if a[i - 1] == b[j - 1] { 2 } else { -3 }).max(gap).max(0);
            table[i * w + j] = score;
            hits = hits.wrapping_add(u32::from(score > 3));
            if score > best {
                (best, end) = (score, [i, j]);
            }
        }
    }
    (best, end, hits)
}

#[test]
fn a_wave_finds_its_first_best_cell() {
    matches_plain(|| {
        [(0, 4), (1, 1), (5, 0), (70, 41), (150, 300)].map(|(n, m)| {
            let (all, mut table) = (numbers(n + m, 4), vec![0; (n + 1) * (m + 1)]);
            (local_alignment(&all[..n], &all[n..], &mut table), table)
        })
    });
}

/// The best split of each stretch, which also takes what its neighbours have found.
#[offload]
fn best_splits(n: usize, gains: &[u32], table: &mut [u32]) {
    for i in (0..n).rev() {
        for j in i + 1..n {
            table[i * n + j] = table[i * n + j].max(table[i * n + j - 1].wrapping_add(gains[j]));
            for k in i + 1..j {
                table[i * n + j] = table[i * n + j].max(table[i * n + k].wrapping_add(table[(k + 1) * n + j]));
            }
        }
    }
}

/// The same shape, with two operators that do not commute.
#[offload(best_effort)]
fn capped_splits(n: usize, table: &mut [u32]) {
    for i in (0..n).rev() {
        for j in i + 1..n {
            table[i * n + j] = table[i * n + j].min(table[i * n + j - 1]);
            for k in i + 1..j {
                table[i * n + j] = table[i * n + j].max(table[i * n + k].wrapping_add(table[(k + 1) * n + j]) % 97);
            }
        }
    }
}

#[test]
fn only_updates_that_commute_change_places() {
    matches_plain(|| {
        [2, 30, 140].map(|n| {
            let (mut a, mut b) = (numbers(n * n, 1000), numbers(n * n, 200));
            best_splits(n, &numbers(n, 50), &mut a);
            capped_splits(n, &mut b);
            (a, b)
        })
    });
}

#[offload]
fn paths_in_a_box(n: usize, m: usize, t: &mut [u32]) {
    for i in 1..n {
        for j in 1..n {
            for k in 1..m {
                let at = (i * n + j) * m + k;
                t[at] = t[at].wrapping_add(t[at - 1]).wrapping_add(t[at - m]) ^ t[at - n * m];
            }
        }
    }
}

#[test]
fn one_wave_goes_through_three_loops() {
    let run = |(n, m): (usize, usize)| {
        let mut t = numbers(n * n * m, 1000);
        paths_in_a_box(n, m, &mut t);
        t
    };
    matches_plain(|| [(2, 2), (35, 9), (3, 260)].map(run));
    counted(|| drop(run((31, 31))), |launches| assert_eq!(launches.len(), 3));
}

#[test]
fn a_sum_that_reads_the_old_value_of_its_own_element() {
    #[offload]
    fn run(n: usize, a: &mut [f64]) {
        for i in 0..n {
            for j in 0..n {
                let mut sum = a[i * n + j];
                for k in 0..i {
                    sum += 0.01 * a[i * n + k] * a[k * n + j];
                }
                a[i * n + j] = sum;
            }
        }
    }
    matches_plain(|| {
        [2, 19].map(|n| {
            let mut a = doubles(n * n);
            run(n, &mut a);
            a
        })
    });
}

#[test]
fn a_back_substitution_is_blocked_if_its_sums_may_be_reordered() {
    #[offload]
    fn solve(n: usize, m: usize, u: &[u32], b: &mut [u32]) {
        for i in (0..n).rev() {
            for j in 0..m {
                let sum = (i + 1..n).fold(0u32, |sum, k| sum.wrapping_add(u[i * n + k].wrapping_mul(b[k * m + j])));
                b[i * m + j] = b[i * m + j].wrapping_sub(sum) / 3;
            }
        }
    }
    let run = |n: usize, m: usize| {
        let mut b = numbers(n * m, 1000);
        solve(n, m, &numbers(n * n, 50), &mut b);
        b
    };
    matches_plain(|| [(0, 3), (1, 1), (16, 5), (71, 37)].map(|(n, m)| run(n, m)));
    assert!((2..=8).contains(&cpu_launches(|| drop(run(200, 100)))));
}

#[offload(reassociate)]
fn orthogonalise(m: usize, n: usize, a: &mut [u32], r: &mut [u32]) {
    for k in 0..n {
        r[k * n + k] = (0..m).fold(0u32, |sum, i| sum.wrapping_add(a[i * n + k].wrapping_pow(2)));
        for j in k + 1..n {
            r[k * n + j] = (0..m).fold(0u32, |sum, i| sum.wrapping_add(a[i * n + k].wrapping_mul(a[i * n + j])));
            for i in 0..m {
                a[i * n + j] ^= a[i * n + k].wrapping_mul(r[k * n + j]) / (r[k * n + k] | 1);
            }
        }
    }
}

#[test]
fn columns_that_change_all_later_ones_go_in_panels() {
    let run = |(m, n): (usize, usize)| {
        let (mut a, mut r) = (numbers(m * n, 100), vec![0; n * n]);
        orthogonalise(m, n, &mut a, &mut r);
        (a, r)
    };
    matches_plain(|| [(0, 3), (1, 1), (300, 21)].map(run));
    counted(|| drop(run((50, 32))), |launches| assert_eq!(launches.len(), 7));
}

#[test]
fn waves_on_a_gpu_take_few_launches_and_waste_few_bytes() {
    let check = |most: usize, least: f64| {
        move |launches: &[_]| {
            assert!(
                launches.len() <= most && share_used(launches) > least,
                "{} {}",
                launches.len(),
                share_used(launches)
            );
        }
    };
    counted(|| gauss_seidel(16, 96, &mut doubles(96 * 96)), check(14, 0.8));
    counted(|| best_splits(160, &numbers(160, 50), &mut numbers(160 * 160, 1000)), check(12, 0.8));
}
