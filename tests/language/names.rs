//! Names mean to a kernel what they mean to rustc, or the loop stays plain.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::fallback::stays_plain;
use crate::{LEN, filled, ints};

mod first {
    pub const STEP: i32 = 1;

    pub fn bump(x: i32) -> i32 {
        x + STEP
    }

    pub mod inner {
        pub fn bump(x: i32) -> i32 {
            super::bump(x) * 3
        }
    }
}

mod second {
    pub use super::first::inner::bump as triple;

    const STEP: i32 = 20;

    #[cfg(windows)]
    pub fn bump(x: i32) -> i32 {
        x
    }

    #[cfg(not(windows))]
    pub fn bump(x: i32) -> i32 {
        x + STEP
    }
}

#[test]
fn modules_renames_globs_and_cfg() {
    use self::first::{self as one, STEP as ONE};
    use second::*;
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for i in 0..xs.len() {
            out[i] = bump(xs[i]) * one::bump(xs[i]) + triple(ONE) + crate::names::first::STEP;
            #[cfg(windows)]
            println!("never");
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn shadowing() {
    use first::*;
    #[allow(non_camel_case_types)]
    type u16 = i8;
    struct Vec(i32);
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        let scale = xs[0];
        let scaled = move |x: i32| x * scale;
        let scale = 7;
        #[parallel]
        for i in 0..xs.len() {
            let before = bump(scaled(xs[i]));
            {
                out[i] = bump(before) + scale;
                fn bump(x: i32) -> i32 {
                    -x
                }
            }
            let bump = |x: i32| Vec(x * STEP * 9).0 as u16;
            out[i] += bump(xs[i]) as i32;
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn a_trait_method_against_an_inherent_one() {
    #[derive(Clone, Copy)]
    struct Level(i32);
    impl Level {
        fn value(&self) -> i32 {
            self.0
        }
        fn twice(self) -> i32 {
            self.0 * 2
        }
    }
    trait Measure: Copy {
        fn value(self) -> i32 {
            1000
        }
        fn twice(self) -> i32 {
            2000
        }
        fn abs(self) -> i32 {
            3000
        }
    }
    impl Measure for Level {}
    impl Measure for i32 {}
    fn generic<M: Measure>(measure: M) -> i32 {
        measure.twice() + measure.abs()
    }
    #[offload]
    fn run(xs: &[i32], out: &mut [[i32; 6]]) {
        #[parallel]
        for i in 0..xs.len() {
            let level = Level(xs[i]);
            out[i] = [level.value(), (&level).value(), level.twice(), xs[i].abs(), generic(level), generic(xs[i])];
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn items_that_a_macro_makes() {
    macro_rules! scalers {
        ($($name:ident $factor:literal)*) => {$(
            struct $name;
            impl $name {
                fn apply(x: i32) -> i32 {
                    x * $factor
                }
            }
        )*};
    }
    scalers!(Double 2 Triple 3);
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for i in 0..xs.len() {
            out[i] = Double::apply(Triple::apply(xs[i]) + 1);
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn a_method_of_std_beats_a_trait_of_the_users() {
    #[allow(dead_code)]
    trait Sorted {
        fn is_sorted_by_key(&self, _: fn(&i32) -> i32) -> bool {
            false
        }
    }
    impl Sorted for [i32] {}
    #[offload(best_effort)]
    fn run(xs: &[i32], out: &mut [bool]) {
        for i in 0..xs.len() {
            out[i] = xs[i..].is_sorted_by_key(|x| -x);
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn a_name_that_an_outside_glob_may_hold() {
    #[allow(dead_code)]
    fn black_box(x: i32) -> i32 {
        x + 1
    }
    #[offload(best_effort)]
    fn run(xs: &[i32], out: &mut [i32]) {
        use std::hint::*;
        for i in 0..xs.len() {
            out[i] = black_box(xs[i]);
        }
    }
    stays_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn the_prelude_beside_an_outside_glob() {
    use offload_suite::*;
    #[offload]
    fn run(xs: &Vec<i32>) -> Vec<Option<i32>> {
        (0..xs.len()).map(|i| if xs[i] > 0 { Some(i32::from(xs[i] as u8)) } else { None }).collect()
    }
    matches_plain(|| run(&ints(LEN)));
}

#[test]
#[allow(unused_assignments)]
fn variables_that_are_declared_before_they_are_assigned() {
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) -> i32 {
        let (mut i, mut t): (usize, i32);
        let mut j: usize;
        let mut sum: i32;
        let mut square;
        t = 0;
        #[parallel]
        for k in 0..out.len() {
            (sum, j) = (0, 0);
            while j < k {
                square = xs[j] * xs[j];
                (sum, j) = (sum + square, j + 1);
            }
            out[k] = sum;
        }
        i = 0;
        #[parallel]
        while i < out.len() {
            sum = out[i] % 7;
            (t, out[i]) = (sum, sum * sum);
            i += 1;
        }
        sum = 5;
        sum + t
    }
    matches_plain(|| {
        let mut out = [0; LEN];
        (run(&ints(LEN), &mut out), out)
    });
}
