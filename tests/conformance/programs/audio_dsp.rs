//! Generic FIR with windows, rev and collect, lag correlation, and a per-channel recursive filter
//! tolerance: 1e-4

use offload_rt::offload;
use std::iter::Sum;
use std::ops::Mul;

#[offload(reassociate, types(T = [f32, i32]))]
pub fn decimate<T: Copy + Mul<Output = T> + Sum>(signal: &[T], taps: &[T], factor: usize) -> Vec<T> {
    signal
        .windows(taps.len())
        .step_by(factor)
        .map(|w| w.iter().zip(taps.iter().rev()).map(|(&s, &t)| s * t).sum())
        .collect()
}

#[offload(reassociate)]
pub fn autocorrelate(frame: &[f32], lags: &mut [f32]) {
    for (lag, out) in lags.iter_mut().enumerate().skip(1) {
        *out = frame.iter().zip(&frame[lag..]).map(|(a, b)| a * b).sum::<f32>() / (frame.len() - lag) as f32;
    }
}

#[offload]
pub fn envelope(interleaved: &mut [f32], channels: usize, attack: f32, release: f32) {
    for ch in 0..channels {
        let mut level = 0.0;
        for sample in interleaved.iter_mut().skip(ch).step_by(channels) {
            let rate = if sample.abs() > level { attack } else { release };
            level += rate * (sample.abs() - level);
            *sample = level;
        }
    }
}

pub fn run() -> Vec<f64> {
    let mut r = Vec::new();
    for (n, taps, factor) in [(5usize, 7usize, 1usize), (480, 16, 2), (4099, 63, 3)] {
        let mut signal: Vec<f32> =
            (0..n).map(|i| 0.2 + (i * 7 % 50) as f32 / 50.0 + (i * i % 13) as f32 / 40.0).collect();
        let kernel: Vec<f32> = (0..taps).map(|i| 1.0 / (2 + i) as f32).collect();
        r.extend(decimate(&signal, &kernel, factor).iter().map(|&v| v as f64));
        let pcm: Vec<i32> = (0..n).map(|i| (i * 313 % 2001) as i32 - 1000).collect();
        r.extend(decimate(&pcm, &[1, -4, 6, 3], factor).iter().map(|&v| v as f64));
        let mut lags = vec![1.0; n.min(600) / 2];
        autocorrelate(&signal, &mut lags);
        envelope(&mut signal, 2 * factor, 0.5, 0.05);
        r.extend(lags.iter().chain(&signal).map(|&v| v as f64));
    }
    r
}
