//! The same loop under three hints, and the PTX that each gives.
//!
//! `OFFLOAD_DUMP=$PWD/target/dump cargo run --release --example unroll`

use std::error::Error;
use std::fs;

use offload_rt::offload;
use offload_suite::{Random, race};

#[offload]
fn kept_rolled(rounds: usize, x: &mut [f32]) {
    for x in x.iter_mut() {
        #[nounroll]
        for _ in 0..rounds {
            *x = x.mul_add(*x, -1.5);
        }
    }
}

#[offload]
fn by_four(rounds: usize, x: &mut [f32]) {
    for x in x.iter_mut() {
        #[unroll(4)]
        for _ in 0..rounds {
            *x = x.mul_add(*x, -1.5);
        }
    }
}

#[offload]
fn in_full(x: &mut [f32]) {
    for x in x.iter_mut() {
        #[unroll]
        for _ in 0..12 {
            *x = x.mul_add(*x, -1.5);
        }
    }
}

/// Prints the basic block that has the most multiply-adds.
fn show_ptx(folder: &str, function: &str) -> Result<(), Box<dyn Error>> {
    let mut files = fs::read_dir(folder)?.flatten().map(|file| file.path());
    let file = files.find(|path| path.to_string_lossy().ends_with(&format!("{function}.ptx"))).ok_or("no dump")?;
    let ptx = fs::read_to_string(file)?;
    let lines: Vec<&str> = ptx.lines().filter_map(|line| line.split("//").next()).map(str::trim_end).collect();
    let blocks = lines.chunk_by(|line, next| !line.contains("bra") && !next.ends_with(':'));
    let block = blocks.max_by_key(|block| block.iter().filter(|line| line.contains("fma.")).count());
    block.unwrap_or_default().iter().filter(|line| !line.is_empty()).for_each(|line| println!("    {line}"));
    Ok(())
}

fn show(hint: &str, function: &str, call: fn(&mut [f32])) -> Result<(), Box<dyn Error>> {
    println!("\n{hint}");
    let start = Random(1).floats(1 << 22, -1.0, 1.0);
    let (plain, offloaded) = race(|| {
        let mut x = start.clone();
        call(&mut x);
        x
    });
    assert!(plain == offloaded, "the results differ");
    match option_env!("OFFLOAD_DUMP") {
        Some(folder) => show_ptx(folder, function)?,
        None => println!("To see the PTX, build with OFFLOAD_DUMP=$PWD/target/dump."),
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    show("#[nounroll]", "kept_rolled", |x| kept_rolled(12, x))?;
    show("#[unroll(4)]", "by_four", |x| by_four(12, x))?;
    show("#[unroll]", "in_full", in_full)
}
