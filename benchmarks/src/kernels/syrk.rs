//! The lower triangle of `C = alpha A A' + beta C`.

use crate::arrays::Array;
use crate::inputs::{ALPHA, BETA, Inputs};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn syrk(m: usize, n: usize, alpha: f64, beta: f64, c: &mut Array<f64>, a: &Array<f64>) {
    for i in 0..n {
        for j in 0..=i {
            c[i * n + j] *= beta;
        }
        for k in 0..m {
            for j in 0..=i {
                c[i * n + j] += alpha * a[i * m + k] * a[j * m + k];
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([60, 80], [1000, 1200], [501, 603]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(n * n), inputs.f64s(n * m));
    Problem::new(&[m, n], n * n * m, arrays, move |(c, a)| syrk(m, n, ALPHA, BETA, c, a))
}
