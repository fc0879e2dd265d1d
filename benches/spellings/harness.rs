//! Checks each spelling against its own plain code, and measures it beside the first of its family.

use std::time::{Duration, Instant};
use std::{env, process};

use offload_rt::{Device, record, with_device};
use offload_suite::{Process, Random, Seconds, launches};

/// The time for one spelling and the runs of the textbook's between its own.
const BUDGET: Duration = Duration::from_millis(600);

/// Carries the filters to the simulator's processes, which do not get the arguments.
const FILTERS: &str = "OFFLOAD_SPELLINGS_FILTERS";

/// Marks the line of a spelling whose result differs from its plain code's.
const WRONG: &str = "WRONG";

#[derive(Clone, Copy)]
pub enum Scale {
    /// Milliseconds on two cores.
    Timed,
    /// About a second on the simulator, and several of a GPU's tiles.
    Counted,
}

impl Scale {
    pub fn pick<T>(self, timed: T, counted: T) -> T {
        match self {
            Scale::Timed => timed,
            Scale::Counted => counted,
        }
    }
}

/// A name, and what makes the job.
pub type Spelling = (&'static str, fn(Scale) -> Job);

/// One job. The first spelling is the textbook's, and the others do as much work.
pub struct Family {
    pub name: &'static str,
    /// The error allowed in an element, relative to its size plus the mean size. Zero asks for the same bits.
    pub tolerance: f64,
    pub spellings: Vec<Spelling>,
}

/// A call with its arrays.
pub struct Job(Box<dyn Repeat>);

impl Job {
    /// `written` is the arrays that `call` may change. They are restored before each run, which is not timed, and all
    /// of them are the output.
    pub fn new<T: Copy + Into<f64> + 'static, const N: usize>(
        written: [Vec<T>; N],
        call: impl FnMut(&mut [Vec<T>; N]) + 'static,
    ) -> Job {
        Job(Box::new(Call { initial: written.clone(), written, call }))
    }
}

trait Repeat {
    fn run(&mut self, device: Device) -> Seconds;
    fn output(&self) -> Vec<f64>;
}

struct Call<T, F, const N: usize> {
    initial: [Vec<T>; N],
    written: [Vec<T>; N],
    call: F,
}

impl<T: Copy + Into<f64>, F: FnMut(&mut [Vec<T>; N]), const N: usize> Repeat for Call<T, F, N> {
    fn run(&mut self, device: Device) -> Seconds {
        for (array, initial) in self.written.iter_mut().zip(&self.initial) {
            array.copy_from_slice(initial);
        }
        with_device(device, || Seconds::of(|| (self.call)(&mut self.written)).0)
    }

    fn output(&self) -> Vec<f64> {
        self.written.iter().flatten().map(|&value| value.into()).collect()
    }
}

/// `len` numbers between 0.5 and 1.5, so that no sum cancels and every term shows in it.
pub fn data(len: usize, seed: u64) -> Vec<f32> {
    Random(seed).floats(len, 0.5, 1.5)
}

/// Prints a line for each spelling whose `family.spelling` contains one of the arguments, and for its textbook.
/// Exits with 1 if a result is wrong.
pub fn main(mut families: Vec<Family>) {
    let arguments: Vec<String> = match env::var(FILTERS) {
        Ok(filters) => filters.split_whitespace().chain(["--bytes"]).map(String::from).collect(),
        Err(_) => env::args().skip(1).collect(),
    };
    let (options, filters): (Vec<_>, Vec<_>) = arguments.iter().map(String::as_str).partition(|a| a.starts_with('-'));
    // Cargo passes `--bench`.
    if let Some(unknown) = options.iter().find(|option| !["--bytes", "--bench"].contains(option)) {
        eprintln!("error: there is no option {unknown}, only --bytes");
        process::exit(2);
    }
    families.retain_mut(|family| select(family, &filters));
    if families.is_empty() {
        eprintln!("error: no `family.spelling` contains any of {filters:?}");
        process::exit(2);
    }

    let mut lines = String::new();
    let mut print = |text: &str| {
        print!("{text}");
        lines += text;
    };
    for family in &families {
        if options.contains(&"--bytes") {
            let simulator = Process::simulator().counted().env(FILTERS, filters.join(" "));
            simulator.run_then(|| count(family, |line| eprint!("{line}")), &mut print);
        } else {
            time(family, &mut print);
        }
    }
    if lines.contains(WRONG) {
        process::exit(1);
    }
}

