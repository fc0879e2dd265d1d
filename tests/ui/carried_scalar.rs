use offload_rt::offload;

#[offload]
pub fn noise(x: &mut [u32], mut seed: u32) {
    for i in 0..x.len() {
        seed = seed.wrapping_mul(1664525) ^ (seed >> 7);
        x[i] = seed;
    }
}

fn main() {}
