use offload_rt::offload;

#[offload]
pub fn scale(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] *= factor;
    }
}

fn main() {}
