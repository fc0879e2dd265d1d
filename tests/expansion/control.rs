//! A region ends as its statements would, among plain statements of any kind.

use offload_rt::{Device, offload, record, with_device};

use crate::{N, check, ramp};

#[test]
fn a_region_returns() {
    #[offload]
    #[allow(clippy::needless_return)]
    fn total(x: &[u32]) -> u32 {
        let mut sum = 0;
        for v in x {
            sum += v;
        }
        return sum;
    }
    #[offload]
    fn halve(x: &mut [f32], limit: usize) -> Result<usize, u8> {
        if x.len() > limit {
            return Err(9);
        }
        for v in x.iter_mut() {
            *v *= 0.5;
        }
        Ok(x.len())
    }
    check(|| {
        let mut x = ramp(N);
        (total(&[3; N]), halve(&mut x, 10), halve(&mut x, N), x)
    });
}

#[test]
fn a_region_breaks_and_continues_a_plain_loop() {
    #[offload(best_effort)]
    fn relax(x: &mut [i32], log: &mut Vec<String>) {
        'rounds: for round in 0..9 {
            for step in 0..4 {
                log.push(format!("{round}.{step}"));
                let mut highest = 0;
                for v in x.iter_mut() {
                    *v += 1;
                    highest = highest.max(*v);
                }
                if highest > 112 {
                    break 'rounds;
                } else if highest % 5 == 0 {
                    break;
                } else if highest % 2 == 0 {
                    continue;
                }
                log.push(x[0].to_string());
            }
        }
    }
    check(|| {
        let (mut x, mut log) = (Vec::from_iter(0..100), Vec::new());
        relax(&mut x, &mut log);
        (x, log)
    });
}

#[test]
fn the_expansions_names_do_not_meet_the_users() {
    #[offload]
    fn add(call: f32, slots: &[f32], result: &mut [f32], r#type: usize) {
        let args = call.to_string().len() as f32;
        for trial in 0..r#type {
            result[trial] = slots[trial] + call + args;
        }
    }
    check(|| {
        let mut out = vec![0.0; N];
        add(0.25, &ramp(N), &mut out, N);
        out
    });
}

#[test]
fn auto_notices_when_a_region_in_a_plain_loop_stops_being_tiny() {
    #[offload(best_effort)]
    fn bump(x: &mut [u32], lens: &[usize]) {
        for &len in lens {
            _ = std::hint::black_box(len);
            for v in &mut x[..len] {
                *v += 1;
            }
        }
    }
    let (mut x, lens) = (vec![0; 5000], [[1; 100], [5000; 100]].concat());
    let ((), reports) = record(|| with_device(Device::Auto, || bump(&mut x, &lens)));
    assert_eq!((x[0], x[1]), (200, 100));
    assert!((84..100).contains(&reports[0].kernels), "{}", reports[0]);
}
