//! A temporary Vec of at most 16 elements needs no more room, whatever is on the left of `&`
//! tolerance: 0

use offload_rt::offload;

fn total(i: usize, x: i32) -> i32 {
    let mut t = vec![1; (i.wrapping_mul(0x9E37_79B9_7F4A_7C15) & 15) + 1];
    t[0] = x;
    t.iter().sum()
}

#[offload]
fn apply(xs: &[i32], out: &mut [f64]) {
    for i in 0..xs.len() {
        out[i] = total(i, xs[i]) as f64;
    }
}

pub fn run() -> Vec<f64> {
    let xs: Vec<i32> = (0..2000).map(|i| (i * 7919 + 30) % 203 - 20).collect();
    let mut out = vec![0.0; xs.len()];
    apply(&xs, &mut out);
    out
}
