use offload_rt::offload;

#[offload]
pub fn smooth(x: &mut [f32]) {
    #[parallel]
    for i in 1..x.len() {
        x[i] = 0.5 * x[i - 1] + 0.5 * x[i];
    }
}

fn main() {}
