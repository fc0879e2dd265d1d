use offload_rt::offload;

#[offload]
pub fn root(a: f32) -> f32 {
    let mut x = a;
    while (x * x - a).abs() > 1e-3 {
        x = 0.5 * (x + a / x);
    }
    x
}

fn main() {}
