//! Local alignment on Vec<Vec<i32>>, two-row edit distance with mem::swap, in-place reversed knapsack
//! tolerance: 0

use offload_rt::offload;
use std::cmp::{max, min};

const GAP: i32 = -2;

fn substitution(a: u8, b: u8) -> i32 {
    match (a, b) {
        (b'N', _) | (_, b'N') => 0,
        _ if a == b => 3,
        (b'A', b'G') | (b'G', b'A') | (b'C', b'T') | (b'T', b'C') => -1,
        _ => -3,
    }
}

#[offload(best_effort)]
pub fn local_align(query: &[u8], target: &[u8]) -> (i32, usize, usize) {
    let mut table = vec![vec![0i32; target.len() + 1]; query.len() + 1];
    let mut best = (0, 0, 0);
    for i in 1..=query.len() {
        for j in 1..=target.len() {
            let diagonal = table[i - 1][j - 1] + substitution(query[i - 1], target[j - 1]);
            let gapped = max(table[i - 1][j], table[i][j - 1]) + GAP;
            table[i][j] = diagonal.max(gapped).max(0);
            if table[i][j] > best.0 {
                best = (table[i][j], i, j);
            }
        }
    }
    best
}

#[offload(best_effort)]
pub fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut above: Vec<usize> = (0..=b.len()).collect();
    let mut row = vec![0; b.len() + 1];
    for (i, ca) in a.iter().enumerate() {
        row[0] = i + 1;
        for (j, cb) in b.iter().enumerate() {
            row[j + 1] = min(above[j] + usize::from(ca != cb), min(above[j + 1], row[j]) + 1);
        }
        std::mem::swap(&mut above, &mut row);
    }
    above[b.len()]
}

#[offload(best_effort)]
pub fn knapsack(items: &[(usize, u32)], best: &mut [u32]) {
    for &(weight, value) in items {
        for room in (weight..best.len()).rev() {
            best[room] = best[room].max(best[room - weight] + value);
        }
    }
}

pub fn run() -> Vec<f64> {
    let dna = |n: usize, s: usize| -> Vec<u8> {
        (0..n).map(|i| b"ACGTACGTTGCAN"[((i + s) * (i + s) / 7 + i) % 13]).collect()
    };
    let mut r = Vec::new();
    for (n, m) in [(0usize, 4usize), (1, 1), (37, 64), (401, 333)] {
        let (a, b) = (dna(n, 1), dna(m, 6));
        let (score, i, j) = local_align(&a, &b);
        r.extend([score as f64, i as f64, j as f64, edit_distance(&a, &b) as f64]);
        let items: Vec<(usize, u32)> = (0..n).map(|k| (1 + k * 37 % 90, 5 + (k * 53 % 71) as u32)).collect();
        let mut best = vec![0; 5 * m + 1];
        knapsack(&items, &mut best);
        r.extend(best.iter().map(|&v| v as f64));
    }
    r
}
