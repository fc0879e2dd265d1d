//! LU and Cholesky factorisations in place, and a triangular solve for many right-hand sides.

use offload_rt::offload;

use crate::harness::{Family, Job, Scale, data};

#[offload(reassociate)]
fn lu(n: usize, a: &mut [f64]) {
    for k in 0..n {
        for i in k + 1..n {
            a[i * n + k] /= a[k * n + k];
            for j in k + 1..n {
                a[i * n + j] -= a[i * n + k] * a[k * n + j];
            }
        }
    }
}

#[offload(reassociate)]
fn lu_doolittle(n: usize, a: &mut [f64]) {
    for i in 0..n {
        for j in 0..i {
            let mut sum = 0.0;
            for k in 0..j {
                sum += a[i * n + k] * a[k * n + j];
            }
            a[i * n + j] = (a[i * n + j] - sum) / a[j * n + j];
        }
        for j in i..n {
            let mut sum = 0.0;
            for k in 0..i {
                sum += a[i * n + k] * a[k * n + j];
            }
            a[i * n + j] -= sum;
        }
    }
}

#[offload(reassociate)]
fn lu_factor_in_let(n: usize, a: &mut [f64]) {
    for k in 0..n {
        let pivot = a[k * n + k];
        for i in k + 1..n {
            let factor = a[i * n + k] / pivot;
            a[i * n + k] = factor;
            for j in k + 1..n {
                a[i * n + j] -= factor * a[k * n + j];
            }
        }
    }
}

#[offload(reassociate)]
fn lu_split_rows(n: usize, a: &mut [f64]) {
    for k in 0..n {
        let (done, rest) = a.split_at_mut((k + 1) * n);
        let pivot_row = &done[k * n..];
        for row in rest.chunks_exact_mut(n) {
            let factor = row[k] / pivot_row[k];
            row[k] = factor;
            for (x, p) in row[k + 1..].iter_mut().zip(&pivot_row[k + 1..]) {
                *x -= factor * p;
            }
        }
    }
}

#[offload(reassociate)]
fn cholesky(n: usize, a: &mut [f64]) {
    for i in 0..n {
        for j in 0..i {
            for k in 0..j {
                a[i * n + j] -= a[i * n + k] * a[j * n + k];
            }
            a[i * n + j] /= a[j * n + j];
        }
        for k in 0..i {
            a[i * n + i] -= a[i * n + k] * a[i * n + k];
        }
        a[i * n + i] = a[i * n + i].sqrt();
    }
}

#[offload(reassociate)]
fn cholesky_by_columns(n: usize, a: &mut [f64]) {
    for j in 0..n {
        let mut diagonal = a[j * n + j];
        for k in 0..j {
            diagonal -= a[j * n + k] * a[j * n + k];
        }
        a[j * n + j] = diagonal.sqrt();
        for i in j + 1..n {
            let mut sum = a[i * n + j];
            for k in 0..j {
                sum -= a[i * n + k] * a[j * n + k];
            }
            a[i * n + j] = sum / a[j * n + j];
        }
    }
}

#[offload(reassociate)]
fn cholesky_right_looking(n: usize, a: &mut [f64]) {
    for k in 0..n {
        a[k * n + k] = a[k * n + k].sqrt();
        for i in k + 1..n {
            a[i * n + k] /= a[k * n + k];
        }
        for i in k + 1..n {
            for j in k + 1..=i {
                a[i * n + j] -= a[i * n + k] * a[j * n + k];
            }
        }
    }
}

#[offload(reassociate)]
fn cholesky_diagonal_test(n: usize, a: &mut [f64]) {
    for i in 0..n {
        for j in 0..=i {
            let mut sum = 0.0;
            for k in 0..j {
                sum += a[i * n + k] * a[j * n + k];
            }
            if i == j {
                a[i * n + j] = (a[i * n + i] - sum).sqrt();
            } else {
                a[i * n + j] = (a[i * n + j] - sum) / a[j * n + j];
            }
        }
    }
}

