//! The differential fuzzer. See `docs/fuzzer.md`.

mod batch;
mod generate;
mod jobs;
mod program;
mod timing;

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::{io, thread};

use batch::{BATCH, Bench, Fault, Libraries};
use program::Program;

const USAGE: &str = "\
usage: offload-fuzz [--first SEED] [--count N] [--jobs N] [--no-shrink] [--list-plain] [--print] [--export FOLDER]
       offload-fuzz --timing [--first SEED] [--count N] [--print]

Builds the programs of the seeds from SEED (default 0), N of them (default 100), and compares each with its plain
build, on the CPU kernels and on the simulator. --list-plain names the seeds that launch no parallel kernel.
--print only shows their source. --export only builds them, as test executables in FOLDER that need no Rust to run.
--timing times the jobs of those seeds beside their plain builds instead, and names the slow ones.";

struct Options {
    seeds: Range<u64>,
    jobs: usize,
    shrink: bool,
    list_plain: bool,
    print: bool,
    timing: bool,
    export: Option<PathBuf>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    /// The programs that launched a parallel kernel on the CPU, and on the simulator.
    launched: [usize; 2],
}

fn main() -> ExitCode {
    let run = |options: Options| if options.timing { time(&options) } else { fuzz(&options) };
    let outcome = parse(std::env::args().skip(1)).and_then(|options| run(options).map_err(|error| error.to_string()));
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::from(2)
        }
    }
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Options, String> {
    let (mut first, mut count, mut shrink, mut print) = (0, 100, true, false);
    let (mut list_plain, mut timing, mut export) = (false, false, None);
    let mut jobs = thread::available_parallelism().map_or(1, usize::from);
    while let Some(argument) = arguments.next() {
        let mut number =
            || arguments.next().and_then(|text| text.parse::<u32>().ok()).ok_or(format!("{argument} needs a number"));
        match argument.as_str() {
            "--first" => first = u64::from(number()?),
            "--count" => count = u64::from(number()?),
            "--jobs" => jobs = number()?.max(1) as usize,
            "--no-shrink" => shrink = false,
            "--list-plain" => list_plain = true,
            "--print" => print = true,
            "--timing" => timing = true,
            "--export" => export = Some(arguments.next().ok_or("--export needs a folder")?.into()),
            _ => return Err(format!("there is no option {argument}\n\n{USAGE}")),
        }
    }
    Ok(Options { seeds: first..first + count, jobs, shrink, list_plain, print, timing, export })
}

fn time(options: &Options) -> io::Result<bool> {
    let jobs = Vec::from_iter(options.seeds.clone().map(jobs::job));
    if options.print {
        jobs.iter().for_each(|job| println!("// seed {}: {}\n{}", job.seed, job.summary, job.source(true)));
        return Ok(true);
    }
    if cfg!(debug_assertions) {
        return Err(io::Error::other("--timing needs a build with --release"));
    }
    timing::time(&jobs)
}

/// Whether no program failed, and over half launched a parallel kernel.
fn fuzz(options: &Options) -> io::Result<bool> {
    let programs: Vec<Program> = options.seeds.clone().map(generate::program).collect();
    if options.print {
        programs.iter().for_each(|program| println!("// seed {}\n{}", program.seed, program.source(true)));
        return Ok(true);
    }

    let (libraries, count) = (Libraries::build()?, programs.len());
    let (checked, wrapping): (Vec<_>, Vec<_>) =
        programs.into_iter().partition(|program| generate::has_overflow_checks(program.seed));
    if let Some(folder) = &options.export {
        // As few executables as can be, since each will start CUDA.

        let bench = Bench::new(&libraries, 0)?;
        for (name, programs) in [("fuzz-checked", checked), ("fuzz-wrapping", wrapping)] {
            if !programs.is_empty() {
                bench.export(&programs, &folder.join(name))?;
            }
        }
        return Ok(true);
    }
    let batches = checked.chunks(BATCH).chain(wrapping.chunks(BATCH));
    let (batches, tally) = (Mutex::new(batches), Mutex::new(Tally::default()));
    let work = |number| -> io::Result<()> {
        let bench = Bench::new(&libraries, number)?;
        let next = || batches.lock().expect("no worker panics").next();
        while let Some(batch) = next() {
            for (program, verdict) in batch.iter().zip(bench.judge(batch)?) {
                let launched = verdict.as_ref().ok().copied();
                match verdict {
                    Err(fault) => report(&bench, program.clone(), fault, options.shrink)?,
                    Ok(launched) if options.list_plain => list_if_plain(program.seed, launched),
                    Ok(_) => {}
                }
                tally.lock().expect("no worker panics").add(launched);
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..options.jobs).map(|number| scope.spawn(move || work(number))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
    })?;

    let Tally { passed, failed, launched: [cpu, simulator] } = tally.into_inner().expect("no worker panics");
    println!("Of {count} programs, {cpu} launched a parallel kernel on the CPU and {simulator} on the simulator.");
    println!("fuzz: {passed} passed, {failed} failed");
    // A few programs say nothing about the share.
    Ok(failed == 0 && (count < 50 || 2 * cpu.min(simulator) > count))
}

impl Tally {
    fn add(&mut self, launched: Option<[bool; 2]>) {
        *(if launched.is_some() { &mut self.passed } else { &mut self.failed }) += 1;
        for (count, launched) in self.launched.iter_mut().zip(launched.unwrap_or_default()) {
            *count += usize::from(launched);
        }
    }
}

fn list_if_plain(seed: u64, launched: [bool; 2]) {
    let devices = match launched {
        [true, true] => return,
        [false, true] => "the CPU",
        [true, false] => "the simulator",
        [false, false] => "either device",
    };
    println!("PLAIN: seed {seed} launched no parallel kernel on {devices}");
}

/// Prints a failing program, after taking statements away for as long as it still fails at the same stage.
fn report(bench: &Bench, mut program: Program, mut fault: Fault, shrink: bool) -> io::Result<()> {
    let mut at = 0;
    while let Some(smaller) = program.smaller().into_iter().nth(at).filter(|_| shrink) {
        match bench.judge(std::slice::from_ref(&smaller))?.pop() {
            Some(Err(same)) if same.stage == fault.stage => (program, fault) = (smaller, same),
            _ => at += 1,
        }
    }
    let checks = if generate::has_overflow_checks(program.seed) { "on" } else { "off" };
    let Fault { stage, message } = fault;
    println!(
        "FAILED: seed {} ({stage:?}, overflow checks {checks})\n{message}\n\n{}",
        program.seed,
        program.source(true)
    );
    Ok(())
}
