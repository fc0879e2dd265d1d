//! Builds several programs into one executable, and runs each on the CPU kernels and on the simulator.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs, io};

use offload_fuzz::LAUNCHED;

use crate::generate::has_overflow_checks;
use crate::program::Program;

/// So many programs share a run of rustc.
pub const BATCH: usize = 25;

/// Seconds after which one program's build or run counts as hanging.
const PATIENCE: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Build,
    Cpu,
    Simulator,
}

pub struct Fault {
    pub stage: Stage,
    pub message: String,
}

/// Whether a parallel kernel ran on the CPU and on the simulator.
pub type Verdict = Result<[bool; 2], Fault>;

/// The libraries that programs link, built by cargo with this program's own profile.
pub struct Libraries(PathBuf);

impl Libraries {
    pub fn build() -> io::Result<Libraries> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--lib", "-p", "offload-fuzz", "-p", "offload-rt", "-p", "offload-sim"]);
        cargo.args((!cfg!(debug_assertions)).then_some("--release")).current_dir(env!("CARGO_MANIFEST_DIR"));
        let output = cargo.output()?;
        if !output.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
        }
        Ok(Libraries(env::current_exe()?.with_file_name("")))
    }
}

/// A scratch folder, in which the simulator is the CUDA driver.
pub struct Bench<'a> {
    libraries: &'a Path,
    folder: PathBuf,
}

