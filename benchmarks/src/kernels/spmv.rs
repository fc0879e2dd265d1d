//! `y = A x` for a matrix in compressed sparse rows, with 16 entries a row on average, scattered near the diagonal.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn spmv(n: usize, starts: &Array<u32>, columns: &Array<u32>, values: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    for i in 0..n {
        let mut sum = 0.0;
        for at in starts[i] as usize..starts[i + 1] as usize {
            sum += values[at] * x[columns[at] as usize];
        }
        y[i] = sum;
    }
}

fn with_rayon(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
    use rayon::prelude::*;

    y.par_iter_mut().zip(starts.par_windows(2)).with_min_len(1 << 10).for_each(|(y, ends)| {
        let row = ends[0] as usize..ends[1] as usize;
        *y = values[row.clone()].iter().zip(&columns[row]).map(|(value, &column)| value * x[column as usize]).sum();
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([1000], [1 << 20], [200_003]);
    let mut inputs = Inputs::new();
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for (row, &length) in inputs.integers::<u8>(n, 33).iter().enumerate() {
        let offsets = inputs.integers::<u32>(length.into(), 8192);
        columns.extend(offsets.iter().map(|offset| (row as u32 + offset) % n as u32));
        starts.push(columns.len() as u32);
    }
    let entries = columns.len();
    let arrays = (starts.into(), columns.into(), inputs.f32s(entries), inputs.f32s(n), zeros(n));
    Problem::new(&[n], 2 * entries, arrays, move |(starts, columns, values, x, y)| {
        spmv(n, starts, columns, values, x, y)
    })
    .rayon(move |(starts, columns, values, x, y)| with_rayon(starts, columns, values, x, y))
    .tolerance(1e-5)
}
