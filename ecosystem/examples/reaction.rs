//! Grows spots with the Gray-Scott model of two chemicals, on ndarray's arrays.
//!
//! `cargo run --release -p offload-ecosystem --example reaction`

use ndarray::{Array2, s};
use offload_rt::offload;
use offload_suite::race;

const SIDE: usize = 384;
const STEPS: usize = 3000;
const FEED: f32 = 0.037;
const KILL: f32 = 0.06;

fn laplacian(field: &Array2<f32>, i: usize, j: usize) -> f32 {
    field[[i - 1, j]] + field[[i + 1, j]] + field[[i, j - 1]] + field[[i, j + 1]] - 4.0 * field[[i, j]]
}

#[offload]
fn step(u: &Array2<f32>, v: &Array2<f32>, next_u: &mut Array2<f32>, next_v: &mut Array2<f32>) {
    let (rows, columns) = u.dim();
    for i in 1..rows - 1 {
        for j in 1..columns - 1 {
            let reaction = u[[i, j]] * v[[i, j]] * v[[i, j]];
            next_u[[i, j]] = u[[i, j]] + 0.2 * laplacian(u, i, j) - reaction + FEED * (1.0 - u[[i, j]]);
            // The floor keeps it from fading into subnormal numbers, which are slow.
            next_v[[i, j]] = (v[[i, j]] + 0.1 * laplacian(v, i, j) + reaction - (FEED + KILL) * v[[i, j]]).max(1e-9);
        }
    }
}

fn main() {
    let (plain, v) = race(|| {
        let (mut u, mut v) = (Array2::ones((SIDE, SIDE)), Array2::zeros((SIDE, SIDE)));
        for (i, j) in [(90, 100), (200, 260), (280, 140)] {
            v.slice_mut(s![i..i + 9, j..j + 14]).fill(0.5);
        }
        let (mut next_u, mut next_v) = (u.clone(), v.clone());
        for _ in 0..STEPS {
            step(&u, &v, &mut next_u, &mut next_v);
            std::mem::swap(&mut u, &mut next_u);
            std::mem::swap(&mut v, &mut next_v);
        }
        v
    });
    assert!(plain == v, "the results differ");
    for row in v.slice(s![..;10, ..;5]).rows() {
        println!("{}", String::from_iter(row.iter().map(|it| [' ', '.', 'o', '#'][((it * 10.0) as usize).min(3)])));
    }
}
