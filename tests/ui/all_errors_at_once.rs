use offload_rt::offload;

#[offload(fast)]
pub fn smooth(x: &mut [f32]) {
    #[nounroll]
    let n = x.len();
    #[unroll]
    for i in 0..n {
        x[i] += 1.0;
    }
    #[parallel]
    for i in 1..x.len() {
        x[i] = 0.5 * x[i - 1] + 0.5 * x[i];
    }
}

fn main() {}
