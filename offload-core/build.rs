//! Links this crate's own test binaries to the toolchain's LLVM. The macro needs no such step: rustc has already
//! loaded that library when it loads the macro.

use std::{env, fs, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let rustc = env::var_os("RUSTC").expect("cargo sets RUSTC");
    let sysroot = Command::new(rustc).args(["--print", "sysroot"]).output().expect("rustc runs").stdout;
    let folder = Path::new(String::from_utf8_lossy(&sysroot).trim()).join("lib");
    for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with("libLLVM.so") {
            println!("cargo::rustc-link-arg={}", entry.path().display());
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
        }
    }
}