impl Bench<'_> {
    pub fn new(Libraries(libraries): &Libraries, number: usize) -> io::Result<Bench<'_>> {
        let folder = env::temp_dir().join(format!("offload-fuzz-{}-{number}", std::process::id()));
        fs::create_dir(&folder)?;
        for name in ["libcuda.so", "libcuda.so.1"] {
            fs::copy(libraries.join("liboffload_sim.so"), folder.join(name))?;
        }
        Ok(Bench { libraries, folder })
    }

    /// The programs must agree on overflow checks.
    pub fn judge(&self, programs: &[Program]) -> io::Result<Vec<Verdict>> {
        let main = dispatcher(programs.iter().enumerate().map(|(at, program)| call(at, program)));
        let built = self.compiler(programs, &main)?.output()?;
        if built.status.success() {
            return (0..programs.len()).map(|at| self.run(at, programs[at].seed)).collect();
        }
        if let [_] = programs {
            return Ok(vec![Err(fault(Stage::Build, &built))]);
        }
        // An error names its program's file. A crash names none, and halving finds it.
        let errors = String::from_utf8_lossy(&built.stderr);
        let is_named = |at: &usize| errors.contains(&format!("offloaded{at}.rs:"));
        let (named, rest): (Vec<_>, Vec<_>) = (0..programs.len()).partition(is_named);
        let groups: Vec<&[usize]> = match named.is_empty() {
            true => rest.chunks(rest.len().div_ceil(2)).collect(),
            false => named.chunks(1).chain([&rest[..]]).filter(|group| !group.is_empty()).collect(),
        };
        let mut verdicts = Vec::new();
        for group in groups {
            let members: Vec<_> = group.iter().map(|&at| programs[at].clone()).collect();
            verdicts.extend(group.iter().zip(self.judge(&members)?));
        }
        verdicts.sort_by_key(|(at, _)| **at);
        Ok(verdicts.into_iter().map(|(_, verdict)| verdict).collect())
    }

    /// Builds an executable with a `#[test]` for each program, which runs on whatever `OFFLOAD_DEVICE` names.
    pub fn export(&self, programs: &[Program], to: &Path) -> io::Result<()> {
        let test = |(at, program): (usize, &Program)| {
            format!("#[test] fn seed_{}() {{ {} }}\n", program.seed, call(at, program))
        };
        let tests: String = programs.iter().enumerate().map(test).collect();
        let built = self.compiler(programs, &tests)?.arg("--test").output()?;
        if !built.status.success() {
            return Err(io::Error::other(fault(Stage::Build, &built).message));
        }
        fs::create_dir_all(to.with_file_name(""))?;
        fs::copy(self.folder.join("main"), to).map(drop)
    }

    /// Builds an executable that makes the one of `calls` whose number it is given.
    pub fn build(
        &self,
        sources: Vec<[String; 2]>,
        calls: impl Iterator<Item = String>,
        flags: &[&str],
    ) -> io::Result<PathBuf> {
        let built = self.write(sources, &dispatcher(calls))?.args(flags).output()?;
        built
            .status
            .success()
            .then(|| self.folder.join("main"))
            .ok_or_else(|| io::Error::other(fault(Stage::Build, &built).message))
    }

    fn compiler(&self, programs: &[Program], items: &str) -> io::Result<Command> {
        // The log and the PTX then tell the programs apart.
        let named =
            |program: &Program| program.source(true).replace("fn program(", &format!("fn seed_{}(", program.seed));
        let mut rustc = self.write(programs.iter().map(|it| [named(it), it.source(false)]).collect(), items)?;
        rustc.arg(format!("-Coverflow-checks={}", has_overflow_checks(programs[0].seed)));
        Ok(rustc)
    }

    /// Writes a crate of `items` and of each source with and without attributes, and returns the command that builds it.
    fn write(&self, sources: Vec<[String; 2]>, items: &str) -> io::Result<Command> {
        let mut modules = String::new();
        for (at, [offloaded, plain]) in sources.iter().enumerate() {
            fs::write(self.folder.join(format!("offloaded{at}.rs")), offloaded)?;
            fs::write(self.folder.join(format!("plain{at}.rs")), plain)?;
            modules += &format!("mod offloaded{at};\nmod plain{at};\n");
        }
        fs::write(self.folder.join("main.rs"), modules + items)?;

        let mut rustc = self.limited("rustc", PATIENCE + 3 * sources.len());
        // With a folder for its output, the compiler uses its cache, as it does under cargo.
        rustc.args(["main.rs", "--edition=2024", "--cap-lints=allow", "--out-dir", "."]).env("OFFLOAD_STRICT", "1");
        rustc.arg(format!("-Ldependency={}", self.libraries.join("deps").display()));
        for name in ["offload_rt", "offload_fuzz"] {
            rustc.arg(format!("--extern={name}={}", self.libraries.join(format!("lib{name}.rlib")).display()));
        }
        Ok(rustc)
    }

    fn run(&self, at: usize, seed: u64) -> io::Result<Verdict> {
        let mut launched = [false; 2];
        for (launched, (stage, device)) in launched.iter_mut().zip([(Stage::Cpu, "cpu"), (Stage::Simulator, "gpu")]) {
            let mut command = self.limited("./main", PATIENCE);
            command.arg(at.to_string()).env("OFFLOAD_DEVICE", device).env("OFFLOAD_SIM_SEED", seed.to_string());
            let output = command.env("LD_LIBRARY_PATH", &self.folder).env("RUST_BACKTRACE", "0").output()?;
            if !output.status.success() {
                return Ok(Err(fault(stage, &output)));
            }
            *launched = output.stdout.starts_with(LAUNCHED.as_bytes());
        }
        Ok(Ok(launched))
    }

    /// Processor time is limited, and not the clock's, so that a busy machine causes no faults.
    fn limited(&self, program: &str, seconds: usize) -> Command {
        let mut command = Command::new("prlimit");
        command.args([&format!("--cpu={seconds}"), "--core=0", program]).current_dir(&self.folder);
        command
    }
}

fn dispatcher(calls: impl Iterator<Item = String>) -> String {
    let arms = String::from_iter(calls.enumerate().map(|(at, call)| format!("\"{at}\" => {call},\n")));
    format!("fn main() {{ match &*std::env::args().nth(1).unwrap() {{\n{arms}_ => panic!(),\n}} }}\n")
}

/// The expression that compares the two builds of a crate's program number `at`.
fn call(at: usize, program: &Program) -> String {
    let (seed, depth, rule) = (program.seed, program.depth, program.rule());
    let functions = format!("offloaded{at}::seed_{seed}, plain{at}::program");
    format!("offload_fuzz::compare({functions}, {depth}, offload_fuzz::Rule::{rule:?})")
}

fn fault(stage: Stage, output: &Output) -> Fault {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<&str> =
        stderr.lines().filter(|line| !line.is_empty() && !line.starts_with("note: run with")).take(12).collect();
    Fault { stage, message: if lines.is_empty() { output.status.to_string() } else { lines.join("\n") } }
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
