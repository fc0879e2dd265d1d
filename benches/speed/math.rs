//! Transcendental functions over a large slice, on one thread.

use offload_rt::{Device, offload};
use offload_suite::Random;

use crate::{gain, header, result_on, row, time_on};

#[offload]
fn exp(x: &[f32], y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i].exp();
    }
}

#[offload]
fn ln(x: &[f32], y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i].ln();
    }
}

#[offload]
fn sin(x: &[f32], y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i].sin();
    }
}

#[offload]
fn tanh(x: &[f32], y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i].tanh();
    }
}

pub fn run() {
    header("2^20 f32s, one thread", &["plain", "cpu", "over plain"]);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts");
    let compare = |label: &str, low: f32, function: fn(&[f32], &mut [f32])| {
        let x = Random(1).floats(1 << 20, low, 10.0);
        let mut y = vec![0.0; x.len()];
        let devices = [Device::Plain, Device::Cpu];
        let [expected, got] = devices.map(|device| result_on(device, &y, |y| function(&x, y)));
        // Either may be 2 ulp off.
        assert!(got.iter().zip(&expected).all(|(a, b)| a.to_bits().abs_diff(b.to_bits()) <= 4), "{label} is wrong");
        let [plain, cpu] = pool.install(|| devices.map(|device| time_on(device, || function(&x, &mut y))));
        row(label, &[&plain, &cpu, &gain(plain, cpu)]);
    };
    compare("exp", -10.0, exp);
    compare("ln", 1e-3, ln);
    compare("sin", -10.0, sin);
    compare("tanh", -10.0, tanh);
}
