use offload_rt::offload;
use offload_suite::{everywhere, matches_plain, panic_message};

use crate::{LEN, filled, ints};

#[test]
fn loops_and_jumps() {
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        'items: for i in 0..xs.len() {
            let (mut n, mut steps) = (xs[i].unsigned_abs(), 0);
            while n > 1 {
                n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
                steps += 1;
                if steps > 60 {
                    continue 'items;
                }
            }
            let root = loop {
                if n * n > steps {
                    break n;
                }
                n += 1;
            };
            let bonus = 'search: {
                for a in 0..4 {
                    for b in 0..a {
                        if xs[a] + xs[b] > xs[i] + 60 {
                            break 'search a * 4 + b;
                        }
                    }
                }
                99
            };
            out[i] = (root + steps) as i32 + bonus as i32;
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn patterns() {
    const MAGIC: i32 = 3;
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let Some(&x) = xs.get(i) else { continue };
            let class;
            match x {
                MAGIC | 0 => class = 0,
                small @ -9..10 => class = small,
                ..0 if i % 2 == 0 => class = -1,
                _ => class = 100,
            }
            *o = match &xs[i..] {
                [] | [_] => class,
                [a, b] | [a, _, b] => a - b,
                [first, middle @ .., last] => first + last + middle.len() as i32,
            };
            if let Some(before) = i.checked_sub(1)
                && let n @ 1.. = xs[before]
                && n > class
            {
                *o += n;
            }
        }
    }
    matches_plain(|| filled(LEN + 2, |out| run(&ints(LEN), out)));
}

#[test]
fn early_returns_and_question_marks() {
    enum Fault {
        Negative,
        Large(i32),
    }
    fn narrow(x: i32) -> Result<u8, Fault> {
        if x < 0 {
            return Err(Fault::Negative);
        }
        u8::try_from(x * 9).map_err(|_| Fault::Large(x))
    }
    fn pair(xs: &[i32], i: usize) -> Result<Option<u8>, Fault> {
        let sum = |a: u8| Some(a.checked_add(narrow(*xs.get(i + 1)?).ok()?)? / 2);
        Ok(sum(narrow(xs[i])?))
    }
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for i in 0..xs.len() {
            out[i] = match pair(xs, i) {
                Ok(mean) => mean.map_or(-1, i32::from),
                Err(Fault::Negative) => -2,
                Err(Fault::Large(x)) => x * 100,
            };
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn leaving_a_region() {
    #[offload]
    fn run(xs: &mut [i32], limit: i32) -> Option<usize> {
        for round in 0..9 {
            let mut largest = 0;
            #[parallel]
            for x in xs.iter_mut() {
                *x /= 2;
                largest = largest.max(*x);
            }
            if largest < limit {
                return Some(round);
            }
        }
        None
    }
    matches_plain(|| [5, 0].map(|limit| run(&mut ints(LEN), limit)));
}

#[test]
fn panics_have_the_messages_of_std() {
    #[offload]
    fn run(xs: &[i32], case: u8, out: &mut [i32]) {
        #[parallel]
        for i in 0..xs.len() {
            let x = xs[i];
            match case {
                0 => assert!(x < 40),
                1 => assert!(x < 40, "too large"),
                2 => assert_eq!(x / 40, 0, "item {i}"),
                3 => assert_ne!(x.signum(), 1),
                4 => out[i] = xs.get(i + 1).unwrap() + 1,
                5 => out[i] = x.checked_div(x / 40).expect("small"),
                6 if x > 40 => panic!("{} is {x:>4}", i),
                7 if x > 40 => unreachable!(),
                8 => out[i] = xs[..x.unsigned_abs() as usize * 2].len() as i32,
                _ => debug_assert!(x < 100),
            }
        }
    }
    let messages =
        || Vec::from_iter((0..9).map(|case| panic_message(|| filled(LEN, |out| run(&ints(LEN), case, out)))));
    let expected = offload_rt::with_device(offload_rt::Device::Plain, messages);
    everywhere(|_| assert_eq!(messages(), expected));
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), 9, out)));
}

