//! The gravitational acceleration of each body by all the others.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn nbody(
    n: usize,
    x: &Array<f32>,
    y: &Array<f32>,
    z: &Array<f32>,
    mass: &Array<f32>,
    ax: &mut Array<f32>,
    ay: &mut Array<f32>,
    az: &mut Array<f32>,
) {
    for i in 0..n {
        let (mut sx, mut sy, mut sz) = (0.0, 0.0, 0.0);
        for j in 0..n {
            let (dx, dy, dz) = (x[j] - x[i], y[j] - y[i], z[j] - z[i]);
            let squared = dx * dx + dy * dy + dz * dz + 0.01;
            let pull = mass[j] / (squared * squared.sqrt());
            sx += dx * pull;
            sy += dy * pull;
            sz += dz * pull;
        }
        ax[i] = sx;
        ay[i] = sy;
        az[i] = sz;
    }
}

fn with_rayon(n: usize, x: &[f32], y: &[f32], z: &[f32], mass: &[f32], ax: &mut [f32], ay: &mut [f32], az: &mut [f32]) {
    use rayon::prelude::*;

    // A block of bodies is innermost, so that the compiler can vectorise without reordering a sum.
    const BLOCK: usize = 64;
    (ax.par_chunks_mut(BLOCK), ay.par_chunks_mut(BLOCK), az.par_chunks_mut(BLOCK))
        .into_par_iter()
        .enumerate()
        .for_each(|(block, (ax, ay, az))| {
            let [own_x, own_y, own_z] =
                [x, y, z].map(|all| std::array::from_fn::<_, BLOCK, _>(|i| all[(block * BLOCK + i).min(n - 1)]));
            let [mut sx, mut sy, mut sz] = [[0.0; BLOCK]; 3];
            for j in 0..n {
                for i in 0..BLOCK {
                    let (dx, dy, dz) = (x[j] - own_x[i], y[j] - own_y[i], z[j] - own_z[i]);
                    let squared = dx * dx + dy * dy + dz * dz + 0.01;
                    let pull = mass[j] / (squared * squared.sqrt());
                    sx[i] += dx * pull;
                    sy[i] += dy * pull;
                    sz[i] += dz * pull;
                }
            }
            for (to, from) in [(ax, sx), (ay, sy), (az, sz)] {
                to.copy_from_slice(&from[..to.len()]);
            }
        });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([256], [16_384], [4099]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.f32s(n), inputs.f32s(n), inputs.f32s(n), inputs.f32s(n), zeros(n), zeros(n), zeros(n));
    Problem::new(&[n], 19 * n * n, arrays, move |(x, y, z, mass, ax, ay, az)| nbody(n, x, y, z, mass, ax, ay, az))
        .rayon(move |(x, y, z, mass, ax, ay, az)| with_rayon(n, x, y, z, mass, ax, ay, az))
        .tolerance(1e-3)
}
