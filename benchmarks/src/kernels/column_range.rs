//! The difference between the largest and the least element of each column.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn column_range(m: usize, n: usize, a: &Array<i32>, range: &mut Array<i32>) {
    for j in 0..n {
        let (mut least, mut largest) = (i32::MAX, 0);
        for i in 0..m {
            least = least.min(a[i * n + j]);
            largest = a[i * n + j].max(largest);
        }
        range[j] = largest - least;
    }
}

fn with_rayon(n: usize, a: &[i32], range: &mut [i32]) {
    use rayon::prelude::*;

    const BAND: usize = 1024;
    range.par_chunks_mut(BAND).enumerate().for_each(|(band, range)| {
        let (mut least, mut largest) = ([i32::MAX; BAND], [0; BAND]);
        for row in a.chunks_exact(n) {
            for ((least, largest), &value) in least.iter_mut().zip(&mut largest).zip(&row[band * BAND..]) {
                (*least, *largest) = (value.min(*least), value.max(*largest));
            }
        }
        range.iter_mut().enumerate().for_each(|(j, to)| *to = largest[j] - least[j]);
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [m, n] = size.pick([100, 120], [4096, 4096], [1501, 2003]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(m * n, 1 << 30), zeros(n));
    Problem::new(&[m, n], 2 * m * n, arrays, move |(a, range)| column_range(m, n, a, range))
        .rayon(move |(a, range)| with_rayon(n, a, range))
}
