//! Sets `cfg(kernel = "...")` for each kernel that `KERNELS` lists, or for all, so that one kernel builds quickly.

use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-env-changed=KERNELS");
    println!("cargo::rerun-if-changed=src/kernels/mod.rs");
    let files = fs::read_dir("src/kernels").expect("the kernels are there").flatten();
    let stems = files.filter_map(|file| Some(file.path().file_stem()?.to_str()?.to_owned()));
    let all: Vec<String> = stems.filter(|stem| stem != "mod").collect();
    for name in &all {
        println!("cargo::rustc-check-cfg=cfg(kernel, values({name:?}))");
    }

    let listed = env::var("KERNELS").ok().filter(|list| !list.is_empty());
    println!("cargo::rustc-check-cfg=cfg(some_kernels)");
    if listed.is_some() {
        println!("cargo::rustc-cfg=some_kernels");
    }
    for name in listed.unwrap_or_else(|| all.join(",")).split(',') {
        assert!(all.iter().any(|known| known == name), "KERNELS has {name:?}, which is not one of {all:?}");
        println!("cargo::rustc-cfg=kernel={name:?}");
    }
}
