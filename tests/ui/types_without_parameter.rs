use offload_rt::offload;

#[offload(types(f32, f64))]
pub fn fill<T: Copy>(x: &mut [T], value: T) {
    for i in 0..x.len() {
        x[i] = value;
    }
}

fn main() {}
