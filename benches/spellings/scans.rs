//! Prefix sums of integers, along one array and along each row of a table.

use offload_rt::offload;

use crate::harness::{Family, Job, Scale, data};

#[offload]
fn textbook(x: &[u32], out: &mut [u32]) {
    let mut sum = 0u32;
    for i in 0..x.len() {
        sum = sum.wrapping_add(x[i]);
        out[i] = sum;
    }
}

#[offload]
fn from_previous(x: &[u32], out: &mut [u32]) {
    out[0] = x[0];
    for i in 1..x.len() {
        out[i] = out[i - 1].wrapping_add(x[i]);
    }
}

#[offload]
fn in_place(x: &mut [u32]) {
    for i in 1..x.len() {
        x[i] = x[i].wrapping_add(x[i - 1]);
    }
}

#[offload]
fn exclusive(x: &[u32], out: &mut [u32]) {
    let mut sum = 0u32;
    for i in 0..x.len() {
        out[i] = sum;
        sum = sum.wrapping_add(x[i]);
    }
}

#[offload]
fn scan_adapter(x: &[u32], out: &mut [u32]) {
    let sums = x.iter().scan(0u32, |sum, &value| {
        *sum = sum.wrapping_add(value);
        Some(*sum)
    });
    for (o, sum) in out.iter_mut().zip(sums) {
        *o = sum;
    }
}

#[offload]
fn reverse(x: &[u32], out: &mut [u32]) {
    let mut sum = 0u32;
    for i in (0..x.len()).rev() {
        sum = sum.wrapping_add(x[i]);
        out[i] = sum;
    }
}

#[offload]
fn iterators(x: &[u32], out: &mut [u32]) {
    let mut sum = 0u32;
    for (o, &value) in out.iter_mut().zip(x) {
        sum = sum.wrapping_add(value);
        *o = sum;
    }
}

#[offload]
fn rows(h: usize, w: usize, x: &[u32], out: &mut [u32]) {
    for i in 0..h {
        let mut sum = 0u32;
        for j in 0..w {
            sum = sum.wrapping_add(x[i * w + j]);
            out[i * w + j] = sum;
        }
    }
}

#[offload]
fn rows_from_previous(h: usize, w: usize, x: &[u32], out: &mut [u32]) {
    for i in 0..h {
        out[i * w] = x[i * w];
        for j in 1..w {
            out[i * w + j] = out[i * w + j - 1].wrapping_add(x[i * w + j]);
        }
    }
}

#[offload]
fn rows_in_place(w: usize, x: &mut [u32]) {
    for row in x.chunks_exact_mut(w) {
        let mut sum = 0u32;
        for value in row {
            sum = sum.wrapping_add(*value);
            *value = sum;
        }
    }
}

/// The output starts as a copy of the input, for the spellings that work in place.
fn job_of(len: usize, scan: impl Fn(&[u32], &mut [u32]) + 'static) -> Job {
    let x: Vec<u32> = data(len, 1).into_iter().map(f32::to_bits).collect();
    Job::new([x.clone()], move |[out]| scan(&x, out))
}

fn job(scale: Scale, scan: fn(&[u32], &mut [u32])) -> Job {
    job_of(scale.pick(8_000_000, 200_000), scan)
}

fn rows_job(scale: Scale, scan: fn(usize, usize, &[u32], &mut [u32])) -> Job {
    let (h, w) = scale.pick((4000, 2000), (400, 500));
    job_of(h * w, move |x, out| scan(h, w, x, out))
}

pub fn families() -> Vec<Family> {
    vec![
        Family {
            name: "scan",
            tolerance: 0.0,
            spellings: vec![
                ("textbook", |s| job(s, textbook)),
                ("from_previous", |s| job(s, from_previous)),
                ("in_place", |s| job(s, |_, out| in_place(out))),
                ("exclusive", |s| job(s, exclusive)),
                ("scan_adapter", |s| job(s, scan_adapter)),
                ("reverse", |s| job(s, reverse)),
                ("iterators", |s| job(s, iterators)),
            ],
        },
        Family {
            name: "row_scan",
            tolerance: 0.0,
            spellings: vec![
                ("textbook", |s| rows_job(s, rows)),
                ("from_previous", |s| rows_job(s, rows_from_previous)),
                ("in_place", |s| rows_job(s, |_, w, _, out| rows_in_place(w, out))),
            ],
        },
    ]
}
