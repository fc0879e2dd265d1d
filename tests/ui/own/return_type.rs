use offload_rt::offload;

#[offload]
pub fn total(x: &[u32]) -> u64 {
    let mut sum = 0u32;
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

fn main() {}
