//! Examines rustc and its LLVM.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The versions of LLVM on which the tests have run. A newer one may lack a C function, so that the macro does not load,
/// or may abort rustc on our IR, or ignore a part of it.
const OLDEST_LLVM: u32 = 20;
const NEWEST_LLVM: u32 = 22;
const UNTRIED_LLVM: &str = "OFFLOAD_UNTRIED_LLVM";
/// The versions that changed something that the back end uses. Each gives a `cfg(llvm_before_N)`.
const CHANGES: [u32; 2] = [22, 23];

/// The shared library that rustc loads.
pub fn llvm() -> Result<PathBuf, String> {
    println!("cargo::rerun-if-env-changed={UNTRIED_LLVM}");
    CHANGES.iter().for_each(|version| println!("cargo::rustc-check-cfg=cfg(llvm_before_{version})"));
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
    for (target, processor) in [
        ("nvptx64-nvidia-cuda", "sm_75"),
        ("x86_64-unknown-linux-gnu", "x86-64"),
        ("aarch64-unknown-linux-gnu", "neoverse"),
    ] {
        if !rustc(&["--print", "target-cpus", "--target", target]).contains(processor) {
            return Err(lacks(&format!("has an LLVM that cannot compile for `{target}`")));
        }
    }
    loaded("libLLVM", "").ok_or_else(|| lacks("does not load LLVM as a shared library"))
}

/// Where the dynamic loader finds the library whose name starts so, if rustc is started with the library `preload`.
pub fn loaded(name: &str, preload: &str) -> Option<PathBuf> {
    // With this variable the loader lists a program's libraries, as `name => path (address)`.
    let program = Path::new(rustc(&["--print", "sysroot"]).trim()).join("bin/rustc");
    let libraries = output(Command::new(program).envs([("LD_TRACE_LOADED_OBJECTS", "1"), ("LD_PRELOAD", preload)]));
    let line = libraries.lines().find(|line| line.trim_start().starts_with(name))?;
    Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0.into())
}

pub fn rustc(args: &[&str]) -> String {
    output(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).args(args))
}

/// Empty if the program cannot be run.
pub fn output(command: &mut Command) -> String {
    command.output().map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}
