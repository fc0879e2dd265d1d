use offload_rt::offload;

#[offload]
pub fn total(x: &[u32]) -> u32 {
    let sum = 0;
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

fn main() {}
