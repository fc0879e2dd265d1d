//! Few lanes, structs, early exits and sparse updates, beside the plain code.

mod loops;

use std::hint::black_box;

use loops::*;
use offload_rt::Device;
use offload_suite::Random;

use crate::{gain, header, result_on, row, time_on};

/// `call` writes to a copy of `output`, of which `value` turns each element into a number to compare.
fn compare<T: Clone>(label: &str, mut output: Vec<T>, value: fn(&T) -> f64, mut call: impl FnMut(&mut [T])) {
    let [expected, got] = [Device::Plain, Device::Cpu].map(|device| result_on(device, &output, &mut call));
    let is_near = |(a, b)| (value(a) - value(b)).abs() <= 1e-3 * value(a).abs().max(1.0);
    assert!(expected.iter().zip(&got).all(is_near), "{label} is wrong");
    let [plain, cpu, auto] =
        [Device::Plain, Device::Cpu, Device::Auto].map(|device| time_on(device, || call(&mut output)));
    row(label, &[&plain, &gain(plain, cpu), &gain(plain, auto)]);
}

fn floats(label: &str, len: usize, call: impl FnMut(&mut [f32])) {
    compare(label, vec![0.0; len], |&value| value.into(), call);
}

pub fn run() {
    header("beside plain code", &["plain", "cpu", "auto"]);
    let values = Random(1).floats(3072 * 768, 0.0, 1.0);
    let bytes = Vec::from_iter(values.iter().map(|value| (value * 256.0) as u8));

    floats("2 channels filtered", 1 << 20, |out| resonate(2, &values[..1 << 20], out));
    compare("3 letters counted", vec![0; 3], |&count| count.into(), |counts| count_letters(b"eta", &bytes, counts));
    floats("3 lags summed in order", 3, |out| autocorrelate(&values[..200_000], out));

    let planes = || vec![[[(1.0, 2.0); 256]; 256]; 48];
    let (mut copy, signs) = (planes(), vec![[[-1.0; 256]; 256]; 48]);
    compare(
        "planes of pairs",
        planes(),
        |plane| plane[3][5].0,
        |field| rotate(black_box(256), field, &mut copy, &signs),
    );
    let blur = |out: &mut [u8]| box_blur(2048, black_box(8), &bytes, out);
    compare("rows through a cursor", vec![0; bytes.len()], |&byte| byte.into(), blur);

    let (matrix, vector) = (to_blocks(&values), to_blocks(&values[..768]));
    floats("8-bit blocks", 3072, |out| apply_to_blocks(&matrix, &vector, out));
    floats("the same, made first", 3072, |out| apply_to_floats(&matrix, &values[..768], out));

    let bodies = Vec::from_iter(values[..100_000].iter().map(|&v| Body { velocity: [v; 3], ..Body::default() }));
    compare("fields updated", bodies, |body| body.position[1].into(), |bodies| coast(0.1, bodies));
    floats("records collected", 1, |out| out[0] = to_records(&values[..200_000])[77].1[1] as f32);
    let rows =
        Vec::from_iter((0..2000).map(|at| values[at..][..if at == 99 { 50_000 } else { 16 + at % 13 }].to_vec()));
    floats("one row far longer", rows.len(), |out| softplus_sums(&rows, out));

    let digest = hash(1_300_000);
    floats("an early match", 1, |out| out[0] = crack(black_box(10_000_000), digest).map_or(0.0, |key| key as f32));
    floats("a rare, costly branch", 100_000, |out| polish(black_box(6), 0.03, &values, out));
    floats("a large grid, few points", 4096 * 4096, |grid| splat(4096, &values[..100_000], grid));
    floats("a small grid, many points", 64 * 64, |grid| splat(64, &values[..1_000_000], grid));
    floats("periodic indices", 512 * 512, |out| advect(black_box(512), &values, &values[1..], out));
    let rounds = |state: &mut [u64]| churn(state.try_into().expect("it has 128 words"));
    compare("rounds on 1 KiB", Vec::from_iter(0..128), |&word| (word % 1000) as f64, rounds);
}
