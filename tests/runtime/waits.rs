//! The host waits for a GPU only where it must, and a GPU does not wait for whole slices.

#![allow(clippy::needless_range_loop)]

use offload_rt::{Buffer, Gpu, offload};
use offload_suite::{Process, Totals, launches, panic_message};

/// Whether `body` fetches anything, which for buffers can only be the record of failures.
fn waits(body: impl FnOnce()) -> bool {
    Gpu::get(0).unwrap().synchronize().unwrap();
    Totals::during(body).bytes_to_host > 0
}

#[offload]
fn look_up(table: &[u32], n: usize, keys: &Buffer<u32>, out: &mut Buffer<[u32; 6]>) {
    for (out, &key) in out.iter_mut().zip(keys.iter()) {
        let (at, near) = (key as usize, (key as i32).clamp(0, 9) as usize);
        let tested = if at < n { table[at] } else { 0 };
        *out = [table[at % n], table[at & 15], table[at.min(n)], table[at >> 28], table[near * 2 + 1], tested];
    }
}

#[test]
fn checks_that_the_sizes_rule_out_are_not_waited_for() {
    Process::simulator().counted().run(|| {
        let keys = Buffer::from_iter((0..1000u32).map(|key| key.wrapping_mul(0x9e37_79b9) % 9));
        let (table, mut out) = (Vec::from_iter(0..40), Buffer::from(vec![[0; 6]; 1000]));
        assert!(!waits(|| look_up(&table[..20], 19, &keys, &mut out)));
        assert!(out.iter().zip(keys.iter()).all(|(out, &key)| *out == [key, key, key, 0, key * 2 + 1, key]));
        assert!(waits(|| look_up(&table[..19], 18, &keys, &mut out)));
        assert!(waits(|| look_up(&table[..20], 20, &keys, &mut out)));
        let message = panic_message(|| look_up(&table[..20], 20, &Buffer::from(vec![77; 1000]), &mut out));
        assert_eq!(message, "index out of bounds: the len is 20 but the index is 20");
    });
}

#[offload]
fn chase(rounds: usize, next: &[u32], at: &mut [u32], total: &mut [u32]) {
    for round in 0..rounds {
        let step = next[total[round] as usize];
        for at in at.iter_mut() {
            *at = next[(*at ^ step) as usize];
        }
        total[round + 1] = at[0];
    }
}

#[test]
fn a_run_of_kernels_is_waited_for_once() {
    Process::simulator().counted().run(|| {
        let (mut next, mut at) = (Vec::from_iter((0..64).map(|i| (i * 5 + 1) % 64)), vec![3; 40_000]);
        let moved = Totals::during(|| chase(20, &next, &mut at, &mut [0; 21])).bytes_to_host;
        assert!(launches().len() >= 40 && moved <= 4 * (40_000 + 21) + 8, "{moved}");
        next[0] = 64;
        let message = panic_message(|| chase(20, &next, &mut vec![3; 40_000], &mut [0; 21]));
        assert_eq!(message, "index out of bounds: the len is 64 but the index is 67");
    });
}

#[offload]
fn smooth(x: &[f64], sums: &mut [f64], out: &mut [f64]) {
    for i in 1..x.len() - 1 {
        out[i] = x[i - 1] + x[i + 1];
        sums[i] += x[x.len() - i];
    }
}

#[test]
fn large_slices_go_through_in_pieces() {
    let run = || {
        let x = Vec::from_iter((0..800_000).map(f64::from));
        let (mut sums, mut out) = (x.clone(), vec![7.0; x.len()]);
        smooth(&x, &mut sums, &mut out);
        assert!((1..x.len() - 1).all(|i| out[i] == 2.0 * x[i] && sums[i] == x.len() as f64));
        assert!(out[0] == 7.0 && out[x.len() - 1] == 7.0);
    };
    for seed in 0..2 {
        Process::simulator().counted().env("OFFLOAD_SIM_SEED", seed).env("OFFLOAD_SIM_RACES", 0).run(|| {
            let moved = Totals::during(run);
            assert_eq!((moved.launches, moved.bytes_to_host), (3, 16 * 799_998));
        });
    }
}
