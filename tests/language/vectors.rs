use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{LEN, filled, floats, ints};

#[test]
fn temporaries() {
    #[offload]
    fn outer(xs: &mut Vec<i32>) {
        let before = xs.clone();
        #[parallel]
        for i in 1..xs.len() {
            xs[i] -= before[i - 1];
        }
    }
    #[offload]
    fn inner(xs: &[i32], width: usize, out: &mut [i32]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let (mut scratch, mut kept) = (vec![1; width], Vec::new());
            for k in 1..width {
                scratch[k] = scratch[k - 1] + xs[(i + k) % xs.len()];
                if scratch[k] > 0 {
                    kept.push(scratch[k]);
                }
            }
            *o = kept.pop().unwrap_or(0) + kept.iter().sum::<i32>() + scratch[i % width];
        }
    }
    matches_plain(|| {
        let mut xs = ints(LEN);
        outer(&mut xs);
        filled(LEN, |out| inner(&xs, 6, out))
    });
}

#[test]
fn one_push_per_iteration() {
    #[offload]
    fn fresh(xs: &[i32]) -> Vec<Option<i32>> {
        let mut out = Vec::with_capacity(xs.len());
        #[parallel]
        for x in xs {
            out.push(100i32.checked_div(*x % 4));
        }
        out
    }
    #[offload]
    fn appended(height: usize, width: usize, out: &mut Vec<(u8, f32)>) {
        #[parallel]
        for y in 0..height {
            for x in 0..width {
                out.push((y as u8, x as f32));
            }
        }
    }
    matches_plain(|| {
        let mut out = vec![(9, 9.0)];
        appended(7, 11, &mut out);
        (fresh(&ints(LEN)), out)
    });
}

#[test]
fn swapped_buffers() {
    #[offload]
    fn owned(mut now: Vec<f32>, steps: usize) -> Vec<f32> {
        let mut next = now.clone();
        for _ in 0..steps {
            #[parallel]
            for i in 1..now.len() - 1 {
                next[i] = 0.5 * (now[i - 1] + now[i + 1]);
            }
            std::mem::swap(&mut now, &mut next);
        }
        now
    }
    #[offload]
    fn borrowed<'a>(mut now: &'a mut [f32], mut next: &'a mut [f32], steps: usize) {
        for _ in 0..steps {
            #[parallel]
            for i in 1..now.len() {
                next[i] = now[i - 1] + now[i];
            }
            (now, next) = (next, now);
        }
    }
    matches_plain(|| {
        ([3, 4].map(|steps| owned(floats(LEN), steps)), filled(LEN, |next| borrowed(&mut floats(LEN), next, 4)))
    });
}

#[test]
fn three_buffers_in_rotation() {
    #[offload]
    fn run(before: &mut Vec<i32>, now: &mut Vec<i32>, steps: u8) {
        let mut next = vec![0; now.len()];
        for t in 1..=steps {
            #[parallel]
            for i in 1..now.len() - 1 {
                next[i] = (now[i - 1] + now[i + 1] - before[i]) % 1000 + t as i32;
            }
            std::mem::swap(before, now);
            std::mem::swap(now, &mut next);
        }
    }
    matches_plain(|| {
        [0, 1, 2, 3, 7].map(|steps| {
            let (mut before, mut now) = (vec![3; LEN], ints(LEN));
            run(&mut before, &mut now, steps);
            (before, now)
        })
    });
}

#[test]
fn swaps_in_helpers_and_iterations() {
    struct Wave {
        now: Vec<i32>,
        next: Vec<i32>,
    }
    impl Wave {
        fn step(&mut self) {
            for i in 1..self.now.len() {
                self.next[i] = self.now[i - 1] - self.now[i] / 2;
            }
            std::mem::swap(&mut self.now, &mut self.next);
        }
    }
    #[offload]
    fn advance(wave: &mut Wave, steps: usize) {
        (0..steps).for_each(|_| wave.step());
    }
    #[offload]
    fn distances(words: &[[u8; 3]], target: &[u8], out: &mut [usize]) {
        #[parallel]
        for (word, o) in words.iter().zip(out) {
            let (mut above, mut row) = (Vec::from_iter(0..target.len() + 1), vec![0; target.len() + 1]);
            for (i, a) in word.iter().enumerate() {
                row[0] = i + 1;
                for (j, b) in target.iter().enumerate() {
                    row[j + 1] = (above[j] + usize::from(a != b)).min(above[j + 1].min(row[j]) + 1);
                }
                std::mem::swap(&mut above, &mut row);
            }
            *o = above[target.len()];
        }
    }
    matches_plain(|| {
        let mut wave = Wave { now: ints(LEN), next: vec![1; LEN] };
        advance(&mut wave, 3);
        (wave.now, wave.next, filled(3, |out| distances(&[*b"cat", *b"art", *b"dog"], b"cart", out)))
    });
}

