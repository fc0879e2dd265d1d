//! Nussinov's table of the most base pairs in each stretch of an RNA sequence.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn nussinov(n: usize, bases: &Array<u8>, table: &mut Array<i32>) {
    for i in (0..n).rev() {
        for j in i + 1..n {
            let pair = if i + 1 < j && bases[i] + bases[j] == 3 { 1 } else { 0 };
            table[i * n + j] = table[i * n + j].max(table[i * n + j - 1]);
            table[i * n + j] = table[i * n + j].max(table[(i + 1) * n + j]);
            table[i * n + j] = table[i * n + j].max(table[(i + 1) * n + j - 1] + pair);
            for k in i + 1..j {
                table[i * n + j] = table[i * n + j].max(table[i * n + k] + table[(k + 1) * n + j]);
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([180], [2500], [901]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(n, 4), zeros(n * n));
    Problem::new(&[n], n * n * n / 3, arrays, move |(bases, table)| nussinov(n, bases, table))
}
