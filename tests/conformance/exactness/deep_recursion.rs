//! Recursion that the plain code survives does not panic
//! tolerance: 0

use offload_rt::offload;

fn depth(parents: &[u32], node: usize) -> u32 {
    if node == 0 { 0 } else { depth(parents, parents[node] as usize) * 3 % 1_000_003 + 1 }
}

#[offload]
fn depths(parents: &[u32], out: &mut [u32]) {
    for (node, d) in out.iter_mut().enumerate() {
        *d = depth(parents, node);
    }
}

pub fn run() -> Vec<f64> {
    let mut result = Vec::new();
    // A bushy tree, and then one long chain.
    for parent in [|i: u32| i / 2, |i: u32| i.saturating_sub(1)] {
        let parents: Vec<u32> = (0..2500).map(parent).collect();
        let mut out = vec![0; parents.len()];
        depths(&parents, &mut out);
        result.extend(out.iter().map(|&v| v as f64));
    }
    result
}
