//! The number of differing bits between each of `m` codes and each of `n` others, of `k` words each.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn hamming(m: usize, n: usize, k: usize, a: &Array<u32>, b: &Array<u32>, c: &mut Array<u32>) {
    for i in 0..m {
        for j in 0..n {
            c[i * n + j] = 0;
            for l in 0..k {
                c[i * n + j] += (a[i * k + l] ^ b[j * k + l]).count_ones();
            }
        }
    }
}

fn with_rayon(n: usize, k: usize, a: &[u32], b: &[u32], c: &mut [u32]) {
    use rayon::prelude::*;

    c.par_chunks_mut(n).zip(a.par_chunks(k)).for_each(|(c, a)| {
        for (c, b) in c.iter_mut().zip(b.chunks_exact(k)) {
            *c = a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum();
        }
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n, k] = size.pick([60, 70, 16], [2000, 2200, 64], [1001, 1103, 33]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(m * k, 1 << 32), inputs.integers(n * k, 1 << 32), zeros(m * n));
    Problem::new(&[m, n, k], 3 * m * n * k, arrays, move |(a, b, c)| hamming(m, n, k, a, b, c))
        .rayon(move |(a, b, c)| with_rayon(n, k, a, b, c))
}
