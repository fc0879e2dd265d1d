use offload_rt::{Buffer, offload};
use offload_suite::{everywhere, matches_plain, panic_message};
use rayon::prelude::*;

use crate::{LEN, filled, floats, ints};

#[test]
fn adapters_keep_a_loop_counted() {
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for (k, (o, x)) in
            out.iter_mut().rev().skip(2).zip(xs.iter().copied().step_by(2).map(|x| x * 3)).enumerate().take(30)
        {
            *o = x + k as i32;
        }
    }
    matches_plain(|| [0, 1, 9, LEN].map(|len| filled(len, |out| run(&ints(len), out))));
}

#[test]
fn ranges() {
    #[offload]
    fn run(lo: i8, hi: i8, out: &mut [[i32; 4]]) {
        #[parallel]
        for (o, k) in out.iter_mut().zip(1..) {
            o[0] = (lo..hi).rev().step_by(3).fold(k, |hash, v| (hash * 3 + v as i32) % 1009);
            o[1] = (lo..=hi).step_by(2).rev().fold(k, |hash, v| (hash * 3 + v as i32) % 1009);
            o[2] = (k..).take_while(|v| v * v < 900).count() as i32;
            o[2] += (0..u64::MAX).step_by(7).take(k as usize).sum::<u64>() as i32;
            o[3] = (lo..=hi).contains(&(k as i8)) as i32 + (0..k as usize).len() as i32;
        }
    }
    matches_plain(|| [(3, 2), (5, 5), (-128, 127)].map(|(lo, hi)| filled(40, |out| run(lo, hi, out))));
}

#[test]
fn chunks_and_windows() {
    #[offload]
    fn run(xs: &[i32], width: usize, out: &mut [i32]) {
        #[parallel]
        for (row, chunk) in out.chunks_exact_mut(3).zip(xs.chunks(width)) {
            let pairs = chunk.chunks_exact(2);
            row[0] = pairs.remainder().iter().sum();
            row[1] = pairs.map(|pair| pair[0] * pair[1]).sum();
            row[2] = chunk.windows(2).map(|pair| (pair[1] - pair[0]).abs()).max().unwrap_or(-1);
        }
    }
    matches_plain(|| [1, 5, 100].map(|width| filled(3 * LEN, |out| run(&ints(LEN), width, out))));
}

