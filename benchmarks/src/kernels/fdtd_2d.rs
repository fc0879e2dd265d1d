//! Maxwell's equations in two dimensions, by finite differences in the time domain.

use crate::arrays::Array;
use crate::inputs::Inputs;
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn fdtd_2d(
    steps: usize,
    nx: usize,
    ny: usize,
    ex: &mut Array<f64>,
    ey: &mut Array<f64>,
    hz: &mut Array<f64>,
    source: &Array<f64>,
) {
    for t in 0..steps {
        for j in 0..ny {
            ey[j] = source[t];
        }
        for i in 1..nx {
            for j in 0..ny {
                ey[i * ny + j] -= 0.5 * (hz[i * ny + j] - hz[(i - 1) * ny + j]);
            }
        }
        for i in 0..nx {
            for j in 1..ny {
                ex[i * ny + j] -= 0.5 * (hz[i * ny + j] - hz[i * ny + j - 1]);
            }
        }
        for i in 0..nx - 1 {
            for j in 0..ny - 1 {
                hz[i * ny + j] -= 0.7 * (ex[i * ny + j + 1] - ex[i * ny + j] + ey[(i + 1) * ny + j] - ey[i * ny + j]);
            }
        }
    }
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [steps, nx, ny] = size.pick([40, 60, 80], [500, 1000, 1200], [101, 501, 603]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f64s(nx * ny), inputs.f64s(nx * ny), inputs.f64s(nx * ny), inputs.f64s(steps));
    Problem::new(&[steps, nx, ny], 11 * steps * nx * ny, arrays, move |(ex, ey, hz, source)| {
        fdtd_2d(steps, nx, ny, ex, ey, hz, source)
    })
}
