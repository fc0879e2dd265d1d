//! The profile's table, and its advice.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use super::Sample;
use crate::gpu::Gpu;
use crate::reason::{Obstacle, Reason, Seconds};
use crate::settings::Device;
use crate::traffic::Traffic;

const DEVICES: [Device; 3] = [Device::Gpu, Device::Cpu, Device::Plain];
const HEADINGS: [&str; 8] =
    ["function", "calls", "devices", "time", "in transfers", "GPU time", "to device", "to host"];

/// How often something must happen to be worth advice, and how often if it is a tiny call.
const OFTEN: u64 = 3;
const VERY_OFTEN: u64 = 1000;
/// Fewer bytes than these cost no more than the launch that needs them.
const FEW_BYTES: u64 = 4096;

/// How often bytes have crossed the bus and how many in all, apart for each power of two of their number.
#[derive(Default)]
struct Crossings(BTreeMap<u32, (u64, u64)>);

impl Crossings {
    fn add(&mut self, bytes: u64) {
        if let Some(power) = bytes.checked_ilog2() {
            let (times, all) = self.0.entry(power).or_default();
            (*times, *all) = (*times + 1, *all + bytes);
        }
    }

    /// If most of the bytes are from copies of one size that come up again and again: how many times, and the words for it.
    fn repeated(&self) -> Option<(u64, String)> {
        let total: u64 = self.0.values().map(|it| it.1).sum();
        let &(times, all) = self.0.values().find(|it| it.0 >= OFTEN && 2 * it.1 > total && it.1 / it.0 >= FEW_BYTES)?;
        Some((times, format!("these {} crossed the bus {} times", size(all / times), grouped(times))))
    }
}

/// All calls of one function.
#[derive(Default)]
pub(super) struct Row {
    /// On each of [`DEVICES`].
    calls: [u64; 3],
    time: Duration,
    pub on_gpu: Duration,
    traffic: Traffic,
    slices: Crossings,
    buffers: Crossings,
    tiny: u64,
    kept_by_copies: u64,
    /// The calls in which something kept the kernels from running, and the last such thing.
    refused: (u64, Option<Reason>),
}

impl Row {
    pub fn add_call(&mut self, device: Device, sample: &Sample) {
        self.calls[DEVICES.iter().position(|it| *it == device).unwrap_or_default()] += 1;
        self.add(sample.time, sample.traffic);
        match sample.reason {
            Reason::Tiny | Reason::TinyForItsBits => self.tiny += 1,
            Reason::Estimate { obstacle: Some(Obstacle::CopyingSlices(_)), .. } => self.kept_by_copies += 1,
            Reason::GuardFailed | Reason::NoMemory | Reason::Declined(_) => {
                self.refused = (self.refused.0 + 1, Some(sample.reason));
            }
            _ => {}
        }
    }

    pub fn add(&mut self, time: Duration, traffic: Traffic) {
        (self.time, self.traffic) = (self.time + time, self.traffic.plus(traffic));
        self.slices.add(traffic.to_device + traffic.to_host - traffic.of_buffers);
        self.buffers.add(traffic.of_buffers);
    }

    fn cells(&self, function: &str) -> [String; 8] {
        let (all, used) = (self.calls.iter().sum(), DEVICES.iter().zip(self.calls).filter(|it| it.1 > 0));
        let devices =
            used.map(|(it, calls)| if calls == all { it.to_string() } else { format!("{it} {}", grouped(calls)) });
        let unless_zero = |is_zero: bool, text: String| if is_zero { "-".to_owned() } else { text };
        let Traffic { to_device, to_host, time, .. } = self.traffic;
        [
            function.to_owned(),
            unless_zero(all == 0, grouped(all)),
            unless_zero(all == 0, Vec::from_iter(devices).join(", ")),
            Seconds(self.time.as_secs_f64()).to_string(),
            unless_zero(time.is_zero(), format!("{:.0}%", 100.0 * time.div_duration_f64(self.time))),
            unless_zero(self.calls[0] == 0, Seconds(self.on_gpu.as_secs_f64()).to_string()),
            unless_zero(to_device == 0, size(to_device)),
            unless_zero(to_host == 0, size(to_host)),
        ]
    }

    fn advice(&self) -> Vec<String> {
        let all = self.calls.iter().sum::<u64>();
        let of_all = |calls: u64| format!("{} of {} calls", grouped(calls), grouped(all));
        let mut advice = Vec::new();
        if let Some((_, crossed)) = self.slices.repeated() {
            advice.push(format!("{crossed}: use a `Buffer` for the arrays that calls share"));
        } else if self.kept_by_copies >= OFTEN && Gpu::may_exist(0) {
            let calls = of_all(self.kept_by_copies);
            advice.push(format!("{calls} would gain from a GPU but for the copies: if there is one, use a `Buffer`"));
        }
        if let Some((_, crossed)) = self.buffers.repeated().filter(|it| 2 * it.0 > all) {
            let remedy = "offload the code that touches `Buffer`s between calls, or use `slice` and `write` there";
            advice.push(format!("{crossed}: {remedy}"));
        }
        if self.tiny >= VERY_OFTEN && 2 * self.tiny > all {
            let calls = of_all(self.tiny);
            advice.push(format!(
                "{calls} had too little work for a kernel: put the attribute on the loop that makes them"
            ));
        }
        advice.extend(self.refused.1.map(|reason| format!("{} ran plain code: {reason}", of_all(self.refused.0))));
        advice
    }
}

/// With commas between the thousands.
fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog10() / 3).min(4);
    let number = bytes as f64 / 1000f64.powi(power as i32);
    let digits = usize::from(power > 0 && number < 9.95);
    format!("{number:.digits$} {}", ["B", "kB", "MB", "GB", "TB"][power as usize])
}

/// The function with the most time comes first.
pub(super) fn render(elapsed: Duration, rows: &BTreeMap<&str, Row>) -> String {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, row)| Reverse(row.time.max(row.on_gpu)));
    let cells = rows.iter().map(|(function, row)| row.cells(function));
    let cells = Vec::from_iter([HEADINGS.map(String::from)].into_iter().chain(cells));
    let width = |column: usize| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let widths: [usize; 8] = std::array::from_fn(width);

    let mut text = format!("offload: profile of {}", Seconds(elapsed.as_secs_f64()));
    for row in &cells {
        text += &format!("\n{:1$}", row[0], widths[0]);
        text.extend(row.iter().zip(widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}")));
    }
    for (function, row) in rows {
        text.extend(row.advice().into_iter().map(|advice| format!("\n{function}: {advice}")));
    }
    text
}
