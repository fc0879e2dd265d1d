use offload_rt::offload;

#[offload(types(N = [4, 8]))]
pub fn clear<const N: usize>(x: &mut [[f32; N]]) {
    for i in 0..x.len() {
        x[i] = [0.0; N];
    }
}

fn main() {}
