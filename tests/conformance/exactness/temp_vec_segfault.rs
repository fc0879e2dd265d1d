//! A temporary Vec in a loop that breaks long before its limit of usize::MAX gives the right sums
//! tolerance: 0

use offload_rt::offload;

#[offload]
fn orbits(max_steps: usize, out: &mut [u64]) {
    for i in 0..out.len() {
        let mut path = Vec::new();
        let mut v = i as u64 + 1;
        for _ in 0..max_steps {
            if v == 1 {
                break;
            }
            path.push(v);
            v = if v % 2 == 0 { v / 2 } else { 3 * v + 1 };
        }
        out[i] = path.iter().sum();
    }
}

pub fn run() -> Vec<f64> {
    let mut out = vec![0; 2000];
    orbits(usize::MAX, &mut out);
    out.iter().map(|&v| v as f64).collect()
}
