//! Work that does not fill lanes or threads evenly: ragged rows, sparse updates, narrow sums and periodic indices.

use offload_rt::{Device, offload, record, with_device};
use offload_suite::{Random, matches_plain};

use crate::{floats, numbers, panics_like_plain, with_threads};

/// Lengths around each number of lanes, and one far longer.
fn ragged() -> Vec<Vec<f32>> {
    (0..300).map(|row| floats(if row == 7 { 5000 } else { row % 37 })).collect()
}

#[test]
fn rows_are_read_and_written_where_they_are() {
    #[offload]
    fn centre(rows: &mut [Vec<f32>], tops: &mut [f32]) {
        for (row, top) in rows.iter_mut().zip(tops) {
            *top = row.iter().fold(-2.0, |top, &value| if value > top { value } else { top });
            row.iter_mut().for_each(|value| *value -= *top);
        }
    }
    for rows in [ragged(), vec![floats(45); 70]] {
        matches_plain(|| {
            let (mut rows, mut tops) = (rows.clone(), vec![0.0; rows.len()]);
            centre(&mut rows, &mut tops);
            (rows, tops)
        });
    }
}

#[test]
fn the_last_costly_terms_of_a_row_keep_their_order() {
    fn costly(x: f32) -> f32 {
        let step = |y: f32| (y * y + 1.5).sqrt() / (x.abs() + 1.1);
        step(step(step(x)))
    }
    #[offload]
    fn soften(rows: &mut [Vec<f32>], sums: &mut [f32]) {
        for (row, sum) in rows.iter_mut().zip(sums) {
            let mut own = -0.0;
            for value in row {
                *value = costly(*value);
                own += *value;
            }
            *sum = own;
        }
    }
    matches_plain(|| {
        let (mut rows, mut sums) = (ragged(), vec![1.0; 300]);
        soften(&mut rows, &mut sums);
        (rows, Vec::from_iter(sums.into_iter().map(f32::to_bits)))
    });
}

#[test]
fn few_updates_go_straight_into_a_large_table() {
    #[offload]
    fn count(keys: &[u32], table: &mut [u32]) {
        for &key in keys {
            table[key as usize] += 1;
        }
    }
    let counted = |keys, bins| {
        let mut table = vec![3; bins];
        count(&numbers(keys, bins), &mut table);
        table
    };
    for (keys, bins) in [(500, 200_000), (200_000, 500), (100_000, 100_000)] {
        assert!(with_threads(4, || counted(keys, bins)) == with_device(Device::Plain, || counted(keys, bins)));
    }
    let reports = with_threads(4, || record(|| counted(500, 200_000)).1);
    assert_eq!((reports[0].device, reports[0].kernels), (Device::Cpu, 1));
    panics_like_plain(|| count(&numbers(500, 200_000), &mut vec![0; 190_000]));
}

#[test]
fn narrow_terms_are_added_in_pairs_without_loss() {
    #[offload]
    fn sums(a: &[i16], b: &[i16], c: &[u8]) -> (i32, i32, usize) {
        let (mut dot, mut distance, mut above) = (0i32, 0i32, 0usize);
        for i in 0..a.len() {
            dot = dot.wrapping_add(a[i] as i32 * b[i] as i32);
            distance = distance.wrapping_add((c[i] as i32 - 128) * (c[i] as i32 - 255));
            above = above.wrapping_add(usize::from(c[i] > 100));
        }
        (dot, distance, above)
    }
    let mut random = Random(5);
    // Two products of the least number are the one sum that does not fit.
    let mut words = || Vec::from_iter((0..3001).map(|at| if at < 200 { i16::MIN } else { random.bits() as i16 }));
    let (a, b) = (words(), words());
    let c = Vec::from_iter(a.iter().map(|&word| word as u8));
    matches_plain(|| [3001, 130, 5].map(|len| sums(&a[..len], &b, &c)));
}

