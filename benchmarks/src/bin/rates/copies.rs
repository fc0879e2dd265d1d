//! The runtime's transfers, of some number of `f32`s.

use offload_rt::{Buffer, Device, Transferred, offload};
use offload_suite::Seconds;

use crate::Bench;

#[offload]
fn negate(x: &mut [f32]) {
    x.iter_mut().for_each(|x| *x = -*x);
}

/// In bytes a second.
pub fn rate(bench: &Bench, copy: fn(&Bench, usize) -> Seconds) -> f64 {
    let len = bench.size(1 << 26);
    (4 * len) as f64 / copy(bench, len).0
}

pub fn up(bench: &Bench, len: usize) -> Seconds {
    let mut buffer = Buffer::from(vec![1.0f32; len]);
    bench.least(|| {
        // A mutable borrow makes the GPU's copy stale.
        buffer.as_mut_slice();
        moving(bench, len, || buffer.prefetch().expect("the GPU has room"))
    })
}

pub fn down(bench: &Bench, len: usize) -> Seconds {
    let mut buffer = Buffer::from(vec![1.0f32; len]);
    bench.least(|| {
        // This makes the host's copy stale.
        buffer.device_ptr_mut().expect("the GPU has room");
        moving(bench, len, || _ = buffer.as_slice())
    })
}

/// Both ways, with a kernel between that takes a small part of the time.
pub fn call_on_slice(bench: &Bench, len: usize) -> Seconds {
    let mut x = vec![1.0; len];
    bench.time_on(Device::Gpu, || negate(&mut x)).0
}

fn moving(bench: &Bench, len: usize, copy: impl FnOnce()) -> Seconds {
    let before = Transferred::by_this_thread();
    let time = bench.once(copy);
    let Transferred { to_device, to_host } = Transferred::since(before);
    assert_eq!(to_device + to_host, 4 * len as u64, "the array crosses the bus once");
    time
}
