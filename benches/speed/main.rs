//! `cargo bench [section ...]`: the quick benchmarks. `docs/benchmarks.md` describes them, and the large suite.

// The loops are those of the textbooks.
#![allow(clippy::needless_range_loop)]

mod gaps;
mod kernels;
mod math;
mod ordinary;
mod overhead;
mod reductions;

use std::time::Duration;

use offload_rt::{Device, record, with_device};
use offload_suite::{Seconds, device_of};

const BUDGET: Duration = Duration::from_millis(400);

const SECTIONS: [(&str, fn()); 6] = [
    ("kernels", kernels::run),
    ("reductions", reductions::run),
    ("ordinary", ordinary::run),
    ("gaps", gaps::run),
    ("math", math::run),
    ("overhead", overhead::run),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("error: there is no section {unknown:?}, only {}", names.join(", "));
        std::process::exit(2);
    }
    for (name, run) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n### {name}\n");
            run();
        }
    }
}

fn time<R>(body: impl FnMut() -> R) -> Seconds {
    Seconds::per_call(BUDGET, body)
}

fn time_on<R>(device: Device, body: impl FnMut() -> R) -> Seconds {
    with_device(device, || time(body))
}

/// Runs `body` on a copy of `output`, and returns the copy. Unless `device` is `Auto`, the call must really run there.
fn result_on<T: Clone>(device: Device, output: &[T], body: impl FnOnce(&mut [T])) -> Vec<T> {
    let mut output = output.to_vec();
    let ((), reports) = record(|| with_device(device, || body(&mut output)));
    assert!(device == Device::Auto || device_of(&reports) == device, "it did not run on the {device}: {reports:?}");
    output
}

/// Prints a row of a Markdown table.
fn row(label: &str, cells: &[&dyn std::fmt::Display]) {
    let cells: Vec<_> = cells.iter().map(|cell| format!("{:>12}", cell.to_string())).collect();
    println!("| {label:<26} | {} |", cells.join(" | "));
}

fn header(label: &str, columns: &[&str]) {
    row(label, &columns.iter().map(|column| column as _).collect::<Vec<_>>());
    println!("|{:-<28}|{}", "", "-------------:|".repeat(columns.len()));
}

/// How many times as fast as `peer` a time is.
fn gain(peer: Seconds, time: Seconds) -> String {
    format!("{:.2}x", peer.0 / time.0)
}
