use offload_rt::offload;

#[offload]
pub fn count(x: &[u32], counts: &mut std::collections::HashMap<u32, u32>) {
    for &v in x {
        *counts.entry(v).or_default() += 1;
    }
}

fn main() {}
