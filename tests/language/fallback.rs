//! What kernels do not accept stays plain Rust, in place.

use std::collections::HashMap;
use std::fmt::{Debug, Write};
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
        let offset: i32 = names["offset"];
        #[parallel]
        for i in 0..count {
            out[i] = offset + i as i32;
        }
    }
    matches_plain(|| filled(LEN, |out| run(&HashMap::from([("offset", 4)]), out)));
}

#[test]
fn a_wrong_guess_runs_the_plain_code() {
    #[offload]
    fn run(names: &HashMap<&str, i32>, out: &mut [i32]) {
        let offset = names.get("offset").unwrap();
        for i in 0..out.len() {
            out[i] = offset + i as i32;
        }
    }
    stays_plain(|| filled(LEN, |out| run(&HashMap::from([("offset", 4)]), out)));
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

struct Guard(i32);

impl Drop for Guard {
    fn drop(&mut self) {}
}

trait Shape {
    fn area(&self) -> i32;
}

impl Shape for i32 {
    fn area(&self) -> i32 {
        self * self
    }
}

fn fibonacci(n: i32) -> i32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

refused! {
    new_strings: |x| x.to_string().len() as i32;
    other_collections: |x| HashMap::from([(x, 1)])[&x];
    shared_mutable_state: |x| x + SEVEN.load(Ordering::Relaxed);
    destructors: |x| Guard(x).0;
    trait_objects: |x| (&x as &dyn Shape).area();
    raw_pointers: |x| unsafe { *(&x as *const i32) };
    recursion_that_needs_a_stack: |x| fibonacci(x % 9);
    a_reference_that_moves_to_another_array: |x| {
        let (a, b) = (vec![x; 50], vec![1; 60]);
        let mut current = &a;
        (0..x).for_each(|k| if k % 3 == 0 { current = &b });
        current[3]
    };
    long_unstable_sorts: |x| { let mut all = [(x, 0); 30]; all.sort_unstable_by_key(|pair| pair.0); all[0].1 };
}

#[test]
fn functions_and_types_that_the_caller_chooses() {
    #[offload(best_effort)]
    fn run<T: Copy>(xs: &[T], change: impl Fn(T) -> T, out: &mut [T]) {
        for i in 0..xs.len() {
            out[i] = change(xs[i]);
        }
    }
    stays_plain(|| filled(LEN, |out| run(&ints(LEN), |x| x + 1, out)));
}

#[test]
fn a_value_that_is_dropped_in_the_loop() {
    fn spend(guard: Guard, out: &mut [i32]) {
        out.iter_mut().for_each(|o| *o += guard.0);
    }
    #[offload(best_effort)]
    fn run(guard: Guard, out: &mut [i32]) {
        spend(guard, out);
    }
    stays_plain(|| filled(LEN, |out| run(Guard(3), out)));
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
