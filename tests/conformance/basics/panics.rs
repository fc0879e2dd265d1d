//! A loop that panics in plain Rust panics with the same message, and the next call still works
//! tolerance: 0

use offload_rt::offload;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[offload]
fn next_of(x: &[i32], out: &mut [i32]) {
    for i in 0..out.len() {
        out[i] = x[i + 1];
    }
}

#[offload]
fn gather(x: &[i32], picks: &[usize], out: &mut [i32]) {
    for i in 0..out.len() {
        out[i] = x[picks[i]];
    }
}

#[offload]
fn shares(x: &[i32], out: &mut [i32]) {
    for i in 0..out.len() {
        out[i] = 1000 / x[i];
    }
}

// Panics where overflow checks are on, and wraps where they are off.
#[offload]
fn squares(x: &[i32], out: &mut [i32]) {
    for i in 0..out.len() {
        out[i] = x[i] * x[i];
    }
}

/// The bytes of the panic message, which is empty when `call` returns.
fn message(call: impl FnOnce()) -> Vec<f64> {
    let Err(payload) = catch_unwind(AssertUnwindSafe(call)) else {
        return Vec::new();
    };
    let literal = payload.downcast_ref::<&str>().map(|s| s.to_string());
    let text = literal.or(payload.downcast_ref::<String>().cloned()).expect("a text payload");
    text.bytes().map(f64::from).collect()
}

pub fn run() -> Vec<f64> {
    let n = 3000;
    let mut x: Vec<i32> = (1..=n as i32).collect();
    let mut picks: Vec<usize> = (0..n).map(|i| i * 7 % n).collect();
    let mut out = vec![0; n];
    let mut r = Vec::new();

    // Known before the launch, so even the writes made before the panic are those of the plain loop.
    r.extend(message(|| next_of(&x, &mut out)));
    r.extend(out.iter().map(|&v| v as f64));
    next_of(&x, &mut out[1..]);
    r.extend(out.iter().map(|&v| v as f64));

    // Found while running: the earliest failing iteration names the index.
    picks[2900] = 9999;
    picks[1234] = 5555;
    r.extend(message(|| gather(&x, &picks, &mut out)));
    gather(&x, &picks, &mut out[..1234]);
    r.extend(out[..1234].iter().map(|&v| v as f64));

    x[2000] = 0;
    r.extend(message(|| shares(&x, &mut out)));
    shares(&x, &mut out[..2000]);
    r.extend(out[..2000].iter().map(|&v| v as f64));

    x[2500] = 70_000;
    r.extend(message(|| squares(&x, &mut out)));
    squares(&x, &mut out[..2500]);
    r.extend(out[..2500].iter().map(|&v| v as f64));
    r
}
