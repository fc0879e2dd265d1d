//! The shortest paths between all pairs of nodes.

use crate::arrays::Array;
use crate::inputs::Inputs;
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn floyd_warshall(n: usize, path: &mut Array<i32>) {
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                path[i * n + j] = path[i * n + j].min(path[i * n + k] + path[k * n + j]);
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([180], [2800], [701]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(n * n, 1000),);
    Problem::new(&[n], 2 * n * n * n, arrays, move |(path,)| floyd_warshall(n, path))
}
