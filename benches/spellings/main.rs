//! `cargo bench --bench spellings -- [--bytes] [filter ...]`: whether speed depends on how a loop is spelled.
//!
//! Each topic needs only `harness.rs`, so a scratch crate can include one of them by `#[path]` and build far sooner.

// The loops are spelled as people spell them.
#![allow(clippy::needless_range_loop, clippy::manual_memcpy)]

mod factorisations;
mod filters;
mod harness;
mod one_row;
mod products;
mod scans;
mod sweeps;

fn main() {
    let topics = [
        products::families,
        one_row::families,
        sweeps::families,
        filters::families,
        scans::families,
        factorisations::families,
    ];
    harness::main(topics.into_iter().flat_map(|families| families()).collect());
}