#[test]
fn a_new_vector_in_an_old_variable() {
    #[offload]
    fn once(xs: &[i32], out: &mut Vec<i32>) {
        *out = xs.iter().map(|x| x + out.len() as i32).collect();
    }
    #[offload]
    fn each_round(len: usize, out: &mut Vec<i32>) {
        for _ in 0..3 {
            *out = (0..len).map(|i| out[i % out.len()] + i as i32).collect();
        }
    }
    matches_plain(|| {
        let mut out = ints(3);
        once(&ints(40), &mut out);
        each_round(LEN, &mut out);
        each_round(9, &mut out);
        out
    });
}

#[test]
fn a_vector_that_each_iteration_clears() {
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) -> Vec<i32> {
        let mut digits = Vec::new();
        #[parallel]
        for (x, o) in xs.iter().zip(out.iter_mut()) {
            digits.clear();
            let mut rest = x * x;
            while rest > 0 {
                digits.push(rest % 10);
                rest /= 10;
            }
            *o = digits.iter().fold(0, |reversed, digit| reversed * 10 + digit);
        }
        let mut kept = Vec::new();
        for width in 1..4 {
            kept.clear();
            kept.extend(out.iter().map(|o| o % width));
        }
        kept
    }
    matches_plain(|| {
        let mut out = vec![0; LEN];
        (run(&ints(LEN), &mut out), out)
    });
}

#[test]
fn a_vector_that_only_some_iterations_clear() {
    #[offload(best_effort)]
    fn run(xs: &[i32], out: &mut [usize]) {
        let mut run = Vec::new();
        for (&x, o) in xs.iter().zip(out) {
            if x > 0 {
                run.clear();
            }
            run.push(x);
            *o = run.len();
        }
    }
    crate::fallback::stays_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn results_whose_rows_differ() {
    #[offload]
    fn run(xs: &[i32]) -> Vec<Vec<usize>> {
        xs.iter().map(|x| (0..xs.len()).filter(|&j| (xs[j] - x).abs() < 3).collect()).collect()
    }
    matches_plain(|| run(&ints(LEN)));
}

#[test]
fn several_pushes_per_iteration() {
    #[offload]
    fn run(xs: &[i32], out: &mut Vec<i32>) {
        #[parallel]
        for i in 0..xs.len() {
            for j in i + 1..xs.len() {
                out.push(xs[i] - xs[j]);
            }
            out.extend_from_slice(&xs[..i % 3]);
        }
        #[parallel]
        for &x in xs {
            if x > 0 {
                out.extend([x, 1, -x]);
            }
        }
    }
    matches_plain(|| {
        let mut out = vec![5];
        run(&ints(LEN), &mut out);
        out
    });
}

#[test]
fn editing_a_vector() {
    #[offload]
    fn run(xs: &mut Vec<i32>) -> Vec<i32> {
        xs.retain(|x| x % 5 != 0);
        let edited = |&x: &i32| {
            let mut all = [x, x / 9, x / 8, 4].repeat(2);
            all.insert(x.rem_euclid(8) as usize, 4);
            let taken = all.remove(2) * 3 + all.swap_remove(1);
            all.dedup();
            all.append(&mut vec![taken; 2]);
            all.rchunks(3).fold(0, |hash, part| hash * 7 + part[0] + part.len() as i32)
        };
        xs.iter().map(edited).collect()
    }
    matches_plain(|| {
        let mut xs = ints(LEN);
        (run(&mut xs), xs)
    });
}

#[test]
fn references_in_a_temporary() {
    #[offload]
    fn run(points: &[(i32, u8)]) -> Vec<u32> {
        let nearest = |point: &(i32, u8)| {
            let mut others: Vec<_> = points.iter().filter(|other| !std::ptr::eq(*other, point)).collect();
            others.sort_by_key(|other| other.0.abs_diff(point.0));
            others.iter().take(3).fold(0, |labels, other| labels << 8 | u32::from(other.1))
        };
        points.iter().map(nearest).collect()
    }
    matches_plain(|| run(&Vec::from_iter(ints(LEN).into_iter().zip(0..))));
}