#[test]
fn filters_and_chains() {
    #[offload]
    fn run(xs: &[i32], out: &mut [[i32; 7]]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let (left, right) = xs.split_at(i);
            let hash = |hash: i32, v: i32| (hash * 5 + v) % 1009;
            o[0] = left.iter().filter(|&&v| v > 0).rev().skip(1).take(4).cloned().fold(0, hash);
            o[1] = right.iter().chain(left).enumerate().map(|(k, v)| k as i32 * v).sum();
            o[2] = left.iter().filter_map(|v| v.checked_div(*v % 3)).step_by(2).fold(0, hash);
            o[3] = (0..i % 5).flat_map(|a| (0..a).map(move |b| (a * 7 + b) as i32)).fold(0, hash);
            o[4] = right.iter().skip_while(|v| **v < 0).map_while(|v| u8::try_from(*v).ok()).count() as i32;
            o[5] = left
                .iter()
                .scan(0, |sum, v| {
                    *sum += v;
                    Some(*sum)
                })
                .zip(right)
                .map(|(a, b)| a * b)
                .last()
                .unwrap_or(7);
            o[6] = right
                .iter()
                .zip([1, -1].iter().cycle())
                .map(|(v, sign)| v * sign)
                .chain(std::iter::once(3))
                .fold(0, hash);
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn searches() {
    #[offload]
    fn run(xs: &[i32], out: &mut [(bool, bool, Option<usize>, Option<i32>, bool)]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let rest = &xs[i..];
            let found = rest.iter().find(|v| **v % 7 == 0).copied();
            *o = (
                rest.iter().any(|&v| v > 45),
                rest.iter().all(|&v| v > -45),
                rest.iter().position(|&v| v > 40),
                found,
                rest.contains(&3),
            );
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn extremes_break_ties_as_std_does() {
    #[offload]
    fn run(xs: &[f32], out: &mut [[usize; 4]]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let rest = || xs[i..].iter().enumerate();
            o[0] = rest().min_by(|a, b| a.1.partial_cmp(b.1).unwrap()).unwrap().0;
            o[1] = rest().max_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(0, |(k, _)| k);
            o[2] = rest().min_by_key(|(_, v)| **v as i32).unwrap().0;
            o[3] = rest().max_by_key(|&(_, &v)| v as i32).unwrap().0;
        }
    }
    matches_plain(|| filled(LEN, |out| run(&floats(LEN), out)));
}

#[test]
fn consumers_are_reductions() {
    #[offload]
    fn run(xs: &[i32]) -> (i32, i64, usize, Option<i32>, Option<i32>) {
        let sum = xs.iter().sum();
        let product = xs.iter().map(|&v| i64::from(v % 2 * 2 + 1).signum()).product();
        let count = xs.iter().filter(|v| **v > 0).count();
        let least = xs.iter().copied().min();
        (sum, product, count, least, xs.iter().map(|v| v * 2).max())
    }
    matches_plain(|| [0, 1, LEN].map(|len| run(&ints(len))));
}

#[test]
fn collect_and_unzip() {
    #[offload]
    fn pairs(xs: &[i32]) -> Vec<(i32, f32)> {
        xs.iter().rev().map(|&x| (x + 1, x as f32 / 3.0)).collect()
    }
    #[offload]
    fn rows(height: usize, width: usize) -> Vec<Vec<usize>> {
        (0..height).map(|y| (0..width).map(|x| y * 100 + x).collect()).collect()
    }
    #[offload]
    fn halves(xs: Vec<i32>) -> (Vec<i32>, Vec<bool>) {
        xs.into_iter().map(|x| (x / 2, x % 2 == 0)).unzip()
    }
    matches_plain(|| (pairs(&ints(LEN)), pairs(&[]), rows(9, 5), halves(ints(LEN))));
}

#[test]
fn slice_methods() {
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for (i, row) in out.chunks_exact_mut(8).enumerate() {
            row.fill(i as i32);
            row[1..4].copy_from_slice(&xs[i..=i + 2]);
            row.swap(0, 3);
            row[..3].reverse();
            row[4] = xs.get(i * 3).copied().unwrap_or(-1) + xs.get(i..i + 60).map_or(0, |part| part.len() as i32);
            row[5] = unsafe { *xs.get_unchecked(i) } + xs[..i].last().unwrap_or(&9) + xs.first().unwrap();
            let mut three = [xs[i], xs[i + 1], xs[i + 2]];
            three.sort_unstable();
            row[6] = three[1] + (xs[i..i + 2] == three[..2]) as i32;
            *row.last_mut().unwrap() = [-20, 0, 20].partition_point(|&limit| limit < xs[i]) as i32;
        }
    }
    matches_plain(|| filled(8 * 40, |out| run(&ints(LEN), out)));
}

#[test]
fn next_and_iterators_of_the_users() {
    struct Digits(u32);
    impl Iterator for Digits {
        type Item = u32;
        fn next(&mut self) -> Option<u32> {
            let digit = (self.0 > 0).then_some(self.0 % 10)?;
            self.0 /= 10;
            Some(digit)
        }
    }
    fn evens(xs: &[i32]) -> impl Iterator<Item = i32> + '_ {
        xs.iter().copied().filter(|x| x % 2 == 0)
    }
    fn total(values: impl IntoIterator<Item = i32>) -> i32 {
        values.into_iter().sum()
    }
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let mut rest = xs[i..].iter();
            *o = *rest.next().unwrap();
            while let (Some(a), Some(b)) = (rest.next(), rest.next_back()) {
                *o += a * b;
            }
            *o += Digits(i as u32 * 977).map(|digit| digit * digit).sum::<u32>() as i32 + total(evens(&xs[..i]));
            *o += std::iter::successors(Some(i), |n| (*n > 1).then(|| n / 2)).count() as i32;
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn an_iterator_in_a_variable() {
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        let doubled = xs.iter().map(|x| x * 2);
        let pairs = out.iter_mut().zip(doubled);
        pairs.for_each(|(o, x)| *o = x);
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn rayon() {
    #[offload]
    fn rows(xs: &[i32], out: &mut [i32]) {
        out.par_chunks_mut(4).zip(xs.par_iter()).enumerate().for_each(|(k, (row, x))| row[0] = x + k as i32);
    }
    #[offload]
    fn squares(len: i32) -> Vec<i32> {
        (0..len).into_par_iter().map(|k| k * k).collect()
    }
    #[offload]
    fn total(xs: &[i32]) -> i32 {
        xs.par_iter().copied().filter(|x| *x > 0).reduce(|| 0, |a, b| a + b)
    }
    matches_plain(|| (filled(LEN, |out| rows(&ints(LEN), out)), squares(LEN as i32), total(&ints(LEN))));
}

#[test]
fn lookahead_and_fallible_folds() {
    #[offload]
    fn run(xs: &[i32], out: &mut [[i32; 4]]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let mut rest = xs[i..].iter().copied().chain([7]).peekable();
            while let Some(x) = rest.next_if(|x| x % 5 != 0) {
                o[0] += x * rest.peek().unwrap_or(&1);
            }
            o[1] = xs[i..].iter().try_fold(0i8, |sum, &x| sum.checked_add(x as i8)).map_or(999, i32::from);
            o[2] =
                xs[..i].iter().rposition(|&x| x > 30).map_or(-1, |k| k as i32) + xs[..i].iter().rfold(0, |a, x| x - a);
            o[3] = xs[i..].iter().take(2).eq(xs[i..].iter().take(2).rev()) as i32;
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn order_within_slices() {
    #[offload]
    fn run(xs: &[i32], out: &mut [[i32; 9]]) {
        #[parallel]
        for (window, o) in xs.windows(9).zip(out) {
            *o = *window.first_chunk().unwrap();
            o.sort_by_key(|x| x / 10);
            let found = [-7, 0, 0, 0, 5].binary_search(&(o[4] / 4)).unwrap_or_else(|at| at + 10);
            o.rotate_left(found % 9);
            o.copy_within(1..4, found % 3);
            o[8] = found as i32 + o[..3].is_sorted() as i32 + ([o[0], o[1]] < [o[2], o[3]]) as i32;
        }
    }
    matches_plain(|| filled(LEN - 8, |out| run(&ints(LEN), out)));
}

#[test]
fn a_result_that_borrows() {
    #[offload]
    fn run(xs: &[i32]) -> i32 {
        let largest = xs.iter().max().unwrap();
        largest + 1
    }
    matches_plain(|| run(&ints(LEN)));
}

#[test]
fn copies_alone() {
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        out.copy_from_slice(xs);
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn the_best_item_of_a_whole_slice() {
    #[offload]
    fn by_order(xs: &[f32]) -> usize {
        xs.iter().enumerate().max_by(|a, b| a.1.partial_cmp(b.1).unwrap()).unwrap().0
    }
    #[offload]
    fn by_total_order(xs: &[f32]) -> Option<usize> {
        (0..xs.len()).min_by(|&a, &b| xs[a].abs().total_cmp(&xs[b].abs()))
    }
    #[offload]
    fn by_key(xs: &[f32]) -> Option<usize> {
        xs.iter().enumerate().max_by_key(|(_, x)| **x as i32).map(|(k, _)| k)
    }
    #[offload]
    fn by_index(xs: &[f32]) -> usize {
        let mut best = 0;
        #[parallel]
        for i in 1..xs.len() {
            if xs[i] > xs[best] {
                best = i;
            }
        }
        best
    }
    #[offload]
    fn by_fold(xs: &[f32]) -> (usize, f32) {
        xs.iter().enumerate().fold((0, f32::MAX), |best, (k, &x)| if x < best.1 { (k, x) } else { best })
    }
    #[offload]
    fn of_some(xs: &[f32]) -> Option<i32> {
        xs.iter().map(|&x| x as i32).filter(|x| x % 2 == 1).max()
    }
    #[offload]
    fn leniently(xs: &[f32]) -> Option<usize> {
        xs.iter().enumerate().max_by(|a, b| a.1.partial_cmp(b.1).unwrap_or(std::cmp::Ordering::Equal)).map(|it| it.0)
    }
    let with_nan =
        |at: usize| Vec::from_iter((0..300).zip(floats(300)).map(|(k, x)| if k == at { f32::NAN } else { x }));
    let lenient = || [0, 200, 299, 300].map(|at| leniently(&with_nan(at)));
    let all = |xs: &[f32]| (by_order(xs), by_total_order(xs), by_key(xs), by_index(xs), by_fold(xs), of_some(xs));
    matches_plain(|| (all(&floats(300)), all(&[f32::NAN]), by_total_order(&[]), by_index(&[]), lenient()));
    for xs in [[f32::NAN, 1.0, 2.0], [1.0, 2.0, f32::NAN]] {
        everywhere(|_| assert!(panic_message(|| by_order(&xs)).contains("on a `None` value")));
    }
}

#[test]
fn a_search_of_a_whole_slice() {
    #[offload]
    fn any(xs: &[i32]) -> bool {
        xs.iter().any(|&x| x < 0)
    }
    #[offload]
    fn position(xs: &[i32]) -> Option<usize> {
        xs.iter().position(|&x| 100 / x < 0)
    }
    #[offload]
    fn first_repeat(xs: &[i32]) -> Option<(usize, usize)> {
        #[parallel]
        for i in 0..xs.len() {
            for j in 0..i {
                if xs[i] == xs[j] {
                    return Some((i, j));
                }
            }
        }
        None
    }
    // The zero is only reached if nothing is found before it.
    let mut xs = vec![1; 9000];
    (xs[8500], xs[8501], xs[8700]) = (-1, 0, -1);
    matches_plain(|| {
        (any(&xs), any(&xs[..70]), any(&[]), position(&xs), position(&xs[8502..]), first_repeat(&ints(LEN)))
    });
    everywhere(|_| assert_eq!(panic_message(|| position(&xs[8501..])), "attempt to divide by zero"));
}

#[test]
fn collect_some_items_or_several() {
    #[offload]
    fn positive(xs: &[i32]) -> Box<[i32]> {
        xs.iter().copied().filter(|&x| x > 0).collect()
    }
    #[offload]
    fn bytes(xs: &[i32]) -> Buffer<u8> {
        xs.iter().flat_map(|&x| (x as i16).to_le_bytes()).collect()
    }
    matches_plain(|| (positive(&ints(300)), bytes(&ints(LEN))));
}

#[test]
fn sorting_a_temporary() {
    #[offload]
    fn run(xs: &[i32], out: &mut [usize]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let mut near: Vec<_> =
                xs.iter().map(|x| (x - xs[i]).abs()).enumerate().filter(|pair| pair.1 < 30).collect();
            near.sort_by_key(|pair| pair.1 / 4);
            *o = near.iter().fold(0, |hash, pair| (hash * 31 + pair.0) % 1_000_003);
        }
    }
    matches_plain(|| filled(40, |out| run(&ints(40), out)));
}

#[test]
fn rarer_methods() {
    use std::cmp::{Reverse, max_by_key};
    use std::iter::{empty, from_fn, repeat, repeat_n, zip};
    fn hash(items: impl IntoIterator<Item = i32>) -> i32 {
        items.into_iter().fold(1, |hash, x| (hash * 7 + x) % 1009)
    }
    #[offload]
    #[allow(unnecessary_transmutes)]
    fn run(xs: &[i32], out: &mut [[i32; 8]]) {
        #[parallel]
        for (window, o) in xs.windows(6).zip(out) {
            let (&first, rest) = window.split_first().unwrap();
            let (mut seen, mut left) = (0, first % 5);
            o[0] = hash(rest.iter().inspect(|x| seen += **x).copied().chain(empty()).chain(repeat_n(2, 3))) + seen;
            o[1] = hash(zip(rest, repeat(first)).map(|(a, b)| a * b))
                + hash(from_fn(|| {
                    (left > 0).then(|| {
                        left -= 1;
                        left
                    })
                }));
            let mut pairs = rest.iter().zip(window).enumerate().step_by(2);
            o[2] = pairs.next_back().map_or(0, |(k, (a, b))| k as i32 + a - b)
                + pairs.nth(1).map_or(0, |it| *it.1.0)
                + pairs.len() as i32;
            let mut grown = [[first, 1], [2, rest[0]]].concat();
            grown.resize(6, first);
            grown.truncate(5);
            grown.extend(rest.iter().rev().take(2));
            o[3] = hash(grown) + window.starts_with(&rest[..1]) as i32 + window.ends_with(&rest[3..]) as i32;
            let mut slot = (first > 0).then_some(first).xor(rest.iter().copied().find(|x| *x > 40));
            *slot.get_or_insert(9) += 1;
            o[4] =
                slot.take().zip(Some(2)).filter(|it| it.0 % 2 == 0).map_or(-1, |(a, b)| a * b) + slot.is_none() as i32;
            o[5] = rest.iter().map(|&x| Reverse((x / 10, x % 2 == 0))).max().unwrap().0.0
                + max_by_key(first, rest[0], |x| x.abs());
            o[6] = rest.iter().copied().reduce(|a, b| a - b).unwrap() + rest.iter().rfind(|x| **x < 0).unwrap_or(&0);
            o[7] = unsafe { std::mem::transmute::<f32, i32>(first as f32) } ^ *Box::new(std::mem::take(&mut seen));
        }
    }
    matches_plain(|| filled(LEN - 5, |out| run(&ints(LEN), out)));
}

#[test]
fn an_iterator_that_is_lent() {
    #[offload]
    fn run(xs: &mut [i32], others: &[i32]) {
        let mut chunks = xs.chunks_exact_mut(4);
        #[parallel]
        for chunk in &mut chunks {
            let mut rest = others.iter();
            let mut skipped = 0;
            for x in rest.by_ref() {
                skipped += 1;
                if *x > chunk[1] {
                    break;
                }
            }
            chunk[0] = rest.sum::<i32>() * 5 + skipped;
        }
        chunks.into_remainder().fill(9);
    }
    matches_plain(|| {
        let mut xs = ints(LEN);
        run(&mut xs, &ints(9));
        xs
    });
}

#[test]
fn collect_until_a_failure_and_partition() {
    #[offload]
    fn checked(xs: &[i32], bad: i32) -> Result<Vec<i32>, usize> {
        xs.iter().enumerate().map(|(i, &x)| if x == bad { Err(i) } else { Ok(x * 2) }).collect()
    }
    #[offload]
    fn halves(xs: &[i32]) -> (Vec<i32>, Vec<i32>) {
        xs.iter().partition(|x| **x > 0)
    }
    matches_plain(|| ([ints(LEN)[9], 99].map(|bad| checked(&ints(LEN), bad)), halves(&ints(LEN))));
}

#[test]
fn a_search_without_an_end() {
    #[offload]
    fn run(first: u64) -> Option<u64> {
        (first..).find(|nonce| nonce.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 55 == 5)
    }
    matches_plain(|| [0, 1 << 40].map(run));
}

#[test]
fn skipped_items_still_panic() {
    #[offload]
    fn run(xs: &[i32], skipped: usize, step: usize) -> i32 {
        xs.iter().map(|x| 100 / x).skip(skipped).step_by(step).sum()
    }
    let xs = Vec::from_iter((0..LEN).map(|i| i32::from(i != 3)));
    offload_suite::everywhere(|_| {
        for (skipped, step) in [(5, 1), (0, 2)] {
            assert_eq!(offload_suite::panic_message(|| run(&xs, skipped, step)), "attempt to divide by zero");
        }
    });
}

#[test]
fn more_of_rayon() {
    use rayon::prelude::*;

    #[offload]
    fn zipped(xs: &[i32], ys: &mut [i32], out: &mut Vec<i32>) {
        (xs, &mut *ys, 0..xs.len()).into_par_iter().for_each_init(|| 2, |two, (x, y, i)| *y = x * *two + i as i32);
        xs.par_iter().zip_eq(&*ys).map(|(x, y)| x * y).collect_into_vec(out);
    }
    matches_plain(|| {
        let mut out = vec![1];
        (filled(LEN, |ys| zipped(&ints(LEN), ys, &mut out)), out)
    });
}

#[test]
fn a_loop_that_calls_next() {
    struct Cells {
        next: usize,
        width: usize,
        len: usize,
    }
    impl Iterator for Cells {
        type Item = (usize, usize);

        fn next(&mut self) -> Option<(usize, usize)> {
            if self.next >= self.len {
                return None;
            }
            self.next += 1;
            Some(((self.next - 1) / self.width, (self.next - 1) % self.width))
        }
    }
    #[offload]
    fn run(out: &mut [usize], width: usize) {
        #[parallel]
        for (row, column) in (Cells { next: 0, width, len: out.len() }) {
            out[row * width + column] = row * 100 + column;
        }
        let mut all = out.iter_mut();
        #[parallel]
        while let Some(o) = all.next() {
            *o *= 3;
        }
    }
    matches_plain(|| filled(LEN, |out| run(out, 9)));
}

#[test]
fn loops_over_flattened_and_chained_iterators() {
    #[offload]
    fn cells(height: usize, width: usize, out: &mut [usize]) {
        for (y, x) in (0..height).flat_map(|y| (0..width).map(move |x| (y, x))) {
            if x == 2 {
                continue;
            }
            out[y * width + x] = y * 100 + x;
        }
    }
    #[offload]
    fn both(a: &mut [i32], b: &mut [i32]) {
        for x in a.iter_mut().chain(b) {
            *x += 1;
        }
    }
    #[offload]
    fn counts(xs: &[i32]) -> Vec<i32> {
        xs.iter().flat_map(|&x| 0..x % 7).collect()
    }
    matches_plain(|| {
        (filled(LEN, |out| cells(7, 10, out)), filled(LEN, |a| both(a, &mut ints(9))), counts(&ints(LEN)))
    });
}

#[test]
fn a_filter_that_is_cut_short() {
    #[offload]
    fn run(xs: &[i32], sums: &mut [i32]) {
        #[parallel]
        for (n, sum) in sums.iter_mut().enumerate() {
            let kept: Vec<i32> = xs.iter().take(n).scan(0, |_, &x| (x < 45).then_some(x)).collect();
            *sum = kept.iter().sum::<i32>() + kept.len() as i32;
        }
    }
    matches_plain(|| filled(LEN, |sums| run(&ints(LEN), sums)));
}
