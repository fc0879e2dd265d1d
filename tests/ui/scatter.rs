use offload_rt::offload;

#[offload]
pub fn permute(x: &[f32], to: &[usize], out: &mut [f32]) {
    for i in 0..x.len() {
        out[to[i]] = x[i] - out[to[i]];
    }
}

fn main() {}
