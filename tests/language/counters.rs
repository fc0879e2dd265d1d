//! Iterators and counters that are small machines.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{LEN, filled};

#[test]
fn an_inclusive_range_in_steps() {
    #[offload]
    fn odd(n: usize, out: &mut [usize]) {
        #[parallel]
        for i in (1..=n).step_by(2) {
            out[i] = i * i;
        }
    }
    #[offload]
    fn multiples(step: usize, n: usize, out: &mut [bool]) {
        #[parallel]
        for i in (step * step..=n).step_by(step) {
            out[i] = true;
        }
    }
    #[offload]
    fn to_the_end(low: i8, out: &mut [i8]) {
        #[parallel]
        for (o, i) in out.iter_mut().zip((low..=i8::MAX).step_by(3)) {
            *o = i;
        }
    }
    matches_plain(|| {
        (
            [0, 1, 2, LEN - 2, LEN - 1].map(|n| filled(LEN, |out| odd(n, out))),
            [(1, 70), (2, 70), (3, 69), (8, 64), (9, 70)].map(|(step, n)| filled(LEN, |out| multiples(step, n, out))),
            [-128, 0, 1, 125, 127].map(|low| filled(100, |out| to_the_end(low, out))),
        )
    });
}

#[test]
fn counters_that_carry() {
    #[offload]
    fn early(width: usize, height: usize, out: &mut [[usize; 3]]) {
        let (mut x, mut y, mut z) = (0, 0, 0);
        #[parallel]
        for o in out.iter_mut() {
            *o = [x, y, z];
            x += 1;
            if x == width {
                (x, y) = (0, y + 1);
                if y == height {
                    (y, z) = (0, z + 1);
                }
            }
        }
    }
    #[offload]
    fn late(width: i32, out: &mut [i32]) -> (i32, i32) {
        let (mut x, mut y) = (0, 0);
        #[parallel]
        for o in out.iter_mut() {
            if x >= width {
                (x, y) = (0, y + 1);
            }
            *o = x * 100 + y;
            x += 1;
        }
        (x, y)
    }
    matches_plain(|| {
        let shapes = [(4, 3, 60), (1, 1, 9), (4, 3, 61), (0, 3, 9), (5, 0, 20), (4, 3, 0)];
        shapes.map(|(width, height, len)| {
            let mut out = vec![0; len];
            (filled(len, |out| early(width, height, out)), late(width as i32, &mut out), out)
        })
    });
}

#[test]
fn a_counter_behind_a_subscript_that_proves_constant() {
    #[offload]
    fn run(steps: usize, out: &mut [usize]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let (mut digits, mut at, mut step) = ([0, 0], 1, 0);
            while step < steps {
                *o += digits[1] * i;
                digits[at] += 3;
                at = at * 2 - 1;
                at = at.min(1);
                step += 1;
            }
            let (mut digits, mut at, by) = ([0, 0], 1, steps - steps);
            for _ in 0..steps {
                *o += digits[1];
                digits[at] += 5;
                at += by;
            }
        }
    }
    matches_plain(|| {
        let mut out = [0; 70];
        run(9, &mut out);
        out
    });
}
