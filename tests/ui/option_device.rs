use offload_rt::offload;

#[offload(gpu)]
pub fn scale(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] *= 2.0;
    }
}

fn main() {}
