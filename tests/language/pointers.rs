//! Raw pointers, and subscripts that only a check or a remainder keeps in their rows.

use offload_rt::{Device, offload, record};
use offload_suite::{everywhere, matches_plain};

use crate::{LEN, filled, ints};

#[offload]
unsafe fn copy_doubled(to: *mut i32, from: *const i32, len: i32, step: isize) {
    let mut i = 0;
    #[parallel]
    while i < len {
        unsafe { *to.offset(i as isize * step) = *from.offset(-i as isize) * 2 };
        i += 1;
    }
}

#[test]
fn steps_either_way() {
    let xs = ints(LEN);
    let from = unsafe { xs.as_ptr().add(LEN - 1) };
    matches_plain(|| {
        [(0, 1), (0, 3), (2 * LEN, -2), (5, 0)].map(|(start, step)| {
            filled(3 * LEN, |out: &mut [i32]| unsafe {
                copy_doubled(out.as_mut_ptr().add(start), from, LEN as i32, step)
            })
        })
    });
}

#[test]
fn pointers_that_overlap_or_lead_nowhere() {
    everywhere(|_| {
        let mut xs = ints(LEN);
        let start = xs.as_mut_ptr();
        let (_, reports) = record(|| unsafe {
            copy_doubled(start, start.add(LEN - 1), LEN as i32, 1);
            copy_doubled(std::ptr::null_mut(), std::ptr::dangling(), 0, 1);
        });
        assert_eq!(reports[0].device, Device::Plain);
        assert_eq!((xs[0], xs[LEN - 1]), (ints(LEN)[LEN - 1] * 2, ints(LEN)[LEN - 1] * 4));
    });
}

#[test]
fn an_access_that_a_condition_protects() {
    #[offload]
    unsafe fn run(from: *const i32, is_there: &[bool], out: &mut [i32]) {
        #[parallel]
        for i in 0..out.len() {
            if is_there[i] && !from.is_null() {
                out[i] = unsafe { *from.add(i << 20) };
            }
        }
    }
    let far = vec![7; (2 << 20) + 1];
    matches_plain(|| {
        [(far.as_ptr(), 3), (far.as_ptr(), 4000), (std::ptr::null(), 3)]
            .map(|(from, len)| filled(len, |out| unsafe { run(from, &Vec::from_iter((0..len).map(|i| i < 3)), out) }))
    });
}

#[test]
fn what_lies_between_is_left_to_another_thread() {
    everywhere(|_| {
        let (xs, mut out) = (ints(LEN), vec![0; 2 * LEN]);
        let (start, is_done) = (out.as_mut_ptr() as usize, std::sync::atomic::AtomicBool::new(false));
        let rounds = std::thread::scope(|scope| {
            let counting = scope.spawn(|| {
                let (odd, mut rounds) = ((start + 4) as *mut i32, 0);
                while !is_done.load(std::sync::atomic::Ordering::Relaxed) {
                    unsafe { odd.write_volatile(odd.read_volatile() + 1) };
                    rounds += 1;
                }
                rounds
            });
            (0..20).for_each(|_| unsafe { copy_doubled(start as *mut i32, xs.as_ptr().add(LEN - 1), LEN as i32, 2) });
            is_done.store(true, std::sync::atomic::Ordering::Relaxed);
            counting.join().unwrap()
        });
        assert_eq!((out[0], out[1]), (xs[LEN - 1] * 2, rounds));
    });
}

#[test]
fn a_pointer_to_bytes_and_a_table() {
    #[offload]
    unsafe fn run(data: *const std::ffi::c_void, table: *const i32, out: &mut [i32]) {
        let picks = unsafe { std::slice::from_raw_parts(data.cast::<u16>(), out.len()) };
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            *o = unsafe { *table.add(picks[i] as usize & 63) + *data.cast::<u16>().add(i) as i32 };
        }
    }
    let picks = Vec::from_iter((0..LEN as u16).map(|i| i * 37));
    matches_plain(|| filled(LEN, |out| unsafe { run(picks.as_ptr().cast(), ints(64).as_ptr(), out) }));
}

#[test]
fn rows_through_any_checked_index() {
    #[offload]
    fn run(width: usize, xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for (row, from) in out.chunks_mut(width).zip(xs.chunks(width)) {
            let mut cursor = 0;
            for &x in from.iter().filter(|x| **x > 0) {
                row[cursor] = x;
                cursor += 1;
            }
            row[from[0].unsigned_abs() as usize % row.len()] -= 1;
            if let Some(place) = row.get_mut(from[0] as usize) {
                *place = 9;
            }
        }
    }
    matches_plain(|| [1, 8, 30].map(|width| filled(LEN, |out| run(width, &ints(LEN), out))));
}

#[test]
fn rows_through_a_remainder() {
    #[offload]
    fn run(w: usize, shifts: &[i32], out: &mut [i32]) {
        #[parallel]
        for y in 0..shifts.len() {
            for x in 0..w {
                out[y * w + (x + w + shifts[y].unsigned_abs() as usize) % w] += x as i32;
                out[y * w + (x as i32 + shifts[y]).rem_euclid(w as i32) as usize] *= 3;
            }
        }
    }
    matches_plain(|| filled(7 * LEN, |out| run(7, &ints(LEN), out)));
}

#[test]
fn a_cursor_that_moves_twice() {
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for (from, row) in xs.chunks(7).zip(out.chunks_mut(14)) {
            let mut cursor = 0;
            for &x in from {
                for least in [0, 3] {
                    if x > least {
                        row[cursor] = x;
                        cursor += 1;
                    }
                }
            }
        }
    }
    matches_plain(|| filled(2 * LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn rows_that_are_copied_with_a_stride() {
    #[offload]
    unsafe fn run(to: *mut i32, from: *const i32, [width, height, stride]: [usize; 3]) {
        #[parallel]
        for y in 0..height {
            unsafe {
                std::ptr::copy_nonoverlapping(from.add(y * width), to.add(y * stride), width);
                *to.add(y * stride) ^= 1;
            }
        }
    }
    matches_plain(|| filled(LEN, |out| unsafe { run(out.as_mut_ptr(), ints(LEN).as_ptr(), [4, LEN / 6, 6]) }));
}

#[test]
fn a_search_among_bytes() {
    #[offload]
    fn run(text: &[u8], out: &mut [u32]) {
        #[parallel]
        for (line, o) in text.chunks(41).zip(out) {
            let found;
            if line.contains(&7) {
                found = u16::from_le_bytes(line[..2].try_into().unwrap());
            } else {
                found = 1;
            }
            *o = found.into();
        }
    }
    matches_plain(|| filled(30, |out| run(&Vec::from_iter((0..41 * 30).map(|i| (i * i % 251) as u8)), out)));
}
