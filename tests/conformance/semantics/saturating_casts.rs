//! Float to integer casts saturate and send NaN to zero; integer casts truncate or sign-extend
//! tolerance: 0

use offload_rt::offload;

#[offload]
fn from_float(xs: &[f64], out: &mut [i64]) {
    for i in 0..xs.len() {
        let d = xs[i];
        let s = d as f32;
        out[10 * i] = s as u8 as i64;
        out[10 * i + 1] = s as i8 as i64;
        out[10 * i + 2] = d as i16 as i64;
        out[10 * i + 3] = s as u32 as i64;
        out[10 * i + 4] = s as i32 as i64;
        out[10 * i + 5] = d as i32 as i64;
        out[10 * i + 6] = d as i64;
        out[10 * i + 7] = s as i64;
        out[10 * i + 8] = d as usize as i64;
        out[10 * i + 9] = s.round() as i16 as i64;
    }
}

#[offload]
fn from_int(xs: &[i64], out: &mut [i64]) {
    for i in 0..xs.len() {
        out[4 * i] = xs[i] as u8 as i64;
        out[4 * i + 1] = xs[i] as i8 as u32 as i64;
        out[4 * i + 2] = (xs[i] as u64 as f32).to_bits() as i64;
        out[4 * i + 3] = (xs[i] < 0) as i64;
    }
}

pub fn run() -> Vec<f64> {
    let special = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        -0.0,
        0.5,
        -0.5,
        2.5,
        -2.5,
        0.49999997,
        -0.99,
        127.9,
        128.0,
        -129.0,
        255.5,
        256.0,
        65536.0,
        2147483647.5,
        -2147483649.0,
        4294967296.0,
        9.3e18,
        -9.3e18,
        1.9e19,
        1e300,
    ];
    let mut r = Vec::new();
    for n in [1usize, 23, 1001] {
        let xs: Vec<f64> = (0..n).map(|i| special.get(i % 37).copied().unwrap_or((i as f64 - 500.0) * 91.25)).collect();
        let (mut a, mut b) = (vec![0; 10 * n], vec![0; 40 * n]);
        from_float(&xs, &mut a);
        from_int(&a, &mut b);
        r.extend(a.iter().chain(&b).flat_map(|&v| [(v >> 32) as f64, v as u32 as f64]));
    }
    r
}
