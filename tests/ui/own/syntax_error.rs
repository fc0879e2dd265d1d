use offload_rt::offload;

#[offload]
pub fn scale(x: &mut [f32]) {
    for i in 0..x.len() {
        let doubled = x[i] * 2.0
        x[i] = doubled;
    }
}

fn main() {}
