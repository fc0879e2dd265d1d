use offload_rt::offload;

#[offload]
pub fn ramp(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] = x[i] * 2 + 1.0;
    }
}

fn main() {}
