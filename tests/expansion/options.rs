//! What each option does to a call. `tests/ui` has the malformed ones.

use std::ops::{AddAssign, Mul};

use offload_rt::{Device, Report, offload, record, with_device};
use offload_suite::launches_everywhere;

use crate::{N, check, ramp};

fn on_cpu(body: impl FnOnce()) -> Report {
    record(|| with_device(Device::Cpu, body)).1.remove(0)
}

#[offload(types(T = [f32, i64]))]
fn axpy<T: Copy + AddAssign + Mul<Output = T>>(a: T, x: &[T], y: &mut [T]) {
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

#[test]
fn listed_types_get_kernels() {
    check(|| {
        let mut y = ramp(N);
        axpy(0.5, &ramp(N), &mut y);
        y
    });
    check(|| {
        let mut y = vec![1i64; N];
        axpy(-3, &[1 << 40; N], &mut y);
        y
    });
}

#[test]
fn a_type_that_the_crate_uses_needs_no_list() {
    let mut y = [1u32; N];
    let report = on_cpu(|| axpy(2, &[3; N], &mut y));
    assert_eq!((y, report.device), ([7; N], Device::Cpu));
}

#[test]
fn generic_values_are_returned() {
    #[offload(types(T = [u8, f64], U = [i16]))]
    fn tag<T: Copy, U: Copy>(x: &[T], tag: U) -> (Vec<T>, Vec<(T, U)>) {
        (x.iter().rev().copied().collect(), x.iter().map(|&v| (v, tag)).collect())
    }
    check(|| (tag(&Vec::from_iter(0..200u8), -1i16), tag(&[0.5; N], 2i16)));
}

#[test]
fn const_parameters_need_no_list() {
    #[offload]
    fn row_sums<const W: usize>(rows: &[[i32; W]], out: &mut [i32]) {
        for (sum, row) in out.iter_mut().zip(rows) {
            *sum = row.iter().sum();
        }
    }
    check(|| {
        let (mut narrow, mut wide) = (vec![0; N], vec![0; N]);
        row_sums(&[[1, 2, 3]; N], &mut narrow);
        row_sums(&vec![[2; 70]; N], &mut wide);
        (narrow, wide)
    });
}

#[test]
fn reassociate_and_fast_math_allow_a_float_sum() {
    #[offload(reassociate)]
    fn sum(x: &[f32]) -> f32 {
        x.iter().sum()
    }
    #[offload(fast_math, arch = "sm_80")]
    fn sum_of_roots(x: &[f32]) -> f32 {
        x.iter().map(|v| v.sqrt()).sum()
    }
    launches_everywhere(|| {
        assert_eq!(sum(&[0.5; N]), 150.0);
        assert!((sum_of_roots(&[4.0; N]) - 600.0).abs() < 0.01);
    });
}

#[test]
fn best_effort_leaves_a_sequential_function_plain_and_says_so_in_the_log() {
    #[offload(best_effort)]
    fn collatz(mut n: u64) -> u32 {
        let mut steps = 0;
        #[nounroll]
        while n > 1 {
            n = if n & 1 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        steps
    }
    let report = on_cpu(|| assert_eq!(collatz(27), 111));
    assert_eq!((report.function, report.device, report.kernels), ("collatz", Device::Plain, 0));
}
