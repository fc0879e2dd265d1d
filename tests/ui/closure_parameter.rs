use offload_rt::offload;

#[offload]
pub fn apply(x: &mut [f32], f: impl Fn(f32) -> f32) {
    for i in 0..x.len() {
        x[i] = f(x[i]);
    }
}

fn main() {}
