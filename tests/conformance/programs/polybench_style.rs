//! PolyBench-style rank update, LU and Jacobi sweeps on const-generic nested arrays with a type alias
//! tolerance: 0

use offload_rt::offload;

type Real = f64;

#[offload]
fn rank_update<const N: usize, const K: usize>(alpha: Real, beta: Real, c: &mut [[Real; N]; N], a: &[[Real; K]; N]) {
    for i in 0..N {
        for j in 0..N {
            c[i][j] *= beta;
            for k in 0..K {
                c[i][j] += alpha * a[i][k] * a[j][k];
            }
        }
    }
}

#[offload]
fn factor_lu<const N: usize>(n: usize, m: &mut [[Real; N]; N]) {
    for k in 0..n {
        for i in (k + 1)..n {
            m[i][k] /= m[k][k];
            for j in (k + 1)..n {
                m[i][j] -= m[i][k] * m[k][j];
            }
        }
    }
}

#[offload]
fn smooth<const N: usize>(steps: usize, u: &mut [[Real; N]; N], v: &mut [[Real; N]; N]) {
    for _ in 0..steps {
        for i in 1..(N - 1) {
            for j in 1..(N - 1) {
                v[i][j] = 0.5 * u[i][j] + 0.125 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
            }
        }
        for i in 1..(N - 1) {
            for j in 1..(N - 1) {
                u[i][j] = v[i][j];
            }
        }
    }
}

fn case<const N: usize, const K: usize>(r: &mut Vec<f64>) {
    use std::array::from_fn;
    let a: [[Real; K]; N] = from_fn(|i| from_fn(|k| 1.0 + ((i * 5 + k * 3) % 11) as Real / 11.0));
    let mut c: [[Real; N]; N] =
        from_fn(|i| from_fn(|j| if i == j { 40.0 * (N * K) as Real } else { 1.0 + (i % 3) as Real }));
    rank_update(1.5, 1.2, &mut c, &a);
    r.extend(c.iter().flatten());
    let mut lu = c;
    factor_lu(N, &mut lu);
    r.extend(lu.iter().flatten());
    smooth(7, &mut c, &mut [[0.0; N]; N]);
    r.extend(c.iter().flatten());
}

pub fn run() -> Vec<f64> {
    let mut r = Vec::new();
    case::<3, 1>(&mut r);
    case::<32, 20>(&mut r);
    case::<67, 45>(&mut r);
    r
}
