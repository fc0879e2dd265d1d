//! Multiplies two 1024 x 1024 matrices with the textbook triple loop, as plain Rust and offloaded.
//!
//! `cargo run --release --example matmul [size]`

use offload_rt::offload;
use offload_suite::{Random, race};

#[offload]
fn matmul(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            #[unroll(4)]
            for l in 0..k {
                sum += a[i * k + l] * b[l * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

fn main() {
    let n = std::env::args().nth(1).map_or(1024, |size| size.parse().expect("the size is a whole number"));
    let mut random = Random(1);
    let (a, b) = (random.floats(n * n, -1.0, 1.0), random.floats(n * n, -1.0, 1.0));

    println!("{n} x {n} matrix product");
    let (plain, offloaded) = race(|| {
        let mut c = vec![0.0; n * n];
        matmul(n, n, n, &a, &b, &mut c);
        c
    });
    assert!(plain.iter().zip(&offloaded).all(|(a, b)| a.to_bits() == b.to_bits()), "the results differ");
    println!("The results are bit-identical.");
}
