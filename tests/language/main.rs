//! The Rust that kernels accept. Each test compares with the plain code on every device.

// The tests spell things in the many ways that users do.
#![allow(clippy::all)]

mod calls;
mod control;
mod counters;
mod data;
mod fallback;
mod identity;
mod iterators;
mod names;
mod numbers;
mod pointers;
mod programs;
mod vectors;

/// Longer than a warp and than a vector, and a multiple of neither.
const LEN: usize = 71;

/// Numbers from -50 to 50, with repeats.
fn ints(len: usize) -> Vec<i32> {
    (0..len).map(|i| (i * i * 7 + i * 31 + 3) as i32 % 101 - 50).collect()
}

fn floats(len: usize) -> Vec<f32> {
    ints(len).into_iter().map(|value| value as f32 * 0.173).collect()
}

/// What `work` leaves in `len` default values.
fn filled<T: Clone + Default>(len: usize, work: impl FnOnce(&mut [T])) -> Vec<T> {
    let mut out = vec![T::default(); len];
    work(&mut out);
    out
}
