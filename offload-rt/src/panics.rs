//! Panics on the calling thread for a check that failed in a kernel, with the payload that Rust gives that check.

use std::fmt;
use std::panic::panic_any;

/// The payload is a `&str`.
#[cold]
#[track_caller]
pub fn panic_literal(message: &'static str) -> ! {
    panic_any(message)
}

/// The payload is a `String`.
#[cold]
#[track_caller]
pub fn panic_formatted(message: fmt::Arguments<'_>) -> ! {
    panic_any(message.to_string())
}

/// Has std word the message, which differs between its versions.
#[cold]
#[track_caller]
pub fn panic_slice_range(start: usize, end: usize, len: usize) -> ! {
    let _ = &[(); usize::MAX][..len][start..end];
    unreachable!("offload: a kernel reported that {start}..{end} is not within {len}")
}
