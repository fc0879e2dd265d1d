//! A check that fails in a kernel panics as the plain code does.

use std::fmt::Debug;

use offload_rt::{Device, offload, with_device};
use offload_suite::{everywhere, panic_message};

use crate::N;

#[track_caller]
fn panics_alike<R: Debug>(body: impl Fn() -> R) {
    let expected = with_device(Device::Plain, || panic_message(&body));
    everywhere(|_| assert_eq!(panic_message(&body), expected));
}

fn with(position: usize, value: i32) -> Vec<i32> {
    let mut values = vec![1; N];
    values[position] = value;
    values
}

#[offload]
fn look_up(picks: &[i32], table: &[i32]) -> Vec<i32> {
    picks.iter().map(|&pick| table[pick.unsigned_abs() as usize]).collect()
}

#[test]
fn an_index() {
    panics_alike(|| look_up(&with(200, 77), &[5, 6]));
}

#[test]
fn a_range() {
    #[offload]
    fn heads(starts: &[i32], table: &[i32], out: &mut [i32]) {
        for (head, &start) in out.iter_mut().zip(starts) {
            *head = table[start.unsigned_abs() as usize..3][0];
        }
    }
    panics_alike(|| heads(&with(9, 4), &[0; 5], &mut [0; N]));
}

#[test]
fn an_assertion_and_an_unwrap() {
    #[offload]
    fn invert(x: &mut [i32]) {
        for v in x {
            assert!(*v >= 0, "{{negative}}");
            *v = 1000i32.checked_div(*v).unwrap();
        }
    }
    panics_alike(|| invert(&mut with(17, -1)));
    panics_alike(|| invert(&mut with(17, 0)));
}

#[test]
fn the_location_is_the_users_line() {
    offload_suite::Process::without_driver().run_then(
        || {
            for device in [Device::Plain, Device::Cpu] {
                drop(with_device(device, || panic_message(|| look_up(&with(200, 77), &[5, 6]))));
            }
        },
        |stderr| {
            let places = Vec::from_iter(stderr.lines().filter_map(|line| line.split_once("panicked at ")));
            assert!(places.len() == 2 && places[0].1 == places[1].1, "{stderr}");
        },
    );
}
