use offload_rt::offload;

#[offload(types(U = [f32]))]
pub fn fill<T: Copy>(x: &mut [T], value: T) {
    for i in 0..x.len() {
        x[i] = value;
    }
}

fn main() {}
