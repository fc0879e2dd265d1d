use offload_rt::offload;

#[offload]
pub fn shift(x: &mut [f32]) -> f32 {
    let first = &x[0];
    for i in 0..x.len() {
        x[i] += 1.0;
    }
    std::hint::black_box(*first)
}

fn main() {}
