//! A temporary Vec that is filled in 0..=u64::MAX until a break gives the right sums
//! tolerance: 0

use offload_rt::offload;

fn roots(x: u64) -> u64 {
    let mut found = Vec::new();
    for d in 0..=u64::MAX {
        if d * d > x {
            break;
        }
        found.push(d);
    }
    found.iter().sum()
}

#[offload]
fn apply(xs: &[i32], out: &mut [f64]) {
    for i in 0..xs.len() {
        out[i] = roots(xs[i].unsigned_abs() as u64) as f64;
    }
}

pub fn run() -> Vec<f64> {
    let xs: Vec<i32> = (0..2000).map(|i| (i * 7919 + 30) % 203 - 20).collect();
    let mut out = vec![0.0; xs.len()];
    apply(&xs, &mut out);
    out
}
