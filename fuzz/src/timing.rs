//! The timing mode: builds the jobs for this processor, and then times them one at a time.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use offload_fuzz::NO_SLOWER;
use offload_suite::Seconds;
use rayon::prelude::*;

use crate::batch::{BATCH, Bench, Libraries};
use crate::jobs::Job;

/// No job may have less than this share of its plain code's speed.
const NEVER_BELOW: f64 = 0.5;

/// A plain call that is over in so many seconds, as a search may be, shows only what deciding and launching cost.
const BRIEF: f64 = 2e-6;

/// Without the alignment, the same plain loop can differ by a third between two places in an executable.
const FLAGS: [&str; 4] = ["-Copt-level=3", "-Ctarget-cpu=native", "-Cllvm-args=-align-loops=64", "-Cstrip=debuginfo"];

/// Whether all results are right, and `auto` has the speed that it must have.
pub fn time(jobs: &[Job]) -> io::Result<bool> {
    let libraries = Libraries::build()?;
    let build = |(number, batch): (usize, &[Job])| -> io::Result<(Bench, PathBuf)> {
        let bench = Bench::new(&libraries, number)?;
        let sources = batch.iter().map(|job| [true, false].map(|offloaded| job.source(offloaded)));
        let calls = (0..batch.len()).map(|at| format!("offload_fuzz::race(offloaded{at}::job, plain{at}::job)"));
        let executable = bench.build(sources.collect(), calls, &FLAGS)?;
        Ok((bench, executable))
    };
    let built: Vec<_> = jobs.par_chunks(BATCH).enumerate().map(build).collect::<io::Result<_>>()?;

    let (mut speeds, mut brief, mut launched, mut late) = ([Vec::new(), Vec::new()], Vec::new(), 0, 0);
    for (at, job) in jobs.iter().enumerate() {
        let output = Command::new(&built[at / BATCH].1).arg((at % BATCH).to_string()).env_clear().output()?;
        let figures =
            Vec::from_iter(String::from_utf8_lossy(&output.stdout).split_whitespace().flat_map(str::parse::<f64>));
        let [has_launched, plain, plain_first, first, cpu, auto] = figures[..] else {
            println!("FAILED: seed {}: {}\n{}", job.seed, job.summary, String::from_utf8_lossy(&output.stderr));
            continue;
        };
        let is_late = first > 1.5 * plain_first + 2e-4;
        if cpu.min(auto) < NO_SLOWER || is_late {
            let (seed, plain, first) = (job.seed, Seconds(plain), first / plain_first);
            println!(
                "{seed:>6}: auto {auto:.2}x, cpu {cpu:.2}x of {plain:>7}, first call {first:.1} times as long: {}",
                job.summary
            );
        }
        (launched, late) = (launched + has_launched as usize, late + usize::from(is_late));
        if plain < BRIEF {
            brief.push((auto, plain / auto - plain));
        } else {
            speeds.iter_mut().zip([auto, cpu]).for_each(|(all, speed)| all.push(speed));
        }
    }

    let below = |all: &[f64], least| all.iter().filter(|&&speed| speed < least).count();
    println!("Of {} jobs, {launched} launched a parallel kernel, and {late} had a slow first call.", jobs.len());
    for (device, all) in ["auto", "cpu"].into_iter().zip(&speeds) {
        let mean = (all.iter().map(|speed| speed.ln()).sum::<f64>() / all.len() as f64).exp();
        let (slow, far, least) =
            (below(all, NO_SLOWER), below(all, NEVER_BELOW), all.iter().copied().fold(f64::MAX, f64::min));
        println!(
            "{device}: geometric mean {mean:.2}x, least {least:.2}x, {slow} below {NO_SLOWER}x, {far} below {NEVER_BELOW}x"
        );
    }
    let (shares, added): (Vec<f64>, Vec<f64>) = brief.into_iter().unzip();
    println!(
        "Not among those are {} jobs of under {}. Under auto {} are below {NO_SLOWER}x and {} below {NEVER_BELOW}x, and a call takes at most {} longer.",
        shares.len(),
        Seconds(BRIEF),
        below(&shares, NO_SLOWER),
        below(&shares, NEVER_BELOW),
        Seconds(added.into_iter().fold(0.0, f64::max))
    );
    let auto = &speeds[0];
    Ok(auto.len() + shares.len() == jobs.len()
        && below(auto, NEVER_BELOW) == 0
        && 100 * below(auto, NO_SLOWER) < jobs.len().max(100))
}
