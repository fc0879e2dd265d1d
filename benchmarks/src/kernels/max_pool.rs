//! The largest byte in each 3 by 3 window, at a stride of two, for an `h` by `w` result.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn max_pool(h: usize, w: usize, image: &Array<u8>, out: &mut Array<u8>) {
    for y in 0..h {
        for x in 0..w {
            let mut largest = 0;
            for i in 0..3 {
                for j in 0..3 {
                    largest = image[(2 * y + i) * (2 * w + 1) + 2 * x + j].max(largest);
                }
            }
            out[y * w + x] = largest;
        }
    }
}

fn with_rayon(w: usize, image: &[u8], out: &mut [u8]) {
    use rayon::prelude::*;

    let stride = 2 * w + 1;
    out.par_chunks_mut(w).enumerate().with_min_len(8).for_each_init(
        || vec![0; stride],
        |tallest, (y, out)| {
            let [a, b, c] = [0, 1, 2].map(|i| &image[(2 * y + i) * stride..][..stride]);
            tallest.iter_mut().enumerate().for_each(|(x, to)| *to = a[x].max(b[x]).max(c[x]));
            let pairs = tallest.as_chunks::<2>().0.iter().zip(tallest[1..].as_chunks::<2>().0);
            out.iter_mut().zip(pairs).for_each(|(to, (left, right))| *to = left[0].max(left[1]).max(right[1]));
        },
    );
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [h, w] = size.pick([90, 110], [3000, 4000], [1001, 1203]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers((2 * h + 1) * (2 * w + 1), 256), zeros(h * w));
    Problem::new(&[h, w], 9 * h * w, arrays, move |(image, out)| max_pool(h, w, image, out))
        .rayon(move |(image, out)| with_rayon(w, image, out))
}
