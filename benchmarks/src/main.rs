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
use problem::Size;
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
    let find = |(wanted, size): &(String, Option<Size>)| {
        let found = kernels::ALL.iter().find(|(name, _)| name == wanted);
        Ok((found.ok_or(format!("the kernel {wanted} is not in this build"))?, size.clone()))
    };
    let wanted: Vec<_> = match options.kernels.is_empty() {
        true => kernels::ALL.iter().map(|kernel| (kernel, None)).collect(),
        false => options.kernels.iter().map(find).collect::<Result<_, String>>()?,
    };
    let mut all_right = true;
    for (&(name, problem), size) in wanted {
        let mut case = problem(size.as_ref().unwrap_or(&options.size));
        let (sizes, operations) = (case.size(), case.operations);
        if options.list {
            println!("{name}\t{sizes}\t{operations}\t{}\t{:e}", case.bytes, case.tolerance);
            continue;
        }
        if options.once {
            offload_rt::with_device(offload_rt::Device::Gpu, || case.run(problem::Code::Kernel));
            offload_rt::Gpu::current().and_then(offload_rt::Gpu::synchronize).expect("the GPU works");
            continue;
        }
        let (present, absent): (Vec<_>, Vec<_>) =
            options.contenders.iter().partition(|(_, contender)| contender.has(name, &case));
        absent.iter().for_each(|(label, _)| println!("{name}\t{sizes}\t{label}\tabsent"));
        if present.is_empty() {
            continue;
        }
        let mut trial = Trial::new(name, case, options.expected.as_deref(), options.keep_inputs);
        for (label, contender) in present {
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
