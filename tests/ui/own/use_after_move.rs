use offload_rt::offload;

#[offload]
pub fn scale(mut x: Vec<f32>) -> Vec<f32> {
    drop(std::hint::black_box(x));
    for i in 0..x.len() {
        x[i] *= 2.0;
    }
    x
}

fn main() {}
