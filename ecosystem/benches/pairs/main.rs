//! `cargo bench -p offload-ecosystem`: what another crate's types cost on the CPU, beside flat slices.

mod jobs;

use std::time::Duration;

use jobs::{Job, Pair};
use offload_rt::{Device, record, with_device};
use offload_suite::{Seconds, device_of};

const BUDGET: Duration = Duration::from_millis(200);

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
            let [flat, plain, typed] =
                [time(Device::Cpu, &mut flat), time(Device::Plain, &mut typed), time(Device::Cpu, &mut typed)];
            println!("| {name} | {side} | {flat} | {typed} | {:.2}x | {:.1}x |", flat.0 / typed.0, plain.0 / typed.0);
        }
    }
}
