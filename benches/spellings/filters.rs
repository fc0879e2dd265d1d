//! Convolutions whose filter has a size that is known only at run time.

use offload_rt::offload;

use crate::harness::{Family, Job, Scale, data};

#[offload(reassociate)]
fn textbook(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let (out_w, out_h) = (w - k + 1, h - k + 1);
    for y in 0..out_h {
        for x in 0..out_w {
            let mut sum = 0.0;
            for dy in 0..k {
                for dx in 0..k {
                    sum += image[(y + dy) * w + x + dx] * taps[dy * k + dx];
                }
            }
            out[y * out_w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn flipped(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let (out_w, out_h) = (w - k + 1, h - k + 1);
    for y in 0..out_h {
        for x in 0..out_w {
            let mut sum = 0.0;
            for dy in 0..k {
                for dx in 0..k {
                    sum += image[(y + dy) * w + x + dx] * taps[(k - 1 - dy) * k + (k - 1 - dx)];
                }
            }
            out[y * out_w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn rows_in_lets(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let (out_w, out_h) = (w - k + 1, h - k + 1);
    for y in 0..out_h {
        for x in 0..out_w {
            let mut sum = 0.0;
            for dy in 0..k {
                let row = (y + dy) * w + x;
                let tap_row = dy * k;
                for dx in 0..k {
                    let pixel = image[row + dx];
                    let weight = taps[tap_row + dx];
                    sum += pixel * weight;
                }
            }
            out[y * out_w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn zipped_rows(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let (out_w, out_h) = (w - k + 1, h - k + 1);
    for y in 0..out_h {
        for x in 0..out_w {
            let mut sum = 0.0;
            for dy in 0..k {
                let pixels = &image[(y + dy) * w + x..][..k];
                sum += pixels.iter().zip(&taps[dy * k..][..k]).map(|(p, t)| p * t).sum::<f32>();
            }
            out[y * out_w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn u8_image(w: usize, h: usize, k: usize, image: &[u8], taps: &[f32], out: &mut [f32]) {
    let (out_w, out_h) = (w - k + 1, h - k + 1);
    for y in 0..out_h {
        for x in 0..out_w {
            let mut sum = 0.0;
            for dy in 0..k {
                for dx in 0..k {
                    sum += image[(y + dy) * w + x + dx] as f32 * taps[dy * k + dx];
                }
            }
            out[y * out_w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn taps_outermost(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let (out_w, out_h) = (w - k + 1, h - k + 1);
    out.fill(0.0);
    for dy in 0..k {
        for dx in 0..k {
            let tap = taps[dy * k + dx];
            for y in 0..out_h {
                for x in 0..out_w {
                    out[y * out_w + x] += tap * image[(y + dy) * w + x + dx];
                }
            }
        }
    }
}

#[offload(reassociate)]
fn signed_offsets(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let r = (k / 2) as isize;
    for y in k / 2..h - k / 2 {
        for x in k / 2..w - k / 2 {
            let mut sum = 0.0;
            for dy in -r..=r {
                for dx in -r..=r {
                    let (sy, sx) = ((y as isize + dy) as usize, (x as isize + dx) as usize);
                    sum += image[sy * w + sx] * taps[(dy + r) as usize * k + (dx + r) as usize];
                }
            }
            out[y * w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn clamped(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let r = k / 2;
    for y in 0..h {
        for x in 0..w {
            let mut sum = 0.0;
            for dy in 0..k {
                for dx in 0..k {
                    let sy = (y + dy).saturating_sub(r).min(h - 1);
                    let sx = (x + dx).saturating_sub(r).min(w - 1);
                    sum += image[sy * w + sx] * taps[dy * k + dx];
                }
            }
            out[y * w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn padded_by_test(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let r = k / 2;
    for y in 0..h {
        for x in 0..w {
            let mut sum = 0.0;
            for dy in 0..k {
                for dx in 0..k {
                    let (sy, sx) = ((y + dy) as i32 - r as i32, (x + dx) as i32 - r as i32);
                    if sy >= 0 && sy < h as i32 && sx >= 0 && sx < w as i32 {
                        sum += image[sy as usize * w + sx as usize] * taps[dy * k + dx];
                    }
                }
            }
            out[y * w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn padded_by_continue(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let r = k / 2;
    for y in 0..h {
        for x in 0..w {
            let mut sum = 0.0;
            for dy in 0..k {
                if y + dy < r || y + dy - r >= h {
                    continue;
                }
                for dx in 0..k {
                    if x + dx < r || x + dx - r >= w {
                        continue;
                    }
                    sum += image[(y + dy - r) * w + x + dx - r] * taps[dy * k + dx];
                }
            }
            out[y * w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn fir(x: &[f32], taps: &[f32], y: &mut [f32]) {
    for i in 0..x.len() - taps.len() + 1 {
        let mut sum = 0.0;
        for k in 0..taps.len() {
            sum += taps[k] * x[i + k];
        }
        y[i] = sum;
    }
}

#[offload(reassociate)]
fn fir_windows(x: &[f32], taps: &[f32], y: &mut [f32]) {
    for (out, window) in y.iter_mut().zip(x.windows(taps.len())) {
        *out = window.iter().zip(taps).map(|(a, b)| a * b).sum();
    }
}

#[offload(reassociate)]
fn fir_causal(x: &[f32], taps: &[f32], y: &mut [f32]) {
    for i in 0..x.len() {
        let mut sum = 0.0;
        for k in 0..taps.len() {
            if i >= k {
                sum += taps[k] * x[i - k];
            }
        }
        y[i] = sum;
    }
}

#[offload(reassociate)]
fn fir_short_start(x: &[f32], taps: &[f32], y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = 0.0;
        for k in 0..taps.len().min(i + 1) {
            y[i] += taps[k] * x[i - k];
        }
    }
}

type Filter<T> = fn(usize, usize, usize, &[T], &[f32], &mut [f32]);

#[offload(reassociate)]
fn clipped_window(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    let r = k / 2;
    for y in 0..h {
        for x in 0..w {
            let mut sum = 0.0;
            for sy in y.saturating_sub(r)..(y + r + 1).min(h) {
                for sx in x.saturating_sub(r)..(x + r + 1).min(w) {
                    sum += image[sy * w + sx] * taps[(sy + r - y) * k + sx + r - x];
                }
            }
            out[y * w + x] = sum;
        }
    }
}

#[offload(reassociate)]
fn flat_taps(w: usize, h: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    for y in 0..h - k + 1 {
        for x in 0..w - k + 1 {
            out[y * w + x] = taps.iter().enumerate().map(|(at, tap)| tap * image[(y + at / k) * w + x + at % k]).sum();
        }
    }
}

#[offload(reassociate)]
fn fir_zipped_suffix(x: &[f32], taps: &[f32], y: &mut [f32]) {
    let y = &mut y[..x.len() - taps.len() + 1];
    y.fill(0.0);
    for (j, tap) in taps.iter().enumerate() {
        for (out, sample) in y.iter_mut().zip(&x[j..]) {
            *out += tap * sample;
        }
    }
}

#[offload(reassociate)]
fn fir_scattered(x: &[f32], taps: &[f32], y: &mut [f32]) {
    for i in 0..x.len() - taps.len() + 1 {
        for j in 0..taps.len() {
            y[i + j] += x[i] * taps[j];
        }
    }
}

fn job_of<T: 'static>(scale: Scale, pixel: fn(f32) -> T, filter: Filter<T>) -> Job {
    let (w, h, k) = scale.pick((2000, 1500, 7), (200, 150, 7));
    let image: Vec<T> = data(w * h, 1).into_iter().map(pixel).collect();
    let taps = data(k * k, 2);
    Job::new([vec![0.0; w * h]], move |[out]| filter(w, h, k, &image, &taps, out))
}

fn job(scale: Scale, filter: Filter<f32>) -> Job {
    job_of(scale, |x| x, filter)
}

fn fir_job(scale: Scale, filter: fn(&[f32], &[f32], &mut [f32])) -> Job {
    let n = scale.pick(2_000_000, 30_000);
    let (x, taps) = (data(n, 1), data(63, 2));
    Job::new([vec![0.0; n]], move |[y]| filter(&x, &taps, y))
}

pub fn families() -> Vec<Family> {
    vec![
        Family {
            name: "filter",
            tolerance: 1e-5,
            spellings: vec![
                ("textbook", |s| job(s, textbook)),
                ("flipped", |s| job(s, flipped)),
                ("rows_in_lets", |s| job(s, rows_in_lets)),
                ("zipped_rows", |s| job(s, zipped_rows)),
                ("taps_outermost", |s| job(s, taps_outermost)),
                ("signed_offsets", |s| job(s, signed_offsets)),
                ("clamped", |s| job(s, clamped)),
                ("padded_by_test", |s| job(s, padded_by_test)),
                ("padded_by_continue", |s| job(s, padded_by_continue)),
                ("clipped_window", |s| job(s, clipped_window)),
                ("flat_taps", |s| job(s, flat_taps)),
                ("u8_image", |s| job_of(s, |x| (x * 170.0) as u8, u8_image)),
            ],
        },
        Family {
            name: "fir",
            tolerance: 1e-5,
            spellings: vec![
                ("textbook", |s| fir_job(s, fir)),
                ("windows", |s| fir_job(s, fir_windows)),
                ("causal", |s| fir_job(s, fir_causal)),
                ("short_start", |s| fir_job(s, fir_short_start)),
                ("zipped_suffix", |s| fir_job(s, fir_zipped_suffix)),
                ("scattered", |s| fir_job(s, fir_scattered)),
            ],
        },
    ]
}
