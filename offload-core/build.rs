//! Finds out whether this host can run the back end, and gives the compiler an identity for its cache.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const OLDEST_LLVM: u32 = 20;
const ISL: &str = "libisl.so.23";

fn main() {
    println!(
        "cargo::rerun-if-changed=build.rs\ncargo::rerun-if-changed=src\ncargo::rustc-check-cfg=cfg(back_end, llvm_before_22)"
    );
    let mut identity = DefaultHasher::new();
    rustc(&["-vV"]).hash(&mut identity);
    hash_files(Path::new("src"), &mut identity);

    match host().and_then(|()| Ok((llvm()?, isl()?))) {
        Ok((llvm, isl)) => {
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
    if major.is_none_or(|major| major < OLDEST_LLVM) {
        return Err(lacks(&format!("does not have LLVM {OLDEST_LLVM} or newer")));
    }
    if major < Some(22) {
        println!("cargo::rustc-cfg=llvm_before_22");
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
