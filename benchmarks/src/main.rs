//! Times the kernels of `kernels/`, each after checking it against its plain code. See `docs/benchmarks.md`.

// With `KERNELS` set, some of the inputs and options have no user.
#![cfg_attr(some_kernels, allow(dead_code))]

mod arrays;
mod inputs;
mod kernels;
mod memory;
mod options;
mod peer;
mod problem;
mod trial;

use std::process::ExitCode;

use options::{Options, USAGE};
use trial::{Measurement, Trial};

fn main() -> ExitCode {
    match Options::parse(std::env::args().skip(1)).and_then(|options| run(&options)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(message) => {
            eprintln!("error: {message}\n\n{USAGE}");
            ExitCode::from(2)
        }
    }
}

/// Whether every result was right.
fn run(options: &Options) -> Result<bool, String> {
    if let Some(unknown) = options.kernels.iter().find(|wanted| kernels::ALL.iter().all(|(name, _)| name != wanted)) {
        return Err(format!("the kernel {unknown} is not in this build"));
    }
    let is_wanted = |name: &str| options.kernels.is_empty() || options.kernels.iter().any(|wanted| wanted == name);
    let mut all_right = true;
    for &(name, problem) in kernels::ALL.iter().filter(|(name, _)| is_wanted(name)) {
        let case = problem(&options.size);
        let sizes = case.sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        let operations = case.operations;
        if options.list {
            println!("{name}\t{sizes}\t{operations}\t{}", case.bytes);
            continue;
        }
        let mut trial = Trial::new(name, case, options.expected.as_deref());
        for (label, contender) in &options.contenders {
            if !trial.admits(contender) {
                continue;
            }
            match trial.measure(contender, options.budget) {
                Ok(Measurement { time, placement }) => {
                    let (seconds, rate) = (time.0, operations as f64 / time.0 / 1e9);
                    let place = placement.map(|placement| format!("\t{placement}"));
                    println!("{name}\t{sizes}\t{label}\t{seconds:.9}\t{rate:.2} Gop/s{}", place.unwrap_or_default());
                }
                Err(difference) => {
                    println!("{name}\t{sizes}\t{label}\twrong\t{difference}");
                    all_right = false;
                }
            }
        }
    }
    Ok(all_right)
}