#[test]
fn lanes_divide_small_and_large_numbers_alike() {
    #[offload]
    fn divide(by: i64, values: &[i64], out: &mut [[i64; 5]]) {
        for (&value, out) in values.iter().zip(out) {
            let mix = |x: i64| (x ^ x >> 3 ^ x << 5).wrapping_add(x >> 9 | 4) ^ (x & 0xff00) << 2;
            let unsigned = (value as u64 % by as u64) as i64;
            *out = [value % by, value / by, value % 7, unsigned, (value as i32).wrapping_rem(by as i32 | 1).into()]
                .map(mix);
        }
    }
    // Runs that are near, small and large, with the ends of each.
    let ends = [0, 99, 100, 199, 200, -1, (1 << 30) - 1, 1 << 30, -1 << 30, 1 << 31, i64::MAX, i64::MIN + 1];
    let values =
        Vec::from_iter(ends.into_iter().flat_map(|end| (0..64).map(move |at| if at == 40 { end } else { at * 3 })));
    matches_plain(|| {
        [100, 1, -100, 1 << 30, i64::MAX, i64::MIN].map(|by| {
            let mut out = vec![[0; 5]; values.len()];
            divide(by, &values, &mut out);
            out
        })
    });
}

#[test]
fn a_filter_may_leave_its_test_early() {
    #[offload]
    fn near_matches(text: &[u32], word: &[u32]) -> Vec<usize> {
        let mut found = Vec::new();
        for (at, window) in text.windows(word.len()).enumerate() {
            let mut misses = 0u32;
            for (a, b) in window.iter().zip(word) {
                misses = misses.wrapping_add((a != b).into());
                if misses > 1 {
                    break;
                }
            }
            if misses <= 1 {
                found.push(at);
            }
        }
        found
    }
    #[offload]
    fn changes(values: &[u32]) -> Vec<u32> {
        (0..values.len()).filter(|&at| at == 0 || values[at] != values[at - 1]).map(|at| values[at]).collect()
    }
    #[offload]
    fn above_all(values: &[u32], limits: &[u32]) -> Vec<u32> {
        values.iter().filter(|&value| limits.iter().all(|limit| value > limit)).copied().collect()
    }
    let text = numbers(30_011, 3);
    matches_plain(|| near_matches(&text, &[0, 1, 2, 2, 1]));
    matches_plain(|| changes(&text));
    matches_plain(|| above_all(&numbers(30_011, 50), &[7, 40, 12]));
}

#[test]
fn a_costly_branch_gives_the_same_bits_however_few_lanes_take_it() {
    macro_rules! refine {
        ($name:ident $($option:ident)?) => {
            #[offload($($option)?)]
            fn $name(x: &[f64], flagged: &[bool], rounds: usize, out: &mut [f64], steps: &mut [u32]) {
                for i in 0..x.len() {
                    let (mut guess, square) = (x[i], x[i] * x[i]);
                    if flagged[i] {
                        for _ in 0..rounds {
                            guess = (square + 1.0 / (guess.abs() + 0.3)).sqrt();
                        }
                        steps[i] += 1;
                    }
                    out[i] = guess;
                }
            }
        };
    }
    type Refine = fn(&[f64], &[bool], usize, &mut [f64], &mut [u32]);
    refine!(exact);
    refine!(fused reassociate);
    let x = Vec::from_iter(floats(1000).into_iter().map(|x| f64::from(x) / 3.0));
    let run = |refine: Refine, period: usize| {
        let (mut out, mut steps) = (vec![0.0; x.len()], vec![7; x.len()]);
        refine(&x, &Vec::from_iter((0..x.len()).map(|at| at % period == 0)), 3, &mut out, &mut steps);
        (out, steps)
    };
    let dense = with_device(Device::Cpu, || run(fused, 1)).0;
    for period in [1, 5, 17, 40] {
        matches_plain(|| run(exact, period));
        let sparse = with_device(Device::Cpu, || run(fused, period)).0;
        assert!(sparse.iter().zip(&dense).step_by(period).all(|(a, b)| a == b), "every {period}th");
    }
}
