//! Functions of `f32`s keep to the units that every GPU has plenty of.

use offload_rt::offload;
use offload_suite::{Process, everywhere, launches};

use super::floats;

#[offload(fast_math)]
fn quick(xs: &[f32], out: &mut [[f32; 5]]) {
    for (ys, x) in out.iter_mut().zip(xs) {
        *ys = [x.exp(), x.abs().ln(), x.sin(), x.cos(), x.tanh()];
    }
}

#[offload]
fn rare(xs: &[f32], out: &mut [[f32; 9]]) {
    for (ys, x) in out.iter_mut().zip(xs) {
        let huge = x * 1e20;
        *ys =
            [x.sinh(), x.cosh(), x.asinh(), (x + 2.0).acosh(), x.atanh(), x.cbrt(), huge.sin(), huge.cos(), huge.tan()];
    }
}

#[test]
fn fast_math_is_close_for_small_and_large_arguments() {
    everywhere(|_| {
        for scale in [1e-6, 0.2, 3.0, 80.0] {
            let xs = Vec::from_iter(floats(500).into_iter().map(|x| x * scale));
            let mut out = vec![[0.0; 5]; xs.len()];
            quick(&xs, &mut out);
            for (ys, x) in out.iter().zip(xs) {
                let expected = [(x.exp(), 0.0), (x.abs().ln(), 1.0), (x.sin(), 1.0), (x.cos(), 1.0), (x.tanh(), 0.0)];
                assert!(
                    ys.iter().zip(expected).all(|(y, (e, least))| (y - e).abs() <= 2e-5 * e.abs().max(least)),
                    "{x}: {ys:?}"
                );
            }
        }
    });
}

#[test]
fn fast_math_takes_a_few_instructions_for_each_function() {
    Process::simulator().counted().run(|| {
        quick(&floats(4096), &mut vec![[0.0; 5]; 4096]);
        let launch = &launches()[0];
        let arithmetic = launch.count("instructions.float") + launch.count("instructions.fma");
        assert!(arithmetic <= 25 * 4096, "{arithmetic}");
    });
}

#[test]
fn none_computes_with_doubles() {
    Process::simulator().counted().env("OFFLOAD_SIM_SAMPLE", "1000000").run(|| {
        rare(&floats(64), &mut [[0.0; 9]; 64]);
        let launch = &launches()[0];
        assert!(launch.count("instructions.fma") > 0 && launch.count("effort.doubles") == 0);
    });
}
