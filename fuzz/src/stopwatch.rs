//! What the programs of the timing mode link: it times one job with and without its attribute.

use std::hint::black_box;
use std::time::Duration;

use offload_rt::{Device, record, with_device};
use offload_suite::Seconds;

/// One call on inputs that it owns. Given `true`, it also sums up its results.
pub type Job = Box<dyn FnMut(bool) -> f64>;

/// The least speed beside the plain code that counts as no slower.
pub const NO_SLOWER: f64 = 0.9;

/// How long `auto` may learn before it is timed, and how long one side is timed at a stretch.
const SETTLING: Duration = Duration::from_millis(100);
const TURN: Duration = Duration::from_millis(2);

/// Prints whether a parallel kernel ran, the seconds of the plain code and of the first call, and the speeds of the CPU
/// kernels and of `auto` beside the plain code. Panics if the results differ.
pub fn race(offloaded: fn() -> Job, plain: fn() -> Job) {
    let (mut ours, mut theirs) = (offloaded(), plain());
    let [plain_first, first] = [&mut theirs, &mut ours].map(|job| Seconds::of(|| job(false)).0.0);
    let ((got, reports), want) = (record(|| with_device(Device::Cpu, || ours(true))), theirs(true));
    assert!((got - want).abs() <= 1e-3 * want.abs(), "the results sum to {got}, not {want}");

    let (mut best, time) =
        ([f64::MAX; 3], |job: &mut Job, budget| Seconds::per_call(budget, || job(black_box(false))).0);
    // Other programs only ever add time, so a job that seems slow gets more turns.
    for attempt in 0..4 {
        if attempt > 0 && best[0] / best[2] < NO_SLOWER {
            time(&mut ours, SETTLING);
        } else if attempt > 0 && best[0] / best[1] >= NO_SLOWER {
            break;
        }
        for _ in 0..3 {
            let turn =
                [time(&mut theirs, TURN), with_device(Device::Cpu, || time(&mut ours, TURN)), time(&mut ours, TURN)];
            best = [0, 1, 2].map(|side| best[side].min(turn[side]));
        }
    }
    let launched = u8::from(reports.iter().any(|report| report.parallel_kernels > 0));
    println!("{launched} {} {plain_first} {first} {} {}", best[0], best[0] / best[1], best[0] / best[2]);
}
