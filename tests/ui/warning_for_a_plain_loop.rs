#![deny(warnings)]

use offload_rt::offload;

#[offload]
pub fn smooth(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] *= 2.0;
    }
    println!("doubled");
    for i in 1..x.len() {
        x[i] = 0.5 * x[i - 1] + 0.5 * x[i];
    }
}

compile_error!("this test shows the warning above");

fn main() {}
