//! `OFFLOAD_VERIFY` finds a difference. That it finds none where there is none is part of every `check`.

use offload_rt::{Device, Settings, offload, record};
use offload_suite::{Process, everywhere, panic_message};

use crate::{N, ramp};

/// In order, each 1 is lost beside the large first term.
fn cancelling() -> Vec<f32> {
    let mut x = vec![1.0; 4096];
    (x[0], x[4095]) = (1e9, -1e9);
    x
}

#[offload(reassociate)]
fn sum(x: &[f32]) -> f32 {
    x.iter().sum()
}

#[test]
fn a_reordered_sum_beyond_the_tolerance_is_reported() {
    everywhere(|_| {
        let message = Settings::current().verify(true).scope(|| panic_message(|| sum(&cancelling())));
        assert!(message.starts_with("offload: `sum` failed verification: the result is "), "{message}");
        assert!(message.ends_with("in the kernels and 0.0 in the plain code"), "{message}");
    });
}

#[test]
fn the_first_different_element_is_named() {
    #[offload(reassociate)]
    fn second(x: &[f32], out: &mut [(u8, f32)]) {
        out[1].1 = x.iter().sum();
    }
    let verified = Settings::current().device(Device::Cpu).verify(true);
    let message = verified.scope(|| panic_message(|| second(&cancelling(), &mut [(0, 0.0); 3])));
    assert!(message.contains("out[1].1 is "), "{message}");
}

#[test]
fn the_variable_turns_it_on_and_the_kernels_still_run() {
    #[offload]
    fn grow(x: &mut [f32]) {
        for v in x {
            *v = v.exp() + 1.0;
        }
    }
    Process::simulator().env("OFFLOAD_VERIFY", 1).run(|| {
        let mut x = ramp(N);
        let ((), reports) = record(|| grow(&mut x));
        assert_eq!((reports[0].device, reports[0].kernels), (Device::Gpu, 1));
        assert_eq!(x[0], (-5f32).exp() + 1.0, "the statements take effect once");
        drop(panic_message(|| sum(&cancelling())));
    });
}

#[test]
fn a_final_return_is_compared() {
    #[offload(reassociate)]
    #[allow(clippy::needless_return)]
    fn total(x: &[f32]) -> f32 {
        return x.iter().sum();
    }
    let verified = Settings::current().device(Device::Cpu).verify(true);
    assert!(verified.scope(|| panic_message(|| total(&cancelling()))).contains("the result is "));
    assert_eq!(verified.scope(|| total(&[0.5; N])), 150.0);
}
