//! The brightness of each pixel of an interleaved RGB image.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn grey(n: usize, rgb: &Array<u8>, out: &mut Array<u8>) {
    for i in 0..n {
        out[i] = ((77 * rgb[3 * i] as u32 + 150 * rgb[3 * i + 1] as u32 + 29 * rgb[3 * i + 2] as u32) >> 8) as u8;
    }
}

fn with_rayon(rgb: &[u8], out: &mut [u8]) {
    use rayon::prelude::*;

    out.par_chunks_mut(1 << 15).zip(rgb.as_chunks::<3>().0.par_chunks(1 << 15)).for_each(|(out, rgb)| {
        for (to, &[r, g, b]) in out.iter_mut().zip(rgb) {
            *to = ((77 * u32::from(r) + 150 * u32::from(g) + 29 * u32::from(b)) >> 8) as u8;
        }
    });
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([10_000], [1 << 24], [3_000_017]);
    let mut inputs = Inputs::new();
    let arrays = (inputs.integers(3 * n, 256), zeros(n));
    Problem::new(&[n], 6 * n, arrays, move |(rgb, out)| grey(n, rgb, out)).rayon(move |(rgb, out)| with_rayon(rgb, out))
}
