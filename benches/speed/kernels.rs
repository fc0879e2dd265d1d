//! saxpy, a matrix product and a stencil, small and large, beside the plain loop and rayon.

use offload_rt::{Device, Gpu, offload, record};
use offload_suite::{Random, device_of, with_rayon};
use rayon::prelude::*;

use crate::{gain, header, result_on, row, time, time_on};

#[offload]
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

#[offload]
fn matmul(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

fn matmul_with_rayon(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    c.par_chunks_mut(n).zip(a.par_chunks(n)).for_each(|(c, a)| {
        c.fill(0.0);
        for (a, b) in a.iter().zip(b.chunks(n)) {
            c.iter_mut().zip(b).for_each(|(c, b)| *c += a * b);
        }
    });
}

#[offload]
fn stencil(n: usize, a: &[f32], b: &mut [f32]) {
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            b[i * n + j] = 0.25 * (a[(i - 1) * n + j] + a[i * n + j - 1] + a[i * n + j + 1] + a[(i + 1) * n + j]);
        }
    }
}

fn stencil_with_rayon(n: usize, a: &[f32], b: &mut [f32]) {
    b[n..(n - 1) * n].par_chunks_mut(n).enumerate().with_min_len(8).for_each(|(i, b)| {
        let [above, left, right, below] = [1, n, n + 2, 2 * n + 1].map(|offset| &a[i * n + offset..][..n - 2]);
        for (j, b) in b[1..n - 1].iter_mut().enumerate() {
            *b = 0.25 * (above[j] + left[j] + right[j] + below[j]);
        }
    });
}

pub fn run() {
    let device = if Gpu::count() > 0 { Device::Gpu } else { Device::Cpu };
    header("on slices", &["plain", "rayon", &device.to_string(), "auto", "auto chose", "over plain", "over rayon"]);
    let compare = |label: String, len: usize, offloaded: &dyn Fn(&mut [f32]), rayon: &dyn Fn(&mut [f32])| {
        let mut output = vec![1.0; len];
        let expected = result_on(Device::Plain, &output, offloaded);
        assert!(result_on(device, &output, offloaded) == expected, "{label} is wrong");
        assert!(result_on(Device::Auto, &output, rayon) == expected, "{label} is wrong with rayon");

        let rayon = time(|| rayon(&mut output));
        let [plain, forced, auto] =
            [Device::Plain, device, Device::Auto].map(|on| time_on(on, || offloaded(&mut output)));
        let chosen = device_of(&record(|| offloaded(&mut output)).1);
        row(&label, &[&plain, &rayon, &forced, &auto, &chosen, &gain(plain, auto), &gain(rayon, auto)]);
    };

    let [a, b] = [1, 2].map(|seed| Random(seed).floats(1 << 24, -1.0, 1.0));
    for n in [1000, 1 << 24] {
        compare(format!("saxpy {n}"), n, &|y| saxpy(1.5, &a[..n], y), &|y| with_rayon::saxpy(1.5, &a[..n], y));
    }
    for n in [32, 1024] {
        let (a, b) = (&a[..n * n], &b[..n * n]);
        compare(format!("matmul {n} x {n}"), n * n, &|c| matmul(n, a, b, c), &|c| matmul_with_rayon(n, a, b, c));
    }
    for n in [64, 4096] {
        compare(format!("stencil {n} x {n}"), n * n, &|b| stencil(n, &a, b), &|b| stencil_with_rayon(n, &a, b));
    }
}
