use offload_rt::offload;

#[offload]
pub const fn clear(x: &mut [f32]) {
    let mut i = 0;
    while i < x.len() {
        x[i] = 0.0;
        i += 1;
    }
}

fn main() {}
