//! `Buffer` copies only when the other side touches it.

use std::collections::HashSet;

use offload_rt::{Buffer, Device, Gpu, Settings, Transferred, with_device};
use offload_suite::{Process, Totals, launches_everywhere, matches_plain, panic_message};

use crate::by_hand::{BAD, Step, multiples, ramp};

/// The elements that `body` moves to the device and to the host. The runtime must count the same as the simulator.
fn moved(body: impl FnOnce()) -> (u64, u64) {
    let before = Transferred::by_this_thread();
    let totals = Totals::during(|| {
        body();
        (0..Gpu::count() as u32).for_each(|ordinal| Gpu::get(ordinal).unwrap().synchronize().unwrap());
    });
    let Transferred { to_device, to_host } = Transferred::since(before);
    assert_eq!((to_device, to_host), (totals.bytes_to_device, totals.bytes_to_host));
    (to_device / 4, to_host / 4)
}

pub fn pair(len: usize) -> (Buffer<u32>, Buffer<u32>) {
    (ramp(len).into(), vec![0; len].into())
}

#[test]
fn it_behaves_like_a_vec() {
    fn is_send_and_sync<T: Send + Sync + std::panic::UnwindSafe + std::panic::RefUnwindSafe>(_: &T) {}
    let mut buffer: Buffer<i32> = (1..=3).collect();
    is_send_and_sync(&buffer);
    buffer.push(4);
    buffer.extend([5, 6]);
    buffer.extend(&[7]);
    buffer.extend_from_slice(&[8]);
    assert_eq!(buffer.pop(), Some(8));
    buffer.truncate(5);
    buffer.resize(6, 0);
    for value in &mut buffer {
        *value *= 2;
    }
    buffer[0] = -1;
    buffer.write(4, &[1, 2]);
    assert_eq!(format!("{buffer:?}"), "[-1, 4, 6, 8, 1, 2]");
    assert_eq!(buffer.clone().into_iter().sum::<i32>(), 20);
    assert_eq!(buffer[1..3], [4, 6]);
    assert!(HashSet::from([buffer.to_vec()]).contains(&buffer[..]));

    assert!(panic_message(|| buffer.slice(2..7).len()).contains("out of bounds"));
    assert!(panic_message(|| buffer.write(usize::MAX, &[1])).contains("out of bounds"));
    panic_message(|| buffer.with_vec(|vec| vec.remove(9)));
    let start = buffer.as_ptr();
    let vec = buffer.into_vec();
    assert_eq!((vec.as_ptr(), vec.len()), (start, 6));

    let mut units = Buffer::from(vec![(); 3]);
    units.push(());
    assert_eq!(units.into_vec().len(), 4);
}

#[test]
fn calls_and_plain_code_interleave() {
    matches_plain(|| {
        let (mut x, mut y) = pair(500);
        let mut seen = Vec::new();
        for round in 0..12 {
            Step::update(round * 10..400 + round).call(&x, &mut y);
            match round % 6 {
                0 => x[200] += 1,
                1 => seen.push(y[200]),
                2 => y.slice_mut(190..210).reverse(),
                3 => std::mem::swap(&mut x, &mut y),
                4 => y.write(195, x.slice(0..10)),
                _ => y.push(round as u32),
            }
        }
        (x.clone(), y.into_vec(), seen)
    });
}

#[test]
fn contents_move_only_when_touched() {
    Process::simulator().counted().run(|| {
        let (mut x, mut y) = pair(100);
        let step = Step::update(0..100);
        assert_eq!(moved(|| (0..3).for_each(|_| step.call(&x, &mut y))), (200, 0));
        assert_eq!(moved(|| assert_eq!((y.len(), y.is_empty(), x[5]), (100, false, 5))), (0, 0));
        assert_eq!(moved(|| assert_eq!((y[5], y[6]), (30, 36))), (0, 100));
        assert_eq!(moved(|| step.call(&x, &mut y)), (0, 0));
        x[5] = 0;
        assert_eq!(moved(|| step.call(&x, &mut y)), (100, 0));
        assert_eq!(moved(|| drop(y)), (0, 0));
    });
}

#[test]
fn parts_move_on_their_own() {
    Process::simulator().counted().run(|| {
        let (x, mut y) = pair(100);
        let step = Step::update(0..100);
        moved(|| step.call(&x, &mut y));
        assert_eq!(moved(|| assert_eq!(y.slice(10..12), [20, 22])), (0, 2));
        assert_eq!(moved(|| y.slice_mut(11..14)[0] = 1000), (0, 2));
        assert_eq!(moved(|| y.write(50, &[7; 5])), (0, 0));
        assert_eq!(moved(|| step.call(&x, &mut y)), (8, 0));
        assert_eq!([y[10], y[11], y[12], y[50], y[55]], [40, 1022, 48, 107, 220]);
    });
}

#[test]
fn a_launch_waits_only_if_it_can_panic() {
    Process::simulator().run(|| {
        let _current = cudarc::driver::CudaContext::new(0).unwrap();
        // The simulator runs a launch only once something waits for it.
        // SAFETY: the stream is alive, and its context is current.
        let is_idle =
            || unsafe { cudarc::driver::sys::cuStreamQuery(Gpu::get(0).unwrap().stream().cast()) as u32 == 0 };
        let (x, mut y) = pair(100);
        for checked in [false, false, true] {
            Step { checked, ..Step::update(0..100) }.call(&x, &mut y);
            assert_eq!(is_idle(), checked);
        }
    });
}

#[test]
fn the_cpu_takes_only_the_part_that_it_uses() {
    Process::simulator().counted().run(|| {
        let (x, mut y) = pair(100);
        moved(|| Step::update(0..100).call(&x, &mut y));
        assert_eq!(moved(|| with_device(Device::Cpu, || Step::update(0..10).call(&x, &mut y))), (0, 10));
        assert_eq!(moved(|| Step::update(0..100).call(&x, &mut y)), (10, 0));
        assert_eq!([y[9], y[10]], [54, 40]);
    });
}

#[test]
fn a_failed_check_keeps_earlier_results() {
    launches_everywhere(|| {
        let (mut x, mut y) = pair(100);
        x[70] = BAD;
        Step::assign(0..50).call(&x, &mut y);
        let failing = Step { checked: true, ..Step::assign(40..100) };
        assert_eq!(panic_message(|| failing.call(&x, &mut y)), "x[70] is bad");
        let mut copy = Buffer::from(vec![0; 100]);
        Step { a: 1, ..Step::assign(0..100) }.call(&y, &mut copy);
        assert_eq!((&y[..50], y[70], &copy), (&multiples(2, 50)[..], 0, &y));
    });
}

#[test]
fn it_moves_to_the_gpu_that_uses_it() {
    Process::simulator().counted().env("OFFLOAD_SIM_DEVICES", 2).run(|| {
        let (x, mut y) = pair(100);
        let mut on = |gpu| moved(|| Settings::current().gpu(gpu).scope(|| Step::update(0..100).call(&x, &mut y)));
        // `x` is only read, so each GPU keeps a copy of it.
        assert_eq!([on(0), on(1), on(1), on(0)], [(200, 0), (200, 100), (0, 0), (100, 100)]);
        assert_eq!(y, multiples(8, 100));
        let devices: Vec<_> = offload_suite::launches().iter().map(|launch| launch.count("device")).collect();
        assert_eq!(devices, [0, 1, 1, 0]);
    });
}
