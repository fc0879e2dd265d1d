//! Loops that give a parallelising compiler little to hold on to.

use offload_rt::offload;

#[offload]
pub fn resonate(channels: usize, input: &[f32], output: &mut [f32]) {
    for channel in 0..channels {
        let (mut level, mut slope) = (0.0, 0.0);
        for at in (channel..input.len()).step_by(channels) {
            slope = 0.6 * slope + 0.1 * (input[at] - level);
            level += slope;
            output[at] = level;
        }
    }
}

#[offload]
pub fn count_letters(letters: &[u8], text: &[u8], counts: &mut [u32]) {
    for (letter, count) in letters.iter().zip(counts) {
        *count = text.iter().map(|byte| u32::from(byte == letter)).sum();
    }
}

#[offload]
pub fn autocorrelate(signal: &[f32], by_lag: &mut [f32]) {
    let len = signal.len() - by_lag.len();
    for lag in 0..by_lag.len() {
        by_lag[lag] = (0..len).map(|at| signal[at] * signal[at + lag]).sum();
    }
}

pub type Plane<T> = [[T; 256]; 256];

#[offload]
pub fn rotate(side: usize, field: &mut [Plane<(f64, f64)>], copy: &mut [Plane<(f64, f64)>], signs: &[Plane<f64>]) {
    for z in 0..field.len() {
        for y in 0..side {
            for x in 0..side {
                let (re, im) = field[z][y][x];
                field[z][y][x] = (-im * signs[z][y][x], re * signs[z][y][x]);
                copy[z][y][x] = field[z][y][x];
            }
        }
    }
}

/// Two loops write each row through one cursor.
#[offload]
pub fn box_blur(width: usize, span: usize, image: &[u8], blurred: &mut [u8]) {
    for row in 0..image.len() / width {
        let (mut cursor, mut sum) = (row * width, 0);
        for _ in 0..span.min(width) {
            sum += i64::from(image[cursor]);
            blurred[cursor] = (sum as f32 / span as f32) as u8;
            cursor += 1;
        }
        for _ in span..width {
            sum += i64::from(image[cursor]) - i64::from(image[cursor - span]);
            blurred[cursor] = (sum as f32 / span as f32) as u8;
            cursor += 1;
        }
    }
}

pub struct Block(f32, [i8; 32]);

pub fn to_blocks(values: &[f32]) -> Vec<Block> {
    let block = |part: &[f32]| {
        let step = part.iter().map(|value| value.abs()).fold(0.0, f32::max) / 127.0;
        Block(step, std::array::from_fn(|at| (part[at] / step).round() as i8))
    };
    values.chunks_exact(32).map(block).collect()
}

fn apply(matrix: &[Block], vector: &[Block], out: &mut [f32]) {
    let dot =
        |(a, b): (&Block, &Block)| (0..32).map(|at| a.1[at] as i32 * b.1[at] as i32).sum::<i32>() as f32 * a.0 * b.0;
    for (row, out) in matrix.chunks_exact(vector.len()).zip(out) {
        *out = row.iter().zip(vector).map(dot).sum();
    }
}

#[offload(reassociate)]
pub fn apply_to_blocks(matrix: &[Block], vector: &[Block], out: &mut [f32]) {
    apply(matrix, vector, out);
}

#[offload(reassociate)]
pub fn apply_to_floats(matrix: &[Block], vector: &[f32], out: &mut [f32]) {
    apply(matrix, &to_blocks(vector), out);
}

#[derive(Clone, Copy, Default)]
pub struct Body {
    pub position: [f32; 3],
    pub velocity: [f32; 3],
    pub _charge: f64,
}

#[offload]
pub fn coast(time: f32, bodies: &mut [Body]) {
    for body in bodies {
        (0..3).for_each(|axis| body.position[axis] += time * body.velocity[axis]);
    }
}

#[offload]
pub fn to_records(values: &[f32]) -> Vec<(f64, [f64; 2], bool)> {
    values.iter().map(|&value| (value.into(), [(value * 2.0).into(), (-value).into()], value < 0.5)).collect()
}

#[offload]
pub fn softplus_sums(rows: &[Vec<f32>], sums: &mut [f32]) {
    for at in 0..rows.len() {
        sums[at] = rows[at].iter().map(|value| value.exp().ln_1p()).sum();
    }
}

pub fn hash(key: u64) -> u64 {
    (0..8).fold(key, |state, round| (state ^ state >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93).wrapping_add(round))
}

#[offload]
pub fn crack(end: u64, digest: u64) -> Option<u64> {
    (0..end).find(|&key| hash(key) == digest)
}

#[offload]
pub fn polish(rounds: usize, below: f32, values: &[f32], out: &mut [f32]) {
    for (&value, out) in values.iter().zip(out) {
        let better = |root: f32, _| (2.0 * root + value / (root * root)).sqrt();
        *out = if value < below { (0..rounds).fold(1.0, better) } else { value };
    }
}

#[offload(reassociate)]
pub fn splat(side: usize, points: &[f32], grid: &mut [f32]) {
    for point in points.chunks_exact(2) {
        let [x, y] = [0, 1].map(|axis| point[axis] * (side - 2) as f32);
        for (down, right) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            grid[(y as usize + down) * side + x as usize + right] += 0.25;
        }
    }
}

#[offload]
pub fn advect(side: isize, flow: &[f32], before: &[f32], after: &mut [f32]) {
    let at = |x: isize, y: isize| ((y + side) % side * side + (x + side) % side) as usize;
    for y in 0..side {
        for x in 0..side {
            let source = x as f32 - 3.0 * flow[at(x, y)];
            let (whole, part) = (source.floor() as isize, source - source.floor());
            after[at(x, y)] = before[at(whole, y)] * (1.0 - part) + before[at(whole + 1, y)] * part;
        }
    }
}

#[offload]
pub fn churn(state: &mut [u64; 128]) {
    for lane in state.chunks_exact_mut(16) {
        for step in 0..64 {
            let (own, other) = (step % 16, (step + 1 + step / 16 * 3) % 16);
            lane[own] = (lane[own].wrapping_mul(lane[other] | 1) ^ lane[other]).rotate_left(17);
        }
    }
}
