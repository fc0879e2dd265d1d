//! Under `auto`, the bits of a transcendental do not depend on the call that computes them.

use offload_rt::{Device, offload, record, with_device};

#[offload]
fn curve(xs: &[f32], out: &mut [f32]) {
    for (y, x) in out.iter_mut().zip(xs) {
        *y = x.exp() * x.sin();
    }
}

/// Its input has to be copied into flat arrays, most of them for nothing.
#[offload]
fn first_of_each(rows: &[Vec<f32>], out: &mut [f32]) {
    for (y, row) in out.iter_mut().zip(rows) {
        *y = row[0].exp() * row[0].sin();
    }
}

/// A plain loop reaches the region once for each step. If the rows overlap, a guard fails.
#[offload(best_effort)]
fn in_steps(xs: &[f32], out: &mut [f32], steps: &[(usize, usize, usize, usize)]) {
    for &(first, rows, columns, width) in steps {
        _ = std::hint::black_box(first);
        for row in 0..rows {
            for column in 0..columns {
                let x = xs[first + row * width + column];
                out[first + row * width + column] = x.exp() * x.sin();
            }
        }
    }
}

/// Asserts that `fill` gives the kernels' bits under `auto`, both when its calls are watched and when they are not.
fn has_the_kernels_bits(fill: impl Fn(&[f32], &mut [f32])) {
    let xs = Vec::from_iter((0..2000).map(|i| 0.1 + i as f32 * 0.007));
    let bits = |device, fill: &dyn Fn(&[f32], &mut [f32])| {
        let mut out = vec![0.0; xs.len()];
        with_device(device, || fill(&xs, &mut out));
        Vec::from_iter(out.into_iter().map(f32::to_bits))
    };
    let expected = bits(Device::Cpu, &curve);
    assert!(bits(Device::Plain, &curve) != expected, "these values do not tell the two libraries apart");
    assert!(bits(Device::Auto, &fill) == expected);
    assert!(record(|| bits(Device::Auto, &fill)).0 == expected);
}

#[test]
fn in_tiny_calls() {
    has_the_kernels_bits(|xs, out| xs.chunks(1).zip(out.chunks_mut(1)).for_each(|(xs, out)| curve(xs, out)));
}

#[test]
fn where_gathering_the_data_takes_longer_than_the_loop() {
    has_the_kernels_bits(|xs, out| first_of_each(&Vec::from_iter(xs.iter().map(|&x| vec![x; 500])), out));
}

#[test]
fn in_a_plain_loop_after_many_failed_guards() {
    has_the_kernels_bits(|xs, out| {
        let failing = [(0, 2, 2, 1); 100];
        let ((), reports) = record(|| in_steps(xs, out, &failing));
        assert!(reports[0].reason.contains("a guard failed"), "{reports:?}");
        let steps = failing.into_iter().chain((0..xs.len()).step_by(2).map(|first| (first, 2, 1, 1)));
        in_steps(xs, out, &Vec::from_iter(steps));
    });
}
