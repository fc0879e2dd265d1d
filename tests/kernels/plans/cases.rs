//! Loops for each plan, a step away from the textbook's. `//~` gives words that the report must have under the line above it,
//! which `tests/report.rs` checks.

use offload_rt::offload;

#[offload]
pub fn chosen_rows(n: usize, k: usize, rows: &[u32], a: &[f32], b: &[i8], c: &mut [f32]) {
    for i in 0..rows.len() {
        //~ CPU: operands are packed
        //~ GPU: 128 x 128 tiles in shared memory
        #[unroll(2)]
        for j in 0..n {
            let mut sum = 0.0;
            for l in 0..k {
                sum += a[rows[i] as usize * k + l] * f32::from(b[l * n + j]);
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload]
pub fn skipping_zeros(n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for (out, left) in c.chunks_exact_mut(n).zip(a.chunks_exact(k)) {
        //~ terms that are left out count as zeros
        for (&weight, right) in left.iter().zip(b.chunks_exact(n)) {
            if weight == 0.0 {
                continue;
            }
            for (o, v) in out.iter_mut().zip(right) {
                *o += weight * v;
            }
        }
    }
}

#[offload]
pub fn flipped_and_clamped(h: usize, w: usize, image: &[f32], taps: &[f32; 25], out: &mut [f32]) {
    for y in 0..h {
        //~ patches in shared memory
        //~ at a time on SIMD lanes
        for x in 0..w {
            let mut sum = 0.0;
            for dy in 0..5 {
                let row = (y + dy).saturating_sub(2).min(h - 1);
                for dx in 0..5 {
                    sum += image[row * w + (x + dx).saturating_sub(2).min(w - 1)] * taps[24 - dy * 5 - dx];
                }
            }
            out[y * w + x] = sum;
        }
    }
}

#[offload]
pub fn periodic_and_swapped(steps: usize, h: usize, w: usize, a: &mut [f32], b: &mut [f32]) {
    let (mut old, mut new) = (a, b);
    for _ in 0..steps {
        //~ CPU: each thread takes a band of rows through several steps
        //~ GPU: each launch takes tiles
        for y in 0..h {
            for x in 0..w {
                let vertical = old[(y + h - 1) % h * w + x] + old[(y + 1) % h * w + x];
                new[y * w + x] = 0.25 * (vertical + old[y * w + (x + w - 1) % w] + old[y * w + (x + 1) % w]);
            }
        }
        std::mem::swap(&mut old, &mut new);
    }
}

#[offload]
pub fn tested_and_copied_back(steps: usize, h: usize, w: usize, old: &mut [f32], new: &mut [f32]) {
    for _ in 0..steps {
        //~ CPU: each thread takes a band of rows through several steps
        //~ GPU: each launch takes tiles
        for y in 0..h {
            for x in 0..w {
                let at = y * w + x;
                let is_border = y == 0 || y == h - 1 || x == 0 || x == w - 1;
                new[at] =
                    if is_border { old[at] } else { 0.25 * (old[at - w] + old[at + w] + old[at - 1] + old[at + 1]) };
            }
        }
        old.copy_from_slice(new);
    }
}

#[offload]
pub fn until_settled(n: usize, a: &mut [f32], b: &mut [f32]) {
    for _ in 0..20 {
        //~ not tiled in time, because a step may end the loop; test for that in an outer loop
        for i in 1..n - 1 {
            b[i] = 0.5 * (a[i - 1] + a[i + 1]);
        }
        for i in 1..n - 1 {
            a[i] = 0.5 * (b[i - 1] + b[i + 1]);
        }
        if a[n / 2].abs() < 0.01 {
            break;
        }
    }
}

#[offload]
pub fn eliminate(n: usize, a: &mut [f64]) {
    for k in 0..n {
        //~ the loops from here inwards run in blocks
        let (upper, lower) = a.split_at_mut((k + 1) * n);
        let pivots = &upper[k * n..];
        let inverse = 1.0 / pivots[k];
        for row in lower.chunks_exact_mut(n) {
            row[k] *= inverse;
            let factor = row[k];
            for (value, pivot) in row[k + 1..].iter_mut().zip(&pivots[k + 1..]) {
                *value -= factor * pivot;
            }
        }
    }
}

#[offload]
pub fn column_sums(n: usize, a: &[f32], sums: &mut [f32]) {
    sums.fill(0.0);
    for i in 0..a.len() / n {
        //~ CPU: threads take strips
        for j in 0..n {
            sums[j] += a[i * n + j];
        }
    }
}

#[offload]
pub fn normalise(n: usize, x: &mut [f32]) {
    for row in x.chunks_exact_mut(n) {
        //~ SIMD lanes run across them for the sums, and then along each
        let mean = row.iter().sum::<f32>() / n as f32;
        row.iter_mut().for_each(|v| *v -= mean);
    }
}

#[offload]
pub fn costly_terms(n: usize, x: &[f32], sums: &mut [f32]) {
    for i in 0..sums.len() {
        let mut sum = 0.0;
        for j in 0..n {
            //~ the terms are computed on SIMD lanes, and added in their order
            let v = x[i * n + j];
            sum += (v * v + 1.0).sqrt() / (3.0 + v) - v / (v * v + 0.5) + (2.0 + v).sqrt();
        }
        sums[i] = sum;
    }
}

#[offload]
pub fn smooth_rows(n: usize, x: &mut [f32]) {
    for row in x.chunks_exact_mut(n) {
        //~ GPU: each thread walks along its row in shared memory
        for j in 1..n {
            row[j] += 0.5 * row[j - 1];
        }
    }
}

#[offload]
pub fn nearest(d: usize, points: &[f32], centres: &[f32], least: &mut [f32]) {
    for i in 0..least.len() {
        least[i] = f32::MAX;
        for c in 0..centres.len() / d {
            let mut distance = 0.0;
            for l in 0..d {
                //~ each iteration copies the row that this loop reads
                distance += (points[i * d + l] - centres[c * d + l]).abs();
            }
            least[i] = least[i].min(distance);
        }
    }
}

#[offload]
pub fn positives(x: &[f32], kept: &mut [f32]) -> usize {
    let mut count = 0;
    for &v in x {
        //~ the tests run on SIMD lanes, and the rest only for the iterations that pass
        if v > 0.0 {
            kept[count] = v;
            count += 1;
        }
    }
    count
}

#[offload]
pub fn stepped_columns(n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for (out, row) in c.chunks_mut(n).zip(a.chunks(k)) {
        //~ CPU: operands are packed
        for j in 0..out.len() {
            out[j] = row.iter().zip(b[j..].iter().step_by(n)).map(|(x, y)| x * y).sum();
        }
    }
}

#[offload]
pub fn clipped_window(h: usize, w: usize, r: usize, image: &[f32], out: &mut [f32]) {
    for y in 0..h {
        //~ patches in shared memory
        for x in 0..w {
            let mut sum = 0.0;
            for row in y.saturating_sub(r)..(y + r + 1).min(h) {
                for column in x.saturating_sub(r)..(x + r + 1).min(w) {
                    sum += image[row * w + column];
                }
            }
            out[y * w + x] = sum;
        }
    }
}

#[offload]
pub fn flat_taps(w: usize, k: usize, image: &[f32], taps: &[f32], out: &mut [f32]) {
    for (y, row) in out.chunks_exact_mut(w).enumerate().skip(1) {
        //~ patches in shared memory
        for x in 0..w - k {
            row[x] = taps.iter().enumerate().map(|(at, tap)| tap * image[(y + at / k) * w + x + at % k]).sum();
        }
    }
}

#[offload]
pub fn two_convolutions(x: &[f32], taps: &[f32], full: &mut [f32], valid: &mut [f32]) {
    for i in 0..x.len() {
        //~ at a time on SIMD lanes
        for j in 0..taps.len() {
            full[i + j] += x[i] * taps[j];
        }
    }
    for (j, tap) in taps.iter().enumerate() {
        for (out, sample) in valid.iter_mut().zip(&x[j..]) {
            *out += tap * sample;
        }
    }
}

#[derive(Clone, Copy)]
pub struct Scaled(pub f32, pub [i8; 32]);

#[offload]
pub fn scaled_blocks(n: usize, k: usize, weights: &[Scaled], x: &[Scaled], out: &mut [f32]) {
    for t in 0..out.len() / n {
        //~ CPU: operands are packed
        //~ with SIMD lanes along their rows
        //~ tiles in shared memory
        for o in 0..n {
            let mut sum = 0.0;
            for b in 0..k {
                let (p, q) = (weights[o * k + b], &x[t * k + b]);
                let products = p.1.iter().zip(q.1).map(|(&a, b)| i32::from(i16::from(a) * i16::from(b)));
                sum += products.sum::<i32>() as f32 * p.0 * q.0;
            }
            out[t * n + o] = sum;
        }
    }
}
