//! One generation of Conway's game on a torus.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn life(h: usize, w: usize, cells: &Array<u8>, next: &mut Array<u8>) {
    for y in 0..h {
        for x in 0..w {
            let mut alive = 0;
            for i in 0..3 {
                for j in 0..3 {
                    alive += cells[(y + h + i - 1) % h * w + (x + w + j - 1) % w];
                }
            }
            next[y * w + x] = (alive == 3 || (alive == 4 && cells[y * w + x] == 1)) as u8;
        }
    }
}

fn with_rayon(h: usize, w: usize, cells: &[u8], next: &mut [u8]) {
    use rayon::prelude::*;

    next.par_chunks_mut(w).enumerate().with_min_len(8).for_each_init(
        || vec![0; w + 2],
        |columns, (y, next)| {
            let [a, b, c] = [h - 1, 0, 1].map(|i| &cells[(y + i) % h * w..][..w]);
            columns[1..=w].iter_mut().enumerate().for_each(|(x, to)| *to = a[x] + b[x] + c[x]);
            (columns[0], columns[w + 1]) = (columns[w], columns[1]);
            for ((to, near), &own) in next.iter_mut().zip(columns.windows(3)).zip(b) {
                let alive = near[0] + near[1] + near[2];
                *to = u8::from((alive == 3) | ((alive == 4) & (own == 1)));
            }
        },
    );
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [h, w] = size.pick([100, 120], [4096, 4096], [1501, 2003]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(h * w, 2), zeros(h * w));
    Problem::new(&[h, w], 10 * h * w, arrays, move |(cells, next)| life(h, w, cells, next))
        .rayon(move |(cells, next)| with_rayon(h, w, cells, next))
}