#[test]
fn while_loops_that_count() {
    #[offload]
    fn run(xs: &mut [i32], step: usize, last: i32) -> (usize, i32, Vec<i32>) {
        let (mut i, mut sums) = (1, Vec::new());
        #[parallel]
        while i + 2 <= xs.len() {
            sums.push(xs[i] + xs[i + 1]);
            i += step;
        }
        let mut j = last;
        #[parallel]
        while j >= 0 {
            xs[j as usize] *= 3;
            j -= 2;
        }
        let mut k = 0;
        #[parallel]
        loop {
            if k == xs.len() {
                break;
            }
            xs[k] += 1;
            k += 1;
        }
        (i, j, sums)
    }
    matches_plain(|| {
        let mut xs = ints(LEN);
        ([(1, 70), (3, 9), (99, -4)].map(|(step, last)| run(&mut xs, step, last)), xs)
    });
}

#[test]
fn a_counter_that_would_wrap_runs_the_plain_code() {
    #[offload]
    fn run(end: u8) -> u32 {
        let (mut i, mut total) = (0u8, 0);
        while i < end {
            total += u32::from(i);
            i = i.wrapping_add(6);
        }
        total
    }
    matches_plain(|| [0, 100, 250, 254].map(run));
}

#[test]
fn a_loop_that_writes_until_it_ends_early() {
    #[offload]
    fn run(xs: &mut [i32], kept: &mut Vec<i32>, bad: i32) -> Result<i32, usize> {
        let mut total = 0;
        #[parallel]
        for i in 0..xs.len() {
            if xs[i] == bad {
                return Err(i);
            }
            total += xs[i];
            kept.push(xs[i]);
            xs[i] *= 2;
        }
        Ok(total)
    }
    matches_plain(|| {
        [ints(1)[0], ints(LEN)[40], 99].map(|bad| {
            let (mut xs, mut kept) = (ints(LEN), vec![7]);
            (run(&mut xs, &mut kept, bad), xs, kept)
        })
    });
}

#[test]
fn a_flag_that_is_set_once() {
    #[offload]
    fn run(xs: &[i32], least: i32) -> (Option<(usize, i32)>, Option<i32>) {
        let (mut nearest, mut most) = (None, None::<i32>);
        #[parallel]
        for (i, x) in xs.iter().enumerate() {
            let distance = (x - least).abs();
            match nearest {
                Some((_, shortest)) if shortest <= distance => {}
                _ => nearest = Some((i, distance)),
            }
        }
        #[parallel]
        for &x in xs {
            if x >= least {
                most = Some(most.map_or(x, |most| most.max(x)));
            }
        }
        (nearest, most)
    }
    matches_plain(|| [(LEN, 30), (LEN, 99), (0, 0)].map(|(len, least)| run(&ints(len), least)));
}

#[test]
fn errors_that_only_plain_code_can_make() {
    fn checked(x: i32, bad: i32) -> Result<i32, String> {
        if x == bad { Err(format!("{x} is bad")) } else { Ok(x * 2) }
    }
    #[offload]
    fn pushed(xs: &[i32], bad: i32, out: &mut Vec<i32>) -> Result<i32, Box<dyn std::error::Error>> {
        let mut total = 0;
        for &x in xs {
            let doubled = checked(x, bad)?;
            out.push(doubled);
            total += doubled;
        }
        Ok(total)
    }
    #[offload]
    fn stored(xs: &[i32], bad: i32, out: &mut [i32]) -> Result<(), &'static str> {
        for i in 0..xs.len() {
            out[i] = 100i32.checked_div(xs[i] - bad).ok_or("no divisor")?;
        }
        Ok(())
    }
    #[offload]
    fn in_place(xs: &mut [i32], bad: i32) -> Result<(), String> {
        for x in xs {
            *x = checked(*x, bad)?;
        }
        Ok(())
    }
    matches_plain(|| {
        [ints(LEN)[40], 99].map(|bad| {
            let (mut grown, mut out) = (vec![1], vec![0; LEN]);
            let total = pushed(&ints(LEN), bad, &mut grown).map_err(|error| error.to_string());
            (total, grown, stored(&ints(LEN), bad, &mut out), out)
        })
    });
    matches_plain(|| {
        [ints(LEN)[40], 99].map(|bad| {
            let mut xs = ints(LEN);
            (in_place(&mut xs, bad), xs)
        })
    });
}
