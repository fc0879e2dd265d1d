//! `cargo bench -p offload-ecosystem`: what another crate's types cost on the CPU, beside flat slices.

mod jobs;

use std::time::Duration;

use jobs::{Job, Pair};
use offload_rt::{Device, record, with_device};
use offload_suite::{Seconds, device_of};

const BUDGET: Duration = Duration::from_millis(50);
const ROUNDS: usize = 11;

fn time(device: Device, job: &mut Job) -> Seconds {
    with_device(device, || {
        assert_eq!(device_of(&record(|| job(false)).1), device);
        Seconds::per_call(BUDGET, || job(false))
    })
}

fn main() {
    println!("| Job | Side | Flat | Typed | Typed beside flat | Typed beside plain |\n|---|--:|--:|--:|--:|--:|");
    for side in [250, 1000] {
        for Pair { name, mut flat, mut typed } in jobs::pairs(side) {
            assert!(flat(true) == typed(true), "the results of {name} differ");
            let plain = time(Device::Plain, &mut typed);
            // They take turns, since the machine's speed drifts, and the round with the median ratio counts.
            let mut rounds = [(); ROUNDS].map(|()| [&mut flat, &mut typed].map(|job| time(Device::Cpu, job)));
            rounds.sort_by(|[a, b], [c, d]| (a.0 / b.0).total_cmp(&(c.0 / d.0)));
            let [flat, typed] = rounds[ROUNDS / 2];
            println!("| {name} | {side} | {flat} | {typed} | {:.2}x | {:.1}x |", flat.0 / typed.0, plain.0 / typed.0);
        }
    }
}
