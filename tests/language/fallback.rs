//! What kernels do not accept stays plain Rust, in place.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt::{Debug, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, Ordering};

use offload_rt::{Device, offload, record, with_device};
use offload_suite::matches_plain;

use crate::{LEN, filled, ints};

/// Asserts that no kernel runs, and that the result is the plain one.
pub fn stays_plain<R: Debug + PartialEq>(body: impl Fn() -> R) {
    let (result, reports) = record(|| with_device(Device::Cpu, &body));
    assert!(reports.iter().all(|report| report.kernels == 0), "a kernel ran");
    assert_eq!(result, with_device(Device::Plain, body));
}

#[test]
fn statements_between_loops() {
    #[offload]
    fn run(xs: &mut [i32], log: &mut String) {
        for round in 0..2 {
            let mut total = 0;
            #[parallel]
            for x in xs.iter() {
                total += x;
            }
            write!(log, "{round}: {total} ").unwrap();
            #[parallel]
            for x in xs.iter_mut() {
                *x -= total / 9;
            }
        }
    }
    matches_plain(|| {
        let (mut xs, mut log) = (ints(LEN), String::new());
        run(&mut xs, &mut log);
        (xs, log)
    });
}

#[test]
fn numbers_from_code_that_is_not_understood() {
    #[offload]
    fn run(names: &HashMap<&str, i32>, out: &mut [i32]) {
        let count = names.len() * 9;
        let offset = names.get("offset").unwrap();
        #[parallel]
        for i in 0..count {
            out[i] = offset + i as i32;
        }
    }
    matches_plain(|| filled(LEN, |out| run(&HashMap::from([("offset", 4)]), out)));
}

#[test]
fn a_loop_inside_a_plain_expression() {
    #[offload]
    fn run(name: &str, xs: &[i32]) -> (String, Vec<i32>) {
        (name.to_uppercase(), xs.iter().map(|x| x * 2).collect())
    }
    matches_plain(|| run("doubled", &ints(LEN)));
}

/// A test that a loop with this value for each `x` stays plain.
macro_rules! refused {
    ($($name:ident: |$x:ident| $value:expr;)*) => {$(
        #[test]
        fn $name() {
            #[offload(best_effort)]
            fn run(xs: &[i32], out: &mut [i32]) {
                for (o, &$x) in out.iter_mut().zip(xs) {
                    *o = $value;
                }
            }
            stays_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
        }
    )*};
}

static SEVEN: AtomicI32 = AtomicI32::new(7);

refused! {
    new_strings: |x| x.to_string().len() as i32;
    other_collections: |x| HashMap::from([(x, 1)])[&x];
    shared_mutable_state: |x| x + SEVEN.load(Ordering::Relaxed);

    long_unstable_sorts: |x| { let mut all = [(x, 0); 30]; all.sort_unstable_by_key(|pair| pair.0); all[0].1 };
}

#[test]
fn a_trait_object_or_an_array_of_raw_pointers_from_outside() {
    #[offload(best_effort)]
    fn run(change: &dyn Fn(i32) -> i32, xs: &[*const i32], out: &mut [i32]) {
        out.iter_mut().for_each(|o| *o = change(*o));
        for (o, &x) in out.iter_mut().zip(xs) {
            *o += unsafe { *x };
        }
    }
    let xs = ints(LEN);
    stays_plain(|| filled(LEN, |out| run(&|x| x + 1, &Vec::from_iter(xs.iter().map(std::ptr::from_ref)), out)));
}

#[test]
fn a_guard_lives_to_the_end_of_its_block() {
    struct Reset<'a>(&'a Cell<i32>);
    impl Drop for Reset<'_> {
        fn drop(&mut self) {
            self.0.set(0);
        }
    }
    #[offload]
    fn run(level: &Cell<i32>, out: &mut [i32]) -> String {
        let _reset = Reset(level);
        out.iter_mut().for_each(|o| *o += level.get());
        println!();
        level.get().to_string()
    }
    matches_plain(|| {
        let (level, mut out) = (Cell::new(4), ints(LEN));
        (run(&level, &mut out), level, out)
    });
}

#[test]
fn the_caller_of_a_function_that_tracks_it() {
    #[track_caller]
    #[offload(best_effort)]
    fn run(out: &mut [u32]) {
        for o in out {
            *o = std::panic::Location::caller().line();
        }
    }
    stays_plain(|| filled(LEN, |out| run(out)));
}

#[test]
fn a_fold_that_disagrees_with_next() {
    struct Odd(i32);
    impl Iterator for Odd {
        type Item = i32;
        fn next(&mut self) -> Option<i32> {
            self.0 -= 1;
            (self.0 > 0).then_some(self.0)
        }
        fn fold<B, F: FnMut(B, i32) -> B>(self, init: B, _: F) -> B {
            init
        }
    }
    #[offload(best_effort)]
    fn run(xs: &[i32]) -> Vec<i32> {
        xs.iter().flat_map(|&x| Odd(x)).collect()
    }
    stays_plain(|| run(&ints(LEN)));
}

#[test]
fn a_lazy_static() {
    static SQUARES: LazyLock<Vec<i32>> = LazyLock::new(|| (0..51).map(|k| k * k).collect());
    #[offload(best_effort)]
    fn run(xs: &[i32]) -> Vec<i32> {
        xs.iter().map(|x| SQUARES[x.unsigned_abs() as usize]).collect()
    }
    stays_plain(|| run(&ints(LEN)));
}

#[test]
fn a_chain_in_a_zip() {
    #[offload(best_effort)]
    fn run(xs: &[i32], out: &mut [i32]) {
        for (o, x) in out.iter_mut().zip(std::iter::once(&7).chain(xs)) {
            *o = *x;
        }
    }
    stays_plain(|| filled(LEN, |out| run(&ints(40), out)));
}

#[test]
fn a_fold_of_rayons_into_an_array() {
    use rayon::prelude::*;
    #[offload(best_effort)]
    fn run(xs: &[i32]) -> [u32; 64] {
        let count = |mut bins: [u32; 64], x: &i32| {
            bins[(x & 63) as usize] += 1;
            bins
        };
        xs.par_iter().fold(|| [0; 64], count).reduce(|| [0; 64], |a, b| std::array::from_fn(|k| a[k] + b[k]))
    }
    stays_plain(|| run(&ints(LEN)));
}

#[test]
fn a_copy_does_not_make_a_sequential_loop_worth_a_region() {
    #[offload(best_effort)]
    fn run(xs: &mut [i32], saved: &mut [i32], rounds: usize) {
        let mut hash = 0;
        for _ in 0..rounds {
            for x in xs.iter_mut() {
                hash = (hash * 31 + *x) % 1009;
                *x = hash;
            }
            saved.copy_from_slice(xs);
        }
    }
    stays_plain(|| filled(LEN, |saved| run(&mut ints(LEN), saved, 2)));
}

#[test]
fn steps_from_the_back_of_a_slice() {
    #[offload(best_effort)]
    fn run(xs: &[i32]) -> Vec<i32> {
        xs.iter().step_by(2).rev().zip(xs).map(|(a, b)| a - b).collect()
    }
    stays_plain(|| run(&ints(LEN)));
}
