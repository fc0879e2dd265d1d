use offload_rt::offload;

#[offload]
pub fn clear(x: &mut [f32], n: i32) {
    for i in 0..n {
        x[i] = 0.0;
    }
}

fn main() {}
