use offload_rt::offload;

#[offload]
pub fn scale(x: &[f32]) {
    for i in 0..x.len() {
        x[i] *= 2.0;
    }
}

fn main() {}
