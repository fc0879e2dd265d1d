//! A new array is zeroed unless the loops overwrite all of it.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::floats;

#[offload]
fn all(m: usize, n: usize, a: &[f32]) -> Vec<f32> {
    let mut out = vec![7.0; m * n];
    for i in 0..m {
        for j in 0..n {
            out[j * m + i] = a[i * n + j];
        }
    }
    out
}

#[offload]
fn square_part(m: usize, n: usize, a: &[f32]) -> Vec<f32> {
    let mut out = vec![7.0; m * n];
    for i in 0..m {
        for j in 0..m {
            out[i * n + j] = a[i * m + j];
        }
    }
    out
}

#[offload]
fn some(a: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let (mut positive, mut raised) = (vec![7.0; a.len()], vec![7.0; a.len()]);
    for i in 0..a.len() {
        if a[i] > 0.0 {
            positive[i] = a[i];
        }
        raised[i] += a[i];
    }
    (positive, raised)
}

#[test]
fn what_is_not_overwritten_keeps_its_value() {
    matches_plain(|| {
        [(0, 5), (1, 1), (37, 45)].map(|(m, n)| {
            let a = floats(m * n);
            (all(m, n, &a), square_part(m, n, &a), some(&a))
        })
    });
}
