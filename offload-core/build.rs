//! Finds out whether this host can run the back end, and gives the compiler an identity for its cache.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The versions of LLVM on which the tests have run. A newer one may lack a C function, so that the macro does not load,
/// or may abort rustc on our IR, or ignore a part of it.
const OLDEST_LLVM: u32 = 20;
const NEWEST_LLVM: u32 = 22;
const UNTRIED_LLVM: &str = "OFFLOAD_UNTRIED_LLVM";
/// The versions that changed something that the back end uses. Each gives a `cfg(llvm_before_N)`.
const CHANGES: [u32; 2] = [22, 23];
const ISL: &str = "libisl.so.23";

fn main() {
    println!(
        "cargo::rerun-if-changed=build.rs\ncargo::rerun-if-changed=src\ncargo::rerun-if-env-changed={UNTRIED_LLVM}"
    );
    println!("cargo::rustc-check-cfg=cfg(back_end)");
    CHANGES.iter().for_each(|version| println!("cargo::rustc-check-cfg=cfg(llvm_before_{version})"));
    let mut identity = DefaultHasher::new();
    rustc(&["-vV"]).hash(&mut identity);
    hash_files(Path::new("src"), &mut identity);

    match host().and_then(|()| Ok((llvm()?, isl()?, math()?))) {
        Ok((llvm, isl, ())) => {
            println!("cargo::rustc-cfg=back_end");
            fs::canonicalize(isl).ok().hash(&mut identity);
            // For this crate's own test binaries. rustc has already loaded the library when it loads the macro.
            println!("cargo::rustc-link-arg={}", llvm.display());
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", llvm.with_file_name("").display());
        }
        Err(missing) => println!("cargo::rustc-env=OFFLOAD_MISSING={missing}"),
    }
    println!("cargo::rustc-env=OFFLOAD_COMPILER={:x}", identity.finish());
}

fn host() -> Result<(), String> {
    match env::var("TARGET").unwrap_or_default() {
        host if host == "x86_64-unknown-linux-gnu" => Ok(()),
        host => Err(format!("kernels can only be built on x86-64 Linux with glibc, and this is `{host}`")),
    }
}

/// The shared library that rustc loads.
fn llvm() -> Result<PathBuf, String> {
    let lacks = |what: &str| format!("this rustc {what}; use a toolchain from rustup");
    let version = rustc(&["-vV"]);
    let major = version.split_once("LLVM version: ").and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
    let Some(major) = major.filter(|&major| major >= OLDEST_LLVM) else {
        return Err(lacks(&format!("does not have LLVM {OLDEST_LLVM} or newer")));
    };
    if major > NEWEST_LLVM && env::var_os(UNTRIED_LLVM).is_none_or(|value| value.is_empty() || value == "0") {
        return Err(format!(
            "this rustc has LLVM {major}, and the newest that offload has been tried with is {NEWEST_LLVM}; update offload, \
             use an older toolchain, or set {UNTRIED_LLVM}=1 and check the results with OFFLOAD_VERIFY=1"
        ));
    }
    for version in CHANGES.into_iter().filter(|&version| major < version) {
        println!("cargo::rustc-cfg=llvm_before_{version}");
    }
    if !rustc(&["--print", "target-cpus", "--target", "nvptx64-nvidia-cuda"]).contains("sm_75") {
        return Err(lacks("has an LLVM without the NVPTX target"));
    }
    // With this variable the dynamic loader lists a program's libraries, as `name => path (address)`.
    let program = Path::new(rustc(&["--print", "sysroot"]).trim()).join("bin/rustc");
    let libraries = output(Command::new(program).env("LD_TRACE_LOADED_OBJECTS", "1"));
    let line = libraries.lines().find(|line| line.trim_start().starts_with("libLLVM"));
    let path = line.and_then(|line| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0));
    path.map(PathBuf::from).ok_or_else(|| lacks("does not load LLVM as a shared library"))
}

/// Compiles the float functions to the bitcode from which kernels take them.
fn math() -> Result<(), String> {
    let bitcode = Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("math.bc");
    let mut command = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    command.args([
        "src/math/mod.rs",
        "--crate-name=offload_math",
        "--crate-type=lib",
        "--edition=2024",
        "--cap-lints=allow",
    ]);
    command.args([
        "-Copt-level=2",
        "-Cno-prepopulate-passes",
        "-Ccodegen-units=1",
        "-Clink-dead-code",
        "-Csymbol-mangling-version=v0",
    ]);
    let is_built = command.args(["--emit=llvm-bc", "-o"]).arg(bitcode).status().is_ok_and(|status| status.success());
    is_built.then_some(()).ok_or("this rustc cannot write LLVM's bitcode; use a toolchain from rustup".to_owned())
}

/// Where the linker finds it. For a library that it does not find, it prints the bare name.
fn isl() -> Result<PathBuf, String> {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let path = PathBuf::from(output(Command::new(linker).arg(format!("-print-file-name={ISL}"))).trim());
    let remedy = "install it (`libisl23` on Debian and Ubuntu), then run `cargo clean -p offload-core`";
    Some(path).filter(|path| path.is_absolute()).ok_or(format!("{ISL} was not found; {remedy}"))
}

fn hash_files(folder: &Path, hasher: &mut DefaultHasher) {
    let mut paths = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()));
    paths.sort();
    for path in paths {
        if path.is_dir() { hash_files(&path, hasher) } else { fs::read(path).ok().hash(hasher) }
    }
}

fn rustc(args: &[&str]) -> String {
    output(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).args(args))
}

/// Empty if the program cannot be run.
fn output(command: &mut Command) -> String {
    command.output().map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}
