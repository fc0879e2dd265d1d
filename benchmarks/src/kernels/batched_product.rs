//! `C = A' B` for each of a batch of byte matrices, summed in 32 bits.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn batched_product(batch: usize, m: usize, n: usize, k: usize, a: &Array<u8>, b: &Array<u8>, c: &mut Array<i32>) {
    for p in 0..batch {
        for i in 0..m {
            for j in 0..n {
                let mut sum = 0;
                for l in 0..k {
                    sum += a[(p * k + l) * m + i] as i32 * b[(p * k + l) * n + j] as i32;
                }
                c[(p * m + i) * n + j] = sum;
            }
        }
    }
}

fn with_rayon(m: usize, n: usize, k: usize, a: &[u8], b: &[u8], c: &mut [i32]) {
    use rayon::prelude::*;

    c.par_chunks_mut(n).enumerate().with_min_len(8).for_each(|(row, c)| {
        let (p, i) = (row / m, row % m);
        c.fill(0);
        for (l, b) in b[p * k * n..][..k * n].chunks_exact(n).enumerate() {
            let a = i32::from(a[(p * k + l) * m + i]);
            c.iter_mut().zip(b).for_each(|(c, &b)| *c += a * i32::from(b));
        }
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [batch, m, n, k] = size.pick([4, 24, 28, 32], [64, 192, 256, 320], [17, 101, 131, 151]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(batch * k * m, 256), inputs.integers(batch * k * n, 256), zeros(batch * m * n));
    Problem::new(&[batch, m, n, k], 2 * batch * m * n * k, arrays, move |(a, b, c)| {
        batched_product(batch, m, n, k, a, b, c)
    })
    .rayon(move |(a, b, c)| with_rayon(m, n, k, a, b, c))
}
