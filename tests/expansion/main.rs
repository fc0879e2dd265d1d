//! The Rust that `#[offload]` writes around its regions. It must build under the strictest lints.

#![forbid(unsafe_code)]
#![deny(warnings, unused_results, unused_qualifications, trivial_casts, trivial_numeric_casts, clippy::pedantic)]
// These are about the tests' own loops.
#![allow(clippy::from_iter_instead_of_collect, clippy::manual_memcpy)]
#![allow(clippy::needless_range_loop, clippy::cast_precision_loss, clippy::cast_possible_truncation, clippy::float_cmp)]

mod control;
mod options;
mod panics;
mod places;
mod residency;
mod values;
mod verify;

use std::fmt::Debug;

use offload_rt::{Device, Settings};

const N: usize = 300;

fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|i| (i * 37 % 101) as f32 / 8.0 - 5.0).collect()
}

/// The kernels give the plain result on every device, and `OFFLOAD_VERIFY` agrees.
#[track_caller]
fn check<R: Debug>(body: impl Fn() -> R) {
    offload_suite::matches_plain(&body);
    drop(Settings::current().device(Device::Cpu).verify(true).scope(body));
}
