use offload_rt::offload;

#[offload(arch = sm_80)]
pub fn scale(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] *= 2.0;
    }
}

fn main() {}
