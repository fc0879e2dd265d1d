use offload_rt::offload;

fn now() -> f32 {
    std::time::Instant::now().elapsed().as_secs_f32()
}

fn jitter(v: f32) -> f32 {
    v + now()
}

#[offload]
pub fn scale(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] = jitter(x[i]);
    }
}

fn main() {}
