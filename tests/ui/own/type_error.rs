use offload_rt::offload;

#[offload]
pub fn add(x: &mut [f32], y: &[f64]) {
    for i in 0..x.len() {
        x[i] = y[i];
    }
}

fn main() {}
