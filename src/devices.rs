//! Runs one body on every kind of device.

use std::any::Any;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use offload_rt::{Device, Gpu, Settings, Simd, record, with_device};

use crate::process::{Process, is_child, is_gpu_only};

/// Runs `body` on the CPU kernels of each instruction set that this processor has.
pub fn on_cpu(body: impl Fn()) {
    if is_child() || is_gpu_only() {
        return;
    }
    for simd in Simd::all() {
        // The test's output is shown only if it fails, and then its last line tells where.
        println!("on the CPU, with {simd:?} kernels");
        Settings::current().device(Device::Cpu).simd(simd).scope(&body);
    }
}

/// Runs `body` [on the CPU](on_cpu), on the simulator (as a [`Process`]), and on the machine's GPU if it has one.
#[track_caller]
pub fn everywhere(body: impl Fn(Device)) {
    on_cpu(|| body(Device::Cpu));
    if !is_gpu_only() {
        println!("on the simulator");
    }
    Process::simulator().run(|| body(Device::Gpu));
    // Where only the GPU is asked for, a missing one must fail the test.
    if is_gpu_only() || (!is_child() && Gpu::count() > 0) {
        println!("on the GPU");
        with_device(Device::Gpu, || body(Device::Gpu));
    }
}

/// Like [`everywhere`], and asserts that each offloaded function that `body` calls launches a parallel kernel on the
/// device in at least one of its calls.
#[track_caller]
pub fn launches_everywhere(body: impl Fn()) {
    everywhere(|device| launching(device, &body));
}

/// Like [`launches_everywhere`], and asserts that `body` returns what it does under [`Device::Plain`].
///
/// Results are compared as `Debug` prints them, which tells any two floats apart except one NaN from another.
#[track_caller]
pub fn matches_plain<R: Debug>(body: impl Fn() -> R) {
    let expected = std::cell::LazyCell::new(|| format!("{:?}", with_device(Device::Plain, &body)));
    everywhere(|device| {
        let actual = format!("{:?}", launching(device, &body));
        if actual != *expected {
            let at = actual.chars().zip(expected.chars()).take_while(|(a, b)| a == b).count();
            let around = |text: &str| text.chars().skip(at.saturating_sub(60)).take(160).collect::<String>();
            let item = actual.chars().take(at).filter(|c| *c == ',').count();
            panic!("item {item} differs\n{device:>5}: {}\nplain: {}", around(&actual), around(&expected));
        }
    });
}

fn launching<R>(device: Device, body: impl FnOnce() -> R) -> R {
    let (result, reports) = record(body);
    assert!(!reports.is_empty(), "no offloaded function was called");
    let launched: Vec<_> =
        reports.iter().filter(|report| report.device == device && report.parallel_kernels > 0).collect();
    for report in &reports {
        let ok = launched.iter().any(|other| other.function == report.function);
        assert!(ok, "no parallel kernel ran on the {device}: {report}");
    }
    result
}

/// The message with which `body` panics. Fails the test if it does not.
#[track_caller]
pub fn panic_message<R>(body: impl FnOnce() -> R) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(body)) else { panic!("expected a panic") };
    message_of(payload)
}

/// The message of a panic that was caught.
pub fn message_of(payload: Box<dyn Any + Send>) -> String {
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(other) => other.downcast_ref::<&str>().expect("a panic with a message").to_string(),
    }
}
