use offload_rt::offload;

#[offload]
pub fn square(x: f32) -> f32 {
    x * x
}

fn main() {}
