//! Finds out whether this host can run the back end, and gives the compiler an identity for its cache.

mod isl;
mod toolchain;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=src\ncargo::rustc-check-cfg=cfg(back_end)");
    let mut identity = DefaultHasher::new();
    toolchain::rustc(&["-vV"]).hash(&mut identity);
    hash_files(Path::new("src"), &mut identity);

    match host().and_then(|()| Ok((toolchain::llvm()?, math()?, isl::link()?))) {
        Ok((llvm, (), isl)) => {
            println!("cargo::rustc-cfg=back_end");
            isl.hash(&mut identity);
            // For this crate's own test binaries. rustc has already loaded the library when it loads the macro.
            println!("cargo::rustc-link-arg={}", llvm.display());
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", llvm.with_file_name("").display());
        }
        Err(missing) => println!("cargo::rustc-env=OFFLOAD_MISSING={}", missing.replace('\n', " ")),
    }
    println!("cargo::rustc-env=OFFLOAD_COMPILER={:x}", identity.finish());
}

fn host() -> Result<(), String> {
    match env::var("TARGET").unwrap_or_default() {
        host if ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&&*host) => Ok(()),
        host => {
            Err(format!("kernels can only be built on Linux with glibc, on x86-64 or aarch64, and this is `{host}`"))
        }
    }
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

fn hash_files(folder: &Path, hasher: &mut DefaultHasher) {
    let mut paths = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()));
    paths.sort();
    for path in paths {
        if path.is_dir() { hash_files(&path, hasher) } else { fs::read(path).ok().hash(hasher) }
    }
}
