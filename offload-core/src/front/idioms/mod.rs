//! Rewrites loops that Rust's idioms leave in a form whose parallelism the analysis would not see.

mod keys;
mod search;

use crate::ir::{Region, Stmt, visit};
use crate::simplify::prune;

pub fn run(region: &mut Region) {
    let body = visit::flat_map(std::mem::take(&mut region.body), &mut |mut stmt, out| {
        if let Stmt::For(counted) = &mut stmt {
            out.extend(keys::carry_key(region, counted).into_iter().flatten());
        }
        out.push(stmt);
    });
    let body = search::run(region, body);
    region.body = prune(body, &region.outputs);
}
