//! A dot product beside the memory's bandwidth, and a histogram and a prefix sum beside rayon, all on the CPU.

use offload_rt::{Device, offload};
use offload_suite::{Random, with_rayon};
use rayon::prelude::*;

use crate::{gain, header, result_on, row, time, time_on};

const LEN: usize = 1 << 25;

#[offload(reassociate)]
fn dot(x: &[f64], y: &[f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..x.len() {
        sum += x[i] * y[i];
    }
    sum
}

#[offload]
fn histogram(bytes: &[u8], counts: &mut [u32]) {
    for i in 0..bytes.len() {
        counts[bytes[i] as usize] += 1;
    }
}

#[offload]
fn prefix_sum(x: &[u32], totals: &mut [u32]) {
    let mut total = 0;
    for i in 0..x.len() {
        total += x[i];
        totals[i] = total;
    }
}

/// Reads every word of both arrays on all threads, and does next to nothing with them.
fn read(x: &[f64], y: &[f64]) -> u64 {
    let mix = |(x, y): (&[f64], &[f64])| x.iter().zip(y).fold(0, |bits, (x, y)| bits ^ x.to_bits() ^ y.to_bits());
    x.par_chunks(1 << 16).zip(y.par_chunks(1 << 16)).map(mix).reduce(|| 0, |a, b| a ^ b)
}

pub fn run() {
    header("2^25 elements", &["plain", "rayon", "cpu", "over plain", "over rayon"]);
    let compare = |label: &str, len: usize, offloaded: &dyn Fn(&mut [u32]), rayon: &dyn Fn(&mut [u32])| {
        let mut output = vec![0; len];
        let expected = result_on(Device::Plain, &output, offloaded);
        assert!(result_on(Device::Cpu, &output, offloaded) == expected, "the {label} is wrong");
        assert!(result_on(Device::Auto, &output, rayon) == expected, "the {label} is wrong with rayon");
        let [plain, cpu] = [Device::Plain, Device::Cpu].map(|device| time_on(device, || offloaded(&mut output)));
        let rayon = time(|| rayon(&mut output));
        row(label, &[&plain, &rayon, &cpu, &gain(plain, cpu), &gain(rayon, cpu)]);
    };

    let mut random = Random(1);
    let bytes: Vec<u8> = (0..LEN).map(|_| random.bits() as u8).collect();
    compare("histogram", 256, &|counts| histogram(&bytes, counts), &|counts| with_rayon::histogram(&bytes, counts));
    let x: Vec<u32> = bytes.iter().map(|&byte| u32::from(byte / 4)).collect();
    compare("prefix sum", LEN, &|totals| prefix_sum(&x, totals), &|totals| with_rayon::prefix_sum(&x, totals));

    let [x, y] = [(); 2].map(|()| (0..LEN).map(|_| random.unit()).collect::<Vec<_>>());
    let devices = [Device::Plain, Device::Cpu];
    let [expected, got] = devices.map(|device| result_on(device, &[0.0], |sum| sum[0] = dot(&x, &y))[0]);
    assert!((got - expected).abs() < 1e-9 * expected, "the dot product is wrong");
    let [plain, cpu] = devices.map(|device| time_on(device, || dot(&x, &y)));
    let (rayon, reading) = (time(|| with_rayon::dot(&x, &y)), time(|| read(&x, &y)));
    row("dot product", &[&plain, &rayon, &cpu, &gain(plain, cpu), &gain(rayon, cpu)]);

    let [rate, bandwidth] = [cpu, reading].map(|time| (2 * size_of_val(&*x)) as f64 / time.0 / 1e9);
    let share = 100.0 * rate / bandwidth;
    println!(
        "\nThe dot product reads {rate:.1} GB/s: {share:.0}% of the {bandwidth:.1} GB/s of only reading its arrays."
    );
}
