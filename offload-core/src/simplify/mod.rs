//! Brings a region into the form that the analysis reads best: few breaks, few assignments, no dead code.

mod bottom;
mod breaks;
mod conditions;
mod counters;
mod dead;
mod exits;
mod fills;
mod halves;
mod moves;
mod overflows;
mod parity;
mod progress;
mod propagate;
mod records;
mod restores;
mod scopes;
mod versions;

pub use dead::prune;
pub use fills::drop_overwritten;
pub use progress::{Progress, comparison, is_counted, mirrored};
pub use propagate::within as propagate;
pub use scopes::overwrites_first;

use crate::ir::{Region, Stmt, visit, visit::Effects};

pub fn run(region: &mut Region) {
    drop_overwritten(&mut region.body);
    tidy(region);
    scopes::narrow(region);
    if moves::run(region) | records::run(region) | restores::run(&mut region.body) {
        tidy(region);
    }
    if exits::thread(region) {
        tidy(region);
    }
    if counters::solve(region) | bottom::bound(region) {
        tidy(region);
    }
    if parity::unroll(region) | halves::find(region) {
        tidy(region);
    }
    // Each round frees the branches around those of the one before.
    for _ in 0..3 {
        let is_ragged = visit::any(&region.body, &|stmt| matches!(stmt, Stmt::Scope(..)));
        if !(conditions::join(&mut region.body) && is_ragged) {
            break;
        }
        tidy(region);
    }
    let mut body = std::mem::take(&mut region.body);
    let mutable = Effects::of(&body).assigned;
    overflows::run(&mut body);
    versions::freeze(region, &mut body, &mutable);
    region.body = body;
}

pub fn tidy(region: &mut Region) {
    // Each pass uncovers work for the others, but a third round finds next to none.
    for _ in 0..2 {
        let body = propagate::run(region);
        region.body = breaks::run(body);
        versions::run(region);
    }
    let body = propagate::run(region);
    region.body = prune(body, &region.outputs);
}