/// Leaves the textbook and the spellings that are asked for, and says whether any is.
fn select(family: &mut Family, filters: &[&str]) -> bool {
    let wanted = |name: &str| {
        let name = format!("{}.{name}", family.name);
        filters.is_empty() || filters.iter().any(|filter| name.contains(filter))
    };
    let textbook = family.spellings[0].0;
    family.spellings.retain(|(name, _)| *name == textbook || wanted(name));
    family.spellings.len() > 1 || wanted(textbook)
}

fn time(family: &Family, mut print: impl FnMut(&str)) {
    let mut textbook: Option<Job> = None;
    for (name, make) in &family.spellings {
        let mut job = make(Scale::Timed);
        let remarks = check(&mut job, Device::Cpu, family.tolerance);
        let (start, mut best, mut beside) = (Instant::now(), f64::INFINITY, f64::INFINITY);
        // Taking turns exposes both to the same load on the machine.
        while start.elapsed() < BUDGET {
            best = best.min(job.0.run(Device::Cpu).0);
            beside = textbook.as_mut().map_or(best, |textbook| beside.min(textbook.0.run(Device::Cpu).0));
        }
        let label = format!("{}.{name}", family.name);
        print(&format!("{label:<36} {:>9} {:>6.2} of the textbook's speed{remarks}\n", Seconds(best), beside / best));
        textbook.get_or_insert(job);
    }
}

/// Runs in a process whose driver is the simulator.
fn count(family: &Family, mut print: impl FnMut(&str)) {
    let mut textbook = None;
    for (name, make) in &family.spellings {
        let earlier = launches().len();
        let remarks = check(&mut make(Scale::Counted), Device::Gpu, family.tolerance);
        let launches = launches().split_off(earlier);
        let sectors = launches.iter().map(|l| l.count("global_loads.sectors") + l.count("global_stores.sectors"));
        let bytes = 32 * sectors.sum::<u64>();
        let multiple = match (bytes, *textbook.get_or_insert(bytes)) {
            (0, _) | (_, 0) => "-".to_owned(),
            (bytes, textbook) => format!("{:.2}x", bytes as f64 / textbook as f64),
        };
        let (label, launches) = (format!("{}.{name}", family.name), launches.len());
        print(&format!("{label:<36} {bytes:>10} bytes {multiple:>8} the textbook's {launches:>4} launches{remarks}\n"));
    }
}

/// Runs the job once as plain code and once on `device`, and returns what there is to add to its line.
fn check(job: &mut Job, device: Device, tolerance: f64) -> String {
    job.0.run(Device::Plain);
    let expected = job.0.output();
    assert!(expected.iter().all(|value| value.is_finite()), "the job's values must stay finite");
    let (_, reports) = record(|| job.0.run(device));
    let actual = job.0.output();

    let mut remarks = String::new();
    if !reports.iter().any(|report| report.device == device && report.parallel_kernels > 0) {
        let reason = reports.first().map_or("no call was recorded", |report| &report.reason);
        remarks += &format!("  no parallel kernel ({reason})");
    }
    let mean = expected.iter().map(|value| value.abs()).sum::<f64>() / expected.len() as f64;
    let agree = |a: f64, e: f64| a.to_bits() == e.to_bits() || (a - e).abs() < tolerance * (e.abs() + mean);
    if let Some(at) = actual.iter().zip(&expected).position(|(&a, &e)| !agree(a, e)) {
        remarks += &format!("  {WRONG}: element {at} is {}, and {} in plain code", actual[at], expected[at]);
    }
    remarks
}
