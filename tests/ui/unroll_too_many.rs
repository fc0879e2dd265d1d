use offload_rt::offload;

#[offload]
pub fn power(x: &mut [f32]) {
    for i in 0..x.len() {
        #[unroll]
        for _ in 0..5000 {
            x[i] *= 1.001;
        }
    }
}

fn main() {}
