#![deny(warnings)]

use offload_rt::offload;

#[offload]
fn double(xs: &mut [i32]) {
    for x in xs {
        *x *= 2;
    }
}

fn main() {
    let mut xs = [1, 2, 3];
    double(&mut xs);
    assert_eq!(xs, [2, 4, 6]);
}