#[offload(reassociate)]
fn cholesky_iterator_sum(n: usize, a: &mut [f64]) {
    for i in 0..n {
        for j in 0..i {
            let sum: f64 = a[i * n..i * n + j].iter().zip(&a[j * n..j * n + j]).map(|(x, y)| x * y).sum();
            a[i * n + j] = (a[i * n + j] - sum) / a[j * n + j];
        }
        let squares: f64 = a[i * n..i * n + i].iter().map(|x| x * x).sum();
        a[i * n + i] = (a[i * n + i] - squares).sqrt();
    }
}

#[offload(reassociate)]
fn solve(n: usize, m: usize, l: &[f64], b: &mut [f64]) {
    for i in 0..n {
        for j in 0..m {
            let mut sum = b[i * m + j];
            for k in 0..i {
                sum -= l[i * n + k] * b[k * m + j];
            }
            b[i * m + j] = sum / l[i * n + i];
        }
    }
}

#[offload(reassociate)]
fn solve_by_columns(n: usize, m: usize, l: &[f64], b: &mut [f64]) {
    for k in 0..n {
        for j in 0..m {
            b[k * m + j] /= l[k * n + k];
        }
        for i in k + 1..n {
            for j in 0..m {
                b[i * m + j] -= l[i * n + k] * b[k * m + j];
            }
        }
    }
}

#[offload(reassociate)]
fn solve_backwards(n: usize, m: usize, u: &[f64], b: &mut [f64]) {
    for i in (0..n).rev() {
        for j in 0..m {
            let mut sum = b[i * m + j];
            for k in i + 1..n {
                sum -= u[i * n + k] * b[k * m + j];
            }
            b[i * m + j] = sum / u[i * n + i];
        }
    }
}

/// Symmetric with a dominant diagonal, so it is positive definite and needs no pivoting.
fn matrix(n: usize) -> Vec<f64> {
    let values = data(n * n, 1);
    let element = |i: usize, j: usize| if i == j { 2.0 * n as f64 } else { values[i.min(j) * n + i.max(j)].into() };
    (0..n * n).map(|at| element(at / n, at % n)).collect()
}

fn job(scale: Scale, factorise: fn(usize, &mut [f64])) -> Job {
    let n = scale.pick(700, 120);
    Job::new([matrix(n)], move |[a]| factorise(n, a))
}

fn solve_job(scale: Scale, solve: fn(usize, usize, &[f64], &mut [f64])) -> Job {
    let (n, m) = scale.pick((600, 500), (120, 100));
    let (triangles, b) = (matrix(n), data(n * m, 2).into_iter().map(f64::from).collect());
    Job::new([b], move |[b]| solve(n, m, &triangles, b))
}

pub fn families() -> Vec<Family> {
    vec![
        Family {
            name: "lu",
            tolerance: 1e-11,
            spellings: vec![
                ("textbook", |s| job(s, lu)),
                ("doolittle", |s| job(s, lu_doolittle)),
                ("factor_in_let", |s| job(s, lu_factor_in_let)),
                ("split_rows", |s| job(s, lu_split_rows)),
            ],
        },
        Family {
            name: "cholesky",
            tolerance: 1e-11,
            spellings: vec![
                ("textbook", |s| job(s, cholesky)),
                ("by_columns", |s| job(s, cholesky_by_columns)),
                ("right_looking", |s| job(s, cholesky_right_looking)),
                ("diagonal_test", |s| job(s, cholesky_diagonal_test)),
                ("iterator_sum", |s| job(s, cholesky_iterator_sum)),
            ],
        },
        Family {
            name: "solve",
            tolerance: 1e-11,
            spellings: vec![
                ("textbook", |s| solve_job(s, solve)),
                ("by_columns", |s| solve_job(s, solve_by_columns)),
                ("backwards", |s| solve_job(s, solve_backwards)),
            ],
        },
    ]
}
